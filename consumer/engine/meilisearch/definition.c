#include "engine/meilisearch/definition.h"

#include "common/json/edit.h"
#include "common/json/scan.h"
#include "common/json/write.h"

struct embedders {
    struct json_value given;
    struct buffer *out;
    struct error *error;
    bool good;
};

static bool is_other_than(const void *name, struct text key, struct json_value value)
{
    (void)value;
    return !json_says(key, text_of(name));
}

/* A definition that was saved from the engine has the mask too, such as "sk-XXXXXX...". */
static bool is_key(struct json_value key)
{
    return key.type == JSON_STRING && !text_matches(key.raw, TEXT("*XXX...\""));
}

static void require_key(struct embedders *embedders, struct text name, struct json_value key)
{
    if (!is_key(key))
        embedders->good = FAIL(
            embedders->error,
            "the engine hides the apiKey of the embedder %.*s, so it cannot be copied; give it in "
            "--definition, as {\"embedders\": {%.*s: {\"apiKey\": \"KEY\"}}}",
            TEXT_ARGS(name), TEXT_ARGS(name));
}

static void check_given(void *embedders, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    if (depth == 2 && value.type == JSON_STRING && json_says(path[1].key, TEXT("apiKey")))
        require_key(embedders, path[0].key, value);
}

/* The key goes in at once, since setting an embedder can call it. */
static void inherit(void *context, const struct json_step *path, size_t depth,
                    struct json_value old)
{
    struct embedders *embedders = context;
    struct buffer name = {0}, scratch = {0};
    if (depth != 1)
        return;
    buffer_append(&name, json_unquote(path[0].key, &scratch));
    const struct json_value given = json_member(embedders->given.raw, buffer_string(&name));
    const struct json_value key = json_member(given.raw, "apiKey");
    if (given.type != JSON_NULL && embedders->given.type != JSON_NULL) {
        if (json_member(old.raw, "apiKey").type == JSON_STRING && key.type != JSON_NULL)
            require_key(embedders, path[0].key, key);
        json_write_raw_member(embedders->out, buffer_string(&name), TEXT("{"));
        json_copy_members(embedders->out, old.raw, is_other_than, "apiKey");
        if (is_key(key))
            json_write_raw_member(embedders->out, "apiKey", key.raw);
        buffer_append_byte(embedders->out, '}');
    }
    buffer_free(&name);
    buffer_free(&scratch);
}

bool definition_split(struct text definition, struct text old, struct buffer *inherited,
                      struct buffer *given, struct error *error)
{
    const struct json_value wrapped = json_member(definition, "settings");
    const struct text settings = wrapped.type == JSON_OBJECT ? wrapped.raw : definition;
    const struct json_value old_embedders = json_member(old, "embedders");
    struct embedders embedders = {json_member(settings, "embedders"), inherited, error, true};
    buffer_append_byte(given, '{');
    json_copy_members(given, settings, is_other_than, "primaryKey");
    buffer_append_byte(given, '}');
    json_scan(embedders.given.raw, &(struct json_scan){check_given, &embedders, .depth = 2}, NULL);

    buffer_append_byte(inherited, '{');
    json_copy_members(inherited, old, is_other_than, "embedders");
    if (old_embedders.type == JSON_OBJECT) {
        json_write_raw_member(inherited, "embedders", TEXT("{"));
        json_scan(old_embedders.raw, &(struct json_scan){inherit, &embedders, .depth = 1}, NULL);
        buffer_append_byte(inherited, '}');
    }
    buffer_append_byte(inherited, '}');
    return embedders.good;
}

bool definition_write_settings(struct text definition, struct buffer *given, struct error *error)
{
    struct buffer inherited = {0};
    const bool good = definition_split(definition, TEXT("{}"), &inherited, given, error);
    buffer_free(&inherited);
    return good;
}
