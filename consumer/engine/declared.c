#include "engine/declared.h"

#include <stdlib.h>

void creation_start(struct creation wanted)
{
    struct creation *creation = memory_alloc(sizeof(*creation));
    *creation = wanted;
    list_append(&wanted.sink->creations, &creation->link);
    sink_engine(wanted.sink)->declared->create(creation);
}

void creation_send(struct creation *creation, const char *method, const char *path,
                   struct text json, http_done_fn *done)
{
    struct buffer body = {0};
    if (json.size > 0)
        buffer_append(&body, json);
    client_send(creation->sink->client,
                &(struct client_request){method, path, "application/json",
                                         json.size > 0 ? &body : NULL, done, .context = creation});
}

void creation_free(struct creation *creation)
{
    const struct declared_calls *calls = sink_engine(creation->sink)->declared;
    list_remove(&creation->link);
    if (creation->state != NULL && calls->free_state != NULL)
        calls->free_state(creation->state);
    arena_free(&creation->arena);
    free(creation);
}

void creation_finish(struct creation *creation, bool made)
{
    if (made)
        LOG(creation->sink->log, LOG_INFO, "index created", FIELD_STRING("name", creation->index),
            FIELD_STRING("definition", creation->declaration->path));
    creation->done(creation->context, creation,
                   (struct verdict){VERDICT_STORED, .error = TEXT("")});
    creation_free(creation);
}

static void end(struct creation *creation, struct verdict verdict)
{
    if (verdict.kind == VERDICT_INDEX_DOWN)
        verdict.error = text_of(arena_format(&creation->arena, "cannot create %s from %s: %.*s",
                                             creation->index, creation->declaration->path,
                                             (int)verdict.error.size, verdict.error.data));
    creation->done(creation->context, creation, verdict);
    creation_free(creation);
}

void creation_fail(struct creation *creation, enum verdict_kind kind,
                   const struct engine_error *failure)
{
    end(creation,
        (struct verdict){kind, .error = engine_error_describe(failure, &creation->arena)});
}

/* It is never a message's fault. */
void creation_fail_by(struct creation *creation, const struct http_reply *reply)
{
    const struct engine_error failure = engine_error_read(reply, &creation->arena);
    const int status = reply->status;
    const bool is_own = status == 400 || status == 403 || status == 413 || status == 500;
    end(creation,
        (struct verdict){is_own ? VERDICT_INDEX_DOWN : VERDICT_RETRY,
                         status / 100 == 2 ? TEXT("the engine's reply is not the one asked for")
                                           : engine_error_describe(&failure, &creation->arena),
                         .retry_after = reply->retry_after});
}
