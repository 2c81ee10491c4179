/* From a message, through the mapper into the window. Both kinds of input come this way. */
#include "pipeline/parts.h"

/* No change is younger than its message, whatever the publisher's clock says. */
void intake_date(struct message *message, int64_t time, int64_t now, int64_t wall)
{
    message->has_time = time != NEVER;
    message->changed_at = message->has_time ? SMALLER(now - (wall - time), message->received_at)
                                            : message->received_at;
}

void intake_aim(const struct pipeline *pipeline, struct plan *plan)
{
    const struct pipeline_target *target = &pipeline->setup.target;
    if (pipeline_has_target(pipeline))
        plan_redirect(plan, target->names, text_of(target->into));
}

struct plan *intake_map(struct pipeline *pipeline, struct message *message, int64_t now,
                        int64_t wall)
{
    struct plan *plan = mapper_map(pipeline->mapper, message, wall);
    intake_date(message, mapper_last_time(pipeline->mapper), now, wall);
    intake_aim(pipeline, plan);
    return plan;
}

void intake_admit(struct pipeline *pipeline, struct message *message, struct plan *plan,
                  int64_t now)
{
    pipeline->stats.skipped +=
        plan->count == 0 && plan->reason == REASON_NONE && !plan->wants_answer;
    window_admit(pipeline->window, message, plan, now);
}
