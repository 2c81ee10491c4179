/* A model of a search engine, together with the sink that judges its replies. */
#include "world.h"

/* The window rightly parks a change that fails alone five times while a control gets through. Each
 * outage can account for one of those, and chance must not supply the rest. */
#define MAX_FLUKES (4 - OUTAGES)

void engine_write(struct record *record, const struct change *change, bool versioned)
{
    if (change->flaw == FLAW_DROPPED || (versioned && change->version < record->version) ||
        (change->kind == OPERATION_CREATE && record->exists) || (change->skips && !record->exists))
        return;
    if (change->kind != OPERATION_UPDATE)
        *record = (struct record){.version = change->version};
    record->exists = change->kind != OPERATION_DELETE;
    if (!record->exists)
        return;
    record->fields[change->field] = change->number + 1;
    record->whole |= !change->skips;
    if (change->group > 0)
        record->group = change->group;
}

static enum verdict_kind outage_verdict(const struct world *world, int index, bool deletes)
{
    for (size_t i = 0; i < OUTAGES; i++) {
        const struct outage *outage = &world->scenario.outages[i];
        if (world->now >= outage->from && world->now < outage->until &&
            (outage->index == INDEXES || outage->index == index) &&
            !(deletes && outage->spares_deletes))
            return outage->verdict;
    }
    return VERDICT_STORED;
}

static enum flaw flaw_now(const struct world *world, const struct change *change)
{
    if (change->flaw == FLAW_OBSCURE && world->now >= world->scenario.explained_at &&
        world->now < world->scenario.mended_at)
        return FLAW_REFUSED;
    return change_is_bad(change) && world->now >= world->scenario.mended_at ? FLAW_NONE
                                                                            : change->flaw;
}

enum verdict_kind engine_outage(struct world *world, const struct operation *operation)
{
    const enum verdict_kind outage =
        outage_verdict(world, index_of(operation), operation->kind == OPERATION_DELETE);
    if (outage == VERDICT_INDEX_DOWN)
        world->failed_indexes |= BIT(index_of(operation));
    return outage;
}

enum verdict_kind engine_limit_flukes(struct change *change, enum verdict_kind fault)
{
    return fault == VERDICT_UNCLEAR && change->flukes++ >= MAX_FLUKES ? VERDICT_RETRY : fault;
}

enum verdict_kind engine_pick_fault(struct world *world)
{
    static const enum verdict_kind faults[] = {VERDICT_RETRY, VERDICT_THROTTLED, VERDICT_UNCLEAR};
    return world_fault(world) ? faults[world_roll(world, COUNT_OF(faults))] : VERDICT_STORED;
}

/* VERDICT_STORED if the request gets as far as its items. */
static enum verdict_kind screen(struct world *world, const struct request *request)
{
    const bool alone = request->isolated && request->count == 1;
    if (request->count > world->scenario.request_limit)
        return world->scenario.request_limit % 2 == 0 ? VERDICT_TOO_LARGE : VERDICT_THROTTLED;
    for (size_t i = 0; i < request->count; i++) {
        const enum flaw flaw = flaw_now(world, change_of(world, request->operations[i]));
        if (flaw == FLAW_SPREADING)
            return alone ? VERDICT_REFUSED : VERDICT_UNCLEAR;
        if (flaw == FLAW_OVERSIZED)
            return alone ? VERDICT_REFUSED : VERDICT_TOO_LARGE;
    }
    return VERDICT_STORED;
}

static enum verdict_kind write_item(struct world *world, struct change *change, bool dry_run)
{
    const enum flaw flaw = flaw_now(world, change);
    if (flaw == FLAW_REFUSED)
        return VERDICT_REFUSED;
    if (flaw == FLAW_OBSCURE)
        return VERDICT_UNCLEAR;
    if (flaw >= FLAW_UNFETCHED)
        return flaw == FLAW_UNFETCHED ? VERDICT_UNFETCHED : VERDICT_UNFETCHABLE;
    if (change->where > 0)
        query_write(world, world->records, change, 100);
    else if (change->document != NO_DOCUMENT && !dry_run)
        engine_write(&world->records[change->document], change, world->scenario.versioned);
    note_taken(world, change);
    return flaw == FLAW_DROPPED ? VERDICT_DROPPED : VERDICT_STORED;
}

/* A fault of the whole request hides the item's verdict, whether or not it was written. */
static enum verdict_kind answer_item(struct world *world, const struct operation *operation,
                                     enum verdict_kind request_fault)
{
    struct change *change = change_of(world, operation);
    const enum verdict_kind outage = engine_outage(world, operation);
    if (outage != VERDICT_STORED)
        return outage;
    enum verdict_kind fault = request_fault;
    if (fault == VERDICT_STORED && world_chance(world, 40))
        fault = engine_pick_fault(world);
    if (fault == VERDICT_STORED)
        return write_item(world, change, operation->dry_run);
    if (world_chance(world, 50))
        write_item(world, change, operation->dry_run);
    return engine_limit_flukes(change, fault);
}

static void answer_write(struct world *world, const struct request *request,
                         struct verdict *verdicts)
{
    const enum verdict_kind whole = screen(world, request);
    const struct operation *first = request->operations[0];
    if (whole == VERDICT_STORED && first->reads_state) {
        lookups_answer(world, request, verdicts);
        return;
    }
    const enum verdict_kind fault = engine_pick_fault(world);
    const bool names_culprit = whole == VERDICT_UNCLEAR && world_chance(world, 50);
    for (size_t i = 0; i < request->count; i++) {
        const struct operation *operation = request->operations[i];
        verdicts[i] =
            (struct verdict){whole != VERDICT_STORED ? whole : answer_item(world, operation, fault),
                             .error = TEXT("the engine's words")};
        if (names_culprit)
            verdicts[i].named = flaw_now(world, change_of(world, operation)) == FLAW_SPREADING
                                    ? NAMED_THIS
                                    : NAMED_ANOTHER;
        if (verdicts[i].kind == VERDICT_DROPPED)
            verdicts[i].drop = DROP_PIPELINE;
        world_trace(world, "  change %d: verdict %d", change_of(world, operation)->number,
                    (int)verdicts[i].kind);
    }
}

void engine_answer(struct world *world, const struct request *request, struct verdict *verdicts)
{
    if (request_needs_lease(request)) {
        answer_write(world, request, verdicts);
        return;
    }
    const int index = request->kind == REQUEST_PROBE ? index_of(request->operations[0]) : INDEXES;
    verdicts[0] =
        (struct verdict){outage_verdict(world, index, true), .error = TEXT("the engine's words")};
    if (verdicts[0].kind != VERDICT_STORED)
        world->failed_indexes |= BIT(index);
    if (request->kind == REQUEST_PING && verdicts[0].kind != VERDICT_STORED)
        verdicts[0].kind = VERDICT_RETRY;
    if (verdicts[0].kind == VERDICT_STORED && world_fault(world))
        verdicts[0].kind = VERDICT_RETRY;
    world_trace(world, "  probe or ping: verdict %d", (int)verdicts[0].kind);
}
