/* Invents the changes that depend on what is stored. */
#include "world.h"

void stateful_prepare(struct world *world)
{
    struct scenario *scenario = &world->scenario;
    scenario->versioned = false; /* A mapping has either that or a version field. */
    scenario->has_rival = !scenario->options.uniform_requests && world_chance(world, 40);
    world->created = UINT64_MAX; /* Like a create, such a change cannot be undone by a repeat. */
    scenario->groups = 1 + world_roll(world, MAX_GROUPS);
    scenario->skip_percent = 25 * world_roll(world, 3);
    if (!scenario->options.uniform_requests && world_chance(world, 50))
        indexes_add_pipelines(world);
    if (scenario->style == STYLE_QUERIES) {
        scenario->options.ordered = scenario->options.leased = true;
        scenario->late_acks |= world_chance(world, 50);
        scenario->each_percent = world_chance(world, 50) ? 10 : 70 + 15 * world_roll(world, 3);
        scenario->group_version_percent = 50 * world_roll(world, 3);
        return;
    }
    for (int i = 0; i < DOCUMENTS; i++)
        scenario->publishers[i] = world_roll(world, SLOTS + 1);
    tombstones_leave_old(world);
}

/* Publishers who share a document all use updates, and only the first publisher deletes it. */
static void choose_kind(struct world *world, struct change *change)
{
    const bool is_shared = world->scenario.publishers[change->document] > 1;
    change->slot = is_shared ? world_roll(world, SLOTS) : 0;
    if (change->slot == 0 && world_chance(world, 25))
        change->kind = OPERATION_DELETE;
    else
        change->kind = is_shared || world_chance(world, 65) ? OPERATION_UPDATE : OPERATION_INDEX;
}

static void invent_write(struct world *world, const struct mix *mix, struct change *change)
{
    const struct scenario *scenario = &world->scenario;
    change->document = world_roll(world, scenario->ids) * INDEXES;
    if (scenario->options.several_indexes && world_chance(world, 20))
        change->document += world_roll(world, INDEXES);
    choose_kind(world, change);
    if (scenario->publishers[change->document] > 0)
        change->version = 2 + change->number / 12 + world_roll(world, 5);
    change->reads =
        change->version > 0 || (change->kind == OPERATION_UPDATE && world_chance(world, 40));
    change->skips = change->kind == OPERATION_UPDATE && world_chance(world, scenario->skip_percent);
    change->field = world_roll(world, FIELDS);
    change->group = world_chance(world, 85) ? 1 + world_roll(world, scenario->groups) : 0;
    scenario_invent_flaw(world, mix, change);
}

/* A long query may fit in the consumer timeout, or not fit, or fit only if it begins at once. */
static void invent_query(struct world *world, struct change *change)
{
    change->kind = world_chance(world, 50) ? OPERATION_DELETE : OPERATION_UPDATE;
    change->document = NO_DOCUMENT;
    change->where = 1 + world_roll(world, world->scenario.groups);
    change->skips = change->kind == OPERATION_UPDATE;
    change->field = world_roll(world, FIELDS);
    change->group = world_roll(world, world->scenario.groups + 1);
    change->reads =
        change->skips && (world_chance(world, 50) || world->scenario.options.uniform_requests);
    change->has_elements = change->skips && change->number % 3 == 0;
    change->spans = !world->scenario.sink.declared.any &&
                    !world->scenario.options.uniform_requests && world_chance(world, 25);
    change->steps = world_roll(world, world_chance(world, 20) ? 2 * STEPS_IN_TIMEOUT : 3);
}

static void invent_lone_query(struct world *world, const struct mix *mix, struct change *change)
{
    invent_query(world, change);
    if (change->kind == OPERATION_UPDATE && world_chance(world, mix->flawed))
        change->flaw = (enum flaw)(FLAW_REFUSED + world_roll(world, FLAW_UNFETCHED - FLAW_REFUSED));
}

static void invent_element(struct world *world, const struct mix *mix, struct change *change)
{
    change->kind = OPERATION_INDEX;
    change->document = world_roll(world, world->scenario.ids) * INDEXES;
    change->field = world_roll(world, FIELDS);
    if (world_chance(world, mix->flawed / 2))
        change->flaw = (enum flaw)(FLAW_REFUSED + world_roll(world, FLAW_UNFETCHED - FLAW_REFUSED));
    else if (world_chance(world, world->scenario.skip_percent))
        change->flaw = FLAW_DROPPED;
}

/* A message with `each`: its elements, and then the deletion of the rest of their group. */
static void invent_each(struct world *world, const struct mix *mix, struct letter *letter)
{
    struct change *query = &letter->changes[letter->count - 1];
    invent_query(world, query);
    query->kind = OPERATION_DELETE;
    query->skips = query->reads = query->has_elements = query->spans = false;
    query->query.elements = letter->count - 1;
    if (world->scenario.each_percent > 10 && world_chance(world, 90))
        query->steps = world_roll(world, 3);
    if (world_chance(world, world->scenario.group_version_percent))
        query->group_version = 2 + letter_number(world, letter) / 2 + world_roll(world, 4);
    for (struct change *change = letter->changes; change < query; change++) {
        invent_element(world, mix, change);
        change->group_version = query->group_version;
        change->group = query->where;
        query->spared |= BIT(change->document);
    }
    letter->is_each = true;
}

static void note_change(struct world *world, struct letter *letter, struct change *change)
{
    record_describe(change);
    change_describe(change);
    for (int i = 0; i < DOCUMENTS; i++)
        if (i == change->document || change->spans ||
            (change->where > 0 && i % INDEXES == change_index(change)))
            letter->documents |= BIT(i);
    world->scenario.has_alias |= change->spans;
    letter->has_query |= change->where > 0;
    if (change_is_bad(change))
        world->scenario.toil_until = world->scenario.calm_at;
    world_trace(
        world,
        "message %d has change %d: %s document %d, where %d, group version %d, %s%s%s, flaw %d%s%s",
        letter_number(world, letter), change->number, operation_name(change->kind),
        change->document, change->where, (int)change->group_version, change->body,
        change->reads ? ", reads" : "", change->skips ? ", skips" : "", (int)change->flaw,
        change->piped ? ", piped" : "", change->fetched ? ", fetched" : "");
}

void stateful_invent(struct world *world, const struct mix *mix, struct letter *letter)
{
    const bool has_queries = world->scenario.style == STYLE_QUERIES;
    if (has_queries && letter->count > 0 && world_chance(world, world->scenario.each_percent))
        invent_each(world, mix, letter);
    for (size_t i = 0; i < letter->count; i++) {
        struct change *change = &letter->changes[i];
        change->number = letter_number(world, letter) * MAX_CHANGES + (int)i;
        if (!letter->is_each && has_queries && world_chance(world, 12))
            invent_lone_query(world, mix, change);
        else if (!letter->is_each)
            invent_write(world, mix, change);
        note_change(world, letter, change);
    }
}
