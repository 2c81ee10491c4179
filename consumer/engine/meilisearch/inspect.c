#include "common/json/scan.h"
#include "common/json/write.h"
#include "engine/meilisearch/parts.h"

static enum recognition recognise(struct sync_client *client, struct product_facts *found,
                                  struct error *error)
{
    const struct sync_reply reply = sync_client_send(client, "GET", "/health", TEXT(""));
    if (reply.ok && json_says(json_member(reply.body, "status").raw, TEXT("available"))) {
        *found = (struct product_facts){"meilisearch", "Meilisearch", NULL};
        return RECOGNISED;
    }
    inspect_advise(&reply, "this does not look like Meilisearch; check sink.url", error);
    return reply.http.status == 0 ? NOT_REACHED : NOT_RECOGNISED;
}

static bool try_credentials(struct sync_client *client, struct error *error)
{
    const struct sync_reply reply = sync_client_send(client, "GET", PING_PATH, TEXT(""));
    return reply.ok ||
           inspect_advise(&reply, "sink.api_key must be right, and allow tasks.get", error);
}

/* A payload that is not JSON is refused after the key is checked, and makes no task. */
static bool may_post(struct sync_client *client, const char *path, const char *advice,
                     struct error *error)
{
    const struct sync_reply reply = sync_client_send(client, "POST", path, TEXT("?"));
    return reply.http.status == 400 || inspect_advise(&reply, advice, error);
}

static void describe_index(struct sync_client *client, const char *index, struct index_facts *facts)
{
    const struct sync_reply reply =
        sync_client_send(client, "GET", sync_client_path(client, "/indexes/{}", index), TEXT(""));
    const struct text key = reply_member(reply.body, "primaryKey", &client->arena);
    *facts =
        (struct index_facts){reply.http.status != 404, .primary_key = key.size ? key.data : NULL};
}

static bool try_index(struct sync_client *client, const char *index, struct error *error)
{
    return may_post(client, sync_client_path(client, "/indexes/{}/documents", index),
                    "sink.api_key must allow documents.add on this index", error) &&
           may_post(client, sync_client_path(client, "/indexes/{}/documents/delete-batch", index),
                    "sink.api_key must allow documents.delete on this index", error);
}

/* It tries a filter, since that needs no right that `where` does not. */
static enum field_match try_field(struct sync_client *client, const char *index, const char *field,
                                  struct error *error)
{
    struct buffer body = {0};
    if (text_has(text_of(index), '*'))
        return FIELD_UNKNOWN;
    buffer_append(&body, TEXT("{\"limit\":0"));
    json_write_string_member(&body, "filter",
                             text_of(arena_format(&client->arena, "\"%s\" = 0", field)));
    buffer_append_byte(&body, '}');
    const struct sync_reply reply = sync_client_send(
        client, "POST", sync_client_path(client, "/indexes/{}/documents/fetch", index),
        buffer_text(&body));
    buffer_free(&body);
    error_set(error, "where cannot match the field %s; add it to the index's filterableAttributes",
              field);
    return reply.ok ? FIELD_EXACT : reply.http.status == 400 ? FIELD_INEXACT : FIELD_UNKNOWN;
}

static bool count_tasks(struct sync_client *client, int64_t *count, struct error *error)
{
    const struct sync_reply reply =
        sync_client_send(client, "GET", "/tasks?statuses=enqueued,processing&limit=1", TEXT(""));
    return (reply.ok && text_to_integer(json_member(reply.body, "total").raw, count)) ||
           inspect_advise(&reply, "cannot count the tasks", error);
}

const struct inspect_calls meilisearch_inspect = {
    recognise, try_credentials, describe_index, try_index, try_field, .count_tasks = count_tasks};
