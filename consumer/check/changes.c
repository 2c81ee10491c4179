/* Where one queue's settings show that a promise about partial updates or `where` ends. */
#include "check/check.h"

#define NEEDS_FULL_ROWS                                                                            \
    "needs REPLICA IDENTITY FULL on PostgreSQL, unless that column is in the table's key; "        \
    "otherwise Debezium sends a blank, and a delete cannot be applied"

static void warn_of_where(struct check *check, const struct queue_settings *queue)
{
    bool has_where = false, is_split = false;
    struct use use;
    for (size_t at = 0; use_next(queue, &at, &use);) {
        has_where |= use.shape.where.count > 0;
        /* An article's chunks follow its own messages, and so stay on its shard. */
        is_split |=
            use.shape.where.count > 0 && queue->shards > 1 && !template_is_set(use.shape.each);
    }
    if (is_split)
        check_report(check, FINDING_WARNING, "queue %s: with shards, " WHERE_IS_UNORDERED,
                     queue->group);
    if (has_where && !queue->ordered)
        check_report(check, FINDING_WARNING, "queue %s: with ordered = false, " WHERE_IS_UNORDERED,
                     queue->group);
}

static void warn_of_races(struct check *check, const struct queue_settings *queue)
{
    bool looks_up = false;
    struct use use;
    for (size_t at = 0; use_next(queue, &at, &use);)
        looks_up |= use_looks_up(&use);
    if (looks_up && !queue->ordered && !check->engine->has_revisions)
        check_report(check, FINDING_WARNING,
                     "queue %s: %s cannot write on a condition, so a write from another consumer "
                     "can come between a lookup and its write; use one ordered queue",
                     queue->group, check->engine->choice.title);
}

static bool reads_old_row(struct template_source source, bool is_flat)
{
    return is_flat ? text_contains(text_of(source.text), TEXT("{/"))
                   : text_contains(text_of(source.text), TEXT("/before/"));
}

/* Without REPLICA IDENTITY FULL, the old row has only its key, and "", 0 or null for the rest. The
 * flat form of a delete is that row. */
static void warn_of_old_row(struct check *check, const struct queue_settings *queue)
{
    const bool is_flat = text_is_any_case(text_of(queue->mapping.preset), "debezium-flat");
    bool routes = false, versions = false;
    struct use use;
    for (size_t at = 0; use_next(queue, &at, &use);) {
        routes |= reads_old_row(use.shape.routing, is_flat) ||
                  reads_old_row(use.shape.previous_routing, is_flat);
        versions |= reads_old_row(use.shape.version, false);
    }
    if (routes && check->engine->has_routing)
        check_report(check, FINDING_WARNING, "queue %s: a routing from %s " NEEDS_FULL_ROWS,
                     queue->group, is_flat ? "a deleted row" : "/before");
    if (versions)
        check_report(check, FINDING_WARNING, "queue %s: a version from /before " NEEDS_FULL_ROWS,
                     queue->group);
}

/* Debezium sends null for some unchanged arrays, which no mapping can tell from a real null. */
static void warn_of_preset(struct check *check, const struct queue_settings *queue)
{
    if (text_find_choice(text_of(queue->mapping.preset), "debezium|debezium-flat") >= 0)
        check_report(
            check, FINDING_WARNING,
            "queue %s: from PostgreSQL, Debezium loses large values that are unchanged, in "
            "some arrays and when a key changes; give such tables REPLICA IDENTITY FULL",
            queue->group);
}

void check_changes(struct check *check, const struct queue_settings *queue)
{
    const char *doubtful = writes_find_doubtful_name(queue);
    if (doubtful != NULL)
        check_report(check, FINDING_WARNING, "queue %s: \"%s\" " DOUBTFUL_NAME_ADVICE, queue->group,
                     doubtful);
    warn_of_where(check, queue);
    warn_of_races(check, queue);
    warn_of_old_row(check, queue);
    warn_of_preset(check, queue);
}
