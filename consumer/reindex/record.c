#include "reindex/record.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/scan.h"
#include "common/json/write.h"

struct member {
    const char *name;
    enum json_type type; /* Of a string, an int64_t, a bool or a struct strings. */
    size_t offset;
};

#define OF_RUN(member, type) {#member, type, offsetof(struct record, member)}
#define OF_LOAD(member, type) {#member, type, offsetof(struct load_record, member)}

static const struct member run_members[] = {
    OF_RUN(index, JSON_STRING),
    OF_RUN(id, JSON_STRING),
    OF_RUN(new_index, JSON_STRING),
    OF_RUN(new_birth, JSON_STRING),
    OF_RUN(owner, JSON_STRING),
    OF_RUN(whole, JSON_BOOLEAN),
    OF_RUN(definition, JSON_STRING),
    OF_RUN(declared, JSON_STRING),
    OF_RUN(usual_settings, JSON_STRING),
    OF_RUN(uptime, JSON_STRING),
    OF_RUN(live, JSON_ARRAY),
    OF_RUN(watched, JSON_BOOLEAN),
    OF_RUN(blocked, JSON_STRING),
    OF_RUN(target, JSON_STRING),
    OF_RUN(target_identity, JSON_STRING),
    OF_RUN(retired, JSON_STRING),
    OF_RUN(permit, JSON_STRING),
    OF_RUN(kept, JSON_ARRAY),
    OF_RUN(retirements, JSON_ARRAY),
    OF_RUN(intended_at, JSON_NUMBER),
    OF_RUN(is_held, JSON_BOOLEAN),
    OF_RUN(carried, JSON_NUMBER),
    OF_RUN(refused_carried, JSON_NUMBER),
    OF_RUN(error, JSON_STRING),
    OF_RUN(parked_live, JSON_NUMBER),
    OF_RUN(began_at, JSON_NUMBER),
    OF_RUN(loads_since, JSON_NUMBER),
    OF_RUN(ended_at, JSON_NUMBER),
    {0},
};

static const struct member load_members[] = {
    OF_LOAD(source, JSON_STRING),
    OF_LOAD(command, JSON_STRING),
    OF_LOAD(queue, JSON_STRING),
    OF_LOAD(dead_queue, JSON_STRING),
    OF_LOAD(dead_before, JSON_NUMBER),
    OF_LOAD(made_queue, JSON_BOOLEAN),
    OF_LOAD(lost_queue, JSON_BOOLEAN),
    OF_LOAD(processed, JSON_NUMBER),
    OF_LOAD(parked, JSON_NUMBER),
    OF_LOAD(total, JSON_NUMBER),
    OF_LOAD(began_at, JSON_NUMBER),
    OF_LOAD(updated_at, JSON_NUMBER),
    OF_LOAD(source_time, JSON_NUMBER),
    OF_LOAD(has_as_of, JSON_BOOLEAN),
    OF_LOAD(allows_gaps, JSON_BOOLEAN),
    OF_LOAD(done, JSON_BOOLEAN),
    {0},
};

const char *run_state_name(enum run_state state)
{
    static const char *const names[RUN_STATE_COUNT] = {
        "none",        "beginning", "loading",  "checking", "catching_up",  "swapping",
        "cleaning_up", "finished",  "aborting", "aborted",  "rolling_back", "rolled_back",
    };
    return names[state];
}

static void write_members(const struct member *member, const void *base, struct buffer *out)
{
    for (; member->name != NULL; member++) {
        const void *at = (const char *)base + member->offset;
        if (member->type == JSON_STRING)
            json_write_string_member(out, member->name, text_of(*(const char *const *)at));
        else if (member->type == JSON_NUMBER)
            json_write_integer_member(out, member->name, *(const int64_t *)at);
        else if (member->type == JSON_BOOLEAN)
            json_write_boolean_member(out, member->name, *(const bool *)at);
        else
            strings_write_member(out, member->name, at);
    }
}

void record_write(const struct record *record, struct buffer *out)
{
    buffer_append_byte(out, '{');
    json_write_integer_member(out, "format", RECORD_FORMAT);
    json_write_string_member(out, "state", text_of(run_state_name(record->state)));
    write_members(run_members, record, out);
    buffer_append_byte(out, '}');
}

void record_write_load(const char *run, const struct load_record *load, struct buffer *out)
{
    buffer_append_byte(out, '{');
    json_write_string_member(out, "run", text_of(run));
    write_members(load_members, load, out);
    buffer_append_byte(out, '}');
}

static const char *read_string(struct json_value value, struct arena *arena)
{
    struct buffer scratch = {0};
    const char *string =
        value.type == JSON_STRING ? arena_string(arena, json_text(value, &scratch)) : "";
    buffer_free(&scratch);
    return string;
}

static struct strings read_strings(struct json_value array, struct arena *arena)
{
    const struct json_children children = json_list_children(array);
    const char **items = arena_alloc(arena, children.count, sizeof(*items));
    for (size_t i = 0; i < children.count; i++)
        items[i] = read_string(children.items[i].value, arena);
    free(children.items);
    return (struct strings){.items = items, .count = children.count};
}

static void read_members(const struct member *member, struct text json, struct arena *arena,
                         void *base)
{
    for (; member->name != NULL; member++) {
        const struct json_value value = json_member(json, member->name);
        void *at = (char *)base + member->offset;
        if (member->type == JSON_STRING)
            *(const char **)at = read_string(value, arena);
        else if (member->type == JSON_BOOLEAN)
            *(bool *)at = text_is(value.raw, "true");
        else if (member->type == JSON_ARRAY)
            *(struct strings *)at = read_strings(value, arena);
        else if (!text_to_integer(value.raw, at))
            *(int64_t *)at = 0;
    }
}

