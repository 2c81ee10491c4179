/* The queue of writes at each document, found by index and id. */
#include <stdlib.h>

#include "batch/state.h"

/* Each step along a bucket misses the cache, so most buckets stay empty. */
#define BUCKETS_EACH 4
/* Queues are made so many at a time, and used again, so that they lie together in the cache. */
#define BLOCK 64

static struct write_queue **bucket_of(const struct write_queues *queues, uint64_t hash)
{
    return &queues->buckets[hash & (queues->bucket_count - 1)];
}

static void insert(struct write_queues *queues, struct write_queue *queue)
{
    struct write_queue **bucket = bucket_of(queues, queue->hash);
    queue->next = *bucket;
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

static void add_spare(struct write_queues *queues, struct write_queue *queue)
{
    queue->next = queues->spare;
    queues->spare = queue;
}

static struct write_queue *create(struct write_queues *queues, uint64_t hash)
{
    if (queues->spare == NULL) {
        struct write_queue *block = arena_alloc(&queues->arena, BLOCK, sizeof(*block));
        for (size_t i = 0; i < BLOCK; i++)
            add_spare(queues, &block[i]);
    }
    struct write_queue *queue = queues->spare;
    queues->spare = queue->next;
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

void write_queues_warm(const struct write_queues *queues, const struct operation *operation)
{
    const struct write write = {.operation = operation, .index_hash = index_hash(operation)};
    if (queues->count > 0)
        memory_warm((const void *)bucket_of(queues, document_hash(&write)), 1);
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
    queue = create(queues, hash);
    insert(queues, queue);
    queues->count++;
    return queue;
}

/* A write whose id the engine assigns is a document of its own, which nothing looks up. */
void write_queues_add(struct write_queues *queues, struct write *write)
{
    write->queue =
        write->operation->id.size > 0 ? find_or_create(queues, write) : create(queues, 0);
    list_append(&write->queue->writes, &write->in_queue);
}

void write_queues_remove(struct write_queues *queues, struct write *write)
{
    struct write_queue *queue = write->queue;
    write->queue = NULL;
    list_remove(&write->in_queue);
    if (!list_is_empty(&queue->writes))
        return;
    if (write->operation->id.size > 0) {
        struct write_queue **place = bucket_of(queues, queue->hash);
        while (*place != queue)
            place = &(*place)->next;
        *place = queue->next;
        queues->count--;
    }
    write_queues_set_split(queues, queue, 0);
    add_spare(queues, queue);
}

void write_queues_set_split(struct write_queues *queues, struct write_queue *queue, size_t split)
{
    queues->suspects -= queue->split > 0;
    queues->suspects += split > 0;
    queue->split = split;
}

void write_queues_free(struct write_queues *queues)
{
    free(queues->buckets);
    arena_free(&queues->arena);
}
