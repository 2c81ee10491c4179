/* A reply to a search or a scroll. No I/O. */
#ifndef ENGINE_ELASTICSEARCH_PAGE_H
#define ENGINE_ELASTICSEARCH_PAGE_H

#include "common/json/scan.h"

struct hit {
    struct json_value index, id, routing, version, source;
};

/* Its texts point into the reply. A zeroed one is empty. Its holder frees `hits`. */
struct page {
    struct json_value scroll_id;
    bool timed_out;
    int64_t shards, successful, failed, total;
    struct hit hit;     /* The one being read. */
    struct buffer hits; /* Of struct hit. */
};

static inline size_t page_count(const struct page *page)
{
    return page->hits.size / sizeof(struct hit);
}

static inline struct hit page_at(const struct page *page, size_t index)
{
    return ((const struct hit *)(const void *)page->hits.data)[index];
}

/* Empties the page, and returns the scan that fills it. */
struct json_scan page_begin(struct page *page);
/* Whether every shard has answered in full. */
bool page_check(const struct page *page, struct error *error);

#endif
