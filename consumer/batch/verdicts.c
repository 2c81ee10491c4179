/* What the engine's verdicts mean for the writes. */
#include "batch/state.h"

/* Such a request costs little more to send again than one operation. */
#define SMALL_REQUEST 256
#define SMALL_REQUEST_BYTES ((size_t)1 << 20)

/* A reply to writes, while its verdicts are applied. */
struct reply {
    const struct flight *flight;
    const struct verdict *verdicts;
    int64_t now;
    size_t unclear;           /* How many of the verdicts are. */
    size_t forms[FORM_COUNT]; /* Of those. */
    bool progress;            /* Some write is done with. */
};

/* Resolves the `count` writes that `winner` stood for, which surround it at the front of its queue.
 * They are counted as if written one at a time: of the versions 5, 3 and 6, the 3 is stale. */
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
        const enum drop_cause own = drop == DROP_SUPERSEDED                       ? drop
                                    : is_stale                                    ? DROP_STALE
                                    : winner->operation->kind == OPERATION_CREATE ? DROP_EXISTS
                                                                                  : DROP_NONE;
        write->entry->batch->report.replaced++;
        write->entry->batch->report.dropped[own] += own != DROP_NONE;
        batches_note(window, write, &(struct verdict){.drop = own});
        batches_resolve(window, write);
        count--;
    }
}

/* Why a write that has failed is to be parked; or REASON_NONE if it is to be sent again. */
static enum reason judge_failure(struct window *window, struct write *write,
                                 const struct verdict *verdict, const struct reply *reply)
{
    const int64_t now = reply->now;
    if (verdict_postpones(verdict->kind))
        return postponed_add(window, write, verdict, reply->flight->request.sent_at, now)
                   ? REASON_NONE
                   : REASON_FETCH;
    switch (verdict->kind) {
    case VERDICT_REFUSED:
        return requeue_for_refusal(window, write, verdict->error) ? REASON_NONE : REASON_REFUSED;
    case VERDICT_INDEX_DOWN:
        return outage_on_down(window, write, now) ? REASON_INDEX_DOWN : REASON_NONE;
    case VERDICT_UNFINISHED:
        return REASON_TOO_SLOW;
    case VERDICT_UNPROVEN:
        return REASON_CONFLICT;
    case VERDICT_UNFETCHABLE:
        return REASON_FETCH;
    case VERDICT_RULED_OUT:
        return REASON_RULE;
    default:
        if (verdict_is_unclear(verdict->kind) && verdict->named == NAMED_THIS)
            requeue_for_suspect(window, write, verdict->error);
        return write == window->blame.suspect && outage_on_unexplained(window, write, now)
                   ? REASON_INDEX_DOWN
                   : REASON_NONE;
    }
}

static void note_done(struct window *window, struct write *write, const struct verdict *verdict)
{
    struct batch_report *report = &write->entry->batch->report;
    report->stored++;
    report->dropped[verdict->drop] += verdict->drop != DROP_NONE;
    batches_note(window, write, verdict);
}

/* A message that fails its vetting changes nothing, so its elements share their query's fate. */
static void end_elements(struct window *window, struct write *query, const struct verdict *verdict,
                         enum reason reason)
{
    for (struct write *at = query - query->operation->query->elements; at < query; at++) {
        if (reason != REASON_NONE) {
            batches_refuse(window, at, reason, verdict->error);
        } else {
            note_done(window, at, verdict);
            batches_resolve(window, at);
        }
    }
}

static void on_vetted(struct window *window, struct write *query, const struct verdict *verdict)
{
    query->is_vetted = true;
    if (verdict->drop == DROP_NONE)
        return;
    end_elements(window, query, verdict, REASON_NONE);
    note_done(window, query, verdict);
    batches_resolve(window, query);
}

/* False if the write is to be sent again. `is_last` says that no later write for its document went
 * in the same request. */
