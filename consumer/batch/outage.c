/* What becomes of the messages on paths that fail. They are stuck while the others go on, and in
 * the end they are requeued or parked. A message is parked only right after its own failure. */
#include "batch/state.h"

/* Once a write fails for its index, new ones on that path count as down, until any succeeds. */
void outage_before_verdicts(struct window *window, const struct flight *flight,
                            const struct verdict *verdicts, int64_t now)
{
    for (size_t i = 0; i < flight->request.count; i++) {
        struct write *write = flight->writes[i];
        if (verdicts[i].kind == VERDICT_INDEX_DOWN && write->queue->down_since == NEVER)
            paths_find_or_add(window, PATH_DOWN, write)->down_for_all = true;
        if (verdicts[i].kind == VERDICT_INDEX_DOWN && verdicts[i].other_names != NULL)
            paths_set_other_names(paths_find_or_add(window, PATH_DOWN, write),
                                  verdicts[i].other_names);
        if (verdict_is_unclear(verdicts[i].kind)) {
            write->suspected_at = SMALLER(write->suspected_at, now);
            paths_find_or_add(window, PATH_SUSPECT, write);
        }
    }
    for (size_t i = 0; !list_is_empty(&window->paths.all) && i < flight->request.count; i++) {
        if (!verdict_passes_probe(verdicts[i].kind) || verdicts[i].looked_up)
            continue;
        struct path *down = paths_find(window, PATH_DOWN, flight->writes[i]);
        struct path *suspect = paths_find(window, PATH_SUSPECT, flight->writes[i]);
        if (down != NULL)
            down->down_for_all = false;
        if (suspect != NULL && verdicts[i].kind != VERDICT_REFUSED)
            paths_recover(suspect);
    }
}

/* Tells each path whether another index works. Two working indexes are enough to look for, since
 * every path differs from one of the two. */
void outage_after_verdicts(struct window *window, const struct request *request,
                           const struct verdict *verdicts)
{
    const struct operation *first = NULL;
    for (size_t i = 0; window->paths.failing && i < request->count; i++) {
        const struct operation *operation = request->operations[i];
        if (verdicts[i].kind != VERDICT_STORED || verdicts[i].drop != DROP_NONE ||
            (first != NULL && text_equal(first->index, operation->index)))
            continue;
        LIST_EACH (link, &window->paths.all) {
            struct path *path = CONTAINER_OF(link, struct path, link);
            path->others_work |= !text_equal(path->index, operation->index);
        }
        if (first != NULL)
            return;
        first = operation;
    }
}

static bool is_only_failing_index(const struct window *window, const struct path *path)
{
    LIST_EACH (link, &window->paths.all)
        if (!text_equal(CONTAINER_OF(link, struct path, link)->index, path->index))
            return false;
    return true;
}

/* Where several indexes fail and none works, the engine is down, and an outage parks nothing. */
static bool parks(const struct window *window, const struct path *path, int64_t since, int64_t now)
{
    const bool is_due =
        now - paths_patience(window) >= since ||
        (window->outage.crowded && now - paths_grace(window) >= path->failing_since);
    return window->options.failure.index_down == INDEX_DOWN_PARK &&
           window->options.several_indexes && is_due &&
           (path->others_work || is_only_failing_index(window, path));
}

/* A write counts as down from when it began to wait on the failing path, and not from its first
 * try. Otherwise, with room for one write in a request, ten writes would take ten times
 * failure.retry_for to be parked. */
bool outage_on_down(struct window *window, struct write *write, int64_t now)
{
    struct path *path = paths_find_or_add(window, PATH_DOWN, write);
    if (write->queue->down_since == NEVER)
        write->queue->down_since =
            SMALLER(LARGER(path->failing_since, write->entry->admitted_at), now);
    const int64_t since = write->queue->down_since;
    if (parks(window, path, since, now))
        return true;
    paths_fail(window, path, since, now);
    window->outage.expired |= now - since >= window->options.failure.retry_for;
    return false;
}

/* No probe can tell when an unexplained outage ends, so each requeue would use up a delivery. Under
 * a delivery limit, that is worth it only to let the messages for working indexes through. */
