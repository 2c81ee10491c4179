/* What the files of this engine share. OpenSearch is the same engine under another name. */
#ifndef ENGINE_ELASTICSEARCH_PARTS_H
#define ENGINE_ELASTICSEARCH_PARTS_H

#include "engine/call.h"
#include "engine/declared.h"
#include "engine/elasticsearch/requests.h"
#include "engine/inspect.h"
#include "engine/scan.h"

extern const struct inspect_calls elasticsearch_inspect;
extern const struct catalog_calls elasticsearch_catalog;
extern const struct tuning_calls elasticsearch_tuning;
extern const struct declared_calls elasticsearch_declared;
extern const struct scan_calls elasticsearch_scan;

/* bulk.c, lookup.c, search.c, create.c */
void elasticsearch_write(struct call *call);
void elasticsearch_look_up(struct call *call);
void elasticsearch_search(struct call *call);
void elasticsearch_create(struct call *call);

/* fields.c: whether a term query on a field finds exactly the documents with that value. */
struct engine_request fields_request(const char *index, const char *field);
enum field_match fields_read_reply(struct text reply, const char *field, struct error *error);

/* describe.c */
void elasticsearch_describe(struct sync_client *client, const char *index,
                            struct index_facts *facts);

#endif
