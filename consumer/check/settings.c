/* Where the settings alone show that a promise ends. */
#include "check/check.h"
#include "common/os/clock.h"
#include "mapping/mapper.h"
#include "settings/writes.h"

#define SHORT_SINK_TIMEOUT (10 * SECOND)

static void warn_of_ids(struct checkup *checkup, const struct queue_settings *queue)
{
    const enum engine engine = checkup->settings->sink.engine;
    if (text_of(queue->mapping.shape.id.text).size == 0 && engine != ENGINE_MEILISEARCH)
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: where the engine assigns ids, a redelivered message is indexed "
                       "twice; set mapping.id if duplicates matter",
                       queue->group);
    if (!queue->ordered && writes_have_ids(queue) && !writes_have_versions(queue, engine))
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: with ordered = false and no versions, competing consumers and "
                       "requeues can put an old write over a newer one; set %sordered = true",
                       queue->group, engine == ENGINE_MEILISEARCH ? "" : "mapping.version, or ");
}

static void warn_of_versions(struct checkup *checkup, const struct queue_settings *queue)
{
    if (writes_have_versions(queue, checkup->settings->sink.engine))
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: the engine forgets a delete's version after index.gc_deletes "
                       "(60 s), and then an older write brings the document back; raise it if "
                       "messages can be that late",
                       queue->group);
    else if (text_of(queue->mapping.shape.version.text).size > 0)
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: Meilisearch has no versions, so mapping.version is ignored and "
                       "queue order decides",
                       queue->group);
}

static void warn_of_shared_index(struct checkup *checkup, const struct queue_settings *a,
                                 const struct queue_settings *b)
{
    const enum engine engine = checkup->settings->sink.engine;
    if (writes_may_share_index(a, b) && writes_have_ids(a) && writes_have_ids(b) &&
        !(writes_have_versions(a, engine) && writes_have_versions(b, engine)))
        checkup_report(checkup, FINDING_WARNING,
                       "queues %s and %s can write to the same index without versions, so the "
                       "order between them is chance; %skeep their ids apart",
                       a->group, b->group,
                       engine == ENGINE_MEILISEARCH ? "" : "set mapping.version on both, or ");
}

/* A queue's shards have the same settings, and no document in common: the first speaks for all. */
static bool is_further_shard(const struct queue_settings *queue)
{
    return queue->shards > 1 && queue != queue->first_shard;
}

static void warn_of_queue(struct checkup *checkup, const struct queue_settings *queue)
{
    warn_of_ids(checkup, queue);
    warn_of_versions(checkup, queue);
    if (checkup->settings->sink.timeout > queue->consumer_timeout / 2)
        checkup_report(
            checkup, FINDING_WARNING,
            "queue %s: sink.timeout is over half of queue.consumer_timeout, so the broker "
            "can take messages back while they are being written; lower the one or raise the other",
            queue->group);
    for (const struct queue_settings *other = checkup->settings->queues; other < queue; other++)
        if (!is_further_shard(other))
            warn_of_shared_index(checkup, other, queue);
}

bool checkup_settings(struct checkup *checkup, struct error *error)
{
    const struct settings *settings = checkup->settings;
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct mapper *mapper = mapper_create(&settings->queues[i].mapping, &settings->sink, error);
        if (mapper == NULL)
            return false;
        mapper_destroy(mapper);
    }
    checkup_report(checkup, FINDING_FINE, "settings");
    for (size_t i = 0; i < settings->queue_count; i++)
        if (!is_further_shard(&settings->queues[i]))
            warn_of_queue(checkup, &settings->queues[i]);
    if (settings->sink.timeout < SHORT_SINK_TIMEOUT)
        checkup_report(checkup, FINDING_WARNING,
                       "sink.timeout is short: the engine may apply a request after bulkhop gave "
                       "up on it, over a newer write; raise it, or use versions");
    return true;
}
