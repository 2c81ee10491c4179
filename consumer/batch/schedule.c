/* What goes into the next request: coalescing, order within a document, and splitting. */
#include <stdlib.h>

#include "batch/state.h"
#include "common/base/random.h"

/* Bounds on the request being filled. */
struct selection {
    const struct window *window;
    int64_t now;
    struct flight *flight;
    uint64_t horizon; /* The newest batch that it may draw on. */
    const struct write *fence;
    struct document_set refusals;
    size_t limit, max_bytes;
    size_t split; /* Only documents with this `split` may join. */
    bool uniform;
};

/* The writes at the front of a queue that one operation can stand for. */
struct group {
    struct write *winner;
    struct write *last;
    size_t replaced;
    bool open; /* What follows may go in the same request. */
};

static bool in_reach(const struct selection *selection, const struct write *write)
{
    return write != NULL && write->entry->batch->number <= selection->horizon &&
           (selection->fence == NULL || write < selection->fence);
}

static bool replaces_whole(const struct operation *operation)
{
    return operation->kind == OPERATION_INDEX || operation->kind == OPERATION_DELETE;
}

static bool comparable(const struct operation *a, const struct operation *b)
{
    return !a->reads_state && !b->reads_state && a->versioned == b->versioned &&
           text_equal(a->routing, b->routing) &&
           (text_equal(a->pipeline, b->pipeline) || b->kind == OPERATION_DELETE);
}

/* A later write that got through while an earlier one failed is put right by sending both again.
 * That holds for neither a create nor a version, so nothing follows those in one request.
 * Of index 1, update 2, index 3, update 4: 3 stands in for 1 and 2, and 4 follows it. */
