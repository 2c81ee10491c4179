/* The sentence has up to three clauses: the document's state, what was done with a later message,
 * and why a message may still wait. It claims only what the facts prove. */
#include <inttypes.h>

#include "common/base/instant.h"
#include "explain/facts.h"

/* One id may name different documents in different indexes, so the sentence is about one index. */
struct focus {
    const struct facts *facts;
    struct buffer *out;
    struct text index; /* Empty if nothing points to one. */
    const struct place *stored;
    const struct journal_entry *change;  /* The last. */
    const struct journal_entry *setback; /* The last message after that, which changed nothing. */
    const struct parked_fact *parked;    /* The last one that is still parked. */
};

static bool is_about(struct text index, struct text wanted)
{
    return index.size == 0 || wanted.size == 0 || text_equal(index, wanted);
}

static const struct place *find_stored(const struct facts *facts, struct text index)
{
    for (size_t i = 0; i < facts->place_count; i++)
        if (facts->places[i].sighting == SIGHTING_STORED && is_about(facts->places[i].index, index))
            return &facts->places[i];
    return NULL;
}

enum sighting facts_sighting(const struct facts *facts, struct text index)
{
    bool is_unknown = facts->may_be_elsewhere;
    for (size_t i = 0; i < facts->place_count; i++)
        is_unknown |= facts->places[i].sighting == SIGHTING_UNKNOWN &&
                      is_about(facts->places[i].index, index);
    return find_stored(facts, index) != NULL ? SIGHTING_STORED
           : is_unknown                      ? SIGHTING_UNKNOWN
                                             : SIGHTING_ABSENT;
}

static struct text choose_index(const struct facts *facts)
{
    for (size_t i = facts->entry_count; i-- > 0;)
        if (facts->entries[i].index.size > 0 && !text_has(facts->entries[i].index, '*'))
            return facts->entries[i].index;
    const struct place *stored = find_stored(facts, TEXT(""));
    return stored != NULL ? stored->index : TEXT("");
}

static bool is_delete(const struct journal_entry *entry)
{
    return text_is(entry->op, "delete");
}

/* A document that moves to another routing is deleted under the old one. */
static bool counts(const struct focus *focus, const struct journal_entry *entry)
{
    const bool left_old_copy = focus->stored != NULL && is_delete(entry) &&
                               entry->routing.size > 0 && focus->stored->routing.size > 0 &&
                               !text_equal(entry->routing, focus->stored->routing);
    return is_about(entry->index, focus->index) && !left_old_copy;
}

/* Within a batch, outcomes are not noted in the order of their messages. A redelivery of the change
 * itself is no news. */
static bool is_setback(const struct journal_entry *entry, const struct journal_entry *change)
{
    if (change == NULL)
        return true;
    if (entry->origin.hash == change->origin.hash && text_equal(entry->op, change->op) &&
        text_is_among(entry->outcome, "stale exists"))
        return false;
    return entry->origin.arrival.at > change->origin.arrival.at ||
           (entry->origin.is_replayed && entry->time >= change->time);
}

static void find_events(struct focus *focus)
{
    const struct facts *facts = focus->facts;
    const struct journal_entry *end = facts->entries + facts->entry_count;
    for (const struct journal_entry *at = facts->entries; at < end; at++)
        if (counts(focus, at) && journal_entry_is_change(at))
            focus->change = at;
    for (const struct journal_entry *at = facts->entries; at < end; at++)
        if (counts(focus, at) && !journal_entry_is_change(at) && is_setback(at, focus->change))
            focus->setback = at;
    for (size_t i = 0; i < facts->parked_count; i++)
        if (is_about(facts->parked[i].index, focus->index) &&
            (focus->parked == NULL || facts->parked[i].time >= focus->parked->time))
            focus->parked = &facts->parked[i];
}

static void say(const struct focus *focus, const char *words, struct text name)
{
    buffer_append(focus->out, text_of(words));
    buffer_append(focus->out, name);
}

