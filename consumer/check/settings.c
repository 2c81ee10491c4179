/* Where the settings alone show that a promise ends. */
#include "check/check.h"
#include "common/os/clock.h"
#include "mapping/mapper.h"

#define SHORT_SINK_TIMEOUT (10 * SECOND)

static void warn_of_ids(struct check *check, const struct queue_settings *queue)
{
    if (text_of(queue->mapping.shape.id.text).size == 0 && check->engine->assigns_ids)
        check_report(check, FINDING_WARNING,
                     "queue %s: where the engine assigns ids, a redelivered message is indexed "
                     "twice; set mapping.id if duplicates matter",
                     queue->group);
    if (!queue->ordered && writes_have_ids(queue) && !check_has_versions(check, queue))
        check_report(check, FINDING_WARNING,
                     "queue %s: with ordered = false and no versions, competing consumers and "
                     "requeues can put an old write over a newer one; set %sordered = true",
                     queue->group,
                     !check_allows_versions(check, queue) ? "" : "mapping.version, or ");
}

static void warn_of_versions(struct check *check, const struct queue_settings *queue)
{
    if (writes_have_version_field(queue))
        return;
    if (check_has_versions(check, queue))
        check_report(check, FINDING_WARNING,
                     "queue %s: the engine forgets a delete's version after index.gc_deletes "
                     "(60 s), and then an older write brings the document back; raise it if "
                     "messages can be that late",
                     queue->group);
    else if (text_of(queue->mapping.shape.version.text).size > 0 && check->engine->has_versions)
        check_report(check, FINDING_WARNING,
                     "queue %s: an update ignores mapping.version, and raises the document's, "
                     "after which the engine drops newer writes; remove the one or the other, or "
                     "add mapping.version_field",
                     queue->group);
    else if (text_of(queue->mapping.shape.version.text).size > 0)
        check_report(check, FINDING_WARNING,
                     "queue %s: %s has no versions, so mapping.version is ignored and "
                     "queue order decides; set mapping.version_field",
                     queue->group, check->engine->choice.title);
}

static bool erases_updates(const struct queue_settings *whole, const struct queue_settings *partial)
{
    return writes_name_op(whole, "index") && writes_name_op(partial, "update");
}

static void warn_of_shared_index(struct check *check, const struct queue_settings *a,
                                 const struct queue_settings *b)
{
    const bool versions_help = check_allows_versions(check, a) && check_allows_versions(check, b);
    if (!writes_may_share_index(a, b) || !writes_have_ids(a) || !writes_have_ids(b) ||
        (check_has_versions(check, a) && check_has_versions(check, b) &&
         writes_have_version_field(a) == writes_have_version_field(b)))
        return;
    if (erases_updates(a, b) || erases_updates(b, a))
        check_report(check, FINDING_WARNING,
                     "queues %s and %s mix whole documents and updates in the same index, so each "
                     "whole one erases what the updates wrote, and versions would drop newer "
                     "writes; give both the op update, or keep their ids apart",
                     a->group, b->group);
    else
        check_report(check, FINDING_WARNING,
                     "queues %s and %s can write to the same index without versions, so the order "
                     "between them is chance; %skeep their ids apart",
                     a->group, b->group, versions_help ? "set mapping.version on both, or " : "");
}

static void warn_of_pipeline(struct check *check, const struct queue_settings *queue,
                             const struct shape_settings *shape)
{
    if (check->engine->has_pipelines && text_of(shape->pipeline.text).size > 0 &&
        writes_name(shape->op, "update") && text_of(shape->version_field.text).size == 0)
        check_report(check, FINDING_WARNING,
                     "queue %s: the engine runs no mapping.pipeline on an update, so those are "
                     "stored as they come; use the op index",
                     queue->group);
}

static void warn_of_every_index(struct check *check, const struct queue_settings *queue,
                                const struct shape_settings *shape)
{
    const struct strings *listed = &check->settings->sink.indexes;
    const char *pattern = NULL;
    bool any_in_full = false;
    for (size_t i = 0; i < listed->count; i++) {
        if (text_has(text_of(listed->items[i]), '*'))
            pattern = listed->items[i];
        else
            any_in_full = true;
    }
    if (pattern != NULL && writes_name(shape->index, "*"))
        check_report(check, any_in_full ? FINDING_WARNING : FINDING_PROBLEM,
                     "queue %s: a delete in * reaches only the indexes that sink.indexes names in "
                     "full, and so none of %s; list them, or name that pattern",
                     queue->group, pattern);
}

static void warn_of_queue(struct check *check, const struct queue_settings *queue)
{
    if (queue->paused)
        check_report(check, FINDING_WARNING, "queue %s is paused, so its messages wait",
                     queue->group);
    warn_of_ids(check, queue);
    warn_of_versions(check, queue);
    check_changes(check, queue);
    struct shape_settings shape;
    for (size_t i = 0; writes_next_shape(queue, &i, &shape);) {
        warn_of_pipeline(check, queue, &shape);
        warn_of_every_index(check, queue, &shape);
    }
    if (check->settings->sink.timeout > queue->consumer_timeout / 2)
        check_report(
            check, FINDING_WARNING,
            "queue %s: sink.timeout is over half of queue.consumer_timeout, so the broker "
            "can take messages back while they are being written; lower the one or raise the other",
            queue->group);
    for (const struct queue_settings *other = check->settings->queues; other < queue; other++)
        if (!check_skips_queue(other))
            warn_of_shared_index(check, other, queue);
}

bool check_settings(struct check *check, struct error *error)
{
    const struct settings *settings = check->settings;
    if (!mapper_check(settings, error))
        return false;
    check_report(check, FINDING_FINE, "settings");
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!check_skips_queue(&settings->queues[i]))
            warn_of_queue(check, &settings->queues[i]);
    if (settings->sink.aws.service == AWS_SERVICE_AOSS)
        check_report(check, FINDING_WARNING,
                     "Amazon's Serverless has no refresh and no scroll, which 'where', "
                     "'wait', 'verify', 'diff' and 'reindex' need; use a domain for those");
    if (settings->sink.timeout < SHORT_SINK_TIMEOUT)
        check_report(check, FINDING_WARNING,
                     "sink.timeout is short: the engine may apply a request after bulkhop gave "
                     "up on it, over a newer write; raise it, or use versions");
    return true;
}
