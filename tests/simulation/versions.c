/* What must hold of every write that a lookup leads to, even in a replay. */
#include "world.h"

/* Only an update that was skipped, or wiped by another publisher's delete, may take effect when it
 * comes again. */
void note_taken(struct world *world, struct change *change)
{
    const bool again = change->taken;
    change->taken = true;
    if (change->document == NO_DOCUMENT)
        return;
    struct history *history = &world->histories[change->document];
    history->replayed |=
        again && (change->skips || world->scenario.publishers[change->document] > 1);
    if (change->kind == OPERATION_DELETE)
        history->deleted = LARGER(history->deleted, change->version);
}

void note_taken_in(struct world *world, struct job *job, size_t position)
{
    if (!job->taken[position])
        note_taken(world, change_of(world, job->request->operations[position]));
    job->taken[position] = true;
}

/* A create and a delete that finds nothing must each look for the other. A standby may be amid such
 * a race of its own. */
static void check_races(struct world *world, const struct job *job, const struct change *change,
                        const struct verdict *verdict)
{
    const int document = change->document;
    const int64_t version = world->records[document].versions[0];
    if (version == 0 || world->scenario.standby)
        return;
    world_require(world, change->kind != OPERATION_DELETE || version >= change->version,
                  "delete %d leaves an older document", change->number);
    world_require(world,
                  (job->created & BIT(document)) == 0 || verdict->looked_up ||
                      version >= world->tombstones[document][0],
                  "change %d makes a document that a newer delete has overtaken", change->number);
}

void check_resolved(struct world *world, struct job *job, size_t position,
                    const struct verdict *verdict)
{
    const struct change *change = change_of(world, job->request->operations[position]);
    const int64_t known = LARGER(world->records[change->document].versions[0],
                                 world->tombstones[change->document][0]);
    const bool may_vanish = verdict->kind == VERDICT_DROPPED || change->skips;
    const bool came_and_went = (job->reached & BIT(change->document)) != 0;
    world_require(world, may_vanish || change->slot != 0 || known >= change->version,
                  "change %d counts as stored, but its version is nowhere", change->number);
    world_require(world, may_vanish || verdict->looked_up || job->taken[position] || came_and_went,
                  "change %d counts as stored, but nothing was written", change->number);
    check_races(world, job, change, verdict);
    note_taken_in(world, job, position);
}

static bool is_in_doubt(const struct world *world, int document)
{
    for (size_t i = 0; i < world->letter_count; i++)
        if (world->letters[i].doubtful && (world->letters[i].documents & BIT(document)) != 0)
            return true;
    return false;
}

void check_tombstones(struct world *world)
{
    for (int i = 0; i < DOCUMENTS; i++) {
        const int64_t version = world->records[i].versions[0];
        world_require(world,
                      version == 0 || version >= world->tombstones[i][0] || is_in_doubt(world, i),
                      "document %d outlives a newer delete", i);
    }
}

/* A delete takes the second publisher's version with it, and leaves no tombstone for that. */
void check_write(struct world *world, int document, const struct record *after, bool deletes,
                 bool replaces)
{
    const struct record *before = &world->records[document];
    struct history *history = &world->histories[document];
    const int64_t version = after->versions[0];
    const bool wipes = deletes || before->versions[0] < world->tombstones[document][0];
    if (!after->exists)
        return;
    world_require(world, after->rival == before->rival || replaces || wipes,
                  "an update of document %d undoes the rival's", document);
    world_require(world, after->whole, "half of document %d appears", document);
    world_require(world, version == 0 || version >= history->deleted,
                  "document %d returns by a write older than its delete", document);
    world_require(world,
                  (version >= history->stored || (version == 0 && wipes)) &&
                      (after->versions[1] >= before->versions[1] || wipes),
                  "document %d goes back to an older version", document);
    history->stored = LARGER(history->stored, version);
}