static void say_time(const struct focus *focus, const char *words, int64_t wall)
{
    buffer_append(focus->out, text_of(words));
    instant_append_formatted(focus->out, (struct instant){.seconds = wall / SECOND},
                             "%Y-%m-%dT%H:%M:%SZ");
}

static const struct queue_fact *find_queue(const struct facts *facts, struct text name)
{
    for (size_t i = 0; i < facts->queue_count; i++)
        if (text_is(name, facts->queues[i].name))
            return &facts->queues[i];
    return NULL;
}

static void say_change(const struct focus *focus, const char *verb)
{
    const struct journal_entry *change = focus->change;
    say(focus, verb, change->index);
    say_time(focus, " at ", change->time);
    say(focus, find_queue(focus->facts, change->by) != NULL ? " by the queue " : " by ",
        change->by);
}

static const struct tombstone_fact *find_tombstone(const struct focus *focus)
{
    for (size_t i = 0; i < focus->facts->tombstone_count; i++)
        if (is_about(focus->facts->tombstones[i].index, focus->index))
            return &focus->facts->tombstones[i];
    return NULL;
}

static void say_state_without_change(const struct focus *focus, enum sighting sighting)
{
    const struct tombstone_fact *tombstone = find_tombstone(focus);
    if (sighting == SIGHTING_STORED) {
        say(focus, "Stored in ", focus->stored->index);
    } else if (sighting == SIGHTING_UNKNOWN) {
        say(focus, "Whether it is stored is unknown", TEXT(""));
    } else if (tombstone != NULL) {
        say(focus, "Deleted from ", tombstone->index);
        buffer_format(focus->out, " with version %" PRId64, tombstone->version);
    } else {
        say(focus, focus->index.size > 0 ? "Not stored in " : "Not stored", focus->index);
    }
}

static void say_state(const struct focus *focus)
{
    const enum sighting sighting = facts_sighting(focus->facts, focus->index);
    if (focus->change == NULL) {
        say_state_without_change(focus, sighting);
        return;
    }
    const bool was_deleted = is_delete(focus->change);
    say_change(focus, was_deleted                                    ? "Deleted from "
                      : text_is(focus->change->outcome, "unchanged") ? "Found unchanged in "
                                                                     : "Stored in ");
    if (sighting == SIGHTING_UNKNOWN)
        say(focus, ", but whether it is there now is unknown", TEXT(""));
    else if (was_deleted && sighting == SIGHTING_STORED)
        say(focus, ", but it is there now, so something that left no entry has written it",
            TEXT(""));
    else if (!was_deleted && sighting == SIGHTING_ABSENT)
        say(focus, ", but it is not there now, so something that left no entry has removed it",
            TEXT(""));
}

static int64_t find_highest_version(const struct focus *focus)
{
    const struct facts *facts = focus->facts;
    const struct text field = focus->setback->version_field;
    int64_t highest = UNVERSIONED;
    for (const struct journal_entry *at = facts->entries; at < facts->entries + facts->entry_count;
         at++)
        if (counts(focus, at) && journal_entry_is_change(at) &&
            text_equal(at->version_field, field))
            highest = LARGER(highest, at->version);
    for (size_t i = 0; i < facts->tombstone_count; i++)
        if (is_about(facts->tombstones[i].index, focus->index) &&
            text_equal(facts->tombstones[i].version_field, field))
            highest = LARGER(highest, facts->tombstones[i].version);
    return highest;
}

static void say_cause(const struct focus *focus)
{
    static const char *const causes[][2] = {
        {"exists", ", since the index had that already"},
        {"missing", ", since there was no document to change"},
        {"pipeline", " by an ingest pipeline"},
        {"superseded", ", since the document had changed after that message's date"},
    };
    const struct journal_entry *setback = focus->setback;
    if (text_is(setback->outcome, "stale") && setback->version != UNVERSIONED) {
        const int64_t highest = find_highest_version(focus);
        buffer_format(focus->out, ", since its version %" PRId64, setback->version);
        if (highest >= setback->version)
            buffer_format(focus->out, " is %s %" PRId64,
                          highest > setback->version ? "below" : "not above", highest);
        else
            say(focus, " is too low", TEXT(""));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (text_is(setback->outcome, causes[i][0])) {
            say(focus, causes[i][1], TEXT(""));
            return;
        }
    }
    say(focus, " as ", setback->outcome);
}

