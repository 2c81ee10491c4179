/* Writes that the engine applies late: after their time-out, after a lost connection, or after
 * their sender's death. The engine may sit on one for as long as it likes, except that it applies
 * it within the grace of answering a later harmless write, or the look for that write's index. */
#include <stdlib.h>

#include "world.h"

#define LONGEST_DELAY 8000 /* Milliseconds. */

/* A copy of a call, with all that the engine's model reads through it. */
struct late_write {
    struct call call;
    struct job job;
    struct request request;
    struct arena arena;
};

/* An empty document still shows which change it is from, by where it points. */
static struct text copy_text(struct arena *arena, struct text text)
{
    return text.size > 0 ? (struct text){.data = arena_string(arena, text), .size = text.size}
                         : text;
}

static const struct operation **
copy_operations(struct arena *arena, const struct operation *const *operations, size_t count)
{
    const struct operation **copies = arena_alloc(arena, count, sizeof(struct operation *));
    for (size_t i = 0; i < count; i++) {
        struct operation *copy = arena_alloc(arena, 1, sizeof(*copy));
        *copy = *operations[i];
        copy->index = copy_text(arena, copy->index);
        copy->id = copy_text(arena, copy->id);
        copy->document = copy_text(arena, copy->document);
        if (copy->condition != NULL) {
            struct revision *condition = arena_alloc(arena, 1, sizeof(*condition));
            *condition = *copy->condition;
            copy->condition = condition;
        }
        copies[i] = copy;
    }
    return copies;
}

bool late_may_keep(const struct world *world, const struct call *call)
{
    return world->scenario.late_writes && call->kind == CALL_WRITE && !call->has_landed &&
           call->sent.doubts.on_unanswered != NULL && !call->sent.operations[0]->dry_run;
}

void late_keep(struct world *world, struct call *call)
{
    struct late_write *late = memory_alloc(sizeof(*late));
    *late = (struct late_write){.call = *call, .job = *call->job, .request = *call->job->request};
    late->call.job = &late->job;
    late->job.request = &late->request;
    late->call.sent.operations =
        copy_operations(&late->arena, call->sent.operations, call->sent.count);
    late->request.operations =
        copy_operations(&late->arena, late->request.operations, late->request.count);
    world_trace(world, "  a write will land late");
    world_schedule(world, world_roll(world, LONGEST_DELAY) * MILLISECOND, EVENT_LAND, NULL, late);
    call_answer_all(call, world_chance(world, 50) ? VERDICT_RETRY : VERDICT_THROTTLED);
    call->has_landed = call->is_unanswered = true;
}

void late_hurry(struct world *world, int64_t asked_at)
{
    const int64_t grace = world->scenario.options.grace;
    for (struct event *event = world->agenda; event < world->agenda + world->agenda_count; event++)
        if (event->kind == EVENT_LAND && event->at >= world->now + grace &&
            ((const struct late_write *)event->subject)->call.sent_at <= asked_at)
            event->at = world->now + world_roll(world, (int)grace);
}

/* The message of which a change is in the request, and which has left the queue; or -1. */
static int find_gone(struct world *world, const struct request *request)
{
    for (size_t i = 0; i < request->count; i++)
        if (world->letters[number_of(world, request->operations[i])].place == PLACE_GONE)
            return number_of(world, request->operations[i]);
    return -1;
}

/* The promise ends at the delivery limit, where a message must leave the queue, doubt or no doubt.
 */
void late_land(struct world *world, struct late_write *late)
{
    const int gone = find_gone(world, &late->request);
    world_require(world, gone < 0 || any_near_limit(world),
                  "message %d is acked while a request for it can still land", gone);
    if (gone < 0) {
        struct record before[DOCUMENTS];
        memcpy(before, world->records, sizeof(before));
        engine_apply(world, &late->call);
        lookups_leave_waiting(world, before);
    }
    late_free(late);
}

void late_free(struct late_write *late)
{
    arena_free(&late->arena);
    free(late);
}
