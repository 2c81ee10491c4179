/* Questions to the engine that change nothing, with blocking calls. */
#ifndef ENGINE_INSPECTOR_H
#define ENGINE_INSPECTOR_H

#include "settings/settings.h"

struct index_facts {
    bool exists;
    bool async_translog;     /* It confirms writes that a crash can lose. */
    const char *primary_key; /* Meilisearch's; NULL if it has none. */
};

/* `settings` must outlive it. NULL if they cannot be used. Results live as long as it does. */
struct inspector *inspector_create(const struct sink_settings *settings, struct error *error);
/* Whether the configured kind of engine answers and takes the credentials. An error says what to
 * mend. */
bool inspector_identify(struct inspector *inspector, const char **description, struct error *error);
bool inspector_try_index(struct inspector *inspector, const char *index, struct index_facts *facts,
                         struct error *error);
/* Meilisearch's unfinished tasks; -1 for an engine that answers and has no such queue. */
bool inspector_backlog(struct inspector *inspector, int64_t *tasks, struct error *error);
void inspector_destroy(struct inspector *inspector);

#endif
