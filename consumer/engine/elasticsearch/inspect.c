#include "engine/elasticsearch/bulk.h"
#include "engine/elasticsearch/parts.h"

static void note_version(void *version, const struct json_step *path, size_t depth,
                         struct json_value value)
{
    if (depth == 3 && json_says(path[2].key, TEXT("version")))
        *(struct text *)version = value.raw;
}

/* Only Elasticsearch can lack GET /, which it has in a module. */
static enum recognition recognise_by_node(struct sync_client *client, struct product_facts *found)
{
    const struct sync_reply reply =
        sync_client_send(client, "GET", "/_nodes/_local?filter_path=nodes.*.version", TEXT(""));
    struct text version = {0};
    struct buffer scratch = {0};
    if (!json_scan(reply.body, &(struct json_scan){note_version, &version, .depth = 3}, NULL) ||
        !text_starts_with(version, "\""))
        return RECOGNISED_VAGUELY;
    *found = (struct product_facts){"elasticsearch", "Elasticsearch",
                                    arena_string(&client->arena, json_unquote(version, &scratch))};
    buffer_free(&scratch);
    return RECOGNISED;
}

static enum recognition recognise(struct sync_client *client, struct product_facts *found,
                                  struct error *error)
{
    const struct sync_reply reply = sync_client_send(client, "GET", "/", TEXT(""));
    const struct text version = json_member(reply.body, "version").raw;
    const struct text number = reply_member(version, "number", &client->arena);
    if (number.size > 0) {
        *found = text_is(reply_member(version, "distribution", &client->arena), "opensearch")
                     ? (struct product_facts){"opensearch", "OpenSearch", number.data}
                     : (struct product_facts){"elasticsearch", "Elasticsearch", number.data};
        return RECOGNISED;
    }
    if (is_unavailable(&reply.failure))
        return recognise_by_node(client, found);
    inspect_advise(&reply, "this does not look like Elasticsearch or OpenSearch; check sink.url",
                   error);
    return reply.http.status == 0     ? NOT_REACHED
           : reply.http.status == 403 ? RECOGNISED_VAGUELY
                                      : NOT_RECOGNISED;
}

static bool takes_probe(struct sync_client *client, const char *index, struct error *error)
{
    const struct operation probe = operation_probe(text_of(index), TEXT(""));
    const struct sink_job job = {(const struct operation *[]){&probe}, 1, .alone = true,
                                 .probe = true};
    struct buffer body = {0};
    struct verdict verdict;
    bulk_encode(&job, &body);
    const struct sync_reply reply = sync_client_try(client, "POST", BULK_PATH, buffer_text(&body));
    buffer_free(&body);
    bulk_classify(&job, &reply.http, &verdict, &client->arena);
    return verdict_passes_probe(verdict.kind) ||
           FAIL(error,
                "%s; the index must be open and unblocked, and the credentials must have the "
                "right to write to it",
                verdict.error.data);
}

static enum field_match try_field(struct sync_client *client, const char *index, const char *field,
                                  struct error *error)
{
    struct buffer path = {0};
    fields_append_path(&path, text_of(index), text_of(field));
    const struct sync_reply reply = sync_client_send(client, "GET", buffer_string(&path), TEXT(""));
    buffer_free(&path);
    return fields_read_reply(reply.body, text_of(field), error);
}

static bool lacks_pipeline(struct sync_client *client, const char *name)
{
    const struct sync_reply reply = sync_client_send(
        client, "GET", sync_client_path(client, "/_ingest/pipeline/{}", name), TEXT(""));
    return strcmp(name, "_none") != 0 && reply.http.status == 404 &&
           text_is(text_trim(reply.body), "{}");
}

const struct inspect_calls elasticsearch_inspect = {
    recognise, .describe_index = elasticsearch_describe, takes_probe, try_field, lacks_pipeline};
