/* Chance, time and reporting. */
#include "world.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/random.h"

int world_roll(struct world *world, int bound)
{
    return (int)random_below(&world->random, (uint64_t)bound);
}

bool world_chance(struct world *world, int percent)
{
    return world_roll(world, 100) < percent;
}

bool world_fault(struct world *world)
{
    return world->now < world->scenario.calm_at &&
           world_chance(world, world->scenario.fault_percent);
}

/* Mostly short, so that a slow reply is overtaken by several others. */
int64_t world_delay(struct world *world)
{
    const int64_t longest = world->scenario.slowest / (world_chance(world, 20) ? 1 : 10);
    return world_roll(world, (int)longest + 1);
}

void world_schedule(struct world *world, int64_t delay, enum event_kind kind,
                    struct process *process, void *subject)
{
    if (world->agenda_count == COUNT_OF(world->agenda))
        abort();
    world->agenda[world->agenda_count++] = (struct event){
        .at = world->now + delay, .kind = kind, .process = process, .subject = subject};
}

static struct event take(struct world *world, size_t at)
{
    const struct event event = world->agenda[at];
    world->agenda[at] = world->agenda[--world->agenda_count];
    return event;
}

void world_cancel(struct world *world, enum event_kind kind, const struct process *process)
{
    for (size_t at = world->agenda_count; at-- > 0;)
        if (world->agenda[at].kind == kind && world->agenda[at].process == process)
            take(world, at);
}

void world_withdraw(struct world *world, const void *subject)
{
    for (size_t at = world->agenda_count; at-- > 0;)
        if (world->agenda[at].subject == subject)
            take(world, at);
}

bool world_expects(const struct world *world, enum event_kind kind, const struct process *process)
{
    for (size_t at = world->agenda_count; at-- > 0;)
        if (world->agenda[at].kind == kind && world->agenda[at].process == process)
            return true;
    return false;
}

bool world_next(struct world *world, struct event *event)
{
    if (world->agenda_count == 0)
        return false;
    size_t soonest = 0;
    for (size_t i = 1; i < world->agenda_count; i++)
        if (world->agenda[i].at < world->agenda[soonest].at)
            soonest = i;
    *event = take(world, soonest);
    world->now = event->at;
    return true;
}

void world_trace(const struct world *world, const char *format, ...)
{
    if (!world->tracing)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("%10.3f ms  ", (double)world->now / MILLISECOND);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void world_require(struct world *world, bool is_kept, const char *format, ...)
{
    if (is_kept || world->failure[0] != '\0')
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(world->failure, sizeof(world->failure), format, arguments);
    va_end(arguments);
}
