/* Values to the C types of their settings. */
#include "settings/loading.h"

#include <assert.h>
#include <inttypes.h>

#include "common/net/url.h"
#include "settings/quantity.h"

struct store {
    const struct setting *setting;
    struct arena *arena;
    struct error *error;
};

static bool is_scalar(const struct value *value)
{
    return value->type != JSON_ARRAY && value->type != JSON_OBJECT;
}

static bool is_string(const struct value *value)
{
    return value->type == JSON_STRING || value->type == JSON_ABSENT;
}

static bool expected(const struct store *store, const struct value *value, const char *what)
{
    error_set(store->error, "%s: %s: expected %s", value->origin, store->setting->name, what);
    if (!is_scalar(value))
        return FAIL(store->error, "%s, not a %s", store->error->text,
                    value->type == JSON_ARRAY ? "list" : "group");
    if (store->setting->secret)
        return false;
    const char *quote = is_string(value) ? "\"" : "";
    return FAIL(store->error, "%s, not %s%.*s%s", store->error->text, quote,
                TEXT_ARGS(text_of(value->text)), quote);
}

static bool check_string(const struct store *store, const struct value *value, struct text text)
{
    const int64_t most = store->setting->most;
    if (text_has(text, '\n') || text_has(text, '\r'))
        return expected(store, value, "a single line");
    if (text_utf8_prefix(text) != text.size)
        return expected(store, value, "UTF-8");
    if (most > 0 && text.size > (size_t)most)
        return expected(store, value,
                        arena_format(store->arena, "at most %" PRId64 " bytes", most));
    return true;
}

static bool store_string(const struct store *store, const struct value *value, const char **field)
{
    if (!is_string(value))
        return expected(store, value, "a string in quotes");
    struct text text = text_of(value->text);
    /* A variable filled from a file often ends with that file's last line break. */
    while (text.size > 0 && text_has(TEXT("\r\n"), text.data[text.size - 1]))
        text.size--;
    *field = arena_string(store->arena, text);
    return check_string(store, value, text);
}

static bool store_optional_string(const struct store *store, const struct value *value,
                                  const char **field)
{
    if (!store_string(store, value, field))
        return false;
    if (**field == '\0')
        *field = store->setting->initial;
    return true;
}

/* In a list of URLs, a comma that no scheme follows belongs to a password. */
static struct text cut_item(struct text *rest, bool urls)
{
    struct text item = text_cut(rest, ',');
    for (struct text ahead = *rest; urls && ahead.size > 0; *rest = ahead) {
        const struct text next = text_cut(&ahead, ',');
        if (text_contains(next, TEXT("://")))
            break;
        item.size += 1 + next.size;
    }
    return text_trim(item);
}

static struct value as_list(const struct store *store, const struct value *value)
{
    const bool urls = store->setting->type == SETTING_URLS;
    if (value->type == JSON_ARRAY)
        return *value;
    struct text rest = text_of(value->text);
    struct value list = {.items = arena_alloc(store->arena, rest.size + 1, sizeof(*value))};
    if (value->type != JSON_ABSENT && !(urls && value->type == JSON_STRING)) {
        list.items[list.count++] = *value;
        return list;
    }
    while (rest.size > 0) {
        list.items[list.count] = *value;
        list.items[list.count++].text = arena_string(store->arena, cut_item(&rest, urls));
    }
    return list;
}

static bool check_url(const struct store *store, const struct value *value, const char *written)
{
    struct url url;
    if (url_parse(written, store->setting->choices, store->arena, &url, store->error) &&
        (url.query == NULL || FAIL(store->error, "a URL with a ?query is not supported")))
        return true;
    return FAIL_IN(store->error, "%s: %s", value->origin, store->setting->name);
}

static bool store_item(const struct store *store, struct value item, const char **field)
{
    const enum setting_type type = store->setting->type;
    int64_t status;
    if (type == SETTING_STATUSES &&
        (!text_to_integer(text_of(item.text), &status) || status < 200 || status > 599))
        return expected(store, &item, "HTTP statuses, like [404, 410]");
    if ((type == SETTING_VALUES || type == SETTING_STATUSES) && is_scalar(&item))
        item.type = JSON_STRING;
    return store_string(store, &item, field) &&
           (type != SETTING_URLS || check_url(store, &item, *field));
}

static bool store_strings(const struct store *store, const struct value *value,
                          struct strings *field)
{
    const struct value list = as_list(store, value);
    *field = (struct strings){.items = arena_alloc(store->arena, list.count, sizeof(char *)),
                              .count = list.count};
    for (size_t i = 0; i < list.count; i++)
        if (!store_item(store, list.items[i], &field->items[i]))
            return false;
    return true;
}

static enum json_type guess_type(const char *text)
{
    int64_t number;
    return text_to_integer(text_of(text), &number)      ? JSON_NUMBER
           : text_is_among(text_of(text), "true false") ? JSON_BOOLEAN
                                                        : JSON_STRING;
}

