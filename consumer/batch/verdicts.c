/* What the engine's verdicts mean for the writes, and for the pace of sending. */
#include <assert.h>

#include "batch/state.h"

/* How often running its URL must fail while another works, before it is parked. */
#define FETCH_FAILURES_TO_PARK 6
/* Such a request costs little more to send again than one operation. */
#define SMALL_REQUEST 256
#define SMALL_REQUEST_BYTES ((size_t)1 << 20)

struct verdict_counts {
    int64_t now;
    size_t unclear, bytes;
    bool progress, throttled, overload, outage, unfetched, index_down;
    const struct operation *retried;
};

static struct verdict_counts count_verdicts(const struct request *request,
                                            const struct verdict *verdicts)
{
    struct verdict_counts counts = {0};
    for (size_t i = 0; i < request->count; i++) {
        const enum verdict_kind kind = verdicts[i].kind;
        assert(kind != VERDICT_UNSET);
        counts.unclear += verdict_is_unclear(kind);
        counts.throttled |= kind == VERDICT_THROTTLED;
        counts.overload |= kind == VERDICT_THROTTLED || kind == VERDICT_TOO_LARGE;
        /* One bad URL is no outage: a requeue would forget its failures, and never park it. */
        counts.outage |= kind == VERDICT_RETRY || kind == VERDICT_THROTTLED;
        counts.unfetched |= kind == VERDICT_UNFETCHED;
        counts.index_down |= kind == VERDICT_INDEX_DOWN;
        if (verdict_is_retry(kind) && counts.retried == NULL)
            counts.retried = request->operations[i];
    }
    return counts;
}

static void pace_on_success(struct pace *pace)
{
    backoff_reset(&pace->backoff);
    pace->failing_since = NEVER;
}

/* The fault lies with an index or a write, which has a clock of its own. Left running from an
 * earlier 429, the engine's clock would requeue the messages each time just before they are parked.
 */
static void pace_on_narrow_failure(struct pace *pace)
{
    pace->failing_since = NEVER;
}

/* Requests that were in flight together count as one failure. */
static void pace_pause(struct pace *pace, int64_t now)
{
    if (pace->resume_at <= now)
        pace->resume_at = now + backoff_next(&pace->backoff);
}

static void pace_on_failure(struct pace *pace, int64_t now)
{
    pace_pause(pace, now);
    pace->failing_since = SMALLER(pace->failing_since, now);
}

/* Halves the requests on repeated overloads, and lets them grow back by quarters. */
static void pace_resize(struct pace *pace, const struct verdict_counts *counts, size_t sent)
{
    pace->shrinking = counts->overload && sent > 1;
    if (counts->overload) {
        if (++pace->overloads >= 2)
            pace->limit = SMALLER(pace->limit, (sent + 1) / 2);
    } else if (counts->progress) {
        pace->overloads = 0;
        pace->limit = pace->limit > UINT16_MAX ? SIZE_MAX : pace->limit + pace->limit / 4 + 1;
    }
}

/* Resolves the writes that `winner` stood in for. They surround it at the front of its queue.
 * Written one at a time, the versions 5, 3, 6 would have dropped 3 as stale, so it counts as that.
 */
static void resolve_replaced(struct window *window, struct write *winner, size_t count,
                             enum drop_cause drop)
{
    int64_t highest = drop == DROP_STALE ? INT64_MAX : 0;
    for (struct write *write = write_queue_front(winner->queue), *next; count > 0; write = next) {
        const struct operation *operation = write->operation;
        const bool is_stale = operation->versioned && operation->version < highest;
        highest = LARGER(highest, operation->version);
        next = write_behind(write);
        if (write == winner)
            continue;
        write->entry->batch->report.replaced++;
        write->entry->batch->report.dropped[DROP_STALE] += is_stale;
        batches_resolve(window, write);
        count--;
    }
}

