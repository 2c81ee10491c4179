#include "engine/elasticsearch/bulk.h"
#include "engine/elasticsearch/parts.h"
#include "engine/scratch.h"

#define FORBIDDEN "security_exception"

static enum recognition note_product(struct product_facts *found, bool opensearch,
                                     struct text version)
{
    *found = (struct product_facts){.name = opensearch ? "opensearch" : "elasticsearch",
                                    .title = opensearch ? "OpenSearch" : "Elasticsearch",
                                    .version = version.data};
    return RECOGNISED;
}

/* Only Elasticsearch can lack GET /, which it has in a module. */
static enum recognition recognise_by_node(struct sync_client *client, struct product_facts *found)
{
    const struct engine_reply reply =
        sync_client_send(client, request_make("GET", "/_nodes/_local?filter_path=nodes.*.version"));
    const struct member *node = members_list(reply.arena, json_member(reply.body, "nodes").raw);
    const struct text version = member_text(node->value.raw, "version", &client->arena);
    return version.size > 0 ? note_product(found, false, version) : RECOGNISED_VAGUELY;
}

static enum recognition recognise(struct sync_client *client, struct product_facts *found,
                                  struct error *error)
{
    const struct engine_reply reply = sync_client_send(client, request_make("GET", "/"));
    const struct text version = member_text(reply.body, "version/number", &client->arena);
    if (version.size > 0)
        return note_product(found, is_opensearch(reply.body), version);
    if (is_unavailable(&reply.failure))
        return recognise_by_node(client, found);
    inspect_advise(&reply, "this does not look like Elasticsearch or OpenSearch; check sink.url",
                   error);
    return reply.status == 0     ? NOT_REACHED
           : reply.status == 403 ? RECOGNISED_VAGUELY
                                 : NOT_RECOGNISED;
}

static struct verdict send_probe(struct sync_client *client, const char *index)
{
    const struct operation probe = operation_probe(text_of(index), TEXT(""));
    const struct sink_job job = {.operations = (const struct operation *[]){&probe},
                                 .count = 1,
                                 .alone = true,
                                 .probe = true};
    struct engine_request request = request_make("POST", BULK_PATH);
    struct verdict verdict;
    bulk_encode(&job, &request.body);
    const struct engine_reply reply = sync_client_try(client, request);
    bulk_classify(&job, &reply, &verdict);
    return verdict;
}

static bool forbids_reading(struct sync_client *client, const char *index)
{
    return sync_client_try(client, request_document(index, PROBE_ID)).status == 403;
}

static bool forbids_index(struct sync_client *client, const char *index)
{
    const struct verdict write = send_probe(client, index);
    return (write.is_forbidden && write.kind != VERDICT_STORED) || forbids_reading(client, index);
}

static bool takes_probe(struct sync_client *client, const char *index, struct error *error)
{
    const struct verdict verdict = send_probe(client, index);
    return verdict_passes_probe(verdict.kind) ||
           FAIL(error,
                "%s; the index must be open and unblocked, and the credentials must have the "
                "right to write to it",
                verdict.error.data);
}

static enum field_match try_field(struct sync_client *client, const char *index, const char *field,
                                  struct error *error)
{
    const struct engine_reply reply = sync_client_send(client, fields_request(index, field));
    return fields_read_reply(&reply, field, error);
}

static bool lacks_pipeline(struct sync_client *client, const char *name)
{
    const struct engine_reply reply =
        sync_client_send(client, request_make("GET", "/_ingest/pipeline/{}", name));
    return reply.status == 404 && text_is(text_trim(reply.body), "{}");
}

static bool may_ask(struct sync_client *client, struct engine_request request, struct error *error)
{
    const struct engine_reply reply = sync_client_send(client, request);
    return reply.status == 404 || reply_check(&reply, error);
}

/* A write to a missing index fails before its right is checked, so the engine is asked instead.
 * One that does not know the question is taken to allow it. */
static bool may_write(struct sync_client *client, const char *name, struct error *error)
{
    struct engine_request request = request_make("POST", "/_security/user/_has_privileges");
    buffer_format(&request.body,
                  "{\"index\":[{\"names\":[%s],\"privileges\":[\"index\",\"delete\"]}]}",
                  member_quote(text_of(name), &client->arena));
    const struct engine_reply reply = sync_client_send(client, request);
    return !text_is(json_member(reply.body, "has_all_requested").raw, "false") ||
           FAIL(error, FORBIDDEN ": the credentials may not write to %s", name);
}

/* A setting that does not exist is refused after the right is checked. */
static bool try_journal(struct sync_client *client, const char *name, struct error *error)
{
    const struct engine_reply made =
        sync_client_send(client, request_creation(name, TEXT("{\"settings\":{\"bulkhop\":0}}")));
    return (made.status == 400 || reply_check(&made, error)) &&
           may_ask(client, request_make("GET", "/{}/_alias", name), error) &&
           may_ask(client, request_document(name, PROBE_ID), error) &&
           may_write(client, name, error) && may_ask(client, request_refresh(name), error);
}

static bool suits_journal(struct sync_client *client, const char *name, struct error *error)
{
    const struct engine_reply reply =
        sync_client_send(client, request_make("GET", "/{}/_mapping", name));
    const struct text fields =
        member_at(members_list(reply.arena, reply.body)->value.raw, "mappings/properties").raw;
    const struct text wanted =
        member_at(text_of(client->engine->journal_definition), "mappings/properties").raw;
    bool is_alike = true;
    MEMBERS_EACH (field, reply.arena, wanted)
        is_alike &= text_equal(json_member(field->value.raw, "type").raw,
                               json_member(json_member(fields, field->name).raw, "type").raw);
    return !reply.ok || (is_alike && json_member(fields, "entries").type == JSON_ABSENT) ||
           FAIL(error, "it is larger and slower, and may not find its entries; delete it while no "
                       "replay or republish is due, and 'run' makes it again");
}

static const char *advise_grant(const char *name, struct arena *arena)
{
    return arena_format(arena,
                        "add this to the role's indices: {\"names\":[\"%s\"],\"privileges\":"
                        "[\"read\",\"write\",\"create_index\",\"view_index_metadata\","
                        "\"maintenance\"]}",
                        name);
}

const struct inspect_calls elasticsearch_inspect = {
    .try_journal = try_journal,
    .suits_journal = suits_journal,
    .advise_grant = advise_grant,
    .scratch_rights =
        "manage, read and write on " SCRATCH_PREFIX "*, and view_index_metadata on the real index",
    .try_pipeline = pipelines_try,
    .forbidden_code = FORBIDDEN,
    .recognise = recognise,
    .describe_index = elasticsearch_describe,
    .try_index = takes_probe,
    .forbids_index = forbids_index,
    .forbids_reading = forbids_reading,
    .try_field = try_field,
    .lacks_pipeline = lacks_pipeline,
    .list_unrepeatable = pipelines_list_unrepeatable,
};
