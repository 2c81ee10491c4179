/* Look, fold, write: drives the real fold as resolver.c does, with a fault at any step. Nobody else
 * writes meanwhile, so no condition fails. */
#include "batch/fold.h"
#include "world.h"

/* One document's share of a request. */
struct lookup {
    struct world *world;
    struct fold fold;
    int document;
};

static struct change *change_at(const struct lookup *lookup, size_t position)
{
    return change_of(lookup->world, lookup->fold.operations[position]);
}

static enum verdict_kind pick_fault(const struct lookup *lookup)
{
    enum verdict_kind fault =
        world_chance(lookup->world, 40) ? engine_pick_fault(lookup->world) : VERDICT_STORED;
    for (size_t i = 0; i < lookup->fold.count; i++)
        fault = engine_limit_flukes(change_at(lookup, i), fault);
    return fault;
}

/* An engine with uniform requests has no conditions either, and is sent only what changes. */
static void look(struct lookup *lookup)
{
    const struct world *world = lookup->world;
    const struct record *record = &world->records[lookup->document];
    char json[128];
    fold_begin(&lookup->fold, record->exists,
               record_print(record, world->scenario.options.uniform_requests, json, sizeof(json)));
    const unsigned slots = fold_wants_tombstones(&lookup->fold);
    for (int slot = 0; slot < SLOTS; slot++)
        if ((slots & BIT(slot)) != 0 && world->tombstones[lookup->document][slot] > 0)
            lookup->fold.tombstones[slot] = world->tombstones[lookup->document][slot];
}

static enum verdict_kind write_tombstones(const struct lookup *lookup)
{
    struct world *world = lookup->world;
    int64_t *tombstones = world->tombstones[lookup->document];
    const enum verdict_kind fault = lookup->fold.raised != 0 ? pick_fault(lookup) : VERDICT_STORED;
    for (int slot = 0; slot < SLOTS; slot++)
        if ((lookup->fold.raised & BIT(slot)) != 0 &&
            (fault == VERDICT_STORED || world_chance(world, 50)))
            tombstones[slot] = LARGER(tombstones[slot], lookup->fold.tombstones[slot]);
    if (fault != VERDICT_UNCLEAR)
        return fault;
    world->failed_indexes |= BIT(lookup->document % INDEXES);
    return VERDICT_INDEX_DOWN;
}

/* False if the engine refuses it. */
static bool store(const struct lookup *lookup)
{
    struct world *world = lookup->world;
    const struct fold *fold = &lookup->fold;
    struct record record = {0};
    if (fold->exists && !fold->replaced && world->scenario.options.uniform_requests)
        record = world->records[lookup->document];
    if (fold->exists && !record_read(&record, buffer_text(&fold->document)))
        return false;
    bool deletes = false;
    for (size_t i = 0; i < fold->count; i++)
        deletes |= fold->operations[i]->kind == OPERATION_DELETE;
    world_trace(world, "  document %d becomes %.*s", lookup->document,
                TEXT_ARGS(buffer_text(&fold->document)));
    check_write(world, lookup->document, &record, deletes);
    world->records[lookup->document] = record;
    return true;
}

/* Sets `landed` if all is written, whatever the verdict. */
static enum verdict_kind write_outcome(const struct lookup *lookup, bool *landed)
{
    enum verdict_kind fault = write_tombstones(lookup);
    *landed = fault == VERDICT_STORED && !lookup->fold.changed;
    if (fault != VERDICT_STORED || *landed)
        return fault;
    fault = pick_fault(lookup);
    *landed = (fault == VERDICT_STORED || world_chance(lookup->world, 50)) && store(lookup);
    return fault == VERDICT_STORED && !*landed ? VERDICT_REFUSED : fault;
}

static void resolve(struct lookup *lookup)
{
    struct fold *fold = &lookup->fold;
    enum verdict_kind verdict = engine_outage(lookup->world, fold->operations[0]);
    bool landed = false;
    if (verdict == VERDICT_STORED)
        verdict = pick_fault(lookup);
    if (verdict == VERDICT_STORED) {
        look(lookup);
        fold_apply(fold);
        verdict = write_outcome(lookup, &landed);
    }
    for (size_t i = 0; i < (landed ? fold->count : fold->first); i++)
        note_taken(lookup->world, change_at(lookup, i));
    if (verdict != VERDICT_STORED)
        fold_fail(fold, (struct verdict){verdict, .error = TEXT("the engine's words")});
    for (size_t i = 0; i < fold->count; i++)
        world_trace(lookup->world, "  change %d: verdict %d, drop %d", change_at(lookup, i)->number,
                    (int)fold->verdicts[i].kind, (int)fold->verdicts[i].drop);
}

void lookups_answer(struct world *world, const struct request *request, struct verdict *verdicts)
{
    for (size_t first = 0, end; first < request->count; first = end) {
        const int document = change_of(world, request->operations[first])->document;
        for (end = first + 1; end < request->count; end++)
            if (change_of(world, request->operations[end])->document != document)
                break;
        struct lookup lookup = {world,
                                {&request->operations[first], &verdicts[first], end - first,
                                 .repeats = request->kind == REQUEST_PROBE},
                                document};
        resolve(&lookup);
        fold_free(&lookup.fold);
    }
}
