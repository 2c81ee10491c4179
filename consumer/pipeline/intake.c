/* From a message, through the mapper into the window. Both kinds of input come this way. */
#include <stdlib.h>

#include "common/base/digest.h"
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

static bool needs_date(const struct plan *plan)
{
    bool is_versioned = plan->count > 0;
    for (size_t i = 0; i < plan->count; i++)
        is_versioned &= operation_has_version(&plan->operations[i]);
    return !is_versioned && (plan->count > 0 || plan->reason != REASON_NONE);
}

/* Takes the plan, and returns it or another. A message to be skipped or parked keeps its reason. */
static struct plan *read_origin(const struct pipeline *pipeline, struct message *message,
                                struct plan *plan, int64_t wall)
{
    struct origin *origin = &message->origin;
    struct error error;
    origin->hash = digest_checksum(message_body(message));
    if (origin_read_headers(message, wall, origin, &error)) {
        origin->is_guessed = pipeline->as_of != 0 && !origin_is_dated(origin) && needs_date(plan);
        origin->as_of = origin->is_guessed ? pipeline->as_of : origin->as_of;
    } else if (plan->count > 0) {
        struct plan *parked = plan_park(REASON_INVALID_DATE, text_of(error.text),
                                        operation_document_name(plan->operations));
        free(plan);
        return parked;
    }
    return plan;
}

struct plan *intake_map(struct pipeline *pipeline, struct message *message, int64_t now,
                        int64_t wall)
{
    struct plan *plan = mapper_map(pipeline->mapper, message, wall);
    intake_date(message, mapper_last_time(pipeline->mapper), now, wall);
    intake_aim(pipeline, plan);
    window_warm(pipeline->window, plan);
    message->origin.arrival.at = wall - (now - message->received_at);
    return pipeline->author != NULL ? read_origin(pipeline, message, plan, wall) : plan;
}

void intake_admit(struct pipeline *pipeline, struct message *message, struct plan *plan,
                  int64_t now)
{
    pipeline->stats.skipped +=
        plan->count == 0 && plan->reason == REASON_NONE && !plan->wants_answer;
    window_admit(pipeline->window, message, plan, now);
}
