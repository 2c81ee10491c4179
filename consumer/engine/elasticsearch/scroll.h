/* The pages of documents that a search, a scroll or an _mget gives, and the requests of a scroll. A
 * `where` sends those on the loop, and a scan as straight-line code. No I/O. */
#ifndef ENGINE_ELASTICSEARCH_SCROLL_H
#define ENGINE_ELASTICSEARCH_SCROLL_H

#include "engine/reply.h"
#include "engine/request.h"
#include "model/operation.h"

struct hit {
    struct json_value index, id, routing, version, source;
    struct json_value sequence, term, fields;
    struct json_value found, error; /* Only from _mget. */
    struct json_value matched;      /* The names of the queries that it matches. */
};

/* A page lives as long as its reply. */
struct page {
    struct json_value scroll_id;
    bool timed_out;
    int64_t shards, successful, failed, total;
    const struct hit *hits;
    size_t count;
};

/* Sets the page, even if it fails. */
bool page_read(struct page *page, const struct engine_reply *reply, struct error *error);
/* For a search or a scroll: whether every shard has answered in full. */
bool page_check(const struct page *page, struct error *error);

/* Set the first two members, and zero the rest. */
struct scroll {
    struct arena *arena;
    const char *lifetime; /* How long the engine waits for the next request, such as "2m". */
    const char *id;       /* Quoted, in that arena. NULL until the engine has opened the scroll. */
    int64_t seen, total;
};

/* `search` is a request for /INDEX/_search, with a query string. */
struct engine_request scroll_request_first(const struct scroll *scroll,
                                           struct engine_request search);
/* Never send this twice: if the first reply was lost, the second passes over its page. */
struct engine_request scroll_request_next(const struct scroll *scroll);
/* The engine allows only so many scrolls to be open, so each that has an id must be closed. */
struct engine_request scroll_request_close(const struct scroll *scroll);
/* Takes note of a page, even of one that cannot be used: its id is needed to close the scroll. */
void scroll_note_page(struct scroll *scroll, const struct page *page);

#endif
