/* What becomes of the messages on paths that fail. They are held while the others go on, and in the
 * end go back to the queue, or are parked. Only a write's own failure parks it. */
#include "batch/state.h"

static void note_working_index(struct window *window, struct text index)
{
    LIST_EACH (link, &window->paths) {
        struct path *path = CONTAINER_OF(link, struct path, link);
        path->others_work |= !text_equal(path->index, index);
    }
}

static void on_success(struct window *window, const struct operation *operation,
                       const struct verdict *verdict)
{
    struct path *down = paths_find(window, PATH_DOWN, operation);
    struct path *suspect = paths_find(window, PATH_SUSPECT, operation);
    if (down != NULL)
        down->holds_all = false;
    if (suspect != NULL && verdict->kind != VERDICT_REFUSED) {
        suspect->failing_since = NEVER;
        suspect->resume_at = 0;
        suspect->control_failed = false;
    }
}

/* A path holds up new writes once one has failed there, until any gets through. */
void outage_on_reply(struct window *window, const struct flight *flight,
                     const struct verdict *verdicts, int64_t now)
{
    for (size_t i = 0; i < flight->request.count; i++) {
        struct write *write = flight->writes[i];
        if (verdicts[i].kind == VERDICT_INDEX_DOWN && write->queue->down_since == NEVER)
            paths_add(window, PATH_DOWN, write->operation)->holds_all = true;
        if (verdict_is_unclear(verdicts[i].kind)) {
            write->suspected_at = SMALLER(write->suspected_at, now);
            paths_add(window, PATH_SUSPECT, write->operation);
        }
    }
    for (size_t i = 0; !list_is_empty(&window->paths) && i < flight->request.count; i++)
        if (verdict_passes_probe(verdicts[i].kind) && !verdicts[i].looked_up)
            on_success(window, flight->request.operations[i], &verdicts[i]);
}

/* Two indexes are enough: each path differs from one of them. */
void outage_note_stored(struct window *window, const struct request *request,
                        const struct verdict *verdicts)
{
    const struct operation *first = NULL;
    for (size_t i = 0; window->holding && i < request->count; i++) {
        const struct operation *operation = request->operations[i];
        if (verdicts[i].kind != VERDICT_STORED || verdicts[i].drop != DROP_NONE ||
            (first != NULL && text_equal(first->index, operation->index)))
            continue;
        note_working_index(window, operation->index);
        if (first != NULL)
            return;
        first = operation;
    }
}

static bool is_only_failing_index(const struct window *window, const struct path *path)
{
    LIST_EACH (link, &window->paths) {
        const struct path *other = CONTAINER_OF(link, struct path, link);
        if (!text_equal(other->index, path->index))
            return false;
    }
    return true;
}

/* Where several indexes fail and none works, it is the engine that is down. */
static bool parks(const struct window *window, const struct path *path, int64_t since, int64_t now)
{
    const bool is_due = now - paths_patience(window) >= since ||
                        (window->crowded && now - paths_grace(window) >= path->failing_since);
    return window->options.failure.index_down == INDEX_DOWN_PARK &&
           window->options.several_indexes && is_due &&
           (path->others_work || is_only_failing_index(window, path));
}

/* The time that a write spent held untried counts too. Where a request has room for only a few,
 * each would otherwise wait out failure.retry_for after the one before it. */
bool outage_on_down(struct window *window, struct write *write, int64_t now)
{
    struct path *path = paths_add(window, PATH_DOWN, write->operation);
    const int64_t held_at = SMALLER(LARGER(path->failing_since, write->entry->admitted_at), now);
    if (write->queue->down_since == NEVER)
        write->queue->down_since = held_at;
    const int64_t since = write->queue->down_since;
    if (parks(window, path, since, now))
        return true;
    paths_fail(window, path, since, now);
    window->outage_expired |= now - since >= window->options.failure.retry_for;
    return false;
}

/* No probe can tell when such an outage ends, so each requeue would use up a delivery. */
bool outage_on_doubt(struct window *window, const struct write *write, int64_t now)
{
    const struct path *path = paths_find(window, PATH_SUSPECT, write->operation);
    if (path->failing_since == NEVER)
        return false;
    if (parks(window, path, path->failing_since, now))
        return true;
    window->outage_expired |= now - path->failing_since >= window->options.failure.retry_for &&
                              (window->delivery_limit == 0 || path->others_work) &&
                              (path->control_failed || !blame_has_few_suspects(window, write));
    return false;
}

/* Marks the paths that the write still needs. */
static bool is_held(const struct window *window, const struct write *write)
{
    struct path *down = paths_find(window, PATH_DOWN, write->operation);
    struct path *suspect = paths_find(window, PATH_SUSPECT, write->operation);
    if (down != NULL)
        down->in_use |= write->queue->down_since != NEVER || down->holds_all;
    if (suspect != NULL)
        suspect->in_use |= write->suspected_at != NEVER;
    return (down != NULL && (down->holds_all || write->queue->down_since != NEVER)) ||
           (suspect != NULL && suspect->failing_since != NEVER && write->queue->split > 0);
}

static void forget_unused_paths(struct window *window)
{
    LIST_EACH (link, &window->paths) {
        struct path *path = CONTAINER_OF(link, struct path, link);
        if (path->in_use || path->control != NULL)
            path->in_use = false;
        else
            paths_remove(window, path);
    }
    window->holding = paths_failing_since(window) != NEVER;
    window->blocked = false;
}

/* A stored message that is still here is held too, behind one that shares a document with it. */
bool outage_review(struct window *window)
{
    const struct window_options *options = &window->options;
    size_t messages = 0, bytes = 0;
    if (!window->may_review || list_is_empty(&window->paths))
        return false;
    window->may_review = false;
    LIST_EACH (batch, &window->batches) {
        LIST_EACH (link, &CONTAINER_OF(batch, struct batch, link)->entries) {
            const struct entry *entry = CONTAINER_OF(link, struct entry, in_batch);
            bool held = entry->done;
            for (size_t i = 0; entry->unresolved > 0 && i < entry->plan->count; i++)
                held |= entry->writes[i].queue != NULL && is_held(window, &entry->writes[i]);
            messages += held;
            bytes += held ? batches_entry_bytes(entry) : 0;
        }
    }
    forget_unused_paths(window);
    window->crowded = window->holding && (2 * messages >= options->prefetch ||
                                          2 * bytes >= (size_t)options->batch.max_memory);
    const bool stalls = window->holding && !window->stall_reported && options->several_indexes &&
                        messages == window->size && batches_are_full(window);
    window->stall_reported |= stalls;
    return stalls;
}

/* While nothing can be written, a delivery only counts toward the queue's limit. But messages for
 * other indexes may come, so with several it subscribes anyway, after twice as long each time. */
void outage_set_gate(struct window *window, int64_t now)
{
    const struct window_options *options = &window->options;
    bool is_down = false, others_work = false;
    LIST_EACH (link, &window->paths) {
        const struct path *path = CONTAINER_OF(link, struct path, link);
        is_down |= path->kind == PATH_DOWN;
        others_work |= path->others_work;
    }
    const bool waits =
        is_down && (!options->several_indexes || (window->delivery_limit > 0 && !others_work));
    if (waits)
        window->pace.failing_since =
            SMALLER(window->pace.failing_since, paths_failing_since(window));
    window->gate_time =
        waits ? SMALLER(LARGER(2 * window->gate_time, options->failure.retry_for), NEVER / 4) : 0;
    window->gate_until = options->several_indexes ? now + window->gate_time : NEVER;
    window->gate = window->pace.failing_since != NEVER ? GATE_PROBE : GATE_OPEN;
}
