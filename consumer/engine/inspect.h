/* Questions to the engine that change nothing. Results live as long as the client, and an error
 * says what to mend. */
#ifndef ENGINE_INSPECT_H
#define ENGINE_INSPECT_H

#include "engine/sync_client.h"

struct index_facts {
    bool exists;
    bool async_translog;     /* It confirms writes that a crash can lose. */
    const char *primary_key; /* NULL if it has none. */
};

enum recognition {
    RECOGNISED,
    RECOGNISED_VAGUELY, /* It may be, but does not say. */
    NOT_RECOGNISED,
    NOT_REACHED,
};

struct product_facts {
    const char *name, *title; /* As in struct engine_choice. */
    const char *version;      /* Optional. */
};

struct inspect_calls {
    /* Whether the server is of this kind. `error` is for the last two results. */
    enum recognition (*recognise)(struct sync_client *, struct product_facts *, struct error *);
    /* Optional, where recognising it does not try the credentials. */
    bool (*try_credentials)(struct sync_client *, struct error *);
    /* Whether the index takes writes. */
    bool (*try_index)(struct sync_client *, const char *index, struct index_facts *,
                      struct error *);
    /* Optional: how many tasks are unfinished. */
    bool (*count_tasks)(struct sync_client *, int64_t *count, struct error *);
};

/* Whether the configured kind of engine answers, and takes the credentials. */
bool inspect_identify(struct sync_client *client, const char **description, struct error *error);
bool inspect_try_index(struct sync_client *client, const char *index, struct index_facts *facts,
                       struct error *error);
/* Its unfinished tasks; -1 for an engine that answers and has no such queue. */
bool inspect_backlog(struct sync_client *client, int64_t *tasks, struct error *error);

/* For the engines' files: the reply's failure, with `advice` unless there is better. Always false.
 */
bool inspect_advise(const struct sync_reply *reply, const char *advice, struct error *error);

#endif