static void read_loads(struct text json, struct arena *arena, struct record *record)
{
    const struct json_children members = json_list_children(json_object(json));
    record->loads = arena_alloc(arena, members.count, sizeof(*record->loads));
    for (size_t i = 0; i < members.count; i++) {
        if (!text_starts_with(members.items[i].key, "\"" LOAD_PREFIX))
            continue;
        const struct text entry = text_of(read_string(members.items[i].value, arena));
        /* A load can outlive its run by a moment, and write into the next one's record. */
        if (strcmp(read_string(json_member(entry, "run"), arena), record->id) != 0)
            continue;
        struct load_record *load = &record->loads[record->load_count++];
        read_members(load_members, entry, arena, load);
        load->key = read_string(
            (struct json_value){.type = JSON_STRING, .raw = members.items[i].key}, arena);
    }
    free(members.items);
}

bool record_read(struct text json, struct arena *arena, struct record *record, struct error *error)
{
    *record = (struct record){.state = RUN_NONE};
    read_members(run_members, json, arena, record);
    if (json.size == 0)
        return true;

    int64_t format;
    if (!text_to_integer(json_member(json, "format").raw, &format))
        return FAIL(error, "it is not bulkhop's; set reindex.records to another index");
    if (format != RECORD_FORMAT)
        return FAIL(error, "it has format %" PRId64 ", which needs a newer bulkhop", format);
    const char *state = read_string(json_member(json, "state"), arena);
    while (!text_is(text_of(state), run_state_name(record->state)))
        if (++record->state == RUN_STATE_COUNT)
            return FAIL(error, "it has the unknown state \"%s\"", state);
    read_loads(json, arena, record);
    return true;
}

int64_t record_stamp(const struct record *record, int64_t now)
{
    int64_t last = record->loads_since;
    for (size_t i = 0; i < record->load_count; i++)
        last = LARGER(last, LARGER(record->loads[i].began_at, record->loads[i].updated_at));
    return LARGER(now, last + 1);
}

void record_start_run(struct record *record, const char *id, int64_t now, struct arena *arena)
{
    struct record run = {.state = RUN_NONE};
    read_members(run_members, TEXT(""), arena, &run);
    run.index = record->index;
    run.kept = record->kept;
    run.retirements = record->retirements;
    run.id = id;
    run.new_index = arena_format(arena, "%s-%s", record->index, id);
    run.began_at = now;
    *record = run;
}

const char *record_find_kept(const struct record *record, const char *name, struct error *error)
{
    const struct strings *kept = &record->kept;
    error_set(error,
              kept->count == 0 ? "no old index of %s is kept" : "--to: the old indexes of %s are",
              record->index);
    for (size_t i = kept->count; i-- > 0;) {
        if (name == NULL || strcmp(name, kept->items[i]) == 0)
            return kept->items[i];
        error_set(error, "%s %s", error->text, kept->items[i]);
    }
    return NULL;
}

int64_t record_find_retirement(const struct record *record, const char *name)
{
    for (size_t i = 0; i < record->retirements.count; i++) {
        struct text rest = text_of(record->retirements.items[i]);
        int64_t time;
        if (text_to_integer(text_cut(&rest, ' '), &time) && text_is(rest, name))
            return time;
    }
    return 0;
}

/* A swap that an earlier release intended came after its run's start. */
static struct strings list_retirements(const struct record *record, struct arena *arena)
{
    const struct strings kept = record->kept;
    struct strings times = {.items = arena_alloc(arena, kept.count, sizeof(char *))};
    for (; times.count < kept.count; times.count++) {
        const char *name = kept.items[times.count];
        const int64_t time = strcmp(name, record->retired) == 0
                                 ? LARGER(record->intended_at, record->began_at)
                                 : record_find_retirement(record, name);
        times.items[times.count] = arena_format(arena, "%" PRId64 " %s", time, name);
    }
    return times;
}

void record_note_retired(struct record *record, const char *name, struct arena *arena)
{
    const struct strings before = record->kept;
    struct strings kept = {.items = arena_alloc(arena, before.count + 1, sizeof(char *))};
    for (size_t i = 0; i < before.count; i++)
        if (strcmp(before.items[i], name) != 0)
            kept.items[kept.count++] = before.items[i];
    if (record->retired[0] != '\0')
        kept.items[kept.count++] = record->retired;
    record->kept = kept;
    record->retirements = list_retirements(record, arena);
}

bool record_refuse(const struct record *record, struct error *error)
{
    static const char *const next[RUN_STATE_COUNT] = {
        [RUN_BEGINNING] = "run 'begin' again, or 'abort'",
        [RUN_LOADING] = "go on with 'load' and 'finish', or 'abort'",
        [RUN_CHECKING] = "go on with 'finish', or 'abort'",
        [RUN_CATCHING_UP] = "go on with 'finish', or 'abort'",
        [RUN_SWAPPING] = "go on with 'finish', or 'abort'",
        [RUN_CLEANING_UP] = "go on with 'finish'",
        [RUN_ABORTING] = "run 'abort' again",
        [RUN_ROLLING_BACK] = "run 'rollback' again, or 'abort'",
    };
    if (!run_state_is_open(record->state))
        return FAIL(error, "no rebuild of %s is under way; start one with 'begin' or 'run'",
                    record->index);
    return FAIL(error, "the rebuild %s of %s is already under way, in the state %s; %s", record->id,
                record->index, run_state_name(record->state), next[record->state]);
}

const char *record_digest(struct text text, struct arena *arena)
{
    return text.size > 0 ? arena_format(arena, "%016" PRIx64, text_hash(text, 0)) : "";
}
