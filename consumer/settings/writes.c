#include "settings/writes.h"

struct shape_settings writes_overlay(const struct shape_settings *usual,
                                     const struct shape_settings *rule)
{
#define EITHER(member, is_set) .member = rule->member.is_set != NULL ? rule->member : usual->member
    return (struct shape_settings){
        EITHER(index, text),         EITHER(id, text),
        EITHER(previous_id, text),   EITHER(op, text),
        EITHER(version, text),       EITHER(routing, text),
        EITHER(pipeline, text),      EITHER(document, text),
        EITHER(fetch, text),         EITHER(keep, items),
        EITHER(drop, items),         EITHER(drop_values, items),
        EITHER(set, items),          EITHER(where, items),
        EITHER(each, text),          EITHER(previous_routing, text),
        EITHER(version_field, text), EITHER(if_missing, text),
        EITHER(merge, text),         EITHER(definition, text),
        EITHER(element, text),
    };
#undef EITHER
}

bool writes_nothing(const struct shape_settings *shape)
{
    return text_find_choice(text_of(shape->op.text), "skip|park") >= 0;
}

bool writes_only_deletes(const struct shape_settings *shape)
{
    return text_is_any_case(text_of(shape->op.text), "delete");
}

bool writes_next_shape(const struct queue_settings *queue, size_t *position,
                       struct shape_settings *shape)
{
    const struct mapping_settings *mapping = &queue->mapping;
    while (*position <= mapping->rules.count) {
        const size_t at = (*position)++;
        *shape = at < mapping->rules.count
                     ? writes_overlay(&mapping->shape, &mapping->rules.items[at].shape)
                     : mapping->shape;
        if (shape->index.text != NULL && !writes_nothing(shape))
            return true;
    }
    return false;
}

bool writes_name(struct template_source source, const char *word)
{
    struct text rest = text_of(source.text);
    bool found = text_is_any_case(rest, word);
    for (text_cut(&rest, '\''); rest.size > 0; text_cut(&rest, '\''))
        found |= text_is_any_case(text_cut(&rest, '\''), word);
    return found;
}

bool writes_name_op(const struct queue_settings *queue, const char *op)
{
    struct shape_settings shape;
    for (size_t i = 0;
         queue->mapping.format != FORMAT_BULK && writes_next_shape(queue, &i, &shape);)
        if (writes_name(shape.op, op))
            return true;
    return false;
}

/* The index of each rule, then of the mapping, then of a _bulk action. */
bool writes_next_target(const struct queue_settings *queue, size_t *position, struct target *target)
{
    const struct mapping_settings *mapping = &queue->mapping;
    while (*position <= mapping->rules.count + (mapping->format == FORMAT_BULK)) {
        const size_t at = (*position)++;
        const char *index = at < mapping->rules.count    ? mapping->rules.items[at].shape.index.text
                            : at == mapping->rules.count ? mapping->shape.index.text
                                                         : "*";
        if (index == NULL)
            continue;
        const size_t fixed = strcspn(index, "{*");
        *target = (struct target){.name = {.data = index, .size = fixed},
                                  .is_prefix = index[fixed] != '\0'};
        return true;
    }
    return false;
}

bool writes_name_index(const struct queue_settings *queue)
{
    return writes_next_target(queue, &(size_t){0}, &(struct target){0});
}

bool writes_all_name_index(const struct settings *settings)
{
    const struct queue_settings *queue;
    for (size_t i = 0; (queue = settings_queue_at(settings, i)) != NULL; i++)
        if (!writes_name_index(queue))
            return false;
    return true;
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
    const struct target wanted = {.name = text_of(index)};
    struct target target;
    for (size_t i = 0; writes_next_target(queue, &i, &target);)
        if (covers(target, wanted) &&
            (!target.is_prefix || strings_match(&sink->indexes, wanted.name)))
            return true;
    return false;
}

bool writes_may_name(const struct queue_settings *queue, struct text index)
{
    struct target target;
    for (size_t i = 0; writes_next_target(queue, &i, &target);)
        if (covers(target, (struct target){.name = index}))
            return true;
    return false;
}

bool writes_any_may_reach(const struct settings *settings, const char *index)
{
    const struct queue_settings *queue;
    for (size_t i = 0; (queue = settings_queue_at(settings, i)) != NULL; i++)
        if (writes_may_reach(queue, &settings->sink, index))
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

bool writes_reach_several_indexes(const struct queue_settings *queue)
{
    struct target first = {0}, other;
    size_t position = 0;
    bool several = writes_next_target(queue, &position, &first) && first.is_prefix;
    while (writes_next_target(queue, &position, &other))
        several |= other.is_prefix || !text_equal(other.name, first.name);
    return several;
}

bool writes_have_ids(const struct queue_settings *queue)
{
    const struct mapping_settings *mapping = &queue->mapping;
    for (size_t i = 0; i < mapping->rules.count; i++)
        if (template_is_set(mapping->rules.items[i].shape.id))
            return true;
    return template_is_set(mapping->shape.id) || mapping->format == FORMAT_BULK;
}

bool writes_may_undo(const struct queue_settings *queue)
{
    struct shape_settings shape;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);)
        if (!template_is_set(shape.version) && (template_is_set(shape.id) || shape.where.count > 0))
            return true;
    return queue->mapping.format == FORMAT_BULK && !template_is_set(queue->mapping.shape.version);
}

/* A name that is no pointer is doubtful if it has one of `marks`. With the document {/after}, the
 * pointer /after/email was probably meant to be /email. */
static bool is_doubtful(const struct shape_settings *shape, const char *name, const char *marks)
{
    const char *document = text_of(shape->document.text).data;
    if (name[0] != '/')
        return strpbrk(name, marks) != NULL;
    const size_t size = strncmp(document, "{/", 2) == 0 ? strcspn(document + 1, "|:}") : 0;
    return size > 0 && strncmp(name, document + 1, size) == 0 && name[size] == '/';
}

const char *writes_find_doubtful_name(const struct queue_settings *queue)
{
    struct shape_settings shape;
    for (size_t at = 0; writes_next_shape(queue, &at, &shape);) {
        for (size_t i = 0; i < shape.drop.count; i++)
            if (is_doubtful(&shape, shape.drop.items[i], "/"))
                return shape.drop.items[i];
        for (size_t i = 0; i < shape.keep.count; i++)
            if (is_doubtful(&shape, shape.keep.items[i], "/"))
                return shape.keep.items[i];
        for (size_t i = 0; i < shape.set.count; i++)
            if (is_doubtful(&shape, shape.set.items[i].name, "./"))
                return shape.set.items[i].name;
    }
    return NULL;
}

bool writes_may_have_versions(const struct queue_settings *queue, bool by_engine)
{
    struct shape_settings shape;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);)
        if (template_is_set(shape.version_field) || (by_engine && template_is_set(shape.version)))
            return true;
    return by_engine && queue->mapping.format == FORMAT_BULK;
}

enum writes_turn writes_find_turn(const struct queue_settings *queue)
{
    struct shape_settings shape;
    bool makes = false, needs = false;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);) {
        const bool skips = writes_name(shape.if_missing, "skip");
        const bool matches = shape.where.count > 0 && !template_is_set(shape.each);
        needs |= skips || matches;
        makes |= !matches && !writes_only_deletes(&shape) &&
                 !(skips && text_is_any_case(text_of(shape.op.text), "update"));
    }
    return !makes ? TURN_NEEDS : needs ? TURN_MAKES_AND_NEEDS : TURN_MAKES;
}
