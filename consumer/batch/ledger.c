/* Batches and their entries, from admission to ack. Every ack is decided here. */
#include <stdlib.h>

#include "batch/state.h"

struct batch *ledger_oldest(const struct window *window)
{
    return list_is_empty(&window->batches) ? NULL
                                           : CONTAINER_OF(window->batches.next, struct batch, link);
}

struct batch *ledger_open_batch(const struct window *window)
{
    if (list_is_empty(&window->batches))
        return NULL;
    struct batch *newest = CONTAINER_OF(window->batches.previous, struct batch, link);
    return newest->closed ? NULL : newest;
}

const struct entry *ledger_oldest_entry(const struct window *window)
{
    const struct list *entries = &window->redeliveries.entries;
    for (struct list *link = window->batches.next;
         list_is_empty(entries) && link != &window->batches; link = link->next)
        entries = &CONTAINER_OF(link, struct batch, link)->entries;
    return list_is_empty(entries) ? NULL : CONTAINER_OF(entries->next, struct entry, in_batch);
}

int64_t window_oldest_at(const struct window *window)
{
    const struct entry *oldest = ledger_oldest_entry(window);
    return oldest != NULL ? oldest->admitted_at : NEVER;
}

void ledger_find_refusals(const struct window *window, struct footprint *refusals)
{
    LIST_EACH (batch, &window->batches) {
        const struct batch *at = CONTAINER_OF(batch, struct batch, link);
        if (!at->has_refusals)
            continue;
        LIST_EACH (link, &at->entries) {
            const struct entry *entry = CONTAINER_OF(link, struct entry, in_batch);
            if (entry->refusal != NULL && !entry->done)
                footprint_add(refusals, entry);
        }
    }
}

static void close_batch(struct window *window, struct batch *batch)
{
    batch->closed = true;
    window->blocked = false;
}

static struct batch *batch_with_room(struct window *window, size_t bytes)
{
    struct batch *batch = ledger_open_batch(window);
    if (batch != NULL && (batch->report.messages == 0 ||
                          batch->report.bytes + bytes <= (size_t)window->options.batch.max_bytes))
        return batch;
    if (batch != NULL)
        close_batch(window, batch);
    batch = memory_zeroed(1, sizeof(*batch));
    batch->number = ++window->batch_count;
    batch->due_at = NEVER;
    list_init(&batch->entries);
    list_append(&window->batches, &batch->link);
    return batch;
}

static size_t entry_bytes(const struct entry *entry)
{
    return sizeof(*entry) + message_size(entry->message) + entry->plan->size +
           entry->plan->count * (sizeof(struct write) + sizeof(struct document));
}

static void mark_done(struct window *window, struct entry *entry)
{
    window->may_pass = true;
    entry->done = true;
    entry->batch->unsettled--;
}

/* Decides what becomes of an entry that has nothing left to write. */
static void conclude(struct window *window, struct entry *entry)
{
    const struct plan *fate = entry->refusal != NULL ? entry->refusal : entry->plan;
    if (fate->reason != REASON_NONE) {
        entry->parking = (struct parking){entry->message, fate->reason, fate->error};
        list_append(&window->to_park, &entry->in_chores);
    } else if (fate->count == 0) {
        list_append(&window->to_ack, &entry->in_chores);
    } else {
        mark_done(window, entry);
    }
}

static void join_batch(struct window *window, struct entry *entry, size_t bytes)
{
    const struct batch_settings *limits = &window->options.batch;
    struct batch *batch = entry->batch;
    for (size_t i = 0; i < entry->plan->count; i++) {
        struct write *write = &entry->writes[i];
        *write = (struct write){.operation = &entry->plan->operations[i], .entry = entry};
        list_append(&window->unresolved, &write->in_window);
        documents_add(&window->documents, write);
    }
    if (batch->report.messages++ == 0) {
        batch->report.opened_at = entry->admitted_at;
        batch->due_at = entry->admitted_at + limits->max_wait;
    }
    batch->report.bytes += bytes;
    batch->operations += entry->plan->count;
    batch->redelivered |= entry->message->redelivered;
    if (batch->report.messages >= window->batch_limit ||
        batch->report.bytes >= (size_t)limits->max_bytes)
        close_batch(window, batch);
}

struct entry *ledger_create_entry(struct window *window, struct message *message, struct plan *plan,
                                  int64_t now)
{
    struct entry *entry = memory_alloc(sizeof(*entry) + plan->count * sizeof(struct write));
    *entry = (struct entry){
        .message = message,
        .plan = plan,
        .admitted_at = now,
        .unresolved = plan->count,
        .guarded = window_guards(window, message),
    };
    list_init(&entry->in_chores);
    window->size++;
    window->bytes += entry_bytes(entry);
    return entry;
}

void ledger_enter(struct window *window, struct entry *entry)
{
    size_t bytes = 0;
    for (size_t i = 0; i < entry->unresolved; i++)
        bytes += operation_bytes(&entry->plan->operations[i]);
    entry->number = ++window->entry_count;
    entry->batch = batch_with_room(window, bytes);
    list_append(&entry->batch->entries, &entry->in_batch);
    entry->batch->unsettled++;
    entry->batch->has_refusals |= entry->untried;
    window->guarded += entry->guarded;
    if (entry->guarded)
        requeue_cancel(window);

    if (entry->unresolved > 0)
        join_batch(window, entry, bytes);
    else
        conclude(window, entry);
}

