#include "common/json/merge.h"

#include <stdlib.h>

#include "common/base/arena.h"
#include "common/json/children.h"
#include "common/json/scan.h"
#include "common/json/write.h"

/* How far a key with dots is followed, which bounds the work for it. */
#define MAX_PATH_DEPTH 20

/* A member of one layer. */
struct item {
    struct text key;
    struct json_value value;
    bool deep;
    struct item *next; /* With the same key, in a later layer. */
    /* In a key's first item, the run of items that make up its value. NULL in the others. */
    struct item *first, *last;
};

struct gathering {
    struct buffer items;
    bool deep;
};

/* The first item of each key, by the hash of what the key says. */
struct heads {
    struct item **slots;
    size_t capacity;
    struct buffer scratch;
    struct arena arena;
};

static void merge(struct buffer *out, const struct json_layer *layers, size_t count, size_t depth);

static void gather(void *context, struct json_child child)
{
    struct gathering *gathering = context;
    const struct item item = {.key = child.key, .value = child.value, .deep = gathering->deep};
    buffer_append_item(&gathering->items, &item, sizeof(item));
}

static void lay_over(struct item *head, struct item *item, bool joins)
{
    if (joins && item->value.type == JSON_OBJECT && head->last->value.type == JSON_OBJECT)
        head->last->next = item;
    else
        head->first = item;
    head->last = item;
}

static struct item **find_head(const struct heads *heads, struct text name)
{
    size_t at = text_hash_for_table(name, 0) % heads->capacity;
    while (heads->slots[at] != NULL && !json_says(heads->slots[at]->key, name))
        at = (at + 1) % heads->capacity;
    return &heads->slots[at];
}

/* Of "a.b.c":1, makes the layer {"c":1} for the object "a.b", or else {"b.c":1} for the object "a".
 * False if there is no such object. */
static bool lay_inside(struct heads *heads, struct text name, struct item *item)
{
    struct item *parent = NULL;
    struct text inner = {0};
    for (size_t at = 0, dots = 0; at < name.size && dots < MAX_PATH_DEPTH; at++) {
        if (name.data[at] != '.')
            continue;
        dots++;
        struct item *head = *find_head(heads, text_first(name, at));
        if (head != NULL && head->last->value.type == JSON_OBJECT) {
            parent = head;
            inner = text_after(name, at + 1);
        }
    }
    if (parent == NULL)
        return false;
    struct buffer layer = {0};
    buffer_append_byte(&layer, '{');
    json_write_key(&layer, inner);
    buffer_append(&layer, item->value.raw);
    buffer_append_byte(&layer, '}');
    item->value = json_object(text_of(arena_take(&heads->arena, &layer)));
    lay_over(parent, item, true);
    return true;
}

static void join(struct heads *heads, struct item *item, bool is_path)
{
    const struct text name = json_unquote(item->key, &heads->scratch);
    struct item **head = find_head(heads, name);
    if (*head != NULL)
        lay_over(*head, item, item->deep);
    else if (!is_path || !lay_inside(heads, name, item))
        *head = item->first = item->last = item;
}

static bool has_dot(struct text key)
{
    struct buffer scratch = {0};
    const bool found = text_has(json_unquote(key, &scratch), '.');
    buffer_free(&scratch);
    return found;
}

/* Paths go last, or in {"a.b":1,"a":{}} the second member could replace the first. */
static void join_layer(struct heads *heads, struct item *items, size_t start, size_t end,
                       bool has_paths)
{
    for (size_t i = start; i < end; i++)
        if (!has_paths || !has_dot(items[i].key))
            join(heads, &items[i], false);
    for (size_t i = start; has_paths && i < end; i++)
        if (has_dot(items[i].key))
            join(heads, &items[i], true);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the depths of a document and a path.
static void write_value(struct buffer *out, const struct item *first, size_t depth)
{
    if (first->next == NULL) {
        buffer_append(out, first->value.raw);
        return;
    }
    struct buffer layers = {0};
    for (const struct item *item = first; item != NULL; item = item->next)
        buffer_append_item(&layers,
                           &(struct json_layer){.object = item->value.raw, .deep = item->deep},
                           sizeof(struct json_layer));
    merge(out, (const void *)layers.data, layers.size / sizeof(struct json_layer), depth + 1);
    buffer_free(&layers);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by the depths of a document and a path.
static void merge(struct buffer *out, const struct json_layer *layers, size_t count, size_t depth)
{
    struct gathering gathering = {0};
    struct heads heads = {0};
    size_t *ends = arena_alloc(&heads.arena, count, sizeof(*ends));
    for (size_t i = 0; i < count; i++) {
        gathering.deep = layers[i].deep;
        json_each_child(layers[i].object, gather, &gathering);
        ends[i] = gathering.items.size / sizeof(struct item);
    }
    struct item *items = (void *)gathering.items.data;
    const size_t item_count = gathering.items.size / sizeof(*items);
    heads.capacity = 2 * item_count + 1;
    heads.slots = arena_alloc(&heads.arena, heads.capacity, sizeof(struct item *));
    for (size_t i = 0, start = 0; i < count; start = ends[i++])
        join_layer(&heads, items, start, ends[i], i > 0 && depth < MAX_PATH_DEPTH);

    buffer_append_byte(out, '{');
    for (size_t i = 0; i < item_count; i++) {
        if (items[i].first == NULL)
            continue;
        json_write_raw_key(out, items[i].key);
        write_value(out, items[i].first, depth);
    }
    buffer_append_byte(out, '}');
    buffer_free(&gathering.items);
    buffer_free(&heads.scratch);
    arena_free(&heads.arena);
}

void json_merge_all(struct buffer *out, const struct json_layer *layers, size_t count)
{
    merge(out, layers, count, 0);
}

static void note_dotted_key(void *found, const struct json_step *path, size_t depth,
                            struct json_value value)
{
    (void)value;
    if (depth == 0 || path[depth - 1].key.size == 0 || !has_dot(path[depth - 1].key))
        return;
    while (depth > 0 && path[depth - 1].key.size > 0)
        depth--;
    *(bool *)found |= depth == 0;
}

bool json_has_dotted_key(struct text object, bool deep)
{
    bool found = false;
    const struct json_scan scan = {
        .visit = note_dotted_key, .context = &found, .depth = deep ? MAX_PATH_DEPTH : 1};
    if (text_has(object, '.') || text_has(object, '\\'))
        json_scan(object, &scan, NULL);
    return found;
}
