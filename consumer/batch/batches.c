/* Entries and their batches, from admission until they are freed. */
#include <stdlib.h>

#include "batch/state.h"

struct entry *batches_oldest_entry(const struct window *window)
{
    const struct list *entries = &window->unacked.entries;
    return list_is_empty(entries) ? NULL : CONTAINER_OF(entries->next, struct entry, in_window);
}

struct batch *batches_oldest(const struct window *window)
{
    const struct list *batches = &window->unacked.batches;
    return list_is_empty(batches) ? NULL : CONTAINER_OF(batches->next, struct batch, link);
}

struct batch *batches_open_batch(const struct window *window)
{
    if (list_is_empty(&window->unacked.batches))
        return NULL;
    struct batch *newest = CONTAINER_OF(window->unacked.batches.previous, struct batch, link);
    return newest->closed ? NULL : newest;
}

size_t batches_entry_bytes(const struct entry *entry)
{
    return sizeof(*entry) + message_size(entry->message) + entry->plan->size +
           entry->plan->count * (sizeof(struct write) + sizeof(struct write_queue));
}

bool window_has_room(const struct window *window)
{
    return window->unacked.bytes < (size_t)window->options.batch.max_memory;
}

bool batches_are_full(const struct window *window)
{
    return window->unacked.count >= window->options.prefetch || !window_has_room(window);
}

void batches_find_refusals(const struct window *window, struct document_set *refusals)
{
    struct list *link = window->unacked.entries.next;
    for (size_t left = window->unacked.refused; left > 0; link = link->next) {
        const struct entry *entry = CONTAINER_OF(link, struct entry, in_window);
        if (entry->refusal == NULL || entry->settled)
            continue;
        document_set_add(refusals, entry);
        left--;
    }
}

void batches_add_pending(struct list *list, struct entry *entry)
{
    assert(entry->unresolved == 0 && list_is_empty(&entry->in_pending));
    list_append(list, &entry->in_pending);
}

static void settle(struct window *window, struct entry *entry)
{
    assert(!entry->settled && entry->unresolved == 0);
    entry->settled = true;
    entry->batch->unsettled--;
    window->unacked.settled++;
    window->unacked.refused -= entry->refusal != NULL;
    window_touch(window);
}

static void close_batch(struct window *window, struct batch *batch)
{
    batch->closed = true;
    window_touch(window);
}

static void note(struct window *window, struct entry *entry, struct outcome outcome)
{
    const struct outcome_listener *journal = &window->options.journal;
    const uint64_t ticket =
        journal->on_outcome != NULL ? journal->on_outcome(journal->context, &outcome) : 0;
    entry->ticket = LARGER(entry->ticket, ticket);
}

void batches_note(struct window *window, struct write *write, const struct verdict *verdict)
{
    struct outcome outcome = outcome_of(write->operation, verdict->drop, REASON_NONE);
    outcome.was_deleted = verdict->was_deleted;
    write->is_written = verdict->drop != DROP_PIPELINE && verdict->drop != DROP_STALE &&
                        verdict->drop != DROP_SUPERSEDED && verdict->drop != DROP_SKIPPED;
    note(window, write->entry, outcome);
}

/* For an entry that comes with nothing to write. */
static void note_unwritten(struct window *window, struct entry *entry)
{
    const struct plan *why = entry->refusal != NULL ? entry->refusal : entry->plan;
    note(window, entry,
         (struct outcome){
             .origin = &entry->message->origin, .name = why->failed, .reason = why->reason});
}

/* A parked message that wrote nothing is acked at once, so that a requeue of its batch does not
 * park it twice. One with several operations may have stored some, which a replay of an older
 * message would overwrite, so it waits its turn. */
void batches_finish(struct window *window, struct entry *entry)
{
    const bool is_parked = entry->parking.message != NULL;
    const bool is_skipped = entry->plan->count == 0 && !entry->plan->wants_answer;
    if (entry->ticket > window->unacked.recorded)
        batches_add_pending(&window->unacked.to_record, entry);
    else if (is_skipped || (is_parked && (entry->plan->count <= 1 || entry->untried)))
        batches_add_pending(&window->unacked.to_ack, entry);
    else
        settle(window, entry);
}

static void stop_waiting_for_records(struct window *window, uint64_t last_ticket)
{
    LIST_EACH (link, &window->unacked.to_record) {
        struct entry *entry = CONTAINER_OF(link, struct entry, in_pending);
        if (entry->ticket > last_ticket)
            continue;
        entry->ticket = 0;
        list_remove(link);
        batches_finish(window, entry);
    }
}

