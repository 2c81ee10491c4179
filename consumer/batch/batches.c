/* Batches and their entries, from admission until they are freed. */
#include <stdlib.h>

#include "batch/state.h"

struct batch *batches_oldest(const struct window *window)
{
    return list_is_empty(&window->batches) ? NULL
                                           : CONTAINER_OF(window->batches.next, struct batch, link);
}

struct batch *batches_open_batch(const struct window *window)
{
    if (list_is_empty(&window->batches))
        return NULL;
    struct batch *newest = CONTAINER_OF(window->batches.previous, struct batch, link);
    return newest->closed ? NULL : newest;
}

const struct entry *batches_oldest_entry(const struct window *window)
{
    const struct list *entries = &window->redeliveries.entries;
    for (struct list *link = window->batches.next;
         list_is_empty(entries) && link != &window->batches; link = link->next)
        entries = &CONTAINER_OF(link, struct batch, link)->entries;
    return list_is_empty(entries) ? NULL : CONTAINER_OF(entries->next, struct entry, in_batch);
}

int64_t window_oldest_at(const struct window *window)
{
    const struct entry *oldest = batches_oldest_entry(window);
    return oldest != NULL ? oldest->admitted_at : NEVER;
}

void batches_find_refusals(const struct window *window, struct document_set *refusals)
{
    LIST_EACH (batch, &window->batches) {
        const struct batch *at = CONTAINER_OF(batch, struct batch, link);
        if (!at->has_refusals)
            continue;
        LIST_EACH (link, &at->entries) {
            const struct entry *entry = CONTAINER_OF(link, struct entry, in_batch);
            if (entry->refusal != NULL && !entry->done)
                document_set_add(refusals, entry);
        }
    }
}

static void close_batch(struct window *window, struct batch *batch)
{
    batch->closed = true;
    window->blocked = false;
}