static bool apply(struct window *window, struct write *write, const struct verdict *verdict,
                  bool is_last, const struct reply *reply)
{
    struct batch_report *report = &write->entry->batch->report;
    if (verdict->kind == VERDICT_UNSENT)
        return false;
    if (!verdict_postpones(verdict->kind))
        postponed_forgive(write);
    if (verdict_is_done(verdict->kind)) {
        write->suspected_at = write->queue->down_since = NEVER;
        if (barrier_must_vet(write)) {
            on_vetted(window, write, verdict);
            return true;
        }
        note_done(window, write, verdict);
        if (!is_last || !blame_keep_witness(window, write, verdict))
            batches_resolve(window, write);
        return true;
    }
    const enum reason reason = judge_failure(window, write, verdict, reply);
    if (reason == REASON_NONE)
        return false;
    report->refused++;
    blame_forget(window, write);
    batches_refuse(window, write, reason, verdict->error);
    if (barrier_must_vet(write))
        end_elements(window, write, verdict, reason);
    if (reason == REASON_TOO_SLOW)
        barrier_abandon_rest(window, write);
    return true;
}

/* A document that the error names is tried alone, and not refused at once, since the error may be
 * about another client's write to it. So is one that is too large, since the splitter has halved
 * its request already. Those of the same form go alone too, once they are so few that a wrong guess
 * costs little. Otherwise documents part by their forms, which mostly leaves the good ones in one
 * request. If all have one form, they stay together while they are few, though they may include
 * more bad ones. With nothing to go by, the request is halved. */
static size_t choose_split(const struct reply *reply, const struct verdict *verdict)
{
    if (verdict->named == NAMED_THIS || verdict->kind == VERDICT_TOO_LARGE)
        return 1;
    const size_t alike = reply->forms[verdict->form];
    if (verdict->form == FORM_FAULTY)
        return alike <= SMALL_REQUEST ? 1 : (alike + 1) / 2;
    if (alike < reply->unclear)
        return alike;
    const bool is_small =
        reply->unclear <= SMALL_REQUEST && reply->flight->bytes <= SMALL_REQUEST_BYTES;
    return verdict->named == NAMED_ANOTHER && is_small ? LARGER(reply->unclear - 1, 1)
                                                       : (reply->unclear + 1) / 2;
}

/* Applies one document's verdicts in order, up to the first write that is to be sent again. The
 * writes behind that one are sent again too, even if they were stored, to come last. */
static void apply_to_document(struct window *window, struct reply *reply, size_t first, size_t end)
{
    struct write_queue *queue = reply->flight->writes[first]->queue;
    size_t replaced = queue->replaced, split = queue->split;
    assert(queue->busy);
    queue->busy = false;
    write_queues_set_split(&window->queues, queue, 0);
    for (size_t i = first; i < end; i++, replaced = 0) {
        struct write *write = reply->flight->writes[i];
        const struct verdict *verdict = &reply->verdicts[i];
        if (verdict->kind == VERDICT_STORED)
            resolve_replaced(window, write, replaced, verdict->drop);
        if (!apply(window, write, verdict, i + 1 == end, reply)) {
            if (verdict_is_unclear(verdict->kind))
                split = choose_split(reply, verdict);
            if (verdict->kind != VERDICT_REFUSED)
                write_queues_set_split(&window->queues, queue, split);
            return;
        }
        reply->progress = true;
        if (replaced > 0 && verdict->kind != VERDICT_STORED)
            return; /* The writes that this one stood for have to be sent after all. */
    }
}

static void apply_reply(struct window *window, const struct flight *flight,
                        const struct verdict *verdicts, int64_t now)
{
    const struct request *request = &flight->request;
    struct reply reply = {.flight = flight, .verdicts = verdicts, .now = now};
    const struct operation *first_retried = NULL;
    unsigned kinds = 0;
    size_t refused = 0;
    for (size_t i = 0; i < request->count; i++) {
        kinds |= VERDICT_BIT(verdicts[i].kind);
        refused += verdicts[i].kind == VERDICT_REFUSED;
        reply.unclear += verdict_is_unclear(verdicts[i].kind);
        reply.forms[verdicts[i].form] += verdict_is_unclear(verdicts[i].kind);
        if (first_retried == NULL && verdict_is_retry(verdicts[i].kind))
            first_retried = request->operations[i];
    }
    assert(!(kinds & VERDICT_BIT(VERDICT_UNSET)));
    if (first_retried != NULL)
        blame_aim_harmless(window, first_retried);
    for (size_t first = 0, end; first < request->count; first = end) {
        for (end = first + 1; end < request->count; end++)
            if (flight->writes[end]->queue != flight->writes[first]->queue)
                break;
        if (end + 1 < request->count)
            write_queues_warm(&window->queues, request->operations[end + 1]);
        apply_to_document(window, &reply, first, end);
    }
    outage_after_verdicts(window, request, verdicts);
    const size_t last = request->count - 1;
    if (verdicts[last].kind == VERDICT_STORED && !verdicts[last].looked_up)
        blame_keep_sample(window, request->operations[last]);
    requeue_on_written(window, flight, refused);
    pace_on_written(&window->pace, flight, kinds, reply.progress, now);
}

