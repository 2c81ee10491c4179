/* Whole indexes: making, swapping and dropping them, and the records of that work. All calls block
 * as those of sync_client.h do, and all but the swap are safe to repeat. */
#ifndef ENGINE_CATALOG_H
#define ENGINE_CATALOG_H

#include "common/os/log.h"
#include "engine/sync_client.h"
#include "model/operation.h"

/* What stands behind a name. Its texts live as long as the client. */
struct index_look {
    const char *name;
    bool exists;
    bool is_concrete; /* An index, not an alias: it must be deleted to free the name. */
    bool is_blocked;
    bool is_shared; /* Other aliases of the index have other routings, and so other documents. */
    const char *routing;  /* What the alias gives to writes that have none; or NULL. */
    const char *identity; /* Goes with the documents when names are swapped. "" if it is missing. */
    struct text description; /* The engine's own. */
    const char *aliased;     /* The index, if the name is an alias; or NULL. */
};

struct record_change {
    struct text json;
    bool merge;                  /* The members that `json` lacks stay as they are. */
    const struct revision *over; /* Optional: write only over this, if the engine can. */
    bool outdated;               /* Set when it fails for that. */
};

enum change_result {
    CHANGE_ACCEPTED,
    CHANGE_REFUSED, /* It will surely never happen. */
    CHANGE_UNKNOWN,
};

/* It owns none of these. */
struct catalog {
    const struct catalog_calls *calls;
    struct sync_client *client;
    const char *records_index;
    const struct log *log;
};

/* An index's settings for a load, and after it. */
struct tuning_calls {
    /* It leaves out what the engine refuses, and then clears `async_translog` if that is one.
     * `usual` is what `restore` takes. */
    bool (*tune)(struct catalog *, const char *name, bool *async_translog, const char **usual,
                 struct error *);
    /* It also flushes. */
    bool (*restore)(struct catalog *, const char *name, const char *usual, struct error *);
    /* Changes whenever a primary shard restarts or moves. */
    bool (*read_uptime)(struct catalog *, const char *name, const char **uptime, struct error *);
    /* Whether it has its replicas, as far as `old` shows that the cluster has room for them. */
    bool (*is_replicated)(struct catalog *, const char *name, const struct index_look *old,
                          bool *replicated, struct error *);
};

struct catalog_calls {
    bool (*look)(struct catalog *, const char *name, struct index_look *, struct error *);
    /* It also makes all writes visible to searches. */
    bool (*count)(struct catalog *, const char *name, int64_t *count, struct error *);
    /* Like `old`, except where `definition`, a JSON object or empty, says otherwise. One that is
     * `declared` says all: only the primary key is still `old`'s, if it names none. */
    bool (*create)(struct catalog *, const char *name, const struct index_look *old,
                   struct text definition, bool declared, struct error *);
    /* Asks, once, that `old->name` stand for `target`. Whatever this returns, only a look after the
     * next write_record tells whether it does. */
    enum change_result (*swap)(struct catalog *, const struct index_look *old, const char *target,
                               struct error *);
    /* Where that leaves the old documents. For a concrete index, where `clone` is to put them. */
    const char *(*retired_name)(struct catalog *, const struct index_look *old, const char *target);
    /* A missing index is no failure. */
    bool (*drop)(struct catalog *, const char *name, struct error *);
    /* `json` is empty if there is none, and good until the next call. */
    bool (*read_record)(struct catalog *, const char *id, struct text *json, struct revision *,
                        struct error *);
    bool (*write_record)(struct catalog *, const char *id, struct record_change *, struct error *);
    /* If it `can_block_writes`. Once an index is blocked, no write is still under way. */
    enum change_result (*block)(struct catalog *, const char *name, bool blocked, struct error *);
    /* If it has concrete indexes: copies one that is blocked. */
    enum change_result (*clone)(struct catalog *, const struct index_look *old, const char *name,
                                struct error *);
    const struct tuning_calls *tuning; /* Or NULL. */
    /* Makes all writes visible to searches. `name` may be a pattern, and a missing index is no
     * failure. NULL where a write is visible once it is stored. */
    bool (*refresh)(struct catalog *, const char *name, struct error *);
};

/* For the engines' files: what a failed request for a change means. */
static inline enum change_result catalog_read_failure(const struct sync_reply *reply)
{
    const int status = reply->http.status;
    return status / 100 == 4 && status != 408 ? CHANGE_REFUSED : CHANGE_UNKNOWN;
}

#endif
