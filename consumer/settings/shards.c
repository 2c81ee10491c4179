/* From a queue with `shards` to one queue for each shard. */
#include "settings/loading.h"

#include <inttypes.h>

#define OWN_SHARD_PRIORITY 10
#define MAX_GROUP_NAME 230

/* "1/3", or "bulkhop-1/3" from the name of a StatefulSet's pod. */
static bool read_replica(const char *written, int64_t *ordinal, int64_t *count)
{
    struct text rest = text_of(written);
    struct text name = text_cut(&rest, '/');
    while (text_has(name, '-') && name.data[0] != '-')
        text_cut(&name, '-');
    return text_to_integer(name, ordinal) && text_to_integer(rest, count) && *ordinal >= 0 &&
           *count > 0 && (*ordinal < *count || name.data != written);
}

static bool check(const struct queue_settings *queue, struct error *error)
{
    const struct text by = text_of(queue->shard_by);
    if (queue->exchange == NULL)
        return FAIL(error, "shards need an exchange to take messages from");
    if (!queue->ordered)
        return FAIL(error, "shards are for keeping order; with ordered = false, let replicas "
                           "compete on one queue");
    if (strlen(queue->name) > MAX_GROUP_NAME)
        return FAIL(error, "with shards, the name may have at most %d bytes", MAX_GROUP_NAME);
    return text_is_among(by, "routing_key message_id") ||
           (text_starts_with(by, "header.") && !text_is(by, "header.")) ||
           FAIL(error, "shard_by must be routing_key, message_id or header.NAME");
}

static bool add_shards(struct settings *settings, const struct queue_settings *queue,
                       struct error *error)
{
    int64_t ordinal = -1, replicas = 1;
    if (queue->replica != NULL && !read_replica(queue->replica, &ordinal, &replicas))
        return FAIL(error, "the replica must be I/M with I from 0 to M-1, not \"%s\"",
                    queue->replica);
    if (queue->shards > 1 && !check(queue, error))
        return false;

    const struct queue_settings *first = &settings->queues[settings->queue_count];
    for (int64_t i = 0; i < queue->shards; i++) {
        struct queue_settings *shard = &settings->queues[settings->queue_count++];
        *shard = *queue;
        shard->group = queue->name;
        if (queue->shards == 1)
            break;
        shard->name = arena_format(&settings->arena, "%s.%" PRId64 "-of-%" PRId64, queue->name, i,
                                   queue->shards);
        shard->first_shard = first;
        shard->priority = i % replicas == ordinal ? OWN_SHARD_PRIORITY : 0;
    }
    return true;
}

bool shards_expand(struct settings *settings, struct error *error)
{
    const struct queue_settings *listed = settings->queues;
    const size_t listed_count = settings->queue_count;
    size_t count = 0;
    for (size_t i = 0; i < listed_count; i++)
        count += (size_t)listed[i].shards;

    settings->queues = arena_alloc(&settings->arena, count, sizeof(*listed));
    settings->queue_count = 0;
    for (size_t i = 0; i < listed_count; i++)
        if (!add_shards(settings, &listed[i], error))
            return FAIL_IN(error, "queue %s", listed[i].name);
    return true;
}
