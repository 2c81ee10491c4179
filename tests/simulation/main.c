/* simulation COUNT [FIRST_SEED]: runs that many seeds, and traces the run if it is the only one. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

#define MAX_EVENTS 50000
#define FAILURES_SHOWN 10
#define LANES_EVERY 23
#define FINGERPRINTS_EVERY 11

static void trace(const struct world *world, struct event event)
{
    static const char *const names[EVENT_KINDS] = {
        "publish",    "apply",   "expire",  "release", "alarm", "mend",   "land",  "record",
        "call",       "cut",     "silence", "freeze",  "crash", "start",  "stop",  "lost",
        "subscribed", "deliver", "answer",  "wake",    "reply", "parked", "timer",
    };
    if (event.process == NULL)
        world_trace(world, "%s", names[event.kind]);
    else
        world_trace(world, "%c: %s", 'A' + (int)(event.process - world->processes),
                    names[event.kind]);
}

static void handle(struct world *world, struct event event)
{
    if (event.kind >= EVENT_CUT && event.process == NULL)
        event.process = world->broker.active != NULL ? world->broker.active : world->processes;
    trace(world, event);
    switch (event.kind) {
    case EVENT_PUBLISH:
        dates_publish(world, event.subject);
        broker_publish(world, event.subject);
        break;
    case EVENT_APPLY:
        broker_apply(world, false);
        break;
    case EVENT_EXPIRE:
        broker_expire(world);
        break;
    case EVENT_RELEASE:
        broker_release(world);
        break;
    case EVENT_ALARM:
        alarm_update(world);
        break;
    case EVENT_MEND:
        sickness_update(world);
        break;
    case EVENT_LAND:
        late_land(world, event.subject);
        break;
    case EVENT_RECORD:
        journal_land(world, event.subject);
        break;
    case EVENT_CALL:
        broker_answer(world, event.process);
        break;
    case EVENT_CUT:
        broker_sever(world, event.process, LOSS_CUT, world_delay(world));
        break;
    case EVENT_SILENCE:
        broker_sever(world, event.process, LOSS_CUT, world_roll(world, 6000) * MILLISECOND);
        break;
    default:
        process_handle(world, event);
    }
    broker_dispatch(world);
}

/* Goes on until nothing more can happen. */
static void run(struct world *world)
{
    scenario_invent(world);
    struct event event;
    for (int count = 0; world->failure[0] == '\0' && world_next(world, &event); count++) {
        handle(world, event);
        world_require(world, count < MAX_EVENTS, "it never comes to rest%s",
                      world->broker.alarm != ALARM_NONE ? " under the alarm"
                      : world->scenario.sick            ? " beside the sick index"
                                                        : "");
    }
    world_require(world, broker_count(world, PLACE_GONE) == world->letter_count,
                  "it stalls before the queue is drained");
    for (size_t i = 0; i < PROCESSES; i++) {
        world_require(world, !world->processes[i].stopping, "it never stops");
        check_gaps(world, &world->processes[i]);
        process_end(world, &world->processes[i]);
    }
    while (world_next(world, &event))
        if (event.kind == EVENT_LAND)
            late_free(event.subject);
    check_index(world);
}

int main(int argc, char **argv)
{
    int64_t count = 0, first = 1, failed = 0;
    if (argc < 2 || argc > 3 || !text_to_integer(text_of(argv[1]), &count) || count < 1 ||
        (argc == 3 && !text_to_integer(text_of(argv[2]), &first))) {
        fputs("usage: simulation COUNT [FIRST_SEED]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* A trace must survive an abort. */
    struct world *world = memory_alloc(sizeof(*world));
    struct tombstone_ids ids = {0};
    tombstones_name(&ids);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t seed = (uint64_t)first + (uint64_t)i;
        *world = (struct world){.random = seed, .tracing = count == 1, .tombstone_ids = &ids};
        if (seed % LANES_EVERY == 0)
            lanes_run(world);
        else if (seed % FINGERPRINTS_EVERY == 0)
            fingerprints_run(world);
        else
            run(world);
        arena_free(&world->arena);
        if (world->failure[0] != '\0' && failed++ < FAILURES_SHOWN)
            printf("seed %" PRIu64 ": %s. To trace it: %s 1 %" PRIu64 "\n", seed, world->failure,
                   argv[0], seed);
    }
    arena_free(&ids.arena);
    free(world);
    printf("%" PRId64 " passed, %" PRId64 " failed\n", count - failed, failed);
    return failed > 0;
}