static void say_setback(const struct focus *focus)
{
    const struct journal_entry *setback = focus->setback;
    const struct queue_fact *queue = find_queue(focus->facts, setback->by);
    if (text_is(setback->outcome, "skipped")) {
        say_time(focus, "; a rule skipped a message for it at ", setback->time);
    } else if (text_is(setback->outcome, "parked")) {
        say_time(focus, "; a message for it was parked at ", setback->time);
        say(focus, " as ", setback->reason);
        if (focus->parked == NULL && queue != NULL && queue->has_shown_parked)
            say(focus, ", and has since left the dead-letter queue", TEXT(""));
    } else {
        say_time(focus, is_delete(setback) ? "; a delete at " : "; a write at ", setback->time);
        say(focus, " was dropped", TEXT(""));
        say_cause(focus);
    }
}

/* Says nothing, and is false, if no message is known to be held up. */
static bool say_wait(const struct focus *focus, const char *opening)
{
    const struct facts *facts = focus->facts;
    bool has_consumer = false;
    if (facts->blocked_index.size > 0 && is_about(facts->blocked_index, focus->index)) {
        say(focus, opening, TEXT(", since the index "));
        say(focus, "", facts->blocked_index);
        say(focus, " takes no writes", TEXT(""));
        return true;
    }
    for (const struct queue_fact *at = facts->queues; at < facts->queues + facts->queue_count;
         at++) {
        has_consumer |= at->consumers > 0;
        if (at->depth <= 0)
            continue;
        buffer_format(focus->out, "%s, since the queue %s holds %" PRId64 " message%s%s", opening,
                      at->name, at->depth, at->depth == 1 ? "" : "s",
                      at->consumers > 0 ? ""
                      : at->is_paused   ? " and is paused"
                                        : " and has no consumer");
        return true;
    }
    if (has_consumer && facts->task_backlog > 0)
        buffer_format(focus->out, "%s, since the engine has %" PRId64 " unfinished task%s", opening,
                      facts->task_backlog, facts->task_backlog == 1 ? "" : "s");
    return has_consumer && facts->task_backlog > 0;
}

static void say_silence(const struct focus *focus)
{
    const struct facts *facts = focus->facts;
    bool knows_queues = true;
    for (size_t i = 0; i < facts->queue_count; i++)
        knows_queues &= facts->queues[i].depth >= 0;
    if (facts->covered_from == NEVER)
        say(focus, "; the journal cannot tell whether a message for it came", TEXT(""));
    else
        say_time(focus,
                 knows_queues ? "; no message for it has come since "
                              : "; no message for it has been settled since ",
                 LARGER(facts->covered_from, facts->since));
}

static void say_other_index(const struct focus *focus)
{
    const struct facts *facts = focus->facts;
    for (const struct place *at = facts->places; at < facts->places + facts->place_count; at++) {
        if (at->sighting == SIGHTING_STORED && !text_equal(at->index, focus->index)) {
            say(focus, "; the id is stored in ", at->index);
            say(focus, focus->stored != NULL ? " too" : "", TEXT(""));
            return;
        }
    }
}

void facts_append_sentence(const struct facts *facts, struct buffer *out)
{
    struct focus focus = {.facts = facts, .out = out, .index = choose_index(facts)};
    focus.stored = find_stored(facts, focus.index);
    find_events(&focus);
    say_state(&focus);
    if (focus.setback != NULL)
        say_setback(&focus);
    if (focus.parked != NULL &&
        (focus.setback == NULL || !text_is(focus.setback->outcome, "parked")))
        say(&focus, "; a message for it is parked as ", focus.parked->reason);
    if (focus.change != NULL || focus.setback != NULL || focus.parked != NULL)
        say_wait(&focus, "; a later message may still wait");
    else if (!say_wait(&focus, "; a message for it may still wait"))
        say_silence(&focus);
    say_other_index(&focus);
    buffer_append_byte(out, '.');
}