bool outage_on_unexplained(struct window *window, const struct write *write, int64_t now)
{
    const struct path *path = paths_find(window, PATH_SUSPECT, write);
    assert(path != NULL);
    if (path->failing_since == NEVER)
        return false;
    if (parks(window, path, path->failing_since, now))
        return true;
    window->outage.expired |= now - path->failing_since >= window->options.failure.retry_for &&
                              (window->channel.delivery_limit == 0 || path->others_work) &&
                              (path->witness_failed || !blame_has_few_suspects(window, write));
    return false;
}

/* Marks the paths that the entry's writes still need, and returns whether the entry is stuck. A
 * settled entry counts as stuck too: it is still here only because it may not overtake. */
static bool review_entry(const struct window *window, const struct entry *entry)
{
    bool stuck = entry->settled;
    for (size_t i = 0; i < entry->plan->count; i++) {
        const struct write *write = &entry->writes[i];
        const struct write_state state = write_state(window, write);
        struct path *suspect = state.kind != WRITE_RESOLVED && write->suspected_at != NEVER
                                   ? paths_find(window, PATH_SUSPECT, write)
                                   : NULL;
        if (state.down != NULL)
            state.down->in_use = true;
        if (suspect != NULL)
            suspect->in_use = true;
        stuck |= state.down != NULL || state.kind == WRITE_UNEXPLAINED;
    }
    return stuck;
}

/* A new entry does not move the revision, yet it may be stuck, so entries are counted in too. */
static uint64_t count_changes(const struct window *window)
{
    return window->revision + window->unacked.last_entry;
}

bool outage_review(struct window *window)
{
    const struct window_options *options = &window->options;
    struct outage *outage = &window->outage;
    size_t stuck = 0, bytes = 0;
    if (list_is_empty(&window->paths.all) || outage->reviewed == count_changes(window))
        return false;
    LIST_EACH (link, &window->unacked.entries) {
        const struct entry *entry = CONTAINER_OF(link, struct entry, in_window);
        if (review_entry(window, entry)) {
            stuck++;
            bytes += batches_entry_bytes(entry);
        }
    }
    paths_prune(window, false);
    outage->reviewed = count_changes(window);
    outage->crowded = window->paths.failing && (2 * stuck >= options->prefetch ||
                                                2 * bytes >= (size_t)options->batch.max_memory);
    const bool stalls = window->paths.failing && !outage->stall_reported &&
                        options->several_indexes && stuck == window->unacked.count &&
                        batches_are_full(window);
    outage->stall_reported |= stalls;
    return stalls;
}

/* While nothing can be written, a delivery only counts toward the queue's limit, so the next
 * subscription awaits a probe. With several indexes, messages for a working one may come. There the
 * window awaits the probe only for a time, which doubles with each requeue. */
void outage_choose_check(struct window *window, int64_t now)
{
    const struct window_options *options = &window->options;
    struct outage *outage = &window->outage;
    bool is_down = false, others_work = false;
    LIST_EACH (link, &window->paths.all) {
        const struct path *path = CONTAINER_OF(link, struct path, link);
        is_down |= path->kind == PATH_DOWN;
        others_work |= path->others_work;
    }
    const bool waits = is_down && (!options->several_indexes ||
                                   (window->channel.delivery_limit > 0 && !others_work));
    if (waits)
        pace_note_failing_since(&window->pace, paths_failing_since(window));
    outage->check_time =
        waits ? SMALLER(LARGER(2 * outage->check_time, options->failure.retry_for), NEVER / 4) : 0;
    outage->check_until = options->several_indexes ? now + outage->check_time : NEVER;
    outage->check = window->pace.failing_since != NEVER ? ENGINE_CHECK_PROBE : ENGINE_CHECK_NONE;
}

void outage_on_checked(struct window *window, enum verdict_kind verdict, int64_t now)
{
    if (verdict_passes_probe(verdict) ||
        (verdict_is_answer(verdict) && now >= window->outage.check_until)) {
        pace_on_success(&window->pace);
        window->outage.check = ENGINE_CHECK_NONE;
    } else {
        pace_on_failure(&window->pace, now);
    }
}

void outage_clear(struct window *window)
{
    blame_forget(window, window->blame.suspect);
    paths_prune(window, true);
    window->outage.expired = window->outage.crowded = window->outage.stall_reported = false;
}
