/* The requests that more than one file of this engine sends, and what their replies say. No I/O. */
#ifndef ENGINE_MEILISEARCH_REQUESTS_H
#define ENGINE_MEILISEARCH_REQUESTS_H

#include "engine/reply.h"
#include "engine/request.h"

#define PING_PATH "/tasks?limit=1" /* Unlike /health, this tries the API key. */
#define NO_SUCH_INDEX "index_not_found"
#define NO_SUCH_DOCUMENT "document_not_found " NO_SUCH_INDEX
#define REMOTE_FAILED "the engine's remote %.*s failed: %s" /* Of a sharded engine. */

static inline struct engine_request request_index(const char *index)
{
    return request_make("GET", "/indexes/{}", index);
}

/* From the reply to that. Empty if the index has none yet. */
static inline struct text read_primary_key(const struct engine_reply *reply, struct arena *arena)
{
    return member_text(reply->body, "primaryKey", arena);
}

static inline struct engine_request request_settings(const char *index)
{
    return request_make("GET", "/indexes/{}/settings", index);
}

/* Its task creates an index that is missing. */
static inline struct engine_request request_change_of_settings(const char *index,
                                                               struct text settings)
{
    return request_with(request_make("PATCH", "/indexes/{}/settings", index), settings);
}

/* The reply's status if the id also names a route, as "fetch", "delete" and "edit" do. */
#define OTHER_ROUTE 405
static inline struct engine_request request_document(const char *index, const char *id)
{
    return request_make("GET", "/indexes/{}/documents/{}", index, id);
}

/* One listing of every document, with only the field `field`; or with all of them, for "*". */
static inline struct engine_request request_all(const char *index, const char *field)
{
    return request_make("GET", "/indexes/{}/documents?limit=4294967295&fields={}", index, field);
}

/* The caller writes the body of the next three. The reply to a fetch is a listing. */
static inline struct engine_request request_fetch(const char *index)
{
    return request_make("POST", "/indexes/{}/documents/fetch", index);
}

static inline struct engine_request request_deletes(const char *index)
{
    return request_make("POST", "/indexes/{}/documents/delete-batch", index);
}

/* With `merge`, the stored fields that a document lacks stay as they are. */
static inline struct engine_request request_writes(const char *index, const char *primary_key,
                                                   bool merge)
{
    return request_make(merge ? "PUT" : "POST", "/indexes/{}/documents?primaryKey={}", index,
                        primary_key);
}

#endif