static struct group coalesce(const struct selection *selection, struct write *front)
{
    const struct operation *first = front->operation;
    struct group group = {front, front, 0,
                          first->reads_state ||
                              (first->kind != OPERATION_CREATE && !first->versioned)};
    bool open = group.open;
    size_t passed = 0;
    for (struct write *write = write_behind(front);
         in_reach(selection, write) && comparable(first, write->operation);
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

static bool is_full(const struct selection *selection)
{
    return selection->flight->request.count >= selection->limit ||
           selection->flight->bytes >= selection->max_bytes;
}

static bool fits(const struct selection *selection, const struct operation *operation)
{
    const struct flight *flight = selection->flight;
    if (flight->request.count == 0)
        return true;
    const struct operation *first = flight->request.operations[0];
    return !is_full(selection) &&
           flight->bytes + operation_bytes(operation) <= selection->max_bytes &&
           operation->reads_state == first->reads_state &&
           (!selection->uniform || ((first->reads_state || operation->kind == first->kind) &&
                                    text_equal(operation->index, first->index)));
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

/* A fetch may end late, or as a delete, so it neither follows nor is followed. Operations that read
 * state become one write, and what a pipeline makes of a whole document must be read again. An
 * update that skips a missing document would, if sent again, find one that a later update made. */
static bool may_follow(const struct operation *operation, const struct operation *previous)
{
    if (operation->fetch != NULL || previous->fetch != NULL)
        return false;
    if (!previous->reads_state)
        return operation->kind == OPERATION_UPDATE &&
               (operation->skips_missing || !previous->skips_missing);
    return text_equal(operation->routing, previous->routing) &&
           (previous->pipeline.size == 0 ||
            (previous->kind == OPERATION_UPDATE && operation->kind == OPERATION_UPDATE &&
             text_equal(operation->pipeline, previous->pipeline)));
}

/* Until a refused message is parked it may come again, and then be stored. Other writes are put in
 * order by being sent again after it, but a create cannot be undone that way. Nor can an update
 * that makes the document: with create 1 refused and update 2 stored, a second try of 1 would find
 * a document, and do nothing. */
static bool must_wait(const struct selection *selection, const struct write *write)
{
    const enum operation_kind kind = write->operation->kind;
    return (kind == OPERATION_CREATE && document_set_precedes(&selection->refusals, write)) ||
           (kind == OPERATION_UPDATE && document_set_creates_before(&selection->refusals, write));
}

/* Writes whose path is down go in requests of their own, since the engine may be slow to fail. A
 * new write beside suspects goes as usual: it is what they can be compared with. */
static bool may_go(const struct selection *selection, const struct write *write)
{
    const struct path *down = paths_find(selection->window, PATH_DOWN, write->operation);
    const bool is_down = down != NULL && (down->holds_all || write->queue->down_since != NEVER);
    if (must_wait(selection, write) || (is_down && selection->now < down->resume_at))
        return false;
    if (write->queue->split == 0)
        return is_down == selection->flight->retries;
    const struct path *suspect = paths_find(selection->window, PATH_SUSPECT, write->operation);
    return suspect == NULL || suspect->failing_since == NEVER ||
           selection->now >= LARGER(suspect->resume_at, selection->window->doubts_at);
}

static void add_document(const struct selection *selection, struct write *front)
{
    const struct group group = coalesce(selection, front);
    if (!may_go(selection, group.winner) || !fits(selection, group.winner->operation))
        return;
    add(selection->flight, group.winner, group.winner->operation);
    front->queue->busy = true;
    front->queue->replaced = group.replaced;
    const struct write *previous = group.winner;
    for (struct write *write = write_behind(group.last);
         group.open && in_reach(selection, write) &&
         may_follow(write->operation, previous->operation) && !must_wait(selection, write) &&
         fits(selection, write->operation);
         previous = write, write = write_behind(write))
        add(selection->flight, write, write->operation);
}

static bool is_for_other_index(const struct selection *selection, const struct write *write)
{
    const struct flight *flight = selection->flight;
    return selection->uniform && flight->request.count > 0 &&
           write->index_hash != flight->writes[0]->index_hash;
}

static void fill(const struct selection *selection)
{
    LIST_EACH (link, &selection->window->unresolved) {
        struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (!in_reach(selection, write) || is_full(selection))
            break;
        const struct write_queue *queue = write->queue;
        if (!is_for_other_index(selection, write) && !queue->busy &&
            queue->split == selection->split && write == write_queue_front(queue))
            add_document(selection, write);
    }
}

static bool is_in_doubt(const struct window *window, const struct write *write)
{
    const struct path *path = paths_find(window, PATH_SUSPECT, write->operation);
    return path != NULL && path->failing_since != NEVER;
}

/* The front of the oldest document that is under suspicion and may be sent. With `in_doubt`, that
 * of a random one on any failing path: they share a pause, so the oldest could take every turn. */
static struct write *find_suspect(struct window *window, const struct selection *selection,
                                  bool in_doubt)
{
    struct write *found = NULL;
    size_t seen = 0;
    LIST_EACH (link, &window->unresolved) {
        struct write *write = CONTAINER_OF(link, struct write, in_window);
        if (window->queues.suspects == 0 || !in_reach(selection, write) || (found && !in_doubt))
            break;
        if (write->queue->split == 0 || write != write_queue_front(write->queue))
            continue;
        const struct write *winner = coalesce(selection, write).winner;
        if (!may_go(selection, winner) || (in_doubt && !is_in_doubt(window, winner)))
            continue;
        seen++;
        if (seen == 1 || random_below(&window->random, seen) == 0)
            found = write;
    }
    return found;
}

/* With nothing to compare them with, splitting would take a request for each write and show
 * nothing. One at random finds the end of an outage as well, or a good write behind a run of bad
 * ones. */
static void fill_with_suspects(struct window *window, struct selection *selection)
{
    struct write *oldest = find_suspect(window, selection, false);
    if (oldest == NULL)
        return;
    selection->flight->request.isolated = true;
    selection->split = oldest->queue->split;
    selection->limit = SMALLER(selection->split, window->pace.limit);
    if (!is_in_doubt(window, coalesce(selection, oldest).winner)) {
        fill(selection);
        return;
    }
    selection->limit = 1;
    add_document(selection, find_suspect(window, selection, true));
}

/* One such request at a time, and never two in a row while there are other writes. */
static void fill_with_retries(const struct window *window, struct selection *selection)
{
    bool may_retry = !list_is_empty(&window->paths) && selection->flight->request.count == 0;
    LIST_EACH (link, &window->flights)
        may_retry &= !CONTAINER_OF(link, struct flight, link)->retries;
    if (!may_retry)
        return;
    selection->flight->retries = true;
    selection->limit = SMALLER(window->pace.limit, window->batch_limit);
    fill(selection);
    selection->flight->retries = selection->flight->request.count > 0;
}

static bool is_due(const struct window *window, const struct batch *batch, int64_t now)
{
    /* Held messages may leave too little room for a batch to fill. */
    return batch != NULL && batch->messages > 0 &&
           (now >= batch->due_at || window->stop_at != NEVER ||
            (window->holding && batches_are_full(window)));
}

/* If so, all behind it must too. */
static bool must_stay(const struct window *window, const struct batch *batch)
{
    return batch == window->requeue_from || barrier_holds_back(window, batch);
}

static void start_batch(struct window *window, struct batch *batch, int64_t now)
{
    const int64_t rate = window->options.max_rate;
    batch->closed = batch->started = true;
    if (rate > 0)
        window->rate_allows_at =
            LARGER(window->rate_allows_at, now) + (int64_t)batch->messages * SECOND / rate;
}

/* Fills the request from the batches begun so far and one more. Goes on to further ones only while
 * all their documents are busy. The open batch is closed last, so that it grows while it waits. */
static void fill_from_batches(struct window *window, struct selection *selection, int64_t now)
{
    bool searched = false;
    LIST_EACH (link, &window->batches) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (must_stay(window, batch) || !(batch->closed || is_due(window, batch, now)))
            break;
        selection->horizon = batch->number;
        selection->limit =
            SMALLER(window->pace.limit, LARGER(window->batch_limit, batch->operations));
        if (batch->started)
            continue;
        fill(selection);
        searched = true;
        const size_t count = selection->flight->request.count;
        if (count > 0 && selection->flight->writes[count - 1]->entry->batch != batch &&
            is_full(selection))
            return; /* Older writes filled it. */
        start_batch(window, batch, now);
        if (count > 0)
            return;
    }
    if (!searched)
        fill(selection);
}

static uint64_t closed_horizon(const struct window *window)
{
    uint64_t horizon = 0;
    LIST_EACH (link, &window->batches) {
        const struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (must_stay(window, batch) || !batch->closed)
            break;
        horizon = batch->number;
    }
    return horizon;
}

static void launch(struct window *window, struct flight *flight, int64_t now, struct action *action)
{
    flight->request.sent_at = now;
    list_append(&window->flights, &flight->link);
    flight->among = ++window->in_flight;
    window->isolating = flight->request.isolated;
    *action = (struct action){ACTION_SEND, .request = &flight->request};
}

static void free_flight(struct flight *flight)
{
    free(flight->request.operations);
    free(flight->writes);
    free(flight);
}

void schedule_check(struct window *window, const struct operation *probe, int64_t now,
                    struct action *action)
{
    struct flight *flight = memory_zeroed(1, sizeof(*flight));
    flight->request = (struct request){probe ? REQUEST_PROBE : REQUEST_PING, .isolated = true};
    if (probe != NULL)
        add(flight, NULL, probe);
    launch(window, flight, now, action);
}

/* The caller frees `refusals`. */
static struct selection begin_selection(const struct window *window, int64_t now)
{
    struct selection selection = {
        window,
        now,
        .horizon = closed_horizon(window),
        .fence = barrier_find_fence(window),
        .max_bytes = (size_t)window->options.batch.max_bytes,
        .uniform = window->options.uniform_requests,
    };
    batches_find_refusals(window, &selection.refusals);
    return selection;
}

void schedule_release_controls(struct window *window, int64_t now)
{
    if (!window->has_controls || window->isolating)
        return;
    struct selection selection = begin_selection(window, now);
    window->has_controls =
        !timeout_gives_up(window, now) &&
        (window->suspect != NULL || find_suspect(window, &selection, false) != NULL);
    document_set_free(&selection.refusals);
    LIST_EACH (link, &window->paths)
        if (!window->has_controls)
            blame_release_control(window, CONTAINER_OF(link, struct path, link));
}

static void fill_with_others(struct window *window, struct selection *selection)
{
    if (!window->retried_last)
        fill_with_retries(window, selection);
    if (!selection->flight->retries)
        fill_from_batches(window, selection, selection->now);
    fill_with_retries(window, selection);
}

static bool schedule_write(struct window *window, int64_t now, struct action *action)
{
    struct selection selection = begin_selection(window, now);
    selection.flight = memory_zeroed(1, sizeof(struct flight));
    if (now < window->others_until || find_suspect(window, &selection, false) == NULL)
        fill_with_others(window, &selection);
    if (selection.flight->request.count == 0 && window->in_flight == 0)
        fill_with_suspects(window, &selection);
    window->retried_last = selection.flight->retries;
    window->blocked_until = paths_deadline(window, now);
    document_set_free(&selection.refusals);
    window->blocked = selection.flight->request.count == 0;
    if (window->blocked) {
        free_flight(selection.flight);
        return false;
    }
    launch(window, selection.flight, now, action);
    return true;
}

static bool has_free_place(const struct window *window)
{
    const struct batch_settings *batch = &window->options.batch;
    return window->in_flight <
           (batch->adapts ? window->concurrency.limit : (size_t)batch->in_flight);
}

bool schedule_next(struct window *window, int64_t now, struct action *action)
{
    if (!has_free_place(window) || window->isolating || now < window->pace.resume_at ||
        !window_has_lease(window, now) || barrier_awaits_acks(window) ||
        timeout_gives_up(window, now))
        return false;
    if (window->stop_at == NEVER && (window->yielding || now < window->rate_allows_at))
        return false;
    if (window->suspect != NULL) {
        schedule_check(window, blame_choose_probe(window), now, action);
        return true;
    }
    return (!window->blocked || now >= window->blocked_until ||
            is_due(window, batches_open_batch(window), now)) &&
           schedule_write(window, now, action);
}

/* Suspects go before all else, and alone. So after a second of that, the others get as long. */
void schedule_release(struct window *window, struct flight *flight, int64_t now)
{
    if (flight->request.isolated && window->phase == PHASE_CONSUMING)
        window->isolated_for += now - flight->request.sent_at;
    if (window->isolated_for >= SECOND && window->suspect == NULL) {
        window->others_until = now + window->isolated_for;
        window->isolated_for = 0;
    }
    list_remove(&flight->link);
    window->in_flight--;
    window->isolating = false;
    window->blocked = false;
    window->may_review = true;
    free_flight(flight);
}
