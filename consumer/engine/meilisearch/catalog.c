/* Two indexes trade names, and every change is a task. */
#include "common/json/scan.h"
#include "common/json/write.h"
#include "common/os/clock.h"
#include "common/os/loop.h"
#include "engine/meilisearch/definition.h"
#include "engine/meilisearch/parts.h"
#include "engine/meilisearch/poller.h"

#define STOPPING_PATIENCE SECOND

struct wait {
    struct sync_client *client;
    struct task_poller poller;
    const char *harmless; /* The code with which the task may fail. */
    struct error *error;
    int64_t seen_at;
    size_t misses; /* Polls that failed since then. */
    bool ended, good;
};

static bool on_news(void *context, const struct task_news *news)
{
    struct wait *wait = context;
    if (news->state == TASK_RUNNING) {
        wait->seen_at = clock_now();
        wait->misses = 0;
        wait->ended =
            wait->client->stopping && wait->seen_at - wait->poller.began_at >= STOPPING_PATIENCE;
        error_set(wait->error, "stopped by a signal while the engine was busy; run this again");
    } else {
        wait->good = news->state == TASK_SUCCEEDED ||
                     engine_error_is(&news->failure, wait->harmless) ||
                     engine_error_tell(&news->failure, wait->error);
        wait->ended =
            news->state != TASK_UNSEEN ||
            !sync_client_may_retry(wait->client, &news->failure, ++wait->misses, wait->seen_at);
    }
    return !wait->ended;
}

static bool await_task(struct sync_client *client, const struct sync_reply *receipt,
                       const char *harmless, struct error *error)
{
    struct arena arena = {0};
    struct error cause = {"the reply names no task"};
    struct wait wait = {client,
                        {client->client, .on_news = on_news, &wait},
                        harmless,
                        &cause,
                        .seen_at = clock_now()};
    wait.ended = !tasks_read_receipt(&receipt->http, &wait.poller.task, &arena);
    if (!wait.ended)
        task_poller_start(&wait.poller, client->loop);
    while (!wait.ended)
        loop_turn(client->loop, SECOND);
    task_poller_free(&wait.poller);
    arena_free(&arena);
    return wait.good || FAIL(error, "%s", cause.text);
}

static bool run_task(struct sync_client *client, const char *method, const char *path,
                     struct text json, const char *harmless, struct error *error)
{
    const struct sync_reply receipt = sync_client_call(client, method, path, json, error);
    return receipt.ok && await_task(client, &receipt, harmless, error);
}

static bool look(struct catalog *catalog, const char *name, struct index_look *found,
                 struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply =
        sync_client_get(client, sync_client_path(client, "/indexes/{}", name), error);
    *found = (struct index_look){name, reply.ok, .identity = "", .description = TEXT("")};
    if (!reply.ok)
        return engine_error_is(&reply.failure, "index_not_found");
    found->description = text_of(arena_string(&client->arena, reply.body));
    found->identity = reply_member(reply.body, "createdAt", &client->arena).data;
    return found->identity[0] != '\0' ||
           FAIL(error, "the engine does not say when %s was made", name);
}

static bool count(struct catalog *catalog, const char *name, int64_t *number, struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply = sync_client_get(
        client, sync_client_path(client, "/indexes/{}/documents?limit=0", name), error);
    return reply.ok && (text_to_integer(json_member(reply.body, "total").raw, number) ||
                        FAIL(error, "the engine does not say how many documents %s has", name));
}

/* `key` is JSON. */
static bool create_empty(struct catalog *catalog, const char *name, struct text key,
                         struct error *error)
{
    struct buffer body = {0};
    buffer_append_byte(&body, '{');
    json_write_string_member(&body, "uid", text_of(name));
    json_write_raw_member(&body, "primaryKey", key.size > 0 ? key : TEXT("null"));
    buffer_append_byte(&body, '}');
    const bool good = run_task(catalog->client, "POST", "/indexes", buffer_text(&body),
                               "index_already_exists", error);
    buffer_free(&body);
    return good;
}

static bool patch_settings(struct sync_client *client, const char *name, struct text settings,
                           struct error *error)
{
    return run_task(client, "PATCH", sync_client_path(client, "/indexes/{}/settings", name),
                    settings, "", error);
}

static bool create(struct catalog *catalog, const char *name, const struct index_look *old,
                   struct text definition, bool declared, struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct text key = json_member(definition, "primaryKey").raw;
    struct sync_reply reply = {.ok = true, TEXT("{}")};
    struct buffer inherited = {0}, given = {0};
    const bool inherits = old->exists && !declared;
    if (inherits)
        reply = sync_client_get(client, sync_client_path(client, "/indexes/{}/settings", old->name),
                                error);
    const bool good =
        reply.ok && definition_split(definition, reply.body, &inherited, &given, error) &&
        create_empty(catalog, name,
                     key.size > 0 ? key : json_member(old->description, "primaryKey").raw, error) &&
        (!inherits || patch_settings(client, name, buffer_text(&inherited), error)) &&
        (definition.size == 0 || patch_settings(client, name, buffer_text(&given), error));
    buffer_free(&inherited);
    buffer_free(&given);
    return good;
}

static const char *retired_name(struct catalog *catalog, const struct index_look *old,
                                const char *target)
{
    (void)catalog, (void)old;
    return target;
}

/* Swapping twice undoes it, so this is never resent. A key that is limited to some indexes cannot
 * see the task; but tasks run in order, so the next record is written after it. */
static enum change_result swap(struct catalog *catalog, const struct index_look *old,
                               const char *target, struct error *error)
{
    struct sync_client *client = catalog->client;
    if (!old->exists && !create_empty(catalog, old->name, TEXT(""), error))
        return CHANGE_REFUSED;
    const char *body =
        arena_format(&client->arena, "[{\"indexes\":[\"%s\",\"%s\"]}]", old->name, target);
    const struct sync_reply reply = sync_client_try(client, "POST", "/swap-indexes", text_of(body));
    if (sync_reply_check(&reply, error) && await_task(client, &reply, "", error))
        return CHANGE_ACCEPTED;
    error_prefix(error, "POST /swap-indexes");
    return catalog_read_failure(&reply);
}

static bool drop(struct catalog *catalog, const char *name, struct error *error)
{
    return run_task(catalog->client, "DELETE",
                    sync_client_path(catalog->client, "/indexes/{}", name), TEXT(""),
                    "index_not_found", error);
}

static bool read_record(struct catalog *catalog, const char *id, struct text *json,
                        struct revision *revision, struct error *error)
{
    struct sync_client *client = catalog->client;
    const struct sync_reply reply = sync_client_get(
        client, sync_client_path(client, "/indexes/{}/documents/{}", catalog->records_index, id),
        error);
    *revision = (struct revision){.exists = reply.ok};
    *json = reply.ok ? reply.body : TEXT("");
    return sync_reply_is_ok_or(reply, "index_not_found document_not_found");
}

/* The id is the record's member "index". No write here can have a condition. */
static bool write_record(struct catalog *catalog, const char *id, struct record_change *change,
                         struct error *error)
{
    (void)id;
    return run_task(catalog->client, change->merge ? "PUT" : "POST",
                    sync_client_path(catalog->client, "/indexes/{}/documents?primaryKey=index",
                                     catalog->records_index),
                    change->json, "", error);
}

const struct catalog_calls meilisearch_catalog = {
    look, count, create, swap, retired_name, drop, read_record, write_record, .block = NULL,
};
