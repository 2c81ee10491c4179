/* Invents a run. Each kind of trouble is absent from many runs, so that none masks the others. */
#include <stdio.h>

#include "world.h"

/* How often each kind of message or change occurs, in percent. */
struct mix {
    int flawed, partial, multiple, empty, piped, anonymous;
};

static int sometimes(struct world *world, int percent, int most)
{
    return world_chance(world, percent) ? 1 + world_roll(world, most) : 0;
}

static int64_t milliseconds_below(struct world *world, int bound)
{
    return world_roll(world, bound) * MILLISECOND;
}

static void invent_options(struct world *world, struct window_options *options)
{
    options->batch.max_messages = 1 + world_roll(world, 10);
    options->batch.max_bytes = world_chance(world, 25) ? 100 + world_roll(world, 600) : 1 << 20;
    options->batch.max_wait = 1 + milliseconds_below(world, 100);
    options->batch.in_flight = 1 + world_roll(world, MAX_IN_FLIGHT);
    options->batch.max_memory = world_chance(world, 20) ? 1 + world_roll(world, 8000) : 1 << 20;
    options->failure.requeue = (enum requeue)world_roll(world, 3);
    options->failure.retry_for = 50 * MILLISECOND + milliseconds_below(world, 1500);
    options->failure.max_backoff = 20 * MILLISECOND + milliseconds_below(world, 500);
    options->ordered = world_chance(world, 75);
    options->uniform_requests = world_chance(world, 25);
    options->seed = world->random;
}

static void invent_settings(struct world *world)
{
    struct scenario *scenario = &world->scenario;
    const struct window_options *options = &scenario->options;
    invent_options(world, &scenario->options);
    scenario->versioned = world_chance(world, options->ordered ? 30 : 80);
    scenario->ids = 1 + world_roll(world, MAX_IDS);
    const int64_t batches = world_chance(world, 80) ? options->batch.in_flight + 1 : 1;
    scenario->prefetch = (size_t)(options->batch.max_messages * batches);
    scenario->request_limit = world_chance(world, 10) ? 1 + (size_t)world_roll(world, 4) : SIZE_MAX;
    /* Shrinking the requests takes a few pauses, and a requeue in between would undo it. */
    if (scenario->request_limit != SIZE_MAX)
        scenario->options.failure.retry_for += 8 * options->failure.max_backoff;
    scenario->delivery_limit = (uint32_t)sometimes(world, 25, 7);
    scenario->fault_percent = sometimes(world, 70, 35);
    scenario->slowest = milliseconds_below(world, 300);
    scenario->calm_at = SECOND + milliseconds_below(world, 5000);
    scenario->mended_at =
        options->failure.requeue == REQUEUE_ALWAYS ? milliseconds_below(world, 5000) : NEVER;
    world_trace(world,
                "%s, %s, requeue %d, batch %d, in flight %d, prefetch %zu, delivery limit %u",
                options->ordered ? "ordered" : "unordered",
                scenario->versioned ? "versions" : "no versions", (int)options->failure.requeue,
                (int)options->batch.max_messages, (int)options->batch.in_flight, scenario->prefetch,
                scenario->delivery_limit);
}

static int64_t invent_version(struct world *world, int number)
{
    const int64_t version = number / 8 + world_roll(world, 4);
    /* Only the order of the queue can break a tie. */
    return world->scenario.options.ordered ? version : 1000 * version + number;
}

static void invent_change(struct world *world, const struct mix *mix, struct change *change)
{
    const struct scenario *scenario = &world->scenario;
    if (!scenario->versioned && world_chance(world, mix->partial))
        change->kind = world_chance(world, 30) ? OPERATION_CREATE : OPERATION_UPDATE;
    else
        change->kind = world_chance(world, 30) ? OPERATION_DELETE : OPERATION_INDEX;
    change->document = world_roll(world, scenario->ids) * INDEXES;
    change->document += world_chance(world, 20);
    if (!scenario->versioned && change->kind == OPERATION_INDEX &&
        world_chance(world, mix->anonymous))
        change->document = NO_DOCUMENT;
    change->field = world_roll(world, FIELDS);
    change->version = scenario->versioned ? invent_version(world, change->number) : 0;
    change->piped = world_chance(world, mix->piped);
    if (world_chance(world, mix->flawed))
        change->flaw = (enum flaw)(FLAW_DROPPED + world_roll(world, FLAW_UNFETCHABLE));
    if (change->kind == OPERATION_DELETE &&
        (change->flaw == FLAW_DROPPED || change_is_fetched(change)))
        change->flaw = FLAW_NONE;
    if (change->kind != OPERATION_DELETE)
        change->body_size = 4 + (size_t)world_roll(world, sizeof(change->body) - 4);
    snprintf(change->body, sizeof(change->body), "%d", change->number);
    world_trace(world, "message %d holds change %d: %s document %d, version %d, flaw %d",
                change->number / MAX_CHANGES, change->number, operation_name(change->kind),
                change->document, (int)change->version, (int)change->flaw);
}

static void invent_letters(struct world *world)
{
    struct mix mix;
    mix.flawed = sometimes(world, 70, 30);
    mix.partial = sometimes(world, 70, 90);
    mix.multiple = sometimes(world, 40, 60);
    mix.empty = sometimes(world, 50, 30);
    mix.piped = sometimes(world, 20, 50);
    mix.anonymous = sometimes(world, 10, 50);
    const int spread = 1 + sometimes(world, 60, 100);
    int64_t at = 0;
    world->letter_count = 1 + (size_t)world_roll(world, MAX_LETTERS);
    for (size_t i = 0; i < world->letter_count; i++) {
        struct letter *letter = &world->letters[i];
        if (world_chance(world, mix.empty))
            letter->unmappable = world_chance(world, 50);
        else
            letter->count = 1 + (size_t)sometimes(world, mix.multiple, MAX_CHANGES - 1);
        for (size_t j = 0; j < letter->count; j++) {
            letter->changes[j].number = (int)(i * MAX_CHANGES + j);
            invent_change(world, &mix, &letter->changes[j]);
        }
        at += 1 + milliseconds_below(world, spread);
        world_schedule(world, at, EVENT_PUBLISH, letter);
    }
}

static void invent_mishaps(struct world *world)
{
    static const enum verdict_kind verdicts[] = {VERDICT_RETRY, VERDICT_THROTTLED, VERDICT_UNCLEAR};
    static const enum event_kind mishaps[] = {EVENT_CUT, EVENT_CRASH, EVENT_STOP};
    const int span = 100 + world_roll(world, 3000);
    for (int i = sometimes(world, 40, OUTAGES); i-- > 0;) {
        struct outage *outage = &world->scenario.outages[i];
        outage->from = milliseconds_below(world, span);
        outage->until = outage->from + milliseconds_below(world, 4000);
        outage->index = world_roll(world, INDEXES + 1);
        outage->verdict = verdicts[world_roll(world, COUNT_OF(verdicts))];
    }
    for (size_t kind = 0; kind < COUNT_OF(mishaps); kind++)
        for (int i = sometimes(world, 40, 5); i > 0; i--)
            world_schedule(world, milliseconds_below(world, span), mishaps[kind], NULL);
}

void scenario_invent(struct world *world)
{
    invent_settings(world);
    invent_letters(world);
    invent_mishaps(world);
    world_schedule(world, 0, EVENT_START, NULL);
}
