/* simulation COUNT [FIRST_SEED]: runs that many seeds, and traces the run if it is the only one. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "world.h"

#define MAX_EVENTS 50000
#define FAILURES_SHOWN 10

static void handle(struct world *world, struct event event)
{
    static const char *const names[] = {
        [EVENT_PUBLISH] = "publish", [EVENT_START] = "start",
        [EVENT_CRASH] = "crash",     [EVENT_STOP] = "stop",
        [EVENT_CUT] = "cut",         [EVENT_LOST] = "lost",
        [EVENT_DELIVER] = "deliver", [EVENT_SUBSCRIBED] = "subscribed",
        [EVENT_REPLY] = "reply",     [EVENT_PARKED] = "parked",
        [EVENT_TIMER] = "timer",
    };
    world_trace(world, "%s", names[event.kind]);
    if (event.kind == EVENT_PUBLISH) {
        struct letter *letter = event.subject;
        letter->place = PLACE_READY;
        letter->rank = ++world->broker.last_rank;
    } else if (event.kind != EVENT_CUT) {
        process_handle(world, event);
    } else if (world->broker.open) {
        broker_close(world);
        world_schedule(world, world_delay(world), EVENT_LOST, NULL);
    }
    if (!world_expects(world, EVENT_DELIVER) && broker_peek(world) != NULL)
        world_schedule(world, world_delay(world) / 4, EVENT_DELIVER, NULL);
}

/* Goes on until nothing more can happen. */
static void run(struct world *world)
{
    scenario_invent(world);
    struct event event;
    for (int count = 0; world->failure[0] == '\0' && world_next(world, &event); count++) {
        handle(world, event);
        world_require(world, count < MAX_EVENTS, "it never comes to rest");
    }
    world_require(world, broker_is_drained(world), "it stalls before the queue is drained");
    world_require(world, world->process.window != NULL && !world->process.stopping,
                  "it never stops");
    check_index(world);
    process_end(world);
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
    for (int64_t i = 0; i < count; i++) {
        const uint64_t seed = (uint64_t)first + (uint64_t)i;
        *world = (struct world){.random = seed, .tracing = count == 1};
        run(world);
        if (world->failure[0] != '\0' && failed++ < FAILURES_SHOWN)
            printf("seed %" PRIu64 ": %s. To trace it: %s 1 %" PRIu64 "\n", seed, world->failure,
                   argv[0], seed);
    }
    free(world);
    printf("%" PRId64 " passed, %" PRId64 " failed\n", count - failed, failed);
    return failed > 0;
}
