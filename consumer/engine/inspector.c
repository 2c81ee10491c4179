#include "engine/inspector.h"

#include <stdlib.h>

#include "common/json/scan.h"
#include "common/net/url.h"
#include "engine/engine_error.h"
#include "engine/sink_call.h"
#include "engine/sync_client.h"

struct inspector {
    struct event_base *loop;
    struct sink *sink;
    struct log log;
    struct arena arena;
    struct dialogue dialogue;
    struct verdict verdict;
};

struct inspector *inspector_create(const struct sink_settings *settings, struct error *error)
{
    struct inspector *inspector = memory_zeroed(1, sizeof(*inspector));
    inspector->loop = memory_require(event_base_new());
    inspector->sink = sink_create(inspector->loop, settings, &inspector->log, error);
    if (inspector->sink == NULL) {
        inspector_destroy(inspector);
        return NULL;
    }
    inspector->dialogue =
        (struct dialogue){inspector->loop, inspector->sink->client, .patience = 0};
    return inspector;
}

void inspector_destroy(struct inspector *inspector)
{
    if (inspector->sink != NULL)
        sink_destroy(inspector->sink);
    dialogue_free(&inspector->dialogue);
    event_base_free(inspector->loop);
    arena_free(&inspector->arena);
    free(inspector);
}

static bool is_meilisearch(const struct inspector *inspector)
{
    return inspector->sink->settings->engine == ENGINE_MEILISEARCH;
}

/* Tries each node. With a `body`, it is a POST. Returns the status. */
static int ask(struct inspector *inspector, const char *path, const char *body)
{
    return dialogue_insist(&inspector->dialogue, body ? "POST" : "GET", path, text_of(body));
}

static bool complain(struct inspector *inspector, const char *advice, struct error *error)
{
    const struct complaint complaint =
        complaint_read(&inspector->dialogue.reply, &inspector->arena);
    if (complaint.status == 0)
        advice = "is the engine running, and are the host, port and scheme of sink.url, and "
                 "sink.tls, right?";
    else if (complaint.status == 401)
        advice = "check sink.username and sink.password, or sink.api_key";
    return FAIL(error, "%s; %s", complaint_describe(&complaint, &inspector->arena).data, advice);
}

static struct text member(struct inspector *inspector, struct text object, const char *name)
{
    return judge_member(object, name, &inspector->arena);
}

/* Empty unless Elasticsearch or OpenSearch answered. */
static struct text root_version(struct inspector *inspector, enum engine *engine)
{
    const struct text version = json_member(inspector->dialogue.reply.body, "version").raw;
    *engine = text_is(member(inspector, version, "distribution"), "opensearch")
                  ? ENGINE_OPENSEARCH
                  : ENGINE_ELASTICSEARCH;
    return member(inspector, version, "number");
}

static bool answers_as_meilisearch(struct inspector *inspector)
{
    return ask(inspector, "/health", NULL) == 200 &&
           text_is(member(inspector, inspector->dialogue.reply.body, "status"), "available");
}

static bool identify_meilisearch(struct inspector *inspector, const char **name,
                                 struct error *error)
{
    enum engine engine;
    *name = engine_name(ENGINE_MEILISEARCH);
    if (answers_as_meilisearch(inspector))
        return ask(inspector, meilisearch_backend.greeting_path, NULL) == 200 ||
               complain(inspector, "sink.api_key must be right, and allow tasks.get", error);
    if (inspector->dialogue.reply.status != 0 && ask(inspector, "/", NULL) == 200 &&
        root_version(inspector, &engine).size > 0)
        return FAIL(error, "this is %s, not Meilisearch; correct sink.engine or sink.url",
                    engine_name(engine));
    return complain(inspector, "this does not look like Meilisearch; check sink.url", error);
}

static bool identify_elasticsearch(struct inspector *inspector, const char **name,
                                   struct error *error)
{
    enum engine engine;
    const int status = ask(inspector, "/", NULL);
    const struct text version = root_version(inspector, &engine);
    if (version.size == 0)
        complain(inspector, "this does not look like Elasticsearch or OpenSearch; check sink.url",
                 error);
    *name = version.size > 0
                ? arena_format(&inspector->arena, "%s %s", engine_name(engine), version.data)
                : "an engine that does not show its version";
    if (version.size > 0)
        return true;
    if (status != 0 && answers_as_meilisearch(inspector))
        return FAIL(error,
                    "this is Meilisearch; set sink.engine to meilisearch, or correct sink.url");
    return status == 403;
}

