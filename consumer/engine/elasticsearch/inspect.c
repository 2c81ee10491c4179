#include "engine/elasticsearch/bulk.h"
#include "engine/elasticsearch/parts.h"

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

static bool try_index(struct sync_client *client, const char *index, struct index_facts *facts,
                      struct error *error)
{
    const char *path = sync_client_path(
        client, "/{}/_settings/index.translog.durability?flat_settings=true", index);
    const struct sync_reply reply = sync_client_send(client, "GET", path, TEXT(""));
    *facts = (struct index_facts){reply.http.status != 404,
                                  .async_translog = text_contains(reply.body, TEXT(":\"async\"")) ||
                                                    text_contains(reply.body, TEXT(":\"ASYNC\""))};
    return takes_probe(client, index, error);
}

const struct inspect_calls elasticsearch_inspect = {recognise, .try_index = try_index};
