#include "common/json/children.h"

#include <stdlib.h>

#include "common/json/scan.h"
#include "common/json/write.h"

struct visitor {
    json_child_fn *visit;
    void *context;
};

static void pass_child(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    const struct visitor *visitor = context;
    if (depth == 1)
        visitor->visit(
            visitor->context,
            (struct json_child){.key = path[0].key, .index = path[0].index, .value = value});
}

bool json_each_child(struct text container, json_child_fn *visit, void *context)
{
    struct visitor visitor = {.visit = visit, .context = context};
    const struct json_scan scan = {.visit = pass_child, .context = &visitor, .depth = 1};
    return json_scan(container, &scan, NULL);
}

static void add_child(void *list, struct json_child child)
{
    buffer_append_item(list, &child, sizeof(child));
}

struct json_children json_list_children(struct json_value container)
{
    struct buffer list = {0};
    if (container.type == JSON_OBJECT || container.type == JSON_ARRAY)
        json_each_child(container.raw, add_child, &list);
    return (struct json_children){.items = (void *)list.data,
                                  .count = list.size / sizeof(struct json_child)};
}

/* Members mostly keep their order, so the search begins at the same position. */
struct json_value json_find_child(struct json_children children, struct json_child like)
{
    struct json_value found = {0};
    if (like.key.size == 0)
        return like.index < children.count ? children.items[like.index].value : found;
    struct buffer scratch = {0};
    const struct text name = json_unquote(like.key, &scratch);
    for (size_t i = 0; found.type == JSON_ABSENT && i < children.count; i++) {
        const struct json_child *child = &children.items[(like.index + i) % children.count];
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

struct copy {
    struct buffer *out;
    json_keep_fn *keep;
    const void *context;
};

static void copy_member(void *context, struct json_child member)
{
    const struct copy *copy = context;
    if (!copy->keep(copy->context, member.key, member.value))
        return;
    json_write_raw_key(copy->out, member.key);
    buffer_append(copy->out, member.value.raw);
}

void json_copy_members(struct buffer *out, struct text object, json_keep_fn *keep,
                       const void *context)
{
    json_each_child(object, copy_member,
                    &(struct copy){.out = out, .keep = keep, .context = context});
}
