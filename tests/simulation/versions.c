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

/* A delete takes the second publisher's version with it, and leaves no tombstone for that. */
void check_write(struct world *world, int document, const struct record *after, bool deletes)
{
    const struct record *before = &world->records[document];
    struct history *history = &world->histories[document];
    const int64_t version = after->versions[0];
    const bool wipes = deletes || before->versions[0] < world->tombstones[document][0];
    if (!after->exists)
        return;
    world_require(world, after->whole, "half of document %d appears", document);
    world_require(world, version == 0 || version >= history->deleted,
                  "document %d returns by a write older than its delete", document);
    world_require(world,
                  (version >= history->stored || (version == 0 && wipes)) &&
                      (after->versions[1] >= before->versions[1] || wipes),
                  "document %d goes back to an older version", document);
    history->stored = LARGER(history->stored, version);
}
