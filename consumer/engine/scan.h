/* Reads every document of an index or alias, with blocking calls. A scan fails rather than leave
 * a document out. */
#ifndef ENGINE_SCAN_H
#define ENGINE_SCAN_H

#include "common/json/scan.h"
#include "common/os/log.h"
#include "engine/outline.h"
#include "engine/sync_client.h"
#include "model/operation.h"

/* Fill in the first four members, which must outlive the scan, and zero the rest. */
struct scan {
    struct sync_client *client;
    const char *index;
    const struct log *log;
    /* Others may create and delete meanwhile. Each document that they leave alone is visited, some
     * perhaps twice. The visitor may be slow: a snapshot that is lost means a restart. */
    bool tolerates_writes;
    /* Vectors that the engine has made are no content, and are left out: but for those of these
     * makers, which scan_keep_vectors finds. */
    struct strings kept_makers;

    int64_t total; /* How many documents the engine says it has. */
    int64_t seen;
    bool is_stale; /* The index could not be refreshed, so the latest writes may be unseen. */
    size_t page_size;
    bool asks_for_vectors;   /* Newer engines leave vectors out unless asked, and older ones
                                refuse the question. */
    bool reads_primaries;    /* Likewise: only some engines need it, and the others refuse. */
    const char *primary_key; /* Where an index has one. */
};

struct scanned {
    struct text id, routing; /* Decoded. The routing may be empty. */
    struct text document;    /* A valid object. */
    int64_t version;         /* -1 if the engine has none. */
};

struct scan_visitor {
    /* `scanned` is good only during the call, which must make no request with the scan's client. */
    bool (*visit)(void *context, const struct scanned *scanned, struct error *error);
    /* Forget what was visited: the scan begins again. */
    void (*restart)(void *context);
    void *context;
};

/* Finds the index, makes recent writes visible and sets `total`. */
bool scan_open(struct scan *scan, struct error *error);
/* For a copy into that index: keeps the vectors that it would only make again. Call it after
 * scan_open. What cannot be compared counts as changed. */
void scan_keep_vectors(struct scan *scan, struct sync_client *client, const char *index);
bool scan_read(struct scan *scan, const struct scan_visitor *visitor, struct error *error);
/* The document that a scan would give after that write of a whole one; perhaps in `out`. What the
 * engine works out by itself is taken from `stored`. */
struct text scan_foresee(const struct scan *scan, const struct operation *operation,
                         struct text stored, struct buffer *out);

/* The rest is for the engines' files. */

struct scan_calls {
    bool (*open)(struct scan *scan, struct error *error);
    bool (*read)(struct scan *scan, const struct scan_visitor *visitor, struct error *error);
    /* Adds an entry for each maker of vectors, with all that its vectors depend on. It adds none if
     * the engine does not answer. */
    void (*outline_makers)(struct sync_client *client, const char *index, struct outline *makers);
    /* Optional, for an engine that adds to what it is given. Appends to `out`. */
    void (*foresee)(const struct scan *scan, const struct operation *operation, struct text stored,
                    struct buffer *out);
};

/* Sets `page_size` by a reply that had `count` documents. */
void scan_fit_page(struct scan *scan, const struct engine_reply *reply, size_t count);
/* False if a page has only one document already. */
bool scan_shrink_page(struct scan *scan);
/* Whether `seen` has come to exactly the scan's `total`. */
bool scan_check_count(const struct scan *scan, int64_t seen, struct error *error);

#endif
