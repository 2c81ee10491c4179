/* What the engine's verdicts mean for the writes, and for the pace of sending. */
#include "batch/state.h"

/* How often an operation must fail alone for no known reason, each time just before its index took
 * a probe, before the next such failure counts as a refusal. */
#define STRIKES_TO_REFUSE 4
/* How often running its URL must fail while another works, before it is parked. */
#define FETCH_FAILURES_TO_PARK 6

struct verdict_counts {
    size_t unclear;
    bool progress, overload, outage;
    const struct operation *retried;
};

static struct verdict_counts count_verdicts(const struct request *request,
                                            const struct verdict *verdicts)
{
    struct verdict_counts counts = {0};
    for (size_t i = 0; i < request->count; i++) {
        const enum verdict_kind kind = verdicts[i].kind;
        counts.unclear += verdict_is_unclear(kind);
        counts.overload |= kind == VERDICT_THROTTLED || kind == VERDICT_TOO_LARGE;
        /* One bad URL is no outage: a requeue would forget its failures, and never park it. */
        counts.outage |= verdict_is_retry(kind) && kind != VERDICT_UNFETCHED;
        if (verdict_is_retry(kind) && counts.retried == NULL)
            counts.retried = request->operations[i];
    }
    return counts;
}

static void aim_probe(struct window *window, const struct operation *like)
{
    struct buffer *texts = &window->probe_texts;
    texts->size = 0;
    buffer_append(texts, like->index);
    buffer_append(texts, like->routing);
    window->probe = operation_probe((struct text){texts->data, like->index.size},
                                    text_after(buffer_text(texts), like->index.size));
}

static void pace_on_success(struct pace *pace)
{
    backoff_reset(&pace->backoff);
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

/* Halves the requests on repeated complaints, and lets them grow back by quarters. */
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

/* Resolves the writes that `winner` stood in for. They surround it at the front of its queue. */
static void resolve_replaced(struct window *window, struct write *winner, size_t count)
{
    for (struct write *write = write_queue_front(winner->queue), *next; count > 0; write = next) {
        next = write_behind(write);
        if (write == winner)
            continue;
        write->entry->batch->report.replaced++;
        batches_resolve(window, write);
        count--;
    }
}

/* False if the write stays unresolved. */
static bool apply(struct window *window, struct write *write, struct verdict verdict,
                  size_t replaced)
{
    struct batch_report *report = &write->entry->batch->report;
    if (verdict.kind == VERDICT_UNSENT)
        return false;
    write->fetch_failures = verdict.kind == VERDICT_UNFETCHED ? write->fetch_failures + 1 : 0;
    if (verdict.kind == VERDICT_STORED)
        resolve_replaced(window, write, replaced);
    if (verdict.kind == VERDICT_STORED || verdict.kind == VERDICT_DROPPED) {
        report->stored++;
    } else if (verdict.kind == VERDICT_REFUSED &&
               !requeue_for_refusal(window, write, verdict.error)) {
        report->refused++;
        batches_refuse(write->entry, REASON_REFUSED, verdict.error);
    } else if (verdict.kind == VERDICT_UNFETCHABLE ||
               write->fetch_failures >= FETCH_FAILURES_TO_PARK) {
        report->refused++;
        batches_refuse(write->entry, REASON_FETCH, verdict.error);
    } else {
        return false;
    }
    batches_resolve(window, write);
    return true;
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
        if (!apply(window, writes[i], verdicts[i], replaced)) {
            write_queues_set_split(&window->queues, queue,
                                   verdict_is_unclear(kind)  ? (counts->unclear + 1) / 2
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
    struct verdict conviction;
    if (flight->request.isolated && flight->request.count == 1 &&
        verdict_is_unclear(verdicts[0].kind)) {
        if (flight->writes[0]->strikes >= STRIKES_TO_REFUSE) {
            conviction = (struct verdict){VERDICT_REFUSED, verdicts[0].error};
            verdicts = &conviction;
        } else {
            window->suspect = flight->writes[0];
            aim_probe(window, window->suspect->operation);
        }
    }
    struct verdict_counts counts = count_verdicts(&flight->request, verdicts);
    if (counts.retried != NULL)
        aim_probe(window, counts.retried);
    apply_to_documents(window, flight, verdicts, &counts);

    pace_resize(&window->pace, &counts, flight->request.count);
    if (counts.progress)
        pace_on_success(&window->pace);
    if (counts.outage)
        pace_on_failure(&window->pace, now);
    else if (counts.retried != NULL)
        pace_pause(&window->pace, now);
}

static void on_checked(struct window *window, enum verdict_kind verdict, int64_t now)
{
    const bool passed = verdict_passes_probe(verdict);
    if (window->suspect != NULL) {
        window->suspect->strikes = passed ? window->suspect->strikes + 1 : 0;
        window->suspect = NULL;
    }
    if (!passed) {
        pace_on_failure(&window->pace, now);
    } else if (window->phase == PHASE_WAITING) {
        pace_on_success(&window->pace);
        window->gate = GATE_OPEN;
    }
}

void window_on_reply(struct window *window, struct request *request, const struct verdict *verdicts,
                     int64_t now)
{
    struct flight *flight = CONTAINER_OF(request, struct flight, request);
    if (request->kind == REQUEST_WRITE)
        on_written(window, flight, verdicts, now);
    else
        on_checked(window, verdicts[0].kind, now);
    schedule_release(window, flight);
}