static void withdraw(struct window *window, struct write *write)
{
    if (window->accused == write)
        window->accused = NULL;
    list_remove(&write->in_window);
    documents_remove(&window->documents, write);
}

void ledger_resolve(struct window *window, struct write *write)
{
    withdraw(window, write);
    window->blocked = false;
    if (--write->entry->unresolved == 0)
        conclude(window, write->entry);
}

void ledger_refuse(struct entry *entry, enum reason reason, struct text error)
{
    if (entry->refusal != NULL && reason != REASON_DELIVERY_LIMIT)
        return;
    entry->batch->report.parked += entry->refusal == NULL;
    entry->batch->has_refusals = true;
    free(entry->refusal);
    entry->refusal = plan_park(reason, error);
}

void window_on_parked(struct window *window, struct parking *parking, bool confirmed, int64_t now)
{
    struct entry *entry = CONTAINER_OF(parking, struct entry, parking);
    window->parking--;
    if (!confirmed) {
        list_append(&window->to_park, &entry->in_chores);
        if (window->park_at <= now)
            window->park_at = now + backoff_next(&window->park_backoff);
        return;
    }
    backoff_reset(&window->park_backoff);
    passing_on_parked(window, now);
    window->blocked = false;
    /* One that wrote nothing cannot be overwritten by a replay, so it need not wait its turn. And
     * acked at once, it is not parked a second time if its batch is requeued. */
    if (entry->plan->count <= 1 || entry->untried)
        list_append(&window->to_ack, &entry->in_chores);
    else
        mark_done(window, entry);
}

/* It must have been taken off its batch's list. Returns its tag. */
static uint64_t free_entry(struct window *window, struct entry *entry)
{
    const uint64_t tag = entry->message->tag;
    for (size_t i = 0; entry->unresolved > 0 && i < entry->plan->count; i++)
        if (entry->writes[i].document != NULL)
            withdraw(window, &entry->writes[i]);
    list_remove(&entry->in_chores);
    entry->batch->unsettled -= !entry->done;
    window->may_pass = true;
    window->size--;
    window->bytes -= entry_bytes(entry);
    window->guarded -= entry->guarded;
    free(entry->refusal);
    free(entry->plan);
    free(entry->message);
    free(entry);
    return tag;
}

/* Returns the last one's tag. */
static uint64_t free_entries(struct window *window, struct batch *batch)
{
    uint64_t tag = 0;
    for (struct list *link; (link = list_take(&batch->entries)) != NULL;)
        tag = free_entry(window, CONTAINER_OF(link, struct entry, in_batch));
    return tag;
}

/* A parking that is stuck must not keep the window from giving its messages back. */
static bool may_park(const struct window *window, int64_t now)
{
    return now >= window->park_at &&
           !(window->stuck && window->guarded == 0 && requeue_gives_up(window, now));
}

static bool next_chore(struct window *window, int64_t now, struct action *action)
{
    struct list *link = list_take(&window->to_ack);
    if (link != NULL) {
        struct entry *entry = CONTAINER_OF(link, struct entry, in_chores);
        list_remove(&entry->in_batch);
        *action = (struct action){ACTION_ACK_ONE, .tag = free_entry(window, entry), .count = 1};
        return true;
    }
    link = may_park(window, now) ? list_take(&window->to_park) : NULL;
    if (link == NULL)
        return false;
    window->parking++;
    passing_on_parking(window, now);
    *action = (struct action){ACTION_PARK,
                              .parking = &CONTAINER_OF(link, struct entry, in_chores)->parking};
    return true;
}

/* Only the oldest batch is acked whole, so one ack covers an unbroken prefix of the deliveries. */
static bool next_ack(struct window *window, int64_t now, struct action *action)
{
    struct batch *batch = ledger_oldest(window);
    if (batch == NULL || batch->unsettled > 0 || (!batch->closed && batch->report.messages == 0))
        return false;
    batch->closed = true;
    if (list_is_empty(&batch->entries))
        return false;
    if (batch->sorted) {
        LIST_EACH (link, &batch->entries)
            list_append(&window->to_ack, &CONTAINER_OF(link, struct entry, in_batch)->in_chores);
        return next_chore(window, now, action);
    }
    const size_t before = window->size;
    *action = (struct action){ACTION_ACK, .tag = free_entries(window, batch)};
    action->count = before - window->size;
    return true;
}

static bool next_report(struct window *window, int64_t now, struct action *action)
{
    LIST_EACH (link, &window->batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (!batch->closed || !list_is_empty(&batch->entries))
            continue;
        *action = (struct action){ACTION_REPORT, .batch = batch->report};
        if (window->doomed == batch)
            requeue_cancel(window);
        if (batch == ledger_oldest(window))
            backoff_reset(&window->requeue_backoff);
        timeout_on_batch(window, batch, now);
        list_remove(link);
        free(batch);
        return true;
    }
    return false;
}

bool ledger_next(struct window *window, int64_t now, struct action *action)
{
    passing_find_acks(window, now);
    return next_chore(window, now, action) || next_ack(window, now, action) ||
           next_report(window, now, action);
}

void ledger_clear(struct window *window)
{
    admission_sort(window);
    for (struct list *link; (link = list_take(&window->batches)) != NULL;) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        free_entries(window, batch);
        free(batch);
    }
    window->stuck_at = NEVER;
    window->stuck = false;
    requeue_cancel(window);
}