void window_on_recorded(struct window *window, uint64_t ticket)
{
    if (ticket <= window->unacked.recorded)
        return;
    window->unacked.recorded = ticket;
    stop_waiting_for_records(window, ticket);
}

void batches_forgo_records(struct window *window)
{
    stop_waiting_for_records(window, UINT64_MAX);
}

/* Decides what becomes of an entry that has nothing left to write. */
static void conclude(struct window *window, struct entry *entry)
{
    const struct plan *outcome = entry->refusal != NULL ? entry->refusal : entry->plan;
    if (outcome->reason != REASON_NONE) {
        entry->parking = (struct parking){.message = entry->message,
                                          .reason = outcome->reason,
                                          .error = outcome->error,
                                          .failed = outcome->failed};
        batches_add_pending(&window->unacked.to_park, entry);
        return;
    }
    if (outcome->wants_answer) {
        entry->batch->marker = entry;
        close_batch(window, entry->batch);
    }
    batches_finish(window, entry);
}

struct entry *batches_create_entry(struct window *window, struct message *message,
                                   struct plan *plan, int64_t now)
{
    struct entry *entry = memory_alloc(sizeof(*entry) + plan->count * sizeof(struct write));
    *entry = (struct entry){.message = message, .plan = plan, .admitted_at = now};
    message->came_at = message->received_at;
    for (size_t i = 0; i < plan->count; i++) {
        entry->writes[i] = (struct write){
            .operation = &plan->operations[i],
            .entry = entry,
            .index_hash = index_hash(&plan->operations[i]),
            .suspected_at = NEVER,
            .postponement.resume_at = INT64_MIN,
        };
        list_init(&entry->writes[i].postponement.link);
    }
    list_init(&entry->in_pending);
    list_append(&window->unacked.entries, &entry->in_window);
    window->unacked.count++;
    window->unacked.bytes += batches_entry_bytes(entry);
    return entry;
}

/* Nothing else is written beside a run, so it holds enough for all the requests that can be in
 * flight. An engine that takes only uniform requests works through them one by one anyway. */
static size_t most_bytes(const struct window *window, const struct batch *batch)
{
    const struct batch_settings *limits = &window->options.batch;
    const size_t places = limits->adapts ? USUAL_IN_FLIGHT : (size_t)limits->in_flight;
    return (size_t)limits->max_bytes *
           (batch->is_barrier && !window->options.uniform_requests ? places : 1);
}

/* A barrier begins a batch, since even an entry with nothing to write here may be written by
 * whoever gets it next. A marker comes behind such entries. */
static struct batch *batch_with_room(struct window *window, const struct entry *entry,
                                     bool is_barrier)
{
    struct batch *batch = batches_open_batch(window);
    if (batch != NULL && (batch->is_barrier ? runs_take(window, batch, entry) : !is_barrier) &&
        (batch->messages == 0 ||
         (!entry->plan->wants_answer && batch->bytes + entry->bytes <= most_bytes(window, batch))))
        return batch;
    if (batch != NULL)
        close_batch(window, batch);
    batch = memory_alloc(sizeof(*batch));
    *batch = (struct batch){
        .number = ++window->unacked.last_batch, .is_barrier = is_barrier, .due_at = NEVER};
    list_append(&window->unacked.batches, &batch->link);
    return batch;
}

static void queue_writes(struct window *window, struct entry *entry)
{
    const struct batch_settings *limits = &window->options.batch;
    struct batch *batch = entry->batch;
    for (size_t i = 0; i < entry->unresolved; i++) {
        list_append(&window->unacked.writes, &entry->writes[i].in_window);
        write_queues_add(&window->queues, &entry->writes[i]);
    }
    if (batch->messages++ == 0) {
        batch->report.opened_at = entry->admitted_at;
        batch->due_at = entry->admitted_at + limits->max_wait;
    }
    batch->bytes += entry->bytes;
    batch->operations += entry->unresolved;
    batch->redelivered |= entry->message->redelivered;
    if (batch->messages >= window->timeout.batch_limit || batch->bytes >= most_bytes(window, batch))
        close_batch(window, batch);
}