/* False if the write stays unresolved. */
static bool apply(struct window *window, struct write *write, const struct verdict *verdict,
                  size_t replaced, bool is_last, int64_t now)
{
    struct batch_report *report = &write->entry->batch->report;
    if (verdict->kind == VERDICT_UNSENT)
        return false;
    write->fetch_failures = verdict->kind == VERDICT_UNFETCHED ? write->fetch_failures + 1 : 0;
    if (verdict->kind == VERDICT_STORED)
        resolve_replaced(window, write, replaced, verdict->drop);
    if (verdict_is_done(verdict->kind)) {
        report->stored++;
        report->dropped[verdict->drop] += verdict->drop != DROP_NONE;
        write->suspected_at = write->queue->down_since = NEVER;
        if (is_last && blame_keep_control(window, write, verdict))
            return true;
    } else if (verdict->kind == VERDICT_REFUSED &&
               !requeue_for_refusal(window, write, verdict->error)) {
        report->refused++;
        batches_refuse(write, REASON_REFUSED, verdict->error);
    } else if ((verdict->kind == VERDICT_INDEX_DOWN && outage_on_down(window, write, now)) ||
               (window->suspect == write && outage_on_doubt(window, write, now))) {
        report->refused++;
        batches_refuse(write, REASON_INDEX_DOWN, verdict->error);
    } else if (verdict->kind == VERDICT_UNFINISHED) {
        report->refused++;
        batches_refuse(write, REASON_TOO_SLOW, verdict->error);
        barrier_abandon_rest(window, write);
    } else if (verdict->kind == VERDICT_UNFETCHABLE ||
               write->fetch_failures >= FETCH_FAILURES_TO_PARK) {
        report->refused++;
        batches_refuse(write, REASON_FETCH, verdict->error);
    } else {
        return false;
    }
    batches_resolve(window, write);
    return true;
}

/* A document that the error names is tried alone, since the error may be about another client's
 * write to it. The rest may hold more bad ones, and are halved only while they are many. */
static size_t choose_split(const struct verdict *verdict, const struct verdict_counts *counts)
{
    if (verdict->named == NAMED_THIS)
        return 1;
    const bool is_small = counts->unclear <= SMALL_REQUEST && counts->bytes <= SMALL_REQUEST_BYTES;
    return verdict->named == NAMED_ANOTHER && is_small ? LARGER(counts->unclear - 1, 1)
                                                       : (counts->unclear + 1) / 2;
}

/* Applies one document's verdicts in order, up to the first that leaves a write unresolved. All
 * that follow it are sent again, even if they were stored, since they must come last. */
static void apply_to_document(struct window *window, struct write *const *writes,
                              const struct verdict *verdicts, size_t count,
                              struct verdict_counts *counts)
{
    struct write_queue *queue = writes[0]->queue;
    size_t replaced = queue->replaced;
    const size_t split = queue->split;
    queue->busy = false;
    write_queues_set_split(&window->queues, queue, 0);
    for (size_t i = 0; i < count; i++, replaced = 0) {
        const enum verdict_kind kind = verdicts[i].kind;
        if (!apply(window, writes[i], &verdicts[i], replaced, i + 1 == count, counts->now)) {
            write_queues_set_split(&window->queues, queue,
                                   verdict_is_unclear(kind)  ? choose_split(&verdicts[i], counts)
                                   : kind == VERDICT_REFUSED ? 0
                                                             : split);
            return;
        }
        counts->progress = true;
        if (replaced > 0 && kind != VERDICT_STORED)
            return; /* What it replaced counts again. */
    }
}

static void apply_to_documents(struct window *window, const struct flight *flight,
                               const struct verdict *verdicts, struct verdict_counts *counts)
{
    for (size_t first = 0, end; first < flight->request.count; first = end) {
        for (end = first + 1; end < flight->request.count; end++)
            if (flight->writes[end]->queue != flight->writes[first]->queue)
                break;
        apply_to_document(window, flight->writes + first, verdicts + first, end - first, counts);
    }
}

