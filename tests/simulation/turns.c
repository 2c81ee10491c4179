/* What stateful changes would leave if they were written one at a time. It knows nothing of the
 * fold. */
#include "world.h"

struct expectation {
    struct record records[DOCUMENTS];
    int64_t tombstones[DOCUMENTS][SLOTS];
    int64_t group_versions[MAX_GROUPS + 1];
    uint64_t in_doubt;
};

static void write_change(struct record *record, int64_t *tombstones, const struct change *change)
{
    const int slot = change->slot;
    if (change->flaw == FLAW_DROPPED ||
        change->version < LARGER(record->versions[slot], tombstones[slot]))
        return;
    engine_write(record, change, false);
    if (change->kind == OPERATION_DELETE)
        tombstones[slot] = change->version;
    else if (record->exists)
        record->versions[slot] = change->version;
}

/* Nothing can keep apart a query and the other changes of its own message. Those that replace a
 * whole document can be repeated with it. */
static bool is_doubtful(const struct letter *letter)
{
    size_t partial = 0;
    for (const struct change *at = letter->changes; at < letter->changes + letter->count; at++)
        partial += at->where > 0 || !change_is_whole(at);
    return letter->doubtful || (letter->has_query && partial > 1 && letter->returns > 0);
}

static bool is_stale(const struct expectation *expected, const struct letter *letter)
{
    const struct change *query = &letter->changes[letter->is_each ? letter->count - 1 : 0];
    return query->group_version > 0 &&
           query->group_version < expected->group_versions[query->where];
}

/* A group's message with a refused element deletes nothing. But a bad element is not refused if a
 * later write of its batch replaces it. */
static void write_letter(struct world *world, struct expectation *expected,
                         const struct letter *letter)
{
    bool has_refusal = false;
    for (size_t i = 0, count = is_stale(expected, letter) ? 0 : letter->count; i < count; i++) {
        const struct change *change = &letter->changes[i];
        const bool is_refused = change_is_bad(change) && world->scenario.mended_at == NEVER;
        has_refusal |= is_refused;
        if (is_refused && letter->is_each && letter->changes[count - 1].has_run) {
            world_require(world, is_replaced(world, change, false),
                          "change %d is refused, but its query runs", change->number);
            expected->in_doubt |= letter->documents;
        }
        if (is_refused || (has_refusal && letter->is_each && change->where > 0))
            continue;
        if (change->where > 0 && change->group_version > 0)
            expected->group_versions[change->where] = change->group_version;
        if (change->where > 0)
            query_write(expected->records, change);
        else
            write_change(&expected->records[change->document],
                         expected->tombstones[change->document], change);
    }
    if (is_doubtful(letter))
        expected->in_doubt |= letter->documents;
}

void check_turns(struct world *world)
{
    struct expectation expected = {.in_doubt = world->disordered};
    for (size_t i = 0; i < world->letter_count; i++)
        write_letter(world, &expected, &world->letters[i]);
    for (int i = 1; expected.in_doubt == 0 && i <= MAX_GROUPS; i++)
        world_require(world, world->group_versions[i] == expected.group_versions[i],
                      "group %d ends at the wrong version", i);
    for (int i = 0; i < DOCUMENTS; i++) {
        const struct record *record = &world->records[i];
        if ((expected.in_doubt & BIT(i)) != 0)
            continue;
        world_require(world,
                      world->histories[i].replayed || record_is_same(record, &expected.records[i]),
                      "document %d is not what writing one at a time would leave", i);
        world_require(world,
                      LARGER(record->versions[0], world->tombstones[i][0]) >=
                          LARGER(expected.records[i].versions[0], expected.tombstones[i][0]),
                      "a replay leaves document %d at an older version", i);
    }
}
