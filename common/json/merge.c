#include "common/json/merge.h"

#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/write.h"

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

static void gather(void *context, struct json_child child)
{
    struct gathering *gathering = context;
    const struct item item = {.key = child.key, .value = child.value, .deep = gathering->deep};
    buffer_append_item(&gathering->items, &item, sizeof(item));
}

static void lay_over(struct item *head, struct item *item)
{
    if (item->deep && item->value.type == JSON_OBJECT && head->last->value.type == JSON_OBJECT)
        head->last->next = item;
    else
        head->first = item;
    head->last = item;
}

static void join_by_key(struct item *items, size_t count)
{
    const size_t capacity = 2 * count + 1;
    struct item **heads = memory_zeroed(capacity, sizeof(struct item *));
    struct buffer scratch = {0};
    for (size_t i = 0; i < count; i++) {
        const struct text name = json_unquote(items[i].key, &scratch);
        size_t at = text_hash_for_table(name, 0) % capacity;
        while (heads[at] != NULL && !json_says(heads[at]->key, name))
            at = (at + 1) % capacity;
        if (heads[at] != NULL)
            lay_over(heads[at], &items[i]);
        else
            heads[at] = items[i].first = items[i].last = &items[i];
    }
    buffer_free(&scratch);
    free(heads);
}

static void write_value(struct buffer *out, const struct item *first)
{
    if (first->next == NULL) {
        buffer_append(out, first->value.raw);
        return;
    }
    struct buffer layers = {0};
    for (const struct item *item = first; item != NULL; item = item->next)
        buffer_append_item(&layers, &(struct json_layer){.object = item->value.raw, .deep = true},
                           sizeof(struct json_layer));
    json_merge_all(out, (const void *)layers.data, layers.size / sizeof(struct json_layer));
    buffer_free(&layers);
}

void json_merge_all(struct buffer *out, const struct json_layer *layers, size_t count)
{
    struct gathering gathering = {0};
    for (size_t i = 0; i < count; i++) {
        gathering.deep = layers[i].deep;
        json_each_child(layers[i].object, gather, &gathering);
    }
    struct item *items = (void *)gathering.items.data;
    const size_t item_count = gathering.items.size / sizeof(*items);
    join_by_key(items, item_count);

    buffer_append_byte(out, '{');
    for (size_t i = 0; i < item_count; i++) {
        if (items[i].first == NULL)
            continue;
        json_write_raw_key(out, items[i].key);
        write_value(out, items[i].first);
    }
    buffer_append_byte(out, '}');
    buffer_free(&gathering.items);
}
