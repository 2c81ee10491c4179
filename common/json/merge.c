#include "common/json/merge.h"

#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/write.h"

struct member {
    struct text key; /* As written. */
    struct json_value value;
    uint64_t hash;
    bool placed;
};

struct merge {
    struct buffer *out;
    bool deep;
    struct buffer members; /* Of the patch, as struct member. */
    struct member **slots; /* Those members, by the hash of the decoded key. */
    size_t capacity;
    struct buffer scratch;
};

static void collect_member(void *context, struct json_child child)
{
    struct merge *merge = context;
    const uint64_t hash = text_hash_for_table(json_unquote(child.key, &merge->scratch), 0);
    buffer_append_item(&merge->members,
                       &(struct member){.key = child.key, .value = child.value, .hash = hash},
                       sizeof(struct member));
}

static struct member **find_slot(struct merge *merge, struct text key)
{
    const struct text name = json_unquote(key, &merge->scratch);
    const uint64_t hash = text_hash_for_table(name, 0);
    size_t at = hash % merge->capacity;
    while (merge->slots[at] != NULL &&
           (merge->slots[at]->hash != hash || !json_says(merge->slots[at]->key, name)))
        at = (at + 1) % merge->capacity;
    return &merge->slots[at];
}

static void merge_member(void *context, struct json_child child)
{
    struct merge *merge = context;
    struct member *patch = *find_slot(merge, child.key);
    json_write_raw_key(merge->out, child.key);
    if (patch == NULL) {
        buffer_append(merge->out, child.value.raw);
        return;
    }
    patch->placed = true;
    if (merge->deep && child.value.type == JSON_OBJECT && patch->value.type == JSON_OBJECT)
        json_merge(merge->out, child.value.raw, patch->value.raw, true);
    else
        buffer_append(merge->out, patch->value.raw);
}

void json_merge(struct buffer *out, struct text base, struct text patch, bool deep)
{
    struct merge merge = {.out = out, .deep = deep};
    json_each_child(patch, collect_member, &merge);
    struct member *members = (void *)merge.members.data;
    const size_t count = merge.members.size / sizeof(struct member);
    merge.capacity = 2 * count + 1;
    merge.slots = memory_zeroed(merge.capacity, sizeof(struct member *));
    for (size_t i = 0; i < count; i++)
        *find_slot(&merge, members[i].key) = &members[i];

    buffer_append_byte(out, '{');
    json_each_child(base, merge_member, &merge);
    for (size_t i = 0; i < count; i++) {
        if (members[i].placed)
            continue;
        json_write_raw_key(out, members[i].key);
        buffer_append(out, members[i].value.raw);
    }
    buffer_append_byte(out, '}');
    free(merge.slots);
    buffer_free(&merge.members);
    buffer_free(&merge.scratch);
}
