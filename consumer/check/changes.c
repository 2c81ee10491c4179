/* Where the settings alone show that a promise about partial updates or `where` ends. */
#include "check/check.h"

static bool is_set(struct template_source source)
{
    return text_of(source.text).size > 0;
}

static bool has_other_field(const struct queue_settings *queue, const char *field)
{
    struct shape_settings shape;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);)
        if (is_set(shape.version_field) && strcmp(shape.version_field.text, field) != 0)
            return true;
    return false;
}

/* Only the op index gets a warning, since a delete is meant to take the whole document. */
static void warn_of_whole_writes(struct check *check, const struct queue_settings *queue,
                                 const struct shape_settings *shape)
{
    bool shares = false;
    if (!is_set(shape->version_field) || !writes_name(shape->op, "index"))
        return;
    for (size_t i = 0; i < check->settings->queue_count; i++)
        shares |= writes_may_share_index(queue, &check->settings->queues[i]) &&
                  has_other_field(&check->settings->queues[i], shape->version_field.text);
    if (shares)
        check_report(check, FINDING_WARNING,
                     "queue %s: the op index under %s erases the fields and versions of the "
                     "publishers that share the document; use the op update",
                     queue->group, shape->version_field.text);
}

static bool may_change(const struct shape_settings *shape, const char *field)
{
    const struct text top = text_first(text_of(field), strcspn(field, "."));
    bool kept = shape->keep.count == 0;
    for (size_t i = 0; i < shape->keep.count; i++) {
        struct text name = text_of(shape->keep.items[i]);
        name = text_starts_with(name, "/") ? text_after(name, 1) : name;
        kept |= text_matches(top, text_cut(&name, '/')) ||
                text_is(text_of(shape->keep.items[i]), field);
    }
    return kept && shape->where.count == 0 && writes_name(shape->op, "update");
}

static bool is_changed_by_updates(const struct check *check, const struct queue_settings *queue,
                                  const char *field)
{
    struct shape_settings shape;
    for (size_t i = 0; i < check->settings->queue_count; i++) {
        const struct queue_settings *other = &check->settings->queues[i];
        for (size_t at = 0; writes_next_shape(other, &at, &shape);)
            if (writes_may_share_index(queue, other) && may_change(&shape, field))
                return true;
    }
    return false;
}

static void warn_of_where(struct check *check, const struct queue_settings *queue,
                          const struct shape_settings *shape)
{
    /* An article's chunks follow its own messages, and so stay on its shard. */
    const bool is_split = queue->shards > 1 && !is_set(shape->each);
    if (shape->where.count > 0 && (is_split || !queue->ordered))
        check_report(check, FINDING_WARNING,
                     "queue %s: with %s, a where has no place in the order of other writes, and "
                     "can miss or undo them; use one ordered queue",
                     queue->group, is_split ? "shards" : "ordered = false");
    for (size_t i = 0; i < shape->where.count; i++)
        if (is_changed_by_updates(check, queue, shape->where.items[i].name))
            check_report(check, FINDING_WARNING,
                         "queue %s: updates can change %s, so a where that is replayed, as by a "
                         "rebuild, can match other documents; send whole documents to change it",
                         queue->group, shape->where.items[i].name);
}

static bool looks_up(const struct queue_settings *queue)
{
    struct shape_settings shape;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);)
        if (is_set(shape.version_field) || writes_name(shape.if_missing, "skip") ||
            writes_name(shape.op, "create"))
            return true;
    return false;
}

static void warn_of_races(struct check *check, const struct queue_settings *queue)
{
    const struct queue_settings *rival = queue->ordered ? NULL : queue;
    for (size_t i = 0; i < check->settings->queue_count; i++) {
        const struct queue_settings *other = &check->settings->queues[i];
        if (strcmp(other->group, queue->group) != 0 && writes_may_share_index(queue, other))
            rival = other;
    }
    if (rival != NULL && !check->engine->has_revisions && looks_up(queue))
        check_report(check, FINDING_WARNING,
                     "queue %s: %s cannot write on a condition, so a write from %s %s can come "
                     "between a lookup and its write; use one ordered queue",
                     queue->group, check->engine->choice.title,
                     rival == queue ? "another consumer of" : "the queue", rival->group);
}

/* Debezium sends null for some unchanged arrays, which no mapping can tell from a real null. */
static void warn_of_preset(struct check *check, const struct queue_settings *queue)
{
    if (text_starts_with(text_of(queue->mapping.preset), "debezium"))
        check_report(
            check, FINDING_WARNING,
            "queue %s: from PostgreSQL, Debezium loses large values that are unchanged, in "
            "some arrays and when a key changes; give such tables REPLICA IDENTITY FULL",
            queue->group);
}

void check_changes(struct check *check, const struct queue_settings *queue)
{
    struct shape_settings shape;
    const char *doubtful = writes_find_doubtful_name(queue);
    if (doubtful != NULL)
        check_report(check, FINDING_WARNING, "queue %s: \"%s\" " DOUBTFUL_NAME_ADVICE, queue->group,
                     doubtful);
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);) {
        warn_of_whole_writes(check, queue, &shape);
        warn_of_where(check, queue, &shape);
    }
    warn_of_races(check, queue);
    warn_of_preset(check, queue);
}
