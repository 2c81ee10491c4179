/* What the files of this engine share. OpenSearch is the same engine under another name. */
#ifndef ENGINE_ELASTICSEARCH_PARTS_H
#define ENGINE_ELASTICSEARCH_PARTS_H

#include "common/json/scan.h"
#include "engine/catalog.h"
#include "engine/declared.h"
#include "engine/inspect.h"
#include "engine/read.h"
#include "engine/scan.h"

#define NO_SUCH_INDEX "index_not_found_exception"

extern const struct write_calls elasticsearch_write;
extern const struct inspect_calls elasticsearch_inspect;
extern const struct catalog_calls elasticsearch_catalog;
extern const struct tuning_calls elasticsearch_tuning;
extern const struct declared_calls elasticsearch_declared;
extern const struct scan_calls elasticsearch_scan;

/* create.c */
void elasticsearch_create(struct creation *creation);

/* lookup.c, search.c */
void elasticsearch_look_up(struct read_call *call);
void elasticsearch_search(struct read_call *call);

/* fields.c: whether a term query on a field finds exactly the documents with that value. */
/* Appends the path that asks about it. */
void fields_append_path(struct buffer *path, struct text index, struct text field);
enum field_match fields_read_reply(struct text reply, struct text field, struct error *error);

/* describe.c */
void elasticsearch_describe(struct sync_client *client, const char *index,
                            struct index_facts *facts);

/* A minimal server lacks some paths, and a hosted one withdraws some. */
static inline bool is_unavailable(const struct engine_error *failure)
{
    return failure->status == 410 || engine_error_says(failure, "no handler found for uri") ||
           engine_error_says(failure, "Incorrect HTTP method for uri");
}

/* A request that reaches every shard can succeed though some of them failed. */
static inline bool shards_succeeded(struct text reply)
{
    return text_is(json_member(json_member(reply, "_shards").raw, "failed").raw, "0");
}

#endif
