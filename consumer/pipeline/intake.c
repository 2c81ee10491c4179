/* From a delivery, through the mapper into the window. */
#include <stdlib.h>

#include "model/marker.h"
#include "model/packed.h"
#include "pipeline/parts.h"

void intake_forget_channel(struct pipeline *pipeline)
{
    if (pipeline->backlog.count > 0)
        window_on_backlog_returned(pipeline->window, backlog_oldest_change(&pipeline->backlog),
                                   clock_now());
    backlog_clear(&pipeline->backlog);
    drain_on_unsubscribed(&pipeline->drain);
    pipeline->sealed = pipeline->overflowed = false;
    pipeline->last_offset = pipeline->settled_offset;
}

void intake_forget_empty_channel(struct pipeline *pipeline)
{
    intake_forget_channel(pipeline);
    window_on_closed(pipeline->window);
}

bool intake_recover(struct pipeline *pipeline)
{
    if (!pipeline->overflowed || pipeline_held(pipeline) > 0)
        return false;
    subscription_close(pipeline->subscription);
    intake_forget_empty_channel(pipeline);
    return true;
}

void intake_lose_channel(struct pipeline *pipeline, const char *error, int64_t now)
{
    stats_lost(&pipeline->stats, pipeline->drain.subscribed, error, now);
    drain_on_lost(&pipeline->drain, now + link_ghost_time(&pipeline->options.settings->broker));
    intake_forget_channel(pipeline);
    window_on_lost(pipeline->window, now);
}

/* `time` is on the wall clock. No change is younger than its message. */
static void set_time(struct message *message, int64_t time, int64_t now, int64_t wall)
{
    message->has_time = time != NEVER;
    message->changed_at = message->has_time ? SMALLER(now - (wall - time), message->received_at)
                                            : message->received_at;
}

static void admit(struct pipeline *pipeline, struct message *message, int64_t now, int64_t wall)
{
    const struct pipeline_options *options = &pipeline->options;
    struct plan *plan = options->packed ? plan_unpack(message_body(message))
                                        : mapper_map(pipeline->mapper, message, wall);
    set_time(message, mapper_last_time(pipeline->mapper), now, wall);
    const char *warning = mapper_take_warning(pipeline->mapper);
    if (warning != NULL)
        LOG(&pipeline->stats.log, LOG_WARN, "doubtful id", FIELD_STRING("advice", warning));
    if (options->only_index != NULL)
        plan_redirect(plan, text_of(options->only_index), text_of(options->into_index),
                      text_of(options->routing));
    if (options->parking == PARK_READABLE && reason_is_unreadable(plan->reason))
        plan->reason = REASON_NONE;
    plan->wants_answer = plan->count == 0 && !options->fed && marker_token(message).size > 0;
    pipeline->stats.skipped +=
        plan->count == 0 && plan->reason == REASON_NONE && !plan->wants_answer;
    window_admit(pipeline->window, message, plan, now);
}

void intake_from_backlog(struct pipeline *pipeline, int64_t now)
{
    while (pipeline->backlog.count > 0 && window_has_room(pipeline->window)) {
        struct error error;
        struct message *message = backlog_pop(&pipeline->backlog, &error);
        if (message != NULL) {
            admit(pipeline, message, now, clock_wall());
        } else {
            subscription_close(pipeline->subscription);
            intake_lose_channel(pipeline, error.text, now);
        }
    }
    if (pipeline->backlog.count > 0 || pipeline->sealed || pipeline->overflowed ||
        (pipeline->options.until_empty && drain_is_dry(&pipeline->drain)))
        window_flush(pipeline->window);
}

void intake_begin(struct pipeline *pipeline, uint32_t delivery_limit, int64_t now)
{
    pipeline->delivered_at = now;
    window_on_subscribed(pipeline->window, delivery_limit, now);
    drain_on_subscribed(&pipeline->drain, now);
}

/* Reading goes on when there is no room, since the leader's answers lie behind the deliveries. */
void intake_take(struct pipeline *pipeline, struct message *message, int64_t now, int64_t wall)
{
    message->received_at = now;
    if (pipeline->options.queue->stream_start != NULL)
        pipeline->last_offset = message_stream_offset(message);
    /* A feed cannot deliver again, so it does without the backlog and its risks. */
    if (pipeline->options.fed ||
        (pipeline->backlog.count == 0 && window_has_room(pipeline->window))) {
        admit(pipeline, message, now, wall);
        return;
    }
    set_time(message, mapper_find_time(pipeline->mapper, message, wall), now, wall);
    if (!backlog_push(&pipeline->backlog, message, window_guards(pipeline->window, message))) {
        pipeline->overflowed = true;
        free(message);
    }
}

void intake_stop(struct pipeline *pipeline, int64_t deadline)
{
    pipeline->stopping = true;
    window_stop(pipeline->window, deadline);
}
