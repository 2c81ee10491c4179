/* What the files of this engine share. */
#ifndef ENGINE_MEILISEARCH_PARTS_H
#define ENGINE_MEILISEARCH_PARTS_H

#include "engine/catalog.h"
#include "engine/declared.h"
#include "engine/inspect.h"
#include "engine/read.h"
#include "engine/scan.h"

#define PING_PATH "/tasks?limit=1" /* Unlike /health, it tries the key. */

extern const struct write_calls meilisearch_write;
extern const struct inspect_calls meilisearch_inspect;
extern const struct catalog_calls meilisearch_catalog;
extern const struct declared_calls meilisearch_declared;
extern const struct scan_calls meilisearch_scan;

/* create.c */
void meilisearch_create(struct creation *creation);
void meilisearch_free_creation(void *progress);

/* lookup.c, search.c */
void meilisearch_look_up(struct read_call *call);
void meilisearch_search(struct read_call *call);

/* keys.c */
/* From the reply about an index. One that is missing, has no key yet, or may not be looked at gets
 * the configured key. NULL if the request failed. */
const char *keys_read_reply(const struct http_reply *reply, const struct sink_settings *settings,
                            struct arena *arena);
/* A document's id, which is absent unless it is a string or a number. */
struct json_value keys_find_id(struct text document, const char *primary_key);

#endif
