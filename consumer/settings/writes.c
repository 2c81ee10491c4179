#include "settings/writes.h"

/* The index of each rule, then of the mapping, then of a _bulk action. NULL where there is none. */
static const char *index_at(const struct mapping_settings *mapping, size_t position)
{
    if (position < mapping->rules.count)
        return mapping->rules.items[position].shape.index.text;
    if (position == mapping->rules.count)
        return mapping->shape.index.text;
    return mapping->format == FORMAT_BULK ? "*" : NULL;
}

bool writes_next_target(const struct queue_settings *queue, size_t *position, struct target *target)
{
    while (*position < queue->mapping.rules.count + 2) {
        const char *index = index_at(&queue->mapping, (*position)++);
        if (index == NULL)
            continue;
        const size_t fixed = strcspn(index, "{*");
        *target = (struct target){{index, fixed}, .is_prefix = index[fixed] != '\0'};
        return true;
    }
    return false;
}

static bool covers(struct target wide, struct target narrow)
{
    if (wide.is_prefix)
        narrow.name.size = SMALLER(narrow.name.size, wide.name.size);
    return text_equal(wide.name, narrow.name);
}

bool writes_may_reach(const struct queue_settings *queue, const struct sink_settings *sink,
                      const char *index)
{
    const struct target wanted = {text_of(index), .is_prefix = false};
    struct target target;
    for (size_t i = 0; writes_next_target(queue, &i, &target);)
        if (covers(target, wanted) &&
            (!target.is_prefix || strings_match(&sink->indexes, wanted.name)))
            return true;
    return false;
}

bool writes_may_share_index(const struct queue_settings *a, const struct queue_settings *b)
{
    struct target of_a, of_b;
    for (size_t i = 0; writes_next_target(a, &i, &of_a);)
        for (size_t j = 0; writes_next_target(b, &j, &of_b);)
            if (covers(of_a, of_b) || covers(of_b, of_a))
                return true;
    return false;
}

bool writes_have_ids(const struct queue_settings *queue)
{
    const struct mapping_settings *mapping = &queue->mapping;
    for (size_t i = 0; i < mapping->rules.count; i++)
        if (text_of(mapping->rules.items[i].shape.id.text).size > 0)
            return true;
    return text_of(mapping->shape.id.text).size > 0 || mapping->format == FORMAT_BULK;
}