/* Two verdicts on a lone write may be overruled. A query that ran out of time, but has had too
 * little, counts as unsent. An unclear failure that is surely the write's fault is a refusal. */
static void on_written(struct window *window, const struct flight *flight,
                       const struct verdict *verdicts, int64_t now)
{
    const struct request *request = &flight->request;
    const bool alone = request->count == 1;
    struct verdict overruled = {.kind = VERDICT_UNSET, .error = verdicts[0].error};
    outage_before_verdicts(window, flight, verdicts, now);
    barrier_on_reply(window, flight, verdicts[0].kind, now);
    if (alone && verdicts[0].kind == VERDICT_UNFINISHED &&
        !barrier_is_too_slow(window, flight, now))
        overruled.kind = VERDICT_UNSENT;
    else if (alone && request->isolated && verdict_is_unclear(verdicts[0].kind) &&
             blame_on_lone_failure(window, flight->writes[0], now))
        overruled.kind = VERDICT_REFUSED;
    apply_reply(window, flight, overruled.kind != VERDICT_UNSET ? &overruled : verdicts, now);
}

/* If even the harmless delete fails for no known reason, the index is down. */
static void on_probed(struct window *window, const struct request *request,
                      const struct verdict *verdict, int64_t now)
{
    const bool compared = request->operations[0]->kind != OPERATION_DELETE && !verdict->looked_up;
    const bool succeeded = verdict_passes_probe(verdict->kind);
    struct write *suspect = window->blame.suspect;
    assert(suspect != NULL);
    if (verdict->kind == VERDICT_UNSENT)
        return;
    blame_on_probe(window, succeeded, compared, now);
    if (succeeded || verdict->kind == VERDICT_INDEX_DOWN || verdict_is_unclear(verdict->kind))
        pace_on_narrow_failure(&window->pace);
    if (succeeded)
        suspect->queue->down_since = NEVER;
    else if (verdict->kind == VERDICT_INDEX_DOWN ||
             (verdict_is_unclear(verdict->kind) && !compared))
        outage_on_down(window, suspect, now);
    else if (verdict->kind == VERDICT_UNSERVED)
        pace_on_unserved(&window->pace, now);
    else if (verdict_is_retry(verdict->kind))
        pace_on_failure(&window->pace, now);
}

void window_on_reply(struct window *window, struct request *request, const struct verdict *verdicts,
                     int64_t now)
{
    struct flight *flight = CONTAINER_OF(request, struct flight, request);
    const bool is_for_doubt = !request_needs_lease(request) && window->doubt.is_open;
    assert(verdicts[0].kind != VERDICT_UNSET);
    if (is_for_doubt)
        doubt_on_probe(window, request, verdicts[0].kind, now);
    if (request->kind == REQUEST_WRITE)
        on_written(window, flight, verdicts, now);
    else if (window->channel.phase == PHASE_WAITING || window->channel.phase == PHASE_STOPPED)
        outage_on_checked(window, verdicts[0].kind, now);
    else if (!is_for_doubt)
        on_probed(window, request, &verdicts[0], now);
    else if (!verdict_is_answer(verdicts[0].kind))
        pace_on_failure(&window->pace, now);
    for (size_t i = 0; i < LARGER(request->count, 1); i++)
        if (verdicts[i].retry_after > 0 && !verdict_postpones(verdicts[i].kind))
            pace_wait_until(&window->pace, now + verdicts[i].retry_after);
    schedule_release(window, flight, now);
}
