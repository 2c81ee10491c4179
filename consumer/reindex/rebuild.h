/* Rebuilding an index beside the live one, and swapping the two.
 *
 * Each step is straight-line code on one loop, which turns whenever the step waits. A step records
 * its intent before it acts, so it can be killed anywhere and run again. */
#ifndef REINDEX_REBUILD_H
#define REINDEX_REBUILD_H

#include "broker/publish/publisher.h"
#include "engine/catalog.h"
#include "reindex/passive_consumer.h"
#include "reindex/record.h"
#include "reindex/source.h"
#include "settings/settings.h"

struct rebuild_options {
    const char *index;

    struct text definition; /* A JSON object, or empty. */
    struct index_declaration
        declaration; /* Has a path if that is to say all about the new index. */
    bool if_changed;
    bool no_live, async_translog;

    struct load_source source;
    const char *queue;          /* The one whose mapping the source has; or NULL. */
    const char *const *command; /* Up to a NULL; or NULL. */
    int64_t total, idle;

    bool replace_index;
    int64_t max_parked, max_shrink, keep, hold_timeout;

    int64_t wait_timeout; /* See wait.h. */

    const char *to; /* Of a rollback; or NULL. */
};

/* It must not move. */
struct rebuild {
    const struct settings *settings;
    const struct rebuild_options *options;
    struct log log;
    struct event_base *loop;
    const struct engine *engine;
    struct catalog catalog;
    struct sync_client *source_client; /* If the source is an index. */
    struct record record;              /* As last read or saved. */
    struct publisher publisher;
    struct passive_consumer lock;
    bool lock_lacks_token;
    const char *name;  /* This process's, as an owner. */
    const char *owner; /* The one that the record must have for us to write it; or NULL. */
    struct event *signals[2], *heartbeat;
    bool interrupted;
    bool unchanged; /* --if-changed has found nothing to do. */
    struct arena arena;
};

/* Both must outlive it. False if the settings cannot work. Call rebuild_close either way. */
bool rebuild_open(struct rebuild *rebuild, const struct settings *settings,
                  const struct rebuild_options *options, struct error *error);
void rebuild_close(struct rebuild *rebuild);

/* The steps. Each leaves `record` as it is afterwards. */
bool rebuild_run(struct rebuild *rebuild, struct error *error);
bool rebuild_begin(struct rebuild *rebuild, struct error *error);
bool rebuild_load(struct rebuild *rebuild, struct error *error);
bool rebuild_finish(struct rebuild *rebuild, struct error *error);
bool rebuild_abort(struct rebuild *rebuild, struct error *error);
bool rebuild_rollback(struct rebuild *rebuild, struct error *error);
bool rebuild_read(struct rebuild *rebuild, struct error *error);

#endif
