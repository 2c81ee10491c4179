/* A declared index and its alias are made by one request, under a name that every process would
 * choose, so only one succeeds. */
#include "common/json/write.h"
#include "common/net/url.h"
#include "engine/elasticsearch/definition.h"
#include "engine/elasticsearch/parts.h"

#define MAX_GENERATIONS 100

struct progress {
    int generation;
    struct engine_error refusal; /* Of the last try. */
};

static void look(struct creation *creation);

static void send_about(struct creation *creation, const char *method, const char *index,
                       const char *rest, struct text json, http_done_fn *done)
{
    struct buffer path = {0};
    buffer_append_byte(&path, '/');
    url_append_escaped(&path, text_of(index));
    buffer_append(&path, text_of(rest));
    creation_send(creation, method, buffer_string(&path), json, done);
    buffer_free(&path);
}

/* Whatever the refusal, the cause may be that another process was first. */
static void on_put(void *context, const struct http_reply *reply)
{
    struct creation *creation = context;
    struct progress *progress = creation->state;
    if (reply->status / 100 == 2 && json_member(reply->body, "acknowledged").type != JSON_ABSENT) {
        creation->is_alias = creation->declaration->is_fixed;
        creation_finish(creation, true);
    } else if (reply->status == 400 || reply->status == 500) {
        progress->refusal = engine_error_read(reply, &creation->arena);
        look(creation);
    } else {
        creation_fail_by(creation, reply);
    }
}

/* An alias can have one write index only, so not even a late request can give it a second. */
static void put(struct creation *creation)
{
    struct progress *progress = creation->state;
    const char *name = creation->index;
    struct buffer body = {0};
    definition_write_declared(creation->declaration->definition, &body);
    progress->generation++;
    if (creation->declaration->is_fixed) {
        body.size--;
        json_write_raw_member(&body, "aliases", TEXT("{"));
        json_write_raw_member(&body, name, TEXT("{\"is_write_index\":true}}}"));
        name = arena_format(&creation->arena, "%s-initial-%d", name, progress->generation);
    }
    send_about(creation, "PUT", name, "", buffer_text(&body), on_put);
    buffer_free(&body);
}

static void note_alias(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct creation *creation = context;
    (void)value;
    creation->is_alias |= depth == 3 && json_says(path[2].key, text_of(creation->index));
}

/* A name that is taken by an index without the alias is that of an old one, kept for rollback. */
static void on_look(void *context, const struct http_reply *reply)
{
    struct creation *creation = context;
    const struct progress *progress = creation->state;
    const struct engine_error failure = engine_error_read(reply, &creation->arena);
    if (reply->status == 200 &&
        json_scan(reply->body, &(struct json_scan){note_alias, creation, .depth = 3}, NULL))
        creation_finish(creation, false);
    else if (!engine_error_is(&failure, NO_SUCH_INDEX))
        creation_fail_by(creation, reply);
    else if (progress->generation == 0 ||
             (progress->generation < MAX_GENERATIONS &&
              engine_error_is(&progress->refusal, "resource_already_exists_exception")))
        put(creation);
    else
        creation_fail(creation, VERDICT_INDEX_DOWN, &progress->refusal);
}

static void look(struct creation *creation)
{
    send_about(creation, "GET", creation->index, "/_alias", TEXT(""), on_look);
}

void elasticsearch_create(struct creation *creation)
{
    creation->state = arena_alloc(&creation->arena, 1, sizeof(struct progress));
    look(creation);
}