bool inspector_identify(struct inspector *inspector, const char **description, struct error *error)
{
    const char *name;
    const bool good = is_meilisearch(inspector) ? identify_meilisearch(inspector, &name, error)
                                                : identify_elasticsearch(inspector, &name, error);
    const char *url = client_url(inspector->sink->client);
    *description = arena_format(&inspector->arena, "%s at %s", name, url);
    return good || (inspector->dialogue.reply.status != 0 && FAIL_IN(error, "%s", url));
}

/* A payload that is not JSON is refused after the key is checked, and makes no task. */
static bool try_meilisearch_index(struct inspector *inspector, const char *index,
                                  struct index_facts *facts, struct error *error)
{
    struct arena *arena = &inspector->arena;
    const int status = ask(inspector, arena_format(arena, "/indexes/%s", index), NULL);
    const struct text key = member(inspector, inspector->dialogue.reply.body, "primaryKey");
    *facts =
        (struct index_facts){.exists = status != 404, .primary_key = key.size ? key.data : NULL};
    if (ask(inspector, arena_format(arena, "/indexes/%s/documents", index), "?") != 400)
        return complain(inspector, "sink.api_key must allow documents.add on this index", error);
    return ask(inspector, arena_format(arena, "/indexes/%s/documents/delete-batch", index), "?") ==
               400 ||
           complain(inspector, "sink.api_key must allow documents.delete on this index", error);
}

static void keep_verdict(void *context, void *token, const struct verdict *verdicts)
{
    struct inspector *inspector = context;
    (void)token;
    inspector->verdict = verdicts[0];
    inspector->verdict.error.data = arena_string(&inspector->arena, verdicts[0].error);
    event_base_loopbreak(inspector->loop);
}

static bool try_elasticsearch_index(struct inspector *inspector, const char *index,
                                    struct index_facts *facts, struct error *error)
{
    struct buffer path = {0};
    buffer_append_byte(&path, '/');
    url_append_escaped(&path, text_of(index));
    buffer_append(&path, TEXT("/_settings/index.translog.durability?flat_settings=true"));
    *facts = (struct index_facts){.exists = ask(inspector, buffer_string(&path), NULL) != 404};
    facts->async_translog = text_contains(inspector->dialogue.reply.body, TEXT(":\"async\"")) ||
                            text_contains(inspector->dialogue.reply.body, TEXT(":\"ASYNC\""));
    buffer_free(&path);

    const struct operation probe = operation_probe(text_of(index), TEXT(""));
    sink_start(inspector->sink,
               &(struct sink_job){(const struct operation *[]){&probe}, 1, .alone = true,
                                  .probe = true, keep_verdict, inspector});
    event_base_dispatch(inspector->loop);
    return verdict_passes_probe(inspector->verdict.kind) ||
           FAIL(error,
                "%s; the index must be open and unblocked, and the credentials must have the "
                "right to write to it",
                inspector->verdict.error.data);
}

bool inspector_try_index(struct inspector *inspector, const char *index, struct index_facts *facts,
                         struct error *error)
{
    return is_meilisearch(inspector) ? try_meilisearch_index(inspector, index, facts, error)
                                     : try_elasticsearch_index(inspector, index, facts, error);
}

bool inspector_backlog(struct inspector *inspector, int64_t *tasks, struct error *error)
{
    const char *description;
    *tasks = -1;
    if (!is_meilisearch(inspector))
        return inspector_identify(inspector, &description, error) ||
               ask(inspector, "/", NULL) == 404; /* A proxy may pass on only the indexes' paths. */
    return (ask(inspector, "/tasks?statuses=enqueued,processing&limit=1", NULL) == 200 &&
            text_to_integer(json_member(inspector->dialogue.reply.body, "total").raw, tasks)) ||
           complain(inspector, "cannot count the tasks", error);
}
