/* What goes into the next request: coalescing, order within a document, and splitting. */
#include <stdlib.h>

#include "batch/state.h"

/* Bounds on the request being filled. */
struct draft {
    struct flight *flight;
    uint64_t horizon; /* The newest batch that it may draw on. */
    struct footprint refusals;
    size_t limit, max_bytes;
    size_t split; /* Only documents with this `split` may join. */
    bool uniform;
};

/* The writes at the front of a line that one operation can stand for. */
struct group {
    struct write *winner;
    struct write *last;
    size_t replaced;
    bool open; /* Updates that follow may go in the same request. */
};

static bool in_reach(const struct draft *draft, const struct write *write)
{
    return write != NULL && write->entry->batch->number <= draft->horizon;
}

static bool replaces_whole(const struct operation *operation)
{
    return operation->kind == OPERATION_INDEX || operation->kind == OPERATION_DELETE;
}

static bool comparable(const struct operation *a, const struct operation *b)
{
    return a->versioned == b->versioned && text_equal(a->routing, b->routing) &&
           (text_equal(a->pipeline, b->pipeline) || b->kind == OPERATION_DELETE);
}

/* A later write that got through while an earlier one failed is put right by sending both again.
 * That holds for neither a create nor a version, so nothing follows those in one request. */
static struct group coalesce(const struct draft *draft, struct write *front)
{
    const struct operation *first = front->operation;
    struct group group = {front, front, 0, first->kind != OPERATION_CREATE && !first->versioned};
    bool open = group.open;
    size_t passed = 0;
    for (struct write *write = write_behind(front);
         in_reach(draft, write) && comparable(first, write->operation);
         write = write_behind(write)) {
        const struct operation *operation = write->operation;
        passed++;
        open = open && operation->kind != OPERATION_CREATE;
        if (!replaces_whole(operation))
            continue;
        const bool wins =
            !first->versioned || operation->version >= group.winner->operation->version;
        group = (struct group){wins ? write : group.winner, write, passed, open};
    }
    return group;
}

static bool is_full(const struct draft *draft)
{
    return draft->flight->request.count >= draft->limit || draft->flight->bytes >= draft->max_bytes;
}

static bool fits(const struct draft *draft, const struct operation *operation)
{
    const struct flight *flight = draft->flight;
    if (flight->request.count == 0)
        return true;
    const struct operation *first = flight->request.operations[0];
    return !is_full(draft) && flight->bytes + operation_bytes(operation) <= draft->max_bytes &&
           (!draft->uniform ||
            (operation->kind == first->kind && text_equal(operation->index, first->index)));
}

static void add(struct flight *flight, struct write *write, const struct operation *operation)
{
    struct request *request = &flight->request;
    if (request->operations == NULL || request->count == flight->capacity) {
        flight->capacity = 4 * flight->capacity + 16;
        flight->writes = memory_resize(flight->writes, flight->capacity * sizeof(struct write *));
        request->operations =
            memory_resize(request->operations, flight->capacity * sizeof(struct operation *));
    }
    flight->writes[request->count] = write;
    request->operations[request->count++] = operation;
    flight->bytes += operation_bytes(operation);
}

/* A fetch may end late, or as a delete, so it neither follows nor is followed. */
static bool may_follow(const struct operation *operation, const struct operation *first)
{
    return operation->kind == OPERATION_UPDATE && operation->fetch_url.size == 0 &&
           first->fetch_url.size == 0;
}

/* Until a refused message is parked it may come again, and then be stored. Other writes are put in
 * order by being sent again after it, but a create cannot be undone that way. Nor can an update
 * that makes the document: the create before it would then find one, and do nothing. */
static bool must_wait(const struct draft *draft, const struct write *write)
{
    const enum operation_kind kind = write->operation->kind;
    return (kind == OPERATION_CREATE && footprint_precedes(&draft->refusals, write)) ||
           (kind == OPERATION_UPDATE && footprint_creates_before(&draft->refusals, write));
}

static void add_document(const struct draft *draft, struct write *front)
{
    const struct group group = coalesce(draft, front);
    if (must_wait(draft, group.winner) || !fits(draft, group.winner->operation))
        return;
    add(draft->flight, group.winner, group.winner->operation);
    front->document->busy = true;
    front->document->replaced = group.replaced;
    for (struct write *write = write_behind(group.last);
         group.open && in_reach(draft, write) &&
         may_follow(write->operation, group.winner->operation) && !must_wait(draft, write) &&
         fits(draft, write->operation);
         write = write_behind(write))
        add(draft->flight, write, write->operation);
}

static void fill(const struct window *window, const struct draft *draft)
{
    LIST_EACH (link, &window->unresolved) {
        struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (!in_reach(draft, write) || is_full(draft))
            break;
        const struct document *document = write->document;
        if (!document->busy && document->split == draft->split && write == document_front(document))
            add_document(draft, write);
    }
}

