#include "engine/elasticsearch/definition.h"

#include "common/json/edit.h"
#include "common/json/scan.h"
#include "common/json/write.h"
#include "engine/engine_error.h"

#define PARTS "settings mappings aliases"
#define ORIGINAL "bulkhop_definition"

/* These belong to one index, and either cannot be set or should not be inherited. */
#define OWN_SETTINGS                                                                               \
    "uuid creation_date* provided_name version.* history.uuid blocks.* resize.* shrink.* "         \
    "routing.allocation.initial_recovery.* verified_* frozen remote_store.* "                      \
    "lifecycle.indexing_complete"

struct members {
    size_t count;
    struct text key, value; /* Of the last. */
    struct text stranger;   /* A key that is none of PARTS. */
};

static void note_member(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    struct members *members = context;
    struct buffer scratch = {0};
    if (depth != 1)
        return;
    members->count++;
    members->key = path[0].key;
    members->value = value.raw;
    if (members->key.size > 0 && !text_is_among(json_unquote(members->key, &scratch), PARTS))
        members->stranger = members->key;
    buffer_free(&scratch);
}

static struct members list_members(struct text object)
{
    struct members members = {0};
    json_scan(object, &(struct json_scan){note_member, &members, .depth = 1}, NULL);
    return members;
}

size_t definition_unwrap(struct text reply, struct text *quoted_name, struct text *description)
{
    const struct members members = list_members(reply);
    *quoted_name = members.key;
    *description = members.value;
    return members.count;
}

static bool is_own_setting(struct text name)
{
    for (struct text patterns = TEXT(OWN_SETTINGS); patterns.size > 0;)
        if (text_matches(name, text_cut(&patterns, ' ')))
            return true;
    return false;
}

/* Settings may be nested or dotted, with or without "index.". They come out dotted. */
static void copy_setting(void *out, const struct json_step *path, size_t depth,
                         struct json_value value)
{
    struct buffer name = {0}, scratch = {0};
    bool is_setting = depth > 0 && value.type != JSON_OBJECT;
    for (size_t i = 0; is_setting && i < depth; i++) {
        is_setting = path[i].key.size > 0;
        buffer_append(&name, i > 0 ? TEXT(".") : TEXT(""));
        buffer_append(&name, is_setting ? json_unquote(path[i].key, &scratch) : TEXT(""));
    }
    struct text bare = buffer_text(&name);
    if (text_starts_with(bare, "index."))
        text_cut(&bare, '.');
    if (is_setting && !is_own_setting(bare)) {
        json_write_key(out, buffer_text(&name));
        buffer_append(out, value.raw);
    }
    buffer_free(&name);
    buffer_free(&scratch);
}

static struct text choose_part(struct text given, struct text old, const char *part)
{
    const struct json_value own = json_member(given, part), inherited = json_member(old, part);
    return own.type != JSON_ABSENT         ? own.raw
           : inherited.type != JSON_ABSENT ? inherited.raw
                                           : TEXT("{}");
}

static bool is_other_than(const void *name, struct text key, struct json_value value)
{
    (void)value;
    return !json_says(key, text_of(name));
}

/* With `original`, which may be empty, in place of the one that they have. */
static void write_mappings(struct text mappings, struct text original, struct buffer *out)
{
    json_write_raw_member(out, "mappings", TEXT("{"));
    json_copy_members(out, mappings, is_other_than, "_meta");
    json_write_raw_member(out, "_meta", TEXT("{"));
    const struct json_value meta = json_member(mappings, "_meta");
    if (meta.type == JSON_OBJECT)
        json_copy_members(out, meta.raw, is_other_than, ORIGINAL);
    if (original.size > 0)
        json_write_string_member(out, ORIGINAL, original);
    buffer_append(out, TEXT("}}"));
}

static struct text find_original(struct text mappings)
{
    return json_member(json_member(mappings, "_meta").raw, ORIGINAL).raw;
}

