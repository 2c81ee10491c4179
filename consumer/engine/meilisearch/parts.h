/* What the files of this engine share. */
#ifndef ENGINE_MEILISEARCH_PARTS_H
#define ENGINE_MEILISEARCH_PARTS_H

#include "engine/call.h"
#include "engine/declared.h"
#include "engine/inspect.h"
#include "engine/meilisearch/requests.h"
#include "engine/scan.h"

extern const struct inspect_calls meilisearch_inspect;
extern const struct catalog_calls meilisearch_catalog;
extern const struct declared_calls meilisearch_declared;
extern const struct scan_calls meilisearch_scan;

/* write.c, lookup.c, search.c, create.c */
void meilisearch_write(struct call *call);
void meilisearch_free_keys(void *keys);
void meilisearch_look_up(struct call *call);
void meilisearch_search(struct call *call);
void meilisearch_create(struct call *call);

/* keys.c */
/* The primary key for a call, from the reply to request_index. An index that is missing, has no key
 * yet, or may not be looked at gets the configured key. NULL if the request failed. */
const char *keys_choose(struct call *call, const struct engine_reply *reply);
/* A document's id, which is absent unless it is a string or a number. */
struct json_value keys_find_id(struct text document, const char *primary_key);

#endif