/* The `split` of the oldest suspect in reach, or 0. */
static size_t oldest_split(const struct window *window, const struct draft *draft)
{
    if (window->documents.suspects == 0)
        return 0;
    LIST_EACH (link, &window->unresolved) {
        const struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (!in_reach(draft, write))
            break;
        if (write->document->split > 0 && !must_wait(draft, document_front(write->document)))
            return write->document->split;
    }
    return 0;
}

static bool is_due(const struct window *window, const struct batch *batch, int64_t now)
{
    return batch != NULL && batch->report.messages > 0 &&
           (now >= batch->due_at || window->stop_at != NEVER);
}

static void start_batch(struct window *window, struct batch *batch, int64_t now)
{
    const int64_t rate = window->options.max_rate;
    batch->closed = batch->started = true;
    if (rate > 0)
        window->rate_allows_at =
            LARGER(window->rate_allows_at, now) + (int64_t)batch->report.messages * SECOND / rate;
}

/* Fills the request from the batches begun so far and one more. Goes on to further ones only while
 * all their documents are busy. The open batch is closed last, so that it grows while it waits. */
static void fill_from_batches(struct window *window, struct draft *draft, int64_t now)
{
    bool searched = false;
    LIST_EACH (link, &window->batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (batch == window->doomed || !(batch->closed || is_due(window, batch, now)))
            break;
        draft->horizon = batch->number;
        draft->limit = SMALLER(window->pace.limit, LARGER(window->batch_limit, batch->operations));
        if (batch->started)
            continue;
        fill(window, draft);
        searched = true;
        const size_t count = draft->flight->request.count;
        if (count > 0 && draft->flight->writes[count - 1]->entry->batch != batch && is_full(draft))
            return; /* Older writes filled it. */
        start_batch(window, batch, now);
        if (count > 0)
            return;
    }
    if (!searched)
        fill(window, draft);
}

static uint64_t closed_horizon(const struct window *window)
{
    uint64_t horizon = 0;
    LIST_EACH (link, &window->batches) {
        const struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (batch == window->doomed || !batch->closed)
            break;
        horizon = batch->number;
    }
    return horizon;
}

static void launch(struct window *window, struct flight *flight, int64_t now, struct action *action)
{
    flight->request.sent_at = now;
    list_append(&window->flights, &flight->link);
    window->in_flight++;
    window->isolating = flight->request.isolated;
    *action = (struct action){ACTION_SEND, .request = &flight->request};
}

static void free_flight(struct flight *flight)
{
    free(flight->request.operations);
    free(flight->writes);
    free(flight);
}

void schedule_check(struct window *window, enum request_kind kind, int64_t now,
                    struct action *action)
{
    struct flight *flight = memory_zeroed(1, sizeof(*flight));
    flight->request = (struct request){.kind = kind, .isolated = true};
    if (kind == REQUEST_PROBE)
        add(flight, NULL, &window->probe);
    launch(window, flight, now, action);
}

static bool schedule_write(struct window *window, int64_t now, struct action *action)
{
    struct draft draft = {
        .flight = memory_zeroed(1, sizeof(struct flight)),
        .horizon = closed_horizon(window),
        .max_bytes = (size_t)window->options.batch.max_bytes,
        .uniform = window->options.uniform_requests,
    };
    ledger_find_refusals(window, &draft.refusals);
    draft.split = oldest_split(window, &draft);
    if (draft.split == 0) {
        fill_from_batches(window, &draft, now);
    } else if (window->in_flight == 0) {
        draft.limit = SMALLER(draft.split, window->pace.limit);
        draft.flight->request.isolated = true;
        fill(window, &draft);
    }
    footprint_free(&draft.refusals);
    window->blocked = draft.flight->request.count == 0;
    if (window->blocked) {
        free_flight(draft.flight);
        return false;
    }
    launch(window, draft.flight, now, action);
    return true;
}

bool schedule_next(struct window *window, int64_t now, struct action *action)
{
    if (window->in_flight >= (size_t)window->options.batch.in_flight || window->isolating ||
        now < window->pace.resume_at || !window_has_lease(window, now) ||
        requeue_gives_up(window, now))
        return false;
    if (window->stop_at == NEVER && (window->yielding || now < window->rate_allows_at))
        return false;
    if (window->accused != NULL) {
        schedule_check(window, REQUEST_PROBE, now, action);
        return true;
    }
    return (!window->blocked || is_due(window, ledger_open_batch(window), now)) &&
           schedule_write(window, now, action);
}

void schedule_release(struct window *window, struct flight *flight)
{
    list_remove(&flight->link);
    window->in_flight--;
    window->isolating = false;
    window->blocked = false;
    free_flight(flight);
}
