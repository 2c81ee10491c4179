/* What the settings alone tell about one shape of a queue's writes. */
#include "check/check.h"

static struct target read_target(const char *index)
{
    const size_t fixed = strcspn(index, "{*");
    return (struct target){.name = {.data = index, .size = fixed},
                           .is_prefix = index[fixed] != '\0'};
}

bool use_next(const struct queue_settings *queue, size_t *position, struct use *use)
{
    const struct mapping_settings *mapping = &queue->mapping;
    if (!writes_next_shape(queue, position, &use->shape)) {
        if (mapping->format != FORMAT_BULK || (*position)++ > mapping->rules.count + 1)
            return false;
        use->shape = mapping->shape;
        use->shape.index.text = "*";
    }
    use->queue = queue;
    use->target = read_target(use->shape.index.text);
    return true;
}

bool use_may_reach(const struct use *use, const char *index)
{
    const struct target own = use->target, other = read_target(index);
    if (!own.is_prefix)
        return text_is(own.name, index);
    const size_t shared = SMALLER(own.name.size, other.name.size);
    return (other.name.size >= own.name.size || other.is_prefix) &&
           text_equal(text_first(own.name, shared), text_first(other.name, shared));
}

bool use_names(const struct use *use, const char *index)
{
    const struct target other = read_target(index);
    return use->target.is_prefix == other.is_prefix && text_equal(use->target.name, other.name);
}

bool use_has_op(const struct use *use, const char *op)
{
    return use->queue->mapping.format != FORMAT_BULK && writes_name(use->shape.op, op);
}

bool use_has_ids(const struct use *use)
{
    const struct shape_settings *shape = &use->shape;
    return (template_is_set(shape->id) || use->queue->mapping.format == FORMAT_BULK) &&
           (shape->where.count == 0 || template_is_set(shape->each));
}

bool use_updates_by_id(const struct use *use)
{
    return use_has_ids(use) && use_has_op(use, "update");
}

bool use_looks_up(const struct use *use)
{
    const struct shape_settings *shape = &use->shape;
    return template_is_set(shape->version_field) || writes_name(shape->if_missing, "skip") ||
           writes_name(shape->op, "create");
}

/* The engine takes no version with an update. */
enum versioning use_versioning(const struct use *use, const struct engine *engine)
{
    if (use->shape.where.count > 0)
        return VERSIONED_NOT;
    if (template_is_set(use->shape.version_field))
        return VERSIONED_BY_FIELD;
    return template_is_set(use->shape.version) && engine->has_versions && !use_has_op(use, "update")
               ? VERSIONED_BY_ENGINE
               : VERSIONED_NOT;
}

bool use_is_dated_by_lane(const struct use *use, const struct check *check)
{
    return check->settings->sink.journal != NULL && use->queue->lane == LANE_BACKGROUND &&
           use_versioning(use, check->engine) == VERSIONED_NOT;
}

struct habits use_sum_up(const struct queue_settings *queue, const struct engine *engine)
{
    struct habits habits = {.allows_versions = engine->has_versions};
    struct use use;
    for (size_t at = 0; use_next(queue, &at, &use);) {
        habits.lacks_versions |= use_has_ids(&use) && use_versioning(&use, engine) == VERSIONED_NOT;
        habits.allows_versions &= !use_updates_by_id(&use);
        habits.has_where |= use.shape.where.count > 0;
    }
    return habits;
}
