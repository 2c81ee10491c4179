#include "common/json/merge.h"

#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/write.h"

struct merge {
    struct buffer *out;
    bool deep;
    const struct json_child **slots; /* The patch's members, by the hash of the decoded key. */
    size_t capacity;
    bool *placed; /* For each of those members: whether the base has its key. */
    struct buffer scratch;
};

static const struct json_child **find_slot(struct merge *merge, struct text key)
{
    const struct text name = json_unquote(key, &merge->scratch);
    size_t at = text_hash_for_table(name, 0) % merge->capacity;
    while (merge->slots[at] != NULL && !json_says(merge->slots[at]->key, name))
        at = (at + 1) % merge->capacity;
    return &merge->slots[at];
}

static void merge_member(void *context, struct json_child child)
{
    struct merge *merge = context;
    const struct json_child *patch = *find_slot(merge, child.key);
    json_write_raw_key(merge->out, child.key);
    if (patch == NULL) {
        buffer_append(merge->out, child.value.raw);
        return;
    }
    merge->placed[patch->index] = true;
    if (merge->deep && child.value.type == JSON_OBJECT && patch->value.type == JSON_OBJECT)
        json_merge(merge->out, child.value.raw, patch->value.raw, true);
    else
        buffer_append(merge->out, patch->value.raw);
}

void json_merge(struct buffer *out, struct text base, struct text patch, bool deep)
{
    const struct json_children members = json_list_children(json_object(patch));
    struct merge merge = {.out = out, .deep = deep, .capacity = 2 * members.count + 1};
    merge.slots = memory_zeroed(merge.capacity, sizeof(struct json_child *));
    merge.placed = memory_zeroed(members.count + 1, sizeof(bool));
    for (size_t i = 0; i < members.count; i++)
        *find_slot(&merge, members.items[i].key) = &members.items[i];

    buffer_append_byte(out, '{');
    json_each_child(base, merge_member, &merge);
    for (size_t i = 0; i < members.count; i++) {
        if (merge.placed[i])
            continue;
        json_write_raw_key(out, members.items[i].key);
        buffer_append(out, members.items[i].value.raw);
    }
    buffer_append_byte(out, '}');
    free(members.items);
    free(merge.slots);
    free(merge.placed);
    buffer_free(&merge.scratch);
}
