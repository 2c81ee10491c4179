/* Where the settings alone show that a promise ends. */
#include "check/check.h"
#include "mapping/mapper.h"
#include "stages/download.h"

static void warn_of_ids(struct check *check, const struct queue_settings *queue)
{
    const struct habits habits = use_sum_up(queue, check->engine);
    if (!template_is_set(queue->mapping.shape.id) && check->engine->assigns_ids)
        check_report(check, FINDING_WARNING,
                     "queue %s: where the engine assigns ids, a redelivered message is indexed "
                     "twice; set mapping.id if duplicates matter",
                     queue->group);
    if (!queue->ordered && habits.lacks_versions)
        check_report(check, FINDING_WARNING,
                     "queue %s: with ordered = false and no versions, competing consumers and "
                     "requeues can put an old write over a newer one; set %sordered = true",
                     queue->group, habits.allows_versions ? "mapping.version, or " : "");
}

static void warn_of_versions(struct check *check, const struct queue_settings *queue)
{
    bool is_given = false, is_kept = false, has_field = false, has_update = false;
    struct use use;
    for (size_t at = 0; use_next(queue, &at, &use);) {
        const enum versioning versioning = use_versioning(&use, check->engine);
        is_given |= versioning != VERSIONED_BY_FIELD && template_is_set(use.shape.version) &&
                    use.shape.where.count == 0;
        has_field |= versioning == VERSIONED_BY_FIELD;
        is_kept |= versioning == VERSIONED_BY_ENGINE;
        has_update |= versioning == VERSIONED_NOT && use_updates_by_id(&use);
    }
    if ((is_kept || has_field) && check->settings->sink.tombstones == NULL)
        check_report(check, FINDING_WARNING,
                     "queue %s: sink.tombstones is off, so %s; set it, unless versions begin again "
                     "after a delete",
                     queue->group,
                     has_field ? "an older write brings a deleted document back"
                               : DELETES_ARE_FORGOTTEN);
    if (is_given && has_update && check->engine->has_versions)
        check_report(check, FINDING_WARNING,
                     "queue %s: an update ignores mapping.version, so a late one is applied over "
                     "newer data; add mapping.version_field",
                     queue->group);
    if (is_given && !check->engine->has_versions)
        check_report(check, FINDING_WARNING,
                     "queue %s: %s has no versions, so mapping.version is ignored and "
                     "queue order decides; set mapping.version_field",
                     queue->group, check->engine->choice.title);
}

static void warn_of_every_index(struct check *check, const struct queue_settings *queue,
                                const struct shape_settings *shape)
{
    const struct strings *listed = &check->settings->sink.indexes;
    struct buffer patterns = {0};
    bool any_in_full = false;
    for (size_t i = 0; i < listed->count; i++) {
        if (text_has(text_of(listed->items[i]), '*'))
            buffer_format(&patterns, "%s%s", patterns.size > 0 ? ", " : "", listed->items[i]);
        else
            any_in_full = true;
    }
    if (patterns.size > 0 && writes_name(shape->index, "*"))
        check_report(check, any_in_full ? FINDING_WARNING : FINDING_PROBLEM,
                     "queue %s: a delete in * reaches only the indexes that sink.indexes names in "
                     "full, and so none of %s; list them, or name the pattern",
                     queue->group, buffer_string(&patterns));
    buffer_free(&patterns);
}

static void check_token(struct check *check, const struct queue_settings *queue)
{
    struct buffer headers = {0};
    struct error error;
    if (!download_list_headers(&queue->mapping.fetch, &headers, &error))
        check_report(check, FINDING_PROBLEM, "queue %s: %s", queue->group, error.text);
    buffer_free(&headers);
}

static void warn_of_queue(struct check *check, const struct queue_settings *queue)
{
    if (queue->paused)
        check_report(check, FINDING_WARNING, "queue %s is paused, so its messages wait",
                     queue->group);
    warn_of_ids(check, queue);
    warn_of_versions(check, queue);
    check_token(check, queue);
    check_changes(check, queue);
    check_lane(check, queue);
    struct shape_settings shape;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);)
        warn_of_every_index(check, queue, &shape);
    if (sink_longest_write(&check->settings->sink) > queue->consumer_timeout / 2)
        check_report(
            check, FINDING_WARNING,
            "queue %s: sink.timeout is over a quarter of queue.consumer_timeout, so the broker "
            "can take messages back while they are being written; lower the one or raise the other",
            queue->group);
}

bool check_settings(struct check *check, struct error *error)
{
    const struct settings *settings = check->settings;
    if (!mapper_check(settings, error))
        return false;
    check_report(check, FINDING_FINE, "settings");
    check_proxies(check);
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!check_skips_queue(&settings->queues[i]))
            warn_of_queue(check, &settings->queues[i]);
    check_sharing(check);
    if (settings->sink.aws.service == AWS_SERVICE_AOSS)
        check_report(check, FINDING_WARNING,
                     "Amazon's Serverless has no refresh and no scroll, which 'where', "
                     "'wait', 'verify', 'diff' and 'reindex' need; use a domain for those");
    return true;
}
