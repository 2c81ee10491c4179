/* Does what the window asks, and brings it the answers. */
#include "pipeline/parts.h"

static void on_reply(void *context, void *request, const struct verdict *verdicts)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    stats_reply(&pipeline->stats, request, verdicts, now);
    window_on_reply(pipeline->window, request, verdicts, now);
    actions_advance(pipeline);
}

void actions_on_parked(void *context, struct parking *parking, const char *error)
{
    struct pipeline *pipeline = context;
    const int64_t now = clock_now();
    stats_parking(&pipeline->stats, parking, error, now);
    window_on_parked(pipeline->window, parking, error == NULL, now);
    actions_advance(pipeline);
}

static bool has_lease(void *window)
{
    return window_has_lease(window, clock_now());
}

static bool has_time(void *context, void *request)
{
    const struct pipeline *pipeline = context;
    return window_has_time_for(pipeline->window, request, clock_now());
}

static void send_request(struct pipeline *pipeline, struct request *request)
{
    const struct http_guard lease = pipeline->options.fed
                                        ? pipeline->options.guard
                                        : (struct http_guard){has_lease, pipeline->window};
    const struct sink_job job = {
        .operations = request->operations,
        .count = request->count,
        .alone = request->isolated && request->count == 1,
        .probe = request->kind == REQUEST_PROBE,
        .done = on_reply,
        .context = pipeline,
        .token = request,
        .guard = {request_needs_lease(request) ? lease.allows : NULL, lease.context},
        .has_time = has_time,
    };
    fetcher_start(pipeline->fetcher, &job);
}

static void park(struct pipeline *pipeline, struct parking *parking, int64_t now)
{
    if (pipeline->options.parking != PARK_IN_PLACE) {
        parker_park(pipeline->parker, parking);
        return;
    }
    stats_left(&pipeline->stats, parking, now);
    window_on_parked(pipeline->window, parking, true, now);
}

static void give_back(struct pipeline *pipeline, const struct action *action, int64_t now)
{
    const bool closes = action->kind == ACTION_CLOSE;
    stats_requeue(&pipeline->stats, &action->requeue, closes ? pipeline->backlog.count : 0, now);
    if (closes) {
        subscription_close(pipeline->subscription);
        intake_forget_channel(pipeline);
    } else {
        subscription_requeue(pipeline->subscription, action->tag, action->count);
        drain_on_return(&pipeline->drain, now);
    }
}

static void tell_broker(struct pipeline *pipeline, const struct action *action, int64_t now)
{
    if (action->kind == ACTION_SUBSCRIBE && pipeline->options.paused)
        subscription_declare(pipeline->subscription);
    else if (action->kind == ACTION_SUBSCRIBE)
        subscription_open(pipeline->subscription);
    else if (action->kind == ACTION_ACK || action->kind == ACTION_ACK_ONE)
        subscription_ack(pipeline->subscription, action->tag, action->kind == ACTION_ACK,
                         action->count);
    else if (action->kind == ACTION_ANSWER)
        parker_answer(pipeline->parker, action->marker);
    else if (action->kind == ACTION_ASK)
        subscription_call_leader(pipeline->subscription, now);
    else
        give_back(pipeline, action, now);
}

static void perform(struct pipeline *pipeline, const struct action *action, int64_t now)
{
    if (action->kind == ACTION_SEND)
        send_request(pipeline, action->request);
    else if (action->kind == ACTION_PARK)
        park(pipeline, action->parking, now);
    else if (action->kind == ACTION_REPORT)
        stats_batch(&pipeline->stats, &action->batch, now);
    else if (action->kind == ACTION_STALLED)
        stats_stalled(&pipeline->stats, pipeline->options.queue->failure.index_down, now);
    else if (action->kind == ACTION_DISORDER)
        stats_disorder(&pipeline->stats, now);
    else if (!pipeline->options.fed)
        tell_broker(pipeline, action, now);
    else if (action->kind == ACTION_SUBSCRIBE)
        intake_begin(pipeline, 0, now);
}

/* Returns when to look again. */
static int64_t watch_drain(struct pipeline *pipeline, int64_t now)
{
    const bool idle = pipeline_held(pipeline) == 0;
    if (!pipeline->options.until_empty || pipeline->stopping)
        return NEVER;
    const enum drain_step step = drain_next(&pipeline->drain, idle, now);
    if (step == DRAIN_ASK)
        subscription_call_leader(pipeline->subscription, now);
    if (step == DRAIN_COUNT)
        subscription_close_and_count(pipeline->subscription);
    return drain_deadline(&pipeline->drain, idle);
}

static bool next_action(struct pipeline *pipeline, int64_t now, struct action *action)
{
    intake_from_backlog(pipeline, now);
    return window_next(pipeline->window, now, action) ||
           (intake_recover(pipeline) && window_next(pipeline->window, now, action));
}

void actions_advance(struct pipeline *pipeline)
{
    const int64_t now = clock_now();
    for (struct action action; next_action(pipeline, now, &action);)
        perform(pipeline, &action, now);
    if (pipeline_held(pipeline) == 0)
        pipeline->settled_offset = pipeline->last_offset;
    if (!pipeline->options.fed)
        parker_hurry(pipeline->parker, window_awaits_parking(pipeline->window, now));

    const int64_t drain_at = watch_drain(pipeline, now);
    const int64_t window_at = window_deadline(pipeline->window, now);
    const int64_t log_at = repeats_flush(&pipeline->stats.repeats, &pipeline->stats.log, now);
    const int64_t wake_at = SMALLER(drain_at, SMALLER(window_at, log_at));
    const struct timeval delay = clock_timeval(wake_at - now);
    if (wake_at != NEVER)
        evtimer_add(pipeline->timer, &delay);

    if (pipeline->options.on_change != NULL)
        pipeline->options.on_change(pipeline->options.context);
}
