#include "verify/queries.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/scan.h"
#include "common/json/write.h"

struct scalar {
    const char *path; /* The keys that lead to the value, joined by dots. */
    struct json_value value;
};

/* The values that a document has for one of a query's fields. */
struct choices {
    struct text name;
    struct json_value *values;
    size_t count;
    const struct choices *next;
};

struct matching {
    struct queries *queries;
    struct text id;
    int64_t after;
    bool matched;
    struct buffer scalars, key, scratch;
    struct arena arena;
};

/* The engines take 7, 7.0 and "7" for one value. */
static void append_term(const struct queries *queries, struct buffer *key, struct text field,
                        struct json_value value, struct buffer *scratch)
{
    struct text text = json_text(value, scratch);
    if (value.type == JSON_NUMBER && text_matches(text, TEXT("*.0")))
        text.size -= strlen(".0");
    json_write_string(key, field);
    const size_t start = key->size;
    json_write_string(key, text);
    for (size_t i = start; queries->any_case && i < key->size; i++)
        key->data[i] = (char)tolower((unsigned char)key->data[i]);
}

static void note_list(struct queries *queries, struct text fields)
{
    const struct text *lists = (const void *)queries->lists.data;
    for (size_t i = 0; i < queries->lists.size / sizeof(*lists); i++)
        if (text_equal(lists[i], fields))
            return;
    fields.data = arena_string(&queries->arena, fields);
    buffer_append_item(&queries->lists, &fields, sizeof(fields));
}

/* The entry borrows `key`. */
static bool find_spared(struct queries *queries, int64_t sequence, struct text id,
                        struct buffer *key, struct disk_entry *entry, struct error *error)
{
    key->size = 0;
    buffer_append_item(key, &sequence, sizeof(sequence));
    buffer_append(key, id);
    return disk_map_find(&queries->spared, buffer_text(key), entry, error);
}

static bool add_spared(struct queries *queries, struct text array, int64_t sequence,
                       struct error *error)
{
    const struct json_children ids =
        json_list_children((struct json_value){.type = JSON_ARRAY, .raw = array});
    struct buffer key = {0}, scratch = {0};
    struct disk_entry entry;
    bool good = true;
    for (size_t i = 0; good && i < ids.count; i++)
        good = find_spared(queries, sequence, json_text(ids.items[i].value, &scratch), &key, &entry,
                           error) &&
               disk_map_tick(&queries->spared, &entry, error);
    buffer_free(&key);
    buffer_free(&scratch);
    free(ids.items);
    return good;
}

bool queries_add(struct queries *queries, const struct query *query, int64_t sequence,
                 struct error *error)
{
    const struct json_children terms = json_list_children(json_object(query->fields));
    assert(sequence > 0);
    struct buffer key = {0}, value = {0}, name = {0}, fields = {0};
    struct disk_entry entry;
    for (size_t i = 0; i < terms.count; i++) {
        const struct text field = json_unquote(terms.items[i].key, &name);
        append_term(queries, &key, field, terms.items[i].value, &value);
        buffer_append(&fields, field);
        buffer_append_byte(&fields, '\0');
    }
    note_list(queries, buffer_text(&fields));
    value.size = 0;
    buffer_append_item(&value, &sequence, sizeof(sequence));
    const bool good = disk_map_find(&queries->map, buffer_text(&key), &entry, error) &&
                      disk_map_put(&queries->map, &entry, buffer_text(&value), error) &&
                      add_spared(queries, query->spared, sequence, error);
    buffer_free(&key);
    buffer_free(&value);
    buffer_free(&name);
    buffer_free(&fields);
    free(terms.items);
    return good;
}

static void add_scalar(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct matching *matching = context;
    if (value.type <= JSON_NULL || value.type >= JSON_ARRAY)
        return;
    for (size_t i = 0; i < depth; i++) {
        if (path[i].key.size == 0)
            continue;
        buffer_append(&matching->key, i > 0 ? TEXT(".") : TEXT(""));
        buffer_append(&matching->key, json_unquote(path[i].key, &matching->scratch));
    }
    const struct scalar scalar = {
        .path = arena_string(&matching->arena, buffer_text(&matching->key)), .value = value};
    buffer_append_item(&matching->scalars, &scalar, sizeof(scalar));
    matching->key.size = 0;
}

/* The field seller.id.keyword covers the value at seller.id too. */
static bool covers(const char *field, const struct scalar *scalar)
{
    const size_t size = strlen(scalar->path);
    return strncmp(field, scalar->path, size) == 0 && (field[size] == '\0' || field[size] == '.');
}

static bool look_up(struct matching *matching, struct error *error)
{
    struct disk_entry entry;
    int64_t sequence;
    if (!disk_map_find(&matching->queries->map, buffer_text(&matching->key), &entry, error))
        return false;
    if (!entry.slot.used)
        return true;
    memcpy(&sequence, entry.value.data, sizeof(sequence));
    if (sequence <= matching->after)
        return true;
    if (!find_spared(matching->queries, sequence, matching->id, &matching->scratch, &entry, error))
        return false;
    matching->matched |= !entry.slot.used;
    return true;
}

/* Tries each choice of one value for each field, as a field may have an array of values. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the mapping's `where` is long.
static bool try_values(struct matching *matching, const struct choices *field, struct error *error)
{
    const size_t start = matching->key.size;
    if (field == NULL)
        return look_up(matching, error);
    for (size_t i = 0; !matching->matched && i < field->count; i++) {
        append_term(matching->queries, &matching->key, field->name, field->values[i],
                    &matching->scratch);
        if (!try_values(matching, field->next, error))
            return false;
        matching->key.size = start;
    }
    return true;
}

static const struct choices *list_choices(struct matching *matching, struct text fields)
{
    const struct scalar *scalars = (const void *)matching->scalars.data;
    const size_t count = matching->scalars.size / sizeof(*scalars);
    const struct choices *first = NULL, **link = &first;
    while (fields.size > 0) {
        struct choices *field = arena_alloc(&matching->arena, 1, sizeof(*field));
        *field = (struct choices){.name = text_cut(&fields, '\0'),
                                  .values =
                                      arena_alloc(&matching->arena, count, sizeof(*field->values))};
        for (size_t i = 0; i < count; i++)
            if (covers(field->name.data, &scalars[i]))
                field->values[field->count++] = scalars[i].value;
        *link = field;
        link = &field->next;
    }
    return first;
}

bool queries_match(struct queries *queries, struct text id, struct text document, int64_t after,
                   bool *matched, struct error *error)
{
    const struct text *lists = (const void *)queries->lists.data;
    if (queries->lists.size == 0 || document.size == 0)
        return true;
    struct matching matching = {.queries = queries, .id = id, .after = after};
    bool good = true;
    json_scan(
        document,
        &(struct json_scan){.visit = add_scalar, .context = &matching, .depth = JSON_MAX_DEPTH},
        NULL);
    for (size_t i = 0; good && i < queries->lists.size / sizeof(*lists); i++)
        good = try_values(&matching, list_choices(&matching, lists[i]), error);
    *matched |= matching.matched;
    buffer_free(&matching.scalars);
    buffer_free(&matching.key);
    buffer_free(&matching.scratch);
    arena_free(&matching.arena);
    return good;
}

void queries_free(struct queries *queries)
{
    disk_map_clear(&queries->map);
    disk_map_clear(&queries->spared);
    buffer_free(&queries->lists);
    arena_free(&queries->arena);
}