static void on_written(struct window *window, const struct flight *flight,
                       const struct verdict *verdicts, int64_t now)
{
    const struct verdict unsent = {.kind = VERDICT_UNSENT};
    struct verdict refusal;
    if (verdicts[0].kind == VERDICT_STORED)
        barrier_on_stored(flight->writes[0]->entry->batch, flight->request.sent_at, now);
    if (flight->request.count == 1 && verdicts[0].kind == VERDICT_UNFINISHED &&
        !barrier_is_too_slow(window, flight->request.sent_at, now))
        verdicts = &unsent;
    outage_on_reply(window, flight, verdicts, now);
    if (flight->request.isolated && flight->request.count == 1 &&
        verdict_is_unclear(verdicts[0].kind)) {
        refusal = (struct verdict){VERDICT_REFUSED, .error = verdicts[0].error};
        if (blame_is_certain(window, flight->writes[0], now))
            verdicts = &refusal;
        else
            window->suspect = flight->writes[0];
    }
    struct verdict_counts counts = count_verdicts(&flight->request, verdicts);
    if (counts.retried != NULL)
        blame_aim_probe(window, counts.retried);
    counts.now = now;
    counts.bytes = flight->bytes;
    apply_to_documents(window, flight, verdicts, &counts);
    outage_note_stored(window, &flight->request, verdicts);
    const size_t last = flight->request.count - 1;
    if (verdicts[last].kind == VERDICT_STORED && !verdicts[last].looked_up)
        blame_keep_sample(window, flight->request.operations[last]);

    if (counts.throttled)
        concurrency_on_throttled(&window->concurrency, flight->among);
    else if (counts.progress && !flight->request.isolated)
        concurrency_on_reply(&window->concurrency, flight->among, flight->request.count,
                             now - flight->request.sent_at);
    pace_resize(&window->pace, &counts, flight->request.count);
    if (counts.progress)
        pace_on_success(&window->pace);
    else if (counts.index_down && !counts.outage)
        pace_on_narrow_failure(&window->pace);
    if (counts.outage)
        pace_on_failure(&window->pace, now);
    else if (counts.unfetched)
        pace_pause(&window->pace, now);
}

/* If even the delete fails, the index is down, whatever the engine says. */
static void on_probed(struct window *window, const struct request *request,
                      const struct verdict *verdict, int64_t now)
{
    const bool compared = request->operations[0] != &window->probe && !verdict->looked_up;
    const bool passed = verdict_passes_probe(verdict->kind);
    struct write *suspect = window->suspect;
    if (verdict->kind == VERDICT_UNSENT || suspect == NULL)
        return;
    blame_on_probe(window, passed, compared, now);
    if (passed || verdict->kind == VERDICT_INDEX_DOWN || verdict_is_unclear(verdict->kind))
        pace_on_narrow_failure(&window->pace);
    if (passed)
        suspect->queue->down_since = NEVER;
    else if (verdict->kind == VERDICT_INDEX_DOWN ||
             (verdict_is_unclear(verdict->kind) && !compared))
        outage_on_down(window, suspect, now);
    else if (verdict_is_retry(verdict->kind))
        pace_on_failure(&window->pace, now);
}

static void on_gate_checked(struct window *window, enum verdict_kind verdict, int64_t now)
{
    const bool engine_fails = verdict == VERDICT_RETRY || verdict == VERDICT_THROTTLED;
    if (verdict_passes_probe(verdict) || (!engine_fails && now >= window->gate_until)) {
        pace_on_success(&window->pace);
        window->gate = GATE_OPEN;
    } else {
        pace_on_failure(&window->pace, now);
    }
}

void window_on_reply(struct window *window, struct request *request, const struct verdict *verdicts,
                     int64_t now)
{
    struct flight *flight = CONTAINER_OF(request, struct flight, request);
    assert(verdicts[0].kind != VERDICT_UNSET);
    if (request->kind == REQUEST_WRITE)
        on_written(window, flight, verdicts, now);
    else if (window->phase == PHASE_WAITING || window->phase == PHASE_STOPPED)
        on_gate_checked(window, verdicts[0].kind, now);
    else
        on_probed(window, request, &verdicts[0], now);
    for (size_t i = 0; i < LARGER(request->count, 1); i++)
        if (verdicts[i].retry_after > 0)
            window->pace.resume_at = LARGER(window->pace.resume_at, now + verdicts[i].retry_after);
    schedule_release(window, flight, now);
}
