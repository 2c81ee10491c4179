#include "common/json/children.h"

#include <stdlib.h>

#include "common/json/scan.h"

static void add_child(void *list, const struct json_step *path, size_t depth,
                      struct json_value value)
{
    if (depth == 1)
        buffer_append_item(list, &(struct json_child){.key = path[0].key, .value = value},
                           sizeof(struct json_child));
}

struct json_children json_list_children(struct json_value container)
{
    struct buffer list = {0};
    if (container.type == JSON_OBJECT || container.type == JSON_ARRAY)
        json_scan(container.raw,
                  &(struct json_scan){.visit = add_child, .context = &list, .depth = 1}, NULL);
    return (struct json_children){.items = (void *)list.data,
                                  .count = list.size / sizeof(struct json_child)};
}

/* Members mostly keep their order, so the search begins at the same position. */
struct json_value json_find_child(struct json_children children, struct json_child like,
                                  size_t position)
{
    struct json_value found = {0};
    if (like.key.size == 0)
        return position < children.count ? children.items[position].value : found;
    struct buffer scratch = {0};
    const struct text name = json_unquote(like.key, &scratch);
    for (size_t i = 0; found.type == JSON_ABSENT && i < children.count; i++) {
        const struct json_child *child = &children.items[(position + i) % children.count];
        if (json_says(child->key, name))
            found = child->value;
    }
    buffer_free(&scratch);
    return found;
}

static int compare_members(const void *left, const void *right)
{
    const struct json_child *a = left, *b = right;
    struct buffer of_a = {0}, of_b = {0};
    const int order = text_compare(json_unquote(a->key, &of_a), json_unquote(b->key, &of_b));
    buffer_free(&of_a);
    buffer_free(&of_b);
    return order != 0 ? order : text_compare(a->value.raw, b->value.raw);
}

void json_sort_members(struct json_children members)
{
    if (members.count > 1)
        qsort(members.items, members.count, sizeof(*members.items), compare_members);
}