bool definition_write(struct text given, struct text old, struct buffer *out, struct error *error)
{
    const struct members members = list_members(given);
    const struct members inner = list_members(members.value);
    if (members.count == 1 && members.stranger.size > 0 && inner.count > 0 &&
        inner.stranger.size == 0)
        given = members.value; /* It was saved from GET /NAME. */
    else if (members.stranger.size > 0)
        return FAIL(error, "the definition may have \"settings\" and \"mappings\", but not %.*s",
                    TEXT_ARGS(members.stranger));
    buffer_append(out, TEXT("{\"settings\":{"));
    json_scan(choose_part(given, old, "settings"),
              &(struct json_scan){copy_setting, out, .depth = JSON_MAX_DEPTH}, NULL);
    buffer_append_byte(out, '}');
    const struct text mappings = choose_part(given, old, "mappings");
    if (given.size > 0 && find_original(mappings).size > 0) /* It would no longer be true. */
        write_mappings(mappings, TEXT(""), out);
    else
        json_write_raw_member(out, "mappings", mappings);
    buffer_append_byte(out, '}');
    return true;
}

bool definition_check(struct text given, struct error *error)
{
    struct buffer body = {0};
    const enum json_type settings = json_member(given, "settings").type;
    const bool good = definition_write(given, TEXT(""), &body, error) &&
                      (((settings == JSON_ABSENT || settings == JSON_OBJECT) &&
                        json_member(buffer_text(&body), "mappings").type == JSON_OBJECT) ||
                       FAIL(error, "\"settings\" and \"mappings\" must be objects"));
    buffer_free(&body);
    return good;
}

void definition_write_declared(struct text given, struct buffer *out)
{
    struct buffer plain = {0};
    struct error ignored;
    definition_write(given, TEXT(""), &plain, &ignored);
    const struct text original = buffer_text(&plain);
    buffer_append_byte(out, '{');
    json_write_raw_member(out, "settings", json_member(original, "settings").raw);
    write_mappings(json_member(original, "mappings").raw, original, out);
    buffer_append_byte(out, '}');
    buffer_free(&plain);
}

struct text definition_read_original(struct text description, struct arena *arena)
{
    return reply_member(json_member(json_member(description, "mappings").raw, "_meta").raw,
                        ORIGINAL, arena);
}

struct move {
    const char *from, *to;
    bool must_exist;
    struct buffer *actions;
};

static void begin_action(struct buffer *out, const char *verb, const char *index, struct text alias)
{
    json_write_separator(out);
    buffer_format(out, "{\"%s\":{", verb);
    json_write_string_member(out, "index", text_of(index));
    json_write_raw_member(out, "alias", alias);
}

static bool keep_all(const void *context, struct text key, struct json_value value)
{
    (void)context, (void)key, (void)value;
    return true;
}

static void move_alias(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    const struct move *move = context;
    if (depth == 1 && move->from != NULL) {
        begin_action(move->actions, "remove", move->from, path[0].key);
        buffer_append(move->actions,
                      move->must_exist ? TEXT(",\"must_exist\":true}}") : TEXT("}}"));
    }
    if (depth == 1 && move->to != NULL) {
        begin_action(move->actions, "add", move->to, path[0].key);
        json_copy_members(move->actions, value.raw, keep_all, NULL);
        buffer_append(move->actions, TEXT("}}"));
    }
}

void definition_move_aliases(struct text description, const char *from, const char *to,
                             bool must_exist, struct buffer *actions)
{
    struct move move = {from, to, must_exist, actions};
    json_scan(json_member(description, "aliases").raw,
              &(struct json_scan){move_alias, &move, .depth = 1}, NULL);
}

struct routings {
    struct text own;
    bool differ;
};

static void compare_routing(void *context, const struct json_step *path, size_t depth,
                            struct json_value value)
{
    struct routings *routings = context;
    routings->differ |= depth == 2 && json_says(path[1].key, TEXT("index_routing")) &&
                        !text_equal(value.raw, routings->own);
}

struct json_value definition_alias_routing(struct text description, const char *alias, bool *others)
{
    const struct text aliases = json_member(description, "aliases").raw;
    const struct json_value own = json_member(json_member(aliases, alias).raw, "index_routing");
    struct routings routings = {own.raw, false};
    json_scan(aliases, &(struct json_scan){compare_routing, &routings, .depth = 2}, NULL);
    *others = routings.differ;
    return own;
}
