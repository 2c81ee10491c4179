/* The line of writes at each document, found by index and id. */
#include <stdlib.h>

#include "batch/state.h"

static struct document **bucket_of(const struct documents *documents, uint64_t hash)
{
    return &documents->buckets[hash & (documents->bucket_count - 1)];
}

static void insert(struct documents *documents, struct document *document)
{
    struct document **bucket = bucket_of(documents, document->hash);
    document->next = *bucket;
    *bucket = document;
}

static void grow(struct documents *documents)
{
    struct document **old = documents->buckets;
    const size_t old_count = documents->bucket_count;
    documents->bucket_count = old_count > 0 ? 2 * old_count : 64;
    documents->buckets = memory_zeroed(documents->bucket_count, sizeof(struct document *));
    for (size_t i = 0; i < old_count; i++) {
        for (struct document *document = old[i], *next; document != NULL; document = next) {
            next = document->next;
            insert(documents, document);
        }
    }
    free(old);
}

static struct document *create(uint64_t hash)
{
    struct document *document = memory_alloc(sizeof(*document));
    *document = (struct document){.hash = hash};
    list_init(&document->line);
    return document;
}

static struct document *find_or_create(struct documents *documents, const struct operation *key)
{
    if (documents->count >= documents->bucket_count)
        grow(documents);
    const uint64_t hash = document_hash(key);
    for (struct document *at = *bucket_of(documents, hash); at != NULL; at = at->next) {
        if (at->hash != hash)
            continue;
        const struct operation *front = document_front(at)->operation;
        if (text_equal(front->id, key->id) && text_equal(front->index, key->index))
            return at;
    }
    struct document *document = create(hash);
    insert(documents, document);
    documents->count++;
    return document;
}

/* A write whose id the engine assigns is a document of its own, which nothing looks up. */
void documents_add(struct documents *documents, struct write *write)
{
    write->document =
        write->operation->id.size > 0 ? find_or_create(documents, write->operation) : create(0);
    list_append(&write->document->line, &write->in_line);
}

void documents_remove(struct documents *documents, struct write *write)
{
    struct document *document = write->document;
    write->document = NULL;
    list_remove(&write->in_line);
    if (!list_is_empty(&document->line))
        return;
    if (write->operation->id.size > 0) {
        struct document **at = bucket_of(documents, document->hash);
        while (*at != document)
            at = &(*at)->next;
        *at = document->next;
        documents->count--;
    }
    documents_set_split(documents, document, 0);
    free(document);
}

void documents_set_split(struct documents *documents, struct document *document, size_t split)
{
    documents->suspects -= document->split > 0;
    documents->suspects += split > 0;
    document->split = split;
}

void documents_free(struct documents *documents)
{
    free(documents->buckets);
}
