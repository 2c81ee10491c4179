/* Reads every document of an index or alias, with blocking calls. It fails rather than leave one
 * out. */
#ifndef ENGINE_SCAN_H
#define ENGINE_SCAN_H

#include "engine/sync_client.h"

/* Fill in the first four members, which must outlive it, and zero the rest. */
struct scan {
    struct dialogue *dialogue;
    enum engine engine;
    const char *index;
    const struct log *log;

    int64_t total; /* How many documents the engine says it has. */
    int64_t seen;
    size_t page_size;
    const char *path;        /* Of the index. */
    const char *primary_key; /* Meilisearch's. */
    struct arena arena;
};

struct scan_visitor {
    /* `id` is decoded, and `document` is a valid object. Both are good only during the call. */
    bool (*visit)(void *context, struct text id, struct text document, struct error *error);
    /* Forget what was visited: the scan begins again, with smaller pages. */
    void (*restart)(void *context);
    void *context;
};

/* Finds the index, makes recent writes visible and sets `total`. Call scan_close either way. */
bool scan_open(struct scan *scan, struct error *error);
bool scan_read(struct scan *scan, const struct scan_visitor *visitor, struct error *error);
/* One document as it is now, good until the dialogue's next request. Empty if it cannot be had,
 * or if several have that id. */
struct text scan_fetch(struct scan *scan, struct text id);
void scan_close(struct scan *scan);

#endif