static struct batch *batch_with_room(struct window *window, size_t bytes, bool alone)
{
    struct batch *batch = batches_open_batch(window);
    const size_t max_bytes = (size_t)window->options.batch.max_bytes;
    if (batch != NULL && (batch->messages == 0 || (!alone && batch->bytes + bytes <= max_bytes)))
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

size_t batches_entry_bytes(const struct entry *entry)
{
    return sizeof(*entry) + message_size(entry->message) + entry->plan->size +
           entry->plan->count * (sizeof(struct write) + sizeof(struct write_queue));
}

void batches_mark_done(struct window *window, struct entry *entry)
{
    window->may_pass = true;
    entry->done = true;
    entry->batch->unsettled--;
}

/* Decides what becomes of an entry that has nothing left to write. */
static void conclude(struct window *window, struct entry *entry)
{
    const struct plan *outcome = entry->refusal != NULL ? entry->refusal : entry->plan;
    if (outcome->reason != REASON_NONE) {
        entry->parking =
            (struct parking){entry->message, outcome->reason, outcome->error, outcome->failed};
        list_append(&window->to_park, &entry->in_pending);
    } else if (outcome->wants_answer) {
        entry->batch->marker = entry;
        close_batch(window, entry->batch);
        batches_mark_done(window, entry);
    } else if (outcome->count == 0) {
        list_append(&window->to_ack, &entry->in_pending);
    } else {
        batches_mark_done(window, entry);
    }
}

static void join_batch(struct window *window, struct entry *entry)
{
    const struct batch_settings *limits = &window->options.batch;
    struct batch *batch = entry->batch;
    for (size_t i = 0; i < entry->plan->count; i++) {
        struct write *write = &entry->writes[i];
        *write = (struct write){
            .operation = &entry->plan->operations[i], .entry = entry, .suspected_at = NEVER};
        list_append(&window->unresolved, &write->in_window);
        write_queues_add(&window->queues, write);
    }
    if (batch->messages++ == 0) {
        batch->report.opened_at = entry->admitted_at;
        batch->due_at = entry->admitted_at + limits->max_wait;
    }
    batch->bytes += entry->bytes;
    batch->operations += entry->plan->count;
    batch->redelivered |= entry->message->redelivered;
    if (batch->is_barrier || batch->messages >= window->batch_limit ||
        batch->bytes >= (size_t)limits->max_bytes)
        close_batch(window, batch);
}

struct entry *batches_create_entry(struct window *window, struct message *message,
                                   struct plan *plan, int64_t now)
{
    struct entry *entry = memory_alloc(sizeof(*entry) + plan->count * sizeof(struct write));
    *entry = (struct entry){
        .message = message,
        .plan = plan,
        .admitted_at = now,
        .unresolved = plan->count,
    };
    list_init(&entry->in_pending);
    window->size++;
    window->bytes += batches_entry_bytes(entry);
    return entry;
}

void batches_enter(struct window *window, struct entry *entry)
{
    for (size_t i = 0; i < entry->unresolved; i++)
        entry->bytes += operation_bytes(&entry->plan->operations[i]);
    entry->number = ++window->entry_count;
    const bool is_barrier = barrier_is_needed(entry);
    entry->batch = batch_with_room(window, entry->bytes, is_barrier || entry->plan->wants_answer);
    entry->batch->is_barrier = is_barrier;
    window->may_review = true;
    list_append(&entry->batch->entries, &entry->in_batch);
    entry->batch->unsettled++;
    entry->batch->has_refusals |= entry->untried;
    window->guarded += entry->guarded;
    if (entry->guarded)
        batches_cancel_requeue(window);

    if (entry->unresolved > 0)
        join_batch(window, entry);
    else
        conclude(window, entry);
}

static void withdraw(struct window *window, struct write *write)
{
    if (window->suspect == write)
        window->suspect = NULL;
    list_remove(&write->in_window);
    write_queues_remove(&window->queues, write);
}

void batches_resolve(struct window *window, struct write *write)
{
    withdraw(window, write);
    window->blocked = false;
    window->may_review = true;
    if (--write->entry->unresolved == 0)
        conclude(window, write->entry);
}

void batches_refuse(const struct write *write, enum reason reason, struct text error)
{
    struct entry *entry = write->entry;
    if (entry->refusal != NULL && reason != REASON_DELIVERY_LIMIT && reason != REASON_INDEX_DOWN)
        return;
    entry->batch->has_refusals = true;
    free(entry->refusal);
    entry->refusal = plan_park(reason, error, operation_document_name(write->operation));
}

uint64_t batches_free_entry(struct window *window, struct entry *entry)
{
    const uint64_t tag = entry->message->tag;
    for (size_t i = 0; entry->unresolved > 0 && i < entry->plan->count; i++)
        if (entry->writes[i].queue != NULL)
            withdraw(window, &entry->writes[i]);
    list_remove(&entry->in_pending);
    entry->batch->unsettled -= !entry->done;
    if (entry->batch->marker == entry)
        entry->batch->marker = NULL;
    if (entry->plan->count > 0 && !entry->untried) {
        entry->batch->report.messages++;
        entry->batch->report.parked += entry->refusal != NULL;
        entry->batch->report.bytes += entry->bytes;
    }
    window->may_pass = window->may_review = true;
    window->size--;
    window->bytes -= batches_entry_bytes(entry);
    window->guarded -= entry->guarded;
    free(entry->refusal);
    free(entry->plan);
    free(entry->message);
    free(entry);
    return tag;
}

uint64_t batches_free_entries(struct window *window, struct batch *batch)
{
    uint64_t tag = 0;
    for (struct list *link; (link = list_take(&batch->entries)) != NULL;)
        tag = batches_free_entry(window, CONTAINER_OF(link, struct entry, in_batch));
    return tag;
}

void batches_clear(struct window *window)
{
    for (struct list *link; (link = list_take(&window->batches)) != NULL;) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        batches_free_entries(window, batch);
        free(batch);
    }
    paths_clear(window);
    window->stuck_at = NEVER;
    window->stuck = false;
    batches_cancel_requeue(window);
}

bool window_has_room(const struct window *window)
{
    return window->bytes < (size_t)window->options.batch.max_memory;
}

bool batches_are_full(const struct window *window)
{
    return window->size >= window->options.prefetch || !window_has_room(window);
}

/* The refused write is still unresolved, so it will be sent again. */
void batches_cancel_requeue(struct window *window)
{
    window->requeue_from = NULL;
    window->requeue_at = NEVER;
    window->blocked = false;
}
