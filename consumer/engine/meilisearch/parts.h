/* What the files of this engine share. */
#ifndef ENGINE_MEILISEARCH_PARTS_H
#define ENGINE_MEILISEARCH_PARTS_H

#include "engine/catalog.h"
#include "engine/inspect.h"
#include "engine/scan.h"
#include "engine/write.h"

#define PING_PATH "/tasks?limit=1" /* Unlike /health, it tries the key. */

extern const struct write_calls meilisearch_write;
extern const struct inspect_calls meilisearch_inspect;
extern const struct catalog_calls meilisearch_catalog;
extern const struct scan_calls meilisearch_scan;

#endif
