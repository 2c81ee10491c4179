/* Where the settings alone show that a promise ends. */
#include "check/check.h"
#include "common/os/clock.h"
#include "mapping/mapper.h"
#include "settings/writes.h"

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
                     queue->group, !check->engine->has_versions ? "" : "mapping.version, or ");
}

static void warn_of_versions(struct check *check, const struct queue_settings *queue)
{
    if (check_has_versions(check, queue))
        check_report(check, FINDING_WARNING,
                     "queue %s: the engine forgets a delete's version after index.gc_deletes "
                     "(60 s), and then an older write brings the document back; raise it if "
                     "messages can be that late",
                     queue->group);
    else if (text_of(queue->mapping.shape.version.text).size > 0)
        check_report(check, FINDING_WARNING,
                     "queue %s: %s has no versions, so mapping.version is ignored and "
                     "queue order decides",
                     queue->group, check->engine->choice.title);
}

static void warn_of_shared_index(struct check *check, const struct queue_settings *a,
                                 const struct queue_settings *b)
{
    if (writes_may_share_index(a, b) && writes_have_ids(a) && writes_have_ids(b) &&
        !(check_has_versions(check, a) && check_has_versions(check, b)))
        check_report(check, FINDING_WARNING,
                     "queues %s and %s can write to the same index without versions, so the "
                     "order between them is chance; %skeep their ids apart",
                     a->group, b->group,
                     !check->engine->has_versions ? "" : "set mapping.version on both, or ");
}

/* A queue's shards have the same settings, and no document in common: the first speaks for all. */
static bool is_further_shard(const struct queue_settings *queue)
{
    return queue->shards > 1 && queue != queue->first_shard;
}

static void warn_of_queue(struct check *check, const struct queue_settings *queue)
{
    warn_of_ids(check, queue);
    warn_of_versions(check, queue);
    if (check->settings->sink.timeout > queue->consumer_timeout / 2)
        check_report(
            check, FINDING_WARNING,
            "queue %s: sink.timeout is over half of queue.consumer_timeout, so the broker "
            "can take messages back while they are being written; lower the one or raise the other",
            queue->group);
    for (const struct queue_settings *other = check->settings->queues; other < queue; other++)
        if (!is_further_shard(other))
            warn_of_shared_index(check, other, queue);
}

bool check_settings(struct check *check, struct error *error)
{
    const struct settings *settings = check->settings;
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct mapper *mapper = mapper_create(&settings->queues[i].mapping, &settings->sink, error);
        if (mapper == NULL)
            return false;
        mapper_destroy(mapper);
    }
    check_report(check, FINDING_FINE, "settings");
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!is_further_shard(&settings->queues[i]))
            warn_of_queue(check, &settings->queues[i]);
    if (settings->sink.timeout < SHORT_SINK_TIMEOUT)
        check_report(check, FINDING_WARNING,
                     "sink.timeout is short: the engine may apply a request after bulkhop gave "
                     "up on it, over a newer write; raise it, or use versions");
    return true;
}
