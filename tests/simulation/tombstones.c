/* A model of the index of tombstones. */
#include "common/json/scan.h"
#include "stages/tombstone.h"
#include "world.h"

/* That of a tombstone from before the run. No change has so low a version, so it stops none. */
#define EXPIRED_VERSION 1
/* Little more than the stages count on. */
#define ENGINE_MEMORY (6 * SECOND)

void tombstones_name(struct tombstone_ids *ids)
{
    const struct sink_settings sink = {0};
    for (int i = 0; i < DOCUMENTS * TOMBSTONE_SLOTS; i++) {
        const int slot = i % TOMBSTONE_SLOTS;
        const struct operation operation = {.index = index_name(i / TOMBSTONE_SLOTS % INDEXES),
                                            .id = document_id(i / TOMBSTONE_SLOTS),
                                            .version_field =
                                                slot < SLOTS ? record_version_field(slot) : NULL};
        ids->ids[i] =
            tombstone_key(&sink, tombstone_name(&operation, operation.version_field), &ids->arena)
                .id;
    }
    for (int i = 1; i <= MAX_GROUPS; i++) {
        struct change change = {.where = i};
        change_describe(&change);
        const struct operation query = {.query = &change.query, .group_field = GROUP_FIELD};
        ids->of_groups[i] =
            tombstone_key(&sink, tombstone_name_group(&query, index_name(0), &ids->arena),
                          &ids->arena)
                .id;
    }
}

void tombstones_leave_old(struct world *world)
{
    for (int i = 0; i < DOCUMENTS; i++)
        if (world_chance(world, 20))
            world->tombstones[i][0] = EXPIRED_VERSION;
}

static int find(struct world *world, struct text id)
{
    int at = 0;
    while (at + 1 < DOCUMENTS * TOMBSTONE_SLOTS && !text_equal(world->tombstone_ids->ids[at], id))
        at++;
    world_require(world, text_equal(world->tombstone_ids->ids[at], id), "a tombstone has no owner");
    return at;
}

/* 0 if it is no group's. */
static int find_group(const struct world *world, struct text id)
{
    int group = MAX_GROUPS;
    while (group > 0 && !text_equal(world->tombstone_ids->of_groups[group], id))
        group--;
    return group;
}

/* All groups are in the first document's index. */
int tombstones_document(struct world *world, const struct operation *operation)
{
    return find_group(world, operation->id) > 0 ? 0 : find(world, operation->id) / TOMBSTONE_SLOTS;
}

static int64_t *version_at(struct world *world, int at)
{
    return &world->tombstones[at / TOMBSTONE_SLOTS][at % TOMBSTONE_SLOTS];
}

static int64_t *version_of(struct world *world, struct text id)
{
    const int group = find_group(world, id);
    return group > 0 ? &world->group_versions[group] : version_at(world, find(world, id));
}

void tombstones_look_up(struct world *world, const struct sink_job *lookup,
                        const struct operation *key)
{
    const int64_t version = *version_of(world, key->id);
    struct buffer json = {0};
    if (version > 0)
        buffer_format(&json, "{\"version\":%d}", (int)version);
    lookup->on_found(
        key, &(struct stored){.revision.exists = version > 0, .document = buffer_text(&json)});
    buffer_free(&json);
}

void tombstones_write(struct world *world, const struct operation *operation)
{
    int64_t *version = version_of(world, operation->id);
    if (operation->versioned && operation->version < *version)
        return;
    if (operation->kind == OPERATION_DELETE) {
        world_require(world, *version <= EXPIRED_VERSION, "a tombstone is swept before its time");
        *version = 0;
    } else {
        text_to_integer(json_member(operation->document, "version").raw, version);
    }
}

void tombstones_search(struct world *world, const struct search_job *search)
{
    for (int i = 0; i < DOCUMENTS * TOMBSTONE_SLOTS; i += TOMBSTONE_SLOTS)
        if (*version_at(world, i) == EXPIRED_VERSION && world->scenario.options.uniform_requests)
            *version_at(world, i) = 0;
        else if (*version_at(world, i) == EXPIRED_VERSION)
            search->on_match(search->context, &(struct match){.index = search->operation->index,
                                                              .id = world->tombstone_ids->ids[i],
                                                              .routing = TEXT(""),
                                                              .version = EXPIRED_VERSION});
}

bool tombstones_are_kept(const struct world *world)
{
    return world->scenario.versioned && !world->scenario.options.uniform_requests;
}

/* Only a race between two processes needs the engine to remember a delete's version at all. */
bool tombstones_meet_write(struct world *world, const struct operation *write)
{
    if (!write->has_tombstone)
        return false;
    struct record *record = &world->records[document_of(write)];
    if (!record->exists &&
        (!world->scenario.standby || world->now - record->written_at > ENGINE_MEMORY))
        record->version = 0;
    if (write->kind == change_of(world, write)->kind)
        return false;
    world_require(world,
                  write->kind == OPERATION_DELETE &&
                      write->version < world->tombstones[document_of(write)][SLOTS],
                  "document %d is deleted without a tombstone", document_of(write));
    if (record->version <= write->version)
        *record = (struct record){.version = write->version, .written_at = world->now};
    return true;
}
