/* Whole indexes: making, swapping and dropping them, and the records of that work. All calls block
 * as those of dialogue.h do, and all but the swap are safe to repeat. */
#ifndef ENGINE_CATALOG_H
#define ENGINE_CATALOG_H

#include "engine/sync_client.h"

/* What stands behind a name. Its texts live as long as the catalog. */
struct index_look {
    const char *name;
    bool exists;
    bool is_concrete; /* An Elasticsearch index, which must be deleted to free the name. */
    bool is_blocked;
    const char *identity; /* Goes with the documents when names are swapped. "" if it is missing. */
    struct text description; /* The engine's own. */
};

/* Which write of a record was read, on an engine that can tell. */
struct record_revision {
    bool exists;
    int64_t sequence, term;
};

struct record_change {
    struct text json;
    bool merge;                         /* The members that `json` lacks stay as they are. */
    const struct record_revision *over; /* Optional: write only over this, if the engine can. */
    bool outdated;                      /* Set when it fails for that. */
};

struct catalog {
    const struct catalog_calls *calls;
    const struct settings *settings;
    struct dialogue dialogue;
    bool stopping; /* Tasks are then awaited only briefly. */
    struct buffer path;
    struct arena arena;
};

/* What Elasticsearch can do for a load, and Meilisearch cannot. */
struct tuning_calls {
    /* `usual` is what `restore` takes. */
    bool (*tune)(struct catalog *, const char *name, bool async_translog, const char **usual,
                 struct error *);
    /* It also flushes. */
    bool (*restore)(struct catalog *, const char *name, const char *usual, struct error *);
    /* Changes whenever a primary shard restarts or moves. */
    bool (*read_uptime)(struct catalog *, const char *name, const char **uptime, struct error *);
    /* Whether it has its replicas, as far as `old` shows that the cluster has room for them. */
    bool (*is_replicated)(struct catalog *, const char *name, const struct index_look *old,
                          bool *replicated, struct error *);
    /* Once it is blocked, no write is still under way. */
    bool (*block)(struct catalog *, const char *name, bool blocked, struct error *);
};

struct catalog_calls {
    bool (*look)(struct catalog *, const char *name, struct index_look *, struct error *);
    /* It also makes all writes visible to searches. */
    bool (*count)(struct catalog *, const char *name, int64_t *count, struct error *);
    /* Like `old`, except where `definition`, a JSON object or empty, says otherwise. */
    bool (*create)(struct catalog *, const char *name, const struct index_look *old,
                   struct text definition, struct error *);
    /* Asks, once, that `old->name` stand for `target`. Whatever this returns, only a look after the
     * next write_record tells whether it does. */
    bool (*swap)(struct catalog *, const struct index_look *old, const char *target,
                 struct error *);
    /* Where that leaves the old documents; "" for nowhere. */
    const char *(*retired_name)(const struct index_look *old, const char *target);
    /* A missing index is no failure. */
    bool (*drop)(struct catalog *, const char *name, struct error *);
    /* `json` is empty if there is none, and good until the next call. */
    bool (*read_record)(struct catalog *, const char *id, struct text *json,
                        struct record_revision *, struct error *);
    bool (*write_record)(struct catalog *, const char *id, struct record_change *, struct error *);
    const struct tuning_calls *tuning; /* Or NULL. */
};

/* `settings` must outlive it. Call catalog_close whether or not this succeeds. */
bool catalog_open(struct catalog *catalog, struct event_base *loop, const struct settings *settings,
                  struct error *error);
void catalog_close(struct catalog *catalog);

/* The rest is for the engines' files. */
extern const struct catalog_calls elasticsearch_catalog, meilisearch_catalog;
extern const struct tuning_calls elasticsearch_tuning;

/* A path with an escaped name in it, good until the next call. */
const char *catalog_path(struct catalog *catalog, const char *before, const char *name,
                         const char *after);

/* A request that is safe to repeat. Its reply is in `catalog->dialogue.reply`. */
bool catalog_ask(struct catalog *catalog, const char *method, const char *path, struct text json,
                 struct error *error);

/* Whether the last reply is an error with one of these codes, which are separated by blanks. */
bool catalog_was_refused(const struct catalog *catalog, const char *codes);

/* A member of the last reply. */
struct json_value catalog_member(const struct catalog *catalog, const char *name);

#endif