void batches_enter(struct window *window, struct entry *entry)
{
    bool has_query = false;
    assert(entry->batch == NULL);
    entry->unresolved = entry->untried ? 0 : entry->plan->count;
    for (size_t i = 0; i < entry->plan->count; i++) {
        entry->bytes += entry->untried ? 0 : operation_bytes(&entry->plan->operations[i]);
        has_query |= entry->plan->operations[i].query != NULL;
    }
    if (entry->in_window.next != &window->unacked.entries) {
        list_remove(&entry->in_window);
        list_append(&window->unacked.entries, &entry->in_window);
    }
    entry->number = ++window->unacked.last_entry;
    arrivals_stamp(window, entry);
    if (has_query)
        entry->group = runs_name_group(entry);
    entry->batch = batch_with_room(window, entry, has_query);
    if (has_query && entry->batch->barrier == NULL)
        entry->batch->barrier = entry;
    if (has_query && entry->group.fields == 0)
        close_batch(window, entry->batch);
    entry->batch->entries++;
    entry->batch->unsettled++;
    window->unacked.refused += entry->untried;
    window->unacked.guarded += entry->guarded;
    if (entry->unresolved > 0) {
        queue_writes(window, entry);
        return;
    }
    note_unwritten(window, entry);
    conclude(window, entry);
}

static void withdraw(struct window *window, struct write *write)
{
    list_remove(&write->in_window);
    list_remove(&write->postponement.link);
    write_queues_remove(&window->queues, write);
}

void batches_resolve(struct window *window, struct write *write)
{
    assert(write->queue != NULL);
    withdraw(window, write);
    window_touch(window);
    if (--write->entry->unresolved == 0)
        conclude(window, write->entry);
}

/* The query of the group that the write is an element of; or NULL. */
static struct write *find_own_query(struct write *write)
{
    struct write *at = write->entry->writes + write->entry->plan->count - 1;
    while (write->entry->batch->is_barrier && at > write) {
        const struct query *query = at->operation->query;
        const size_t elements = query != NULL ? query->elements : 0;
        if (at - elements <= write)
            return at;
        at -= elements + 1;
    }
    return NULL;
}

static void give_up(struct window *window, struct write *write, enum reason reason)
{
    note(window, write->entry, outcome_of(write->operation, DROP_NONE, reason));
    batches_resolve(window, write);
}

/* An entry keeps its first reason. But the delivery limit, or an index that is down, replaces it:
 * those two tell whoever reads the parked message that it has good operations left unwritten. */
void batches_refuse(struct window *window, struct write *write, enum reason reason,
                    struct text error)
{
    struct entry *entry = write->entry;
    window->unacked.refused += entry->refusal == NULL;
    if (entry->refusal == NULL || reason == REASON_DELIVERY_LIMIT || reason == REASON_INDEX_DOWN) {
        free(entry->refusal);
        entry->refusal = plan_park(reason, error, operation_document_name(write->operation));
    }
    struct write *query = find_own_query(write);
    give_up(window, write, reason);
    if (query != NULL && query->queue != NULL)
        give_up(window, query, reason);
}

/* NULL if the entry's batch has no further one with a query. */
static struct entry *next_in_run(const struct window *window, const struct entry *entry)
{
    for (struct list *link = entry->in_window.next; link != &window->unacked.entries;
         link = link->next) {
        struct entry *next = CONTAINER_OF(link, struct entry, in_window);
        if (next->batch != entry->batch)
            break;
        if (next->plan->count > 0)
            return next;
    }
    return NULL;
}

uint64_t batches_free_entry(struct window *window, struct entry *entry)
{
    struct unacked *unacked = &window->unacked;
    struct batch *batch = entry->batch;
    const uint64_t tag = entry->message->tag;
    for (size_t i = 0; entry->unresolved > 0 && i < entry->plan->count; i++)
        if (entry->writes[i].queue != NULL)
            withdraw(window, &entry->writes[i]);
    if (batch->barrier == entry)
        batch->barrier = next_in_run(window, entry);
    list_remove(&entry->in_window);
    list_remove(&entry->in_pending);
    batch->entries--;
    batch->unsettled -= !entry->settled;
    if (batch->marker == entry)
        batch->marker = NULL;
    if (entry->plan->count > 0 && !entry->untried) {
        batch->report.messages++;
        batch->report.parked += entry->refusal != NULL;
        batch->report.bytes += entry->bytes;
    }
    unacked->count--;
    unacked->bytes -= batches_entry_bytes(entry);
    unacked->settled -= entry->settled;
    unacked->guarded -= entry->guarded;
    unacked->refused -= entry->refusal != NULL && !entry->settled;
    free(entry->refusal);
    free(entry->plan);
    free(entry->message);
    free(entry);
    return tag;
}

void batches_free_batch(struct window *window, struct batch *batch)
{
    assert(batch->entries == 0);
    list_remove(&batch->link);
    free(batch);
    window_touch(window);
}

void batches_clear(struct window *window)
{
    LIST_EACH (link, &window->unacked.entries)
        batches_free_entry(window, CONTAINER_OF(link, struct entry, in_window));
    LIST_EACH (link, &window->unacked.batches)
        batches_free_batch(window, CONTAINER_OF(link, struct batch, link));
}
