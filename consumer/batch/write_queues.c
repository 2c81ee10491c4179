/* The queue of writes at each document, found by index and id. */
#include <stdlib.h>

#include "batch/state.h"

/* Each step along a bucket misses the cache, so most buckets stay empty. */
#define BUCKETS_EACH 4

static struct write_queue **bucket_of(const struct write_queues *queues, uint64_t hash)
{
    return &queues->buckets[hash & (queues->bucket_count - 1)];
}

static void insert(struct write_queues *queues, struct write_queue *queue)
{
    struct write_queue **bucket = bucket_of(queues, queue->hash);
    queue->next = *bucket;
    queue->place = bucket;
    if (queue->next != NULL)
        queue->next->place = &queue->next;
    *bucket = queue;
}

static void grow(struct write_queues *queues)
{
    struct write_queue **old = queues->buckets;
    const size_t old_count = queues->bucket_count;
    queues->bucket_count = old_count > 0 ? 2 * old_count : 64;
    queues->buckets = memory_zeroed(queues->bucket_count, sizeof(struct write_queue *));
    for (size_t i = 0; i < old_count; i++) {
        for (struct write_queue *queue = old[i], *next; queue != NULL; queue = next) {
            next = queue->next;
            insert(queues, queue);
        }
    }
    free(old);
}

static struct write_queue *create(uint64_t hash)
{
    struct write_queue *queue = memory_alloc(sizeof(*queue));
    *queue = (struct write_queue){.hash = hash, .down_since = NEVER};
    list_init(&queue->writes);
    return queue;
}

static struct write_queue *find(const struct write_queues *queues, const struct operation *key,
                                uint64_t hash)
{
    for (struct write_queue *at = *bucket_of(queues, hash); at != NULL; at = at->next) {
        if (at->hash != hash)
            continue;
        const struct operation *front = write_queue_front(at)->operation;
        if (text_equal(front->id, key->id) && text_equal(front->index, key->index))
            return at;
    }
    return NULL;
}

const struct write *write_queues_find_last(const struct write_queues *queues,
                                           const struct write *write)
{
    const struct write_queue *queue =
        queues->count > 0 ? find(queues, write->operation, document_hash(write)) : NULL;
    return queue != NULL ? CONTAINER_OF(queue->writes.previous, struct write, in_queue) : NULL;
}

static struct write_queue *find_or_create(struct write_queues *queues, const struct write *write)
{
    if (queues->count * BUCKETS_EACH >= queues->bucket_count)
        grow(queues);
    const uint64_t hash = document_hash(write);
    struct write_queue *queue = find(queues, write->operation, hash);
    if (queue != NULL)
        return queue;
    queue = create(hash);
    insert(queues, queue);
    queues->count++;
    return queue;
}

/* A write whose id the engine assigns is a document of its own, which nothing looks up. */
void write_queues_add(struct write_queues *queues, struct write *write)
{
    write->queue = write->operation->id.size > 0 ? find_or_create(queues, write) : create(0);
    list_append(&write->queue->writes, &write->in_queue);
}

void write_queues_remove(struct write_queues *queues, struct write *write)
{
    struct write_queue *queue = write->queue;
    write->queue = NULL;
    list_remove(&write->in_queue);
    if (!list_is_empty(&queue->writes))
        return;
    if (queue->place != NULL) {
        *queue->place = queue->next;
        if (queue->next != NULL)
            queue->next->place = queue->place;
        queues->count--;
    }
    write_queues_set_split(queues, queue, 0);
    free(queue);
}

void write_queues_set_split(struct write_queues *queues, struct write_queue *queue, size_t split)
{
    queues->suspects -= queue->split > 0;
    queues->suspects += split > 0;
    queue->split = split;
}
