/* The engine's description of an index, and the request bodies that are made from it. No I/O. */
#include "common/json/write.h"
#include "engine/elasticsearch/parts.h"

#define PARTS "settings mappings aliases"
#define ORIGINAL "bulkhop_definition"

/* These belong to one index, and either cannot be set or should not be inherited. */
#define OWN_SETTINGS                                                                               \
    "uuid creation_date* provided_name version.* history.uuid blocks.* resize.* shrink.* "         \
    "routing.allocation.initial_recovery.* verified_* frozen remote_store.* "                      \
    "lifecycle.indexing_complete"

/* The last member that is none of PARTS; or NULL. */
static const struct member *find_stranger(const struct member *members)
{
    const struct member *stranger = NULL;
    for (; members->name != NULL; members++)
        if (members->key.size > 0 && !text_is_among(text_of(members->name), PARTS))
            stranger = members;
    return stranger;
}

/* A definition that was saved from GET /NAME is wrapped in the name of its index. */
static bool unwrap(struct text *given, struct error *error)
{
    struct arena arena = {0};
    const struct member *outer = members_list(&arena, *given), *stranger = find_stranger(outer);
    const struct member *inner = members_list(&arena, outer->value.raw);
    const bool is_wrapped = stranger != NULL && members_count(outer) == 1 &&
                            members_count(inner) > 0 && find_stranger(inner) == NULL;
    const bool good =
        stranger == NULL || is_wrapped ||
        FAIL(error, "the definition may have \"settings\" and \"mappings\", but not %.*s",
             TEXT_ARGS(stranger->key));
    if (is_wrapped)
        *given = outer->value.raw;
    arena_free(&arena);
    return good;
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
    const char *bare = buffer_string(&name);
    if (text_starts_with(text_of(bare), "index."))
        bare += strlen("index.");
    if (is_setting && !outline_is_among(bare, OWN_SETTINGS)) {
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

/* Their _meta gets `original`, which may be empty, in place of any definition that it kept. */
static void write_mappings(struct text mappings, struct text original, struct buffer *out)
{
    json_write_raw_member(out, "mappings", TEXT("{"));
    members_copy_except(out, mappings, "_meta");
    json_write_raw_member(out, "_meta", TEXT("{"));
    const struct json_value meta = json_member(mappings, "_meta");
    if (meta.type == JSON_OBJECT)
        members_copy_except(out, meta.raw, ORIGINAL);
    if (original.size > 0)
        json_write_string_member(out, ORIGINAL, original);
    buffer_append(out, TEXT("}}"));
}

bool definition_write(struct text given, struct text old, struct buffer *out, struct error *error)
{
    if (!unwrap(&given, error))
        return false;
    buffer_append(out, TEXT("{\"settings\":{"));
    json_scan(choose_part(given, old, "settings"),
              &(struct json_scan){.visit = copy_setting, .context = out, .depth = JSON_MAX_DEPTH},
              NULL);
    buffer_append_byte(out, '}');
    const struct text mappings = choose_part(given, old, "mappings");
    /* An inherited note of what the index was made from would no longer be true. */
    if (given.size > 0 && member_at(mappings, "_meta/" ORIGINAL).type != JSON_ABSENT)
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
    const struct json_value kept = member_at(description, "mappings/_meta/" ORIGINAL);
    return kept.type == JSON_STRING ? member_decode(kept, arena) : TEXT("");
}

static void begin_action(struct buffer *out, const char *verb, const char *index, struct text alias)
{
    json_write_separator(out);
    buffer_format(out, "{\"%s\":{", verb);
    json_write_string_member(out, "index", text_of(index));
    json_write_raw_member(out, "alias", alias);
}

void definition_move_aliases(struct text description, const char *from, const char *to,
                             bool must_exist, struct buffer *actions)
{
    struct arena arena = {0};
    MEMBERS_EACH (alias, &arena, json_member(description, "aliases").raw) {
        if (from != NULL) {
            begin_action(actions, "remove", from, alias->key);
            buffer_append(actions, must_exist ? TEXT(",\"must_exist\":true}}") : TEXT("}}"));
        }
        if (to != NULL) {
            begin_action(actions, "add", to, alias->key);
            members_copy_except(actions, alias->value.raw, NULL);
            buffer_append(actions, TEXT("}}"));
        }
    }
    arena_free(&arena);
}
