/* Where the order of two changes cannot be proved, nothing is guessed. A republished message is a
 * copy, so it gives way. A replayed one is the only copy of its change, so it stays parked. */
#include "journal/judge.h"

#include <assert.h>

enum order {
    ORDER_EARLIER,
    ORDER_SAME, /* It is the message's own entry. */
    ORDER_UNCLEAR,
    ORDER_LATER,
};

static uint64_t hash_version_kind(bool has_version, struct text field)
{
    return has_version ? text_hash(field, 0) | 1 : 0;
}

static uint64_t hash_routing(struct text routing)
{
    return routing.size > 0 ? text_hash(routing, 0) | 1 : 0;
}

struct journal_change journal_change_of(const struct journal_entry *entry)
{
    return (struct journal_change){
        .origin = entry->origin,
        .version = entry->version,
        .version_kind = hash_version_kind(entry->version != UNVERSIONED, entry->version_field),
        .routing = hash_routing(entry->routing),
        .is_whole = journal_entry_is_whole(entry),
        .is_delete = text_is(entry->op, "delete"),
    };
}

static bool share_receiver(const struct arrival *a, const struct arrival *b)
{
    return a->receiver == b->receiver && a->receiver != 0;
}

static bool is_same_arrival(const struct arrival *a, const struct arrival *b)
{
    return a->receiver == b->receiver && a->at == b->at;
}

static bool surely_came_before(const struct arrival *a, const struct arrival *b)
{
    if (!share_receiver(a, b))
        return a->at + CLOCK_SKEW < b->not_before;
    return a->at < (a->series == b->series && a->series != NO_SERIES ? b->at : b->not_before);
}

/* The parked message may have been a redelivery, and so older than its arrival says. But a write
 * behind it in the queue was then delivered again too, and has a later entry as well. That does not
 * hold of a write that was itself parked, since that is acked out of turn; nor without a series. */
static bool is_before_parked(const struct origin *change, const struct arrival *parked)
{
    if (change->is_replayed || parked->series == NO_SERIES)
        return surely_came_before(&change->arrival, parked);
    return change->arrival.at + (share_receiver(&change->arrival, parked) ? 0 : CLOCK_SKEW) <
           parked->at;
}

/* A republished write shows its source at some moment between its date and its arrival. */
static enum order compare_with_parked(const struct origin *change, const struct origin *parked)
{
    if (is_same_arrival(&change->arrival, &parked->arrival) && change->hash == parked->hash)
        return ORDER_SAME;
    if (change->as_of != 0 ? parked->arrival.at + CLOCK_SKEW < change->as_of
                           : surely_came_before(&parked->arrival, &change->arrival))
        return ORDER_LATER;
    return is_before_parked(change, &parked->arrival) ? ORDER_EARLIER : ORDER_UNCLEAR;
}

/* Copies of one date keep the order of the queue, which only a replay has left. */
static enum order compare_with_copy(const struct origin *change, const struct origin *copy)
{
    if (change->as_of == copy->as_of && copy->is_replayed)
        return compare_with_parked(change, copy);
    return journal_moment(change) > copy->as_of ? ORDER_LATER : ORDER_EARLIER;
}

/* What a catch-up has parked is known only to have come after its date. The live consumer's entry
 * for the same message is no other change. */
static enum order compare(const struct journal_change *change, const struct operation *operation)
{
    const struct origin *origin = operation->origin;
    if (origin->as_of != 0)
        return compare_with_copy(&change->origin, origin);
    const enum order order = compare_with_parked(&change->origin, origin);
    if (origin->copied_since == 0 || order == ORDER_EARLIER)
        return order;
    const bool is_twin = change->origin.hash == origin->hash &&
                         change->is_delete == (operation->kind == OPERATION_DELETE);
    return is_twin ? ORDER_EARLIER : ORDER_UNCLEAR;
}

static enum judgement judge_one(const struct operation *operation,
                                const struct journal_change *change, enum order order)
{
    const uint64_t kind =
        hash_version_kind(operation_has_version(operation), text_of(operation->version_field));
    if (order == ORDER_EARLIER || order == ORDER_SAME)
        return JUDGED_WRITE;
    if (kind != 0 && change->version_kind != 0)
        return kind == change->version_kind && change->version > operation->version
                   ? JUDGED_SUPERSEDED
                   : JUDGED_WRITE;
    return operation->origin->as_of != 0 || (order == ORDER_LATER && change->is_whole)
               ? JUDGED_SUPERSEDED
               : JUDGED_CONFLICT;
}

/* A replayed message that has been stored, and is delivered again, has nothing left to lose. That
 * is unknown if its entry may be that of another of its operations. */
enum judgement journal_judge(const struct operation *operation,
                             const struct journal_change *changes, size_t count)
{
    const struct origin *origin = operation->origin;
    const uint64_t routing = hash_routing(operation->routing);
    enum judgement judgement = JUDGED_WRITE;
    bool was_stored = false;
    assert(origin_is_dated(origin));
    for (const struct journal_change *at = changes; at < changes + count; at++) {
        if (routing != 0 && at->routing != 0 && routing != at->routing)
            continue;
        const enum order order = compare(at, operation);
        const enum judgement of_one = judge_one(operation, at, order);
        judgement = LARGER(judgement, of_one);
        was_stored |= order == ORDER_SAME && !origin->is_shared;
    }
    return judgement == JUDGED_CONFLICT && was_stored ? JUDGED_SUPERSEDED : judgement;
}

bool journal_change_covers(const struct journal_change *newer, const struct journal_change *older)
{
    const struct origin *a = &newer->origin, *b = &older->origin;
    if (newer->version_kind != older->version_kind || newer->version < older->version ||
        newer->routing != older->routing || (older->is_whole && !newer->is_whole) ||
        (a->as_of != 0) != (b->as_of != 0) || a->as_of < b->as_of)
        return false;
    return is_same_arrival(&a->arrival, &b->arrival) ||
           (surely_came_before(&b->arrival, &a->arrival) && (a->is_replayed || !b->is_replayed));
}