/* A member of a group, or a string like "name: value" or "name=value". */
static bool read_pair(const struct store *store, const struct value *item, struct pair *pair)
{
    if (!is_scalar(item))
        return expected(store, item, "a string, number or boolean");
    const bool named = text_of(item->name).size > 0;
    const size_t split = strcspn(item->text, ":=");
    if (!named && (split == 0 || item->text[split] == '\0'))
        return expected(store, item, "a group like { name = \"value\"; }");
    const struct text name = named ? text_of(item->name) : text_first(text_of(item->text), split);
    const struct text text = text_of(named ? item->text : item->text + split + 1);
    pair->name = arena_string(store->arena, text_trim(name));
    pair->value = arena_string(store->arena, text_trim(text));
    pair->type = named && item->type != JSON_ABSENT ? item->type : guess_type(pair->value);
    return check_string(store, item, text_trim(name)) &&
           check_string(store, item, text_of(pair->value));
}

/* Unlike other types, pairs add to those of earlier sources. */
static bool store_pairs(const struct store *store, const struct value *value, struct pairs *field)
{
    struct value alone = *value;
    alone.name = NULL;
    const struct value *items = is_scalar(value) ? &alone : value->items;
    const size_t count = is_scalar(value) ? 1 : value->count;
    struct pair *pairs = arena_alloc(store->arena, field->count + count, sizeof(*pairs));
    for (size_t i = 0; i < field->count; i++)
        pairs[i] = field->items[i];
    field->items = pairs;

    for (size_t i = 0; i < count; i++) {
        struct pair pair = {0};
        if (!read_pair(store, &items[i], &pair))
            return false;
        size_t at = 0;
        while (at < field->count && !text_is(text_of(pairs[at].name), pair.name))
            at++;
        pairs[at] = pair;
        field->count += at == field->count;
    }
    return true;
}

static int find_choice(const struct value *value, const char *choices)
{
    return text_find_choice(text_trim(text_of(value->text)), choices);
}

static bool store_boolean(const struct store *store, const struct value *value, bool *field)
{
    const int position = value->type == JSON_NUMBER ? -1 : find_choice(value, "false|true|0|1");
    *field = position % 2 == 1;
    return position >= 0 || expected(store, value, "true or false");
}

static bool store_choice(const struct store *store, const struct value *value, void *field)
{
    const int position = find_choice(value, store->setting->choices);
    if (position < 0)
        return expected(store, value,
                        arena_format(store->arena, "one of %s", store->setting->choices));
    static_assert(sizeof(enum format) == sizeof(position), "an enum is stored as an int");
    memcpy(field, &position, sizeof(position));
    return true;
}

static bool store_number(const struct store *store, const struct value *value, int64_t *field)
{
    const struct setting *setting = store->setting;
    const struct text text = text_trim(text_of(value->text));
    if (setting->type == SETTING_DURATION)
        return quantity_parse_duration(text, field) ||
               expected(store, value, "a positive duration with a unit, like \"200ms\" or \"5s\"");
    const bool is_size = setting->type == SETTING_SIZE;
    *field = 0;
    if (setting->choices != NULL && text_is_any_case(text, setting->choices))
        return true;
    if ((is_size ? quantity_parse_size(text, field) : text_to_integer(text, field)) &&
        *field >= setting->least && *field <= setting->most)
        return true;
    return expected(
        store, value,
        is_size
            ? arena_format(store->arena, "a size like \"5MB\", up to %" PRId64 "GB",
                           setting->most >> 30)
            : arena_format(store->arena, "a whole number from %" PRId64 " to %" PRId64 "%s%s",
                           setting->least, setting->most, setting->choices != NULL ? ", or " : "",
                           text_of(setting->choices).data));
}

bool value_store_plain(const struct setting *setting, const struct value *value, void *field,
                       struct arena *arena, struct error *error)
{
    const struct store store = {.setting = setting, .arena = arena, .error = error};
    switch (setting->type) {
    case SETTING_STRING:
        return store_optional_string(&store, value, field);
    case SETTING_TEMPLATE:
        ((struct template_source *)field)->origin =
            arena_format(arena, "%s: %s", value->origin, setting->name);
        return store_string(&store, value, &((struct template_source *)field)->text);
    case SETTING_STRINGS:
    case SETTING_URLS:
    case SETTING_VALUES:
    case SETTING_STATUSES:
        return store_strings(&store, value, field);
    case SETTING_PAIRS:
        return store_pairs(&store, value, field);
    case SETTING_BOOLEAN:
        return store_boolean(&store, value, field);
    case SETTING_CHOICE:
        return store_choice(&store, value, field);
    default:
        assert(setting->type >= SETTING_INTEGER);
        return store_number(&store, value, field);
    }
}
