#include "engine/engine_error.h"

#include "common/json/scan.h"

#define WORDS_LIMIT 600

struct text reply_member(struct text object, const char *name, struct arena *arena)
{
    const struct json_value value = json_member(object, name);
    if (value.type == JSON_ABSENT || value.type == JSON_NULL)
        return TEXT("");
    struct buffer scratch = {0};
    struct text text = json_text(value, &scratch);
    text.size = SMALLER(text.size, WORDS_LIMIT);
    text.data = arena_string(arena, text);
    buffer_free(&scratch);
    return text;
}

struct engine_error engine_error_parse(int status, struct json_value error, struct arena *arena)
{
    struct engine_error failure = {status, reply_member(error.raw, "code", arena),
                                   reply_member(error.raw, "message", arena)};
    if (failure.code.size > 0)
        return failure;
    failure.code = reply_member(error.raw, "type", arena);
    failure.reason = reply_member(error.raw, "reason", arena);
    const struct text cause =
        reply_member(json_member(error.raw, "caused_by").raw, "reason", arena);
    if (cause.size > 0)
        failure.reason = text_of(arena_format(arena, "%s: %s", failure.reason.data, cause.data));
    return failure;
}

/* A body that is no engine's error is left out: a proxy's page may repeat the request's secrets. */
struct engine_error engine_error_read(const struct http_reply *reply, struct arena *arena)
{
    if (reply->status == 0)
        return (struct engine_error){0, TEXT(""),
                                     text_of(arena_string(arena, text_of(reply->error)))};
    const struct json_value error = json_member(reply->body, "error");
    if (error.type == JSON_STRING)
        return (struct engine_error){reply->status, TEXT(""),
                                     reply_member(reply->body, "error", arena)};
    return engine_error_parse(
        reply->status,
        error.type == JSON_OBJECT ? error : (struct json_value){JSON_OBJECT, reply->body}, arena);
}

struct text engine_error_describe(const struct engine_error *failure, struct arena *arena)
{
    struct buffer words = {0};
    if (failure->status != 0)
        buffer_format(&words, failure->code.size > 0 ? "%d " : "HTTP %d", failure->status);
    buffer_append(&words, failure->code);
    if (words.size > 0 && failure->reason.size > 0)
        buffer_append(&words, TEXT(": "));
    buffer_append(&words, failure->reason);
    if (words.size == 0)
        buffer_append(&words, TEXT("the engine gave no reason"));
    const struct text text = {arena_string(arena, buffer_text(&words)), words.size};
    buffer_free(&words);
    return text;
}

bool engine_error_tell(const struct engine_error *failure, struct error *error)
{
    struct arena arena = {0};
    error_set(error, "%s", engine_error_describe(failure, &arena).data);
    arena_free(&arena);
    return false;
}

bool engine_error_is(const struct engine_error *failure, const char *codes)
{
    return text_is_among(failure->code, codes);
}

bool engine_error_says(const struct engine_error *failure, const char *words)
{
    return text_contains(failure->reason, text_of(words));
}
