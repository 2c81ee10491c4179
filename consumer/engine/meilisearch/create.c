/* The task that gives a declared index its settings also creates it, and its primary key comes
 * last. So one that has a key is complete, and one that has none has never held a document. */
#include "common/json/scan.h"
#include "common/json/write.h"
#include "engine/meilisearch/definition.h"
#include "engine/meilisearch/parts.h"
#include "engine/meilisearch/poller.h"

struct progress {
    struct task_poller poller;
    bool has_set_settings, is_setting_key;
};

static void on_enqueued(void *context, const struct http_reply *reply);

/* Index names have been checked to need no escaping. */
static const char *make_path(struct creation *creation, const char *before, const char *after)
{
    return arena_format(&creation->arena, "%s%s%s", before, creation->index, after);
}

static void set_settings(struct creation *creation)
{
    struct buffer settings = {0};
    struct error ignored;
    definition_write_settings(creation->declaration->definition, &settings, &ignored);
    ((struct progress *)creation->state)->has_set_settings = true;
    creation_send(creation, "PATCH", make_path(creation, "/indexes/", "/settings"),
                  buffer_text(&settings), on_enqueued);
    buffer_free(&settings);
}

static void set_key(struct creation *creation)
{
    const struct text key =
        reply_member(creation->declaration->definition, "primaryKey", &creation->arena);
    struct buffer body = {0};
    buffer_append_byte(&body, '{');
    json_write_string_member(&body, "primaryKey",
                             key.size > 0 ? key : text_of(creation->sink->settings->primary_key));
    buffer_append_byte(&body, '}');
    ((struct progress *)creation->state)->is_setting_key = true;
    creation_send(creation, "PATCH", make_path(creation, "/indexes/", ""), buffer_text(&body),
                  on_enqueued);
    buffer_free(&body);
}

static bool on_news(void *context, const struct task_news *news)
{
    struct creation *creation = context;
    const struct progress *progress = creation->state;
    if (news->state == TASK_RUNNING)
        return true;
    if (news->state != TASK_SUCCEEDED &&
        !engine_error_is(&news->failure, "index_primary_key_already_exists"))
        creation_fail(creation, news->state == TASK_FAILED ? VERDICT_INDEX_DOWN : VERDICT_RETRY,
                      &news->failure);
    else if (progress->is_setting_key)
        creation_finish(creation, progress->has_set_settings);
    else
        set_key(creation);
    return false;
}

static void on_enqueued(void *context, const struct http_reply *reply)
{
    struct creation *creation = context;
    struct task_poller *poller = &((struct progress *)creation->state)->poller;
    task_poller_free(poller);
    *poller = (struct task_poller){creation->sink->client, .on_news = on_news, creation};
    if (tasks_read_receipt(reply, &poller->task, &creation->arena))
        task_poller_start(poller, creation->sink->loop);
    else
        creation_fail_by(creation, reply);
}

/* Settings that fail leave an index with the defaults behind. Any other keeps those that it has. */
static void on_last_task(void *context, const struct http_reply *reply)
{
    struct creation *creation = context;
    const struct json_value tasks = json_member(reply->body, "results");
    const struct outline_member *last = outline_list(&creation->arena, tasks.raw);
    if (reply->status != 200 || tasks.type != JSON_ARRAY)
        creation_fail_by(creation, reply);
    else if (last->name == NULL ||
             json_says(json_member(last->value.raw, "status").raw, TEXT("succeeded")))
        set_key(creation);
    else
        set_settings(creation);
}

static void on_look(void *context, const struct http_reply *reply)
{
    struct creation *creation = context;
    const struct engine_error failure = engine_error_read(reply, &creation->arena);
    const enum json_type key = json_member(reply->body, "primaryKey").type;
    if (reply->status == 200 && key == JSON_STRING)
        creation_finish(creation, false);
    else if (reply->status == 200 && key == JSON_NULL)
        creation_send(creation, "GET",
                      make_path(creation, "/tasks?types=settingsUpdate&limit=1&indexUids=", ""),
                      TEXT(""), on_last_task);
    else if (engine_error_is(&failure, "index_not_found"))
        set_settings(creation);
    else
        creation_fail_by(creation, reply);
}

void meilisearch_create(struct creation *creation)
{
    creation->state = arena_alloc(&creation->arena, 1, sizeof(struct progress));
    creation_send(creation, "GET", make_path(creation, "/indexes/", ""), TEXT(""), on_look);
}

void meilisearch_free_creation(void *progress)
{
    task_poller_free(&((struct progress *)progress)->poller);
}
