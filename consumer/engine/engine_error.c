#include "engine/engine_error.h"

#include "common/json/scan.h"

#define WORDS_LIMIT 600

struct text judge_member(struct text object, const char *name, struct arena *arena)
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

struct complaint complaint_parse(int status, struct json_value error, struct arena *arena)
{
    struct complaint complaint = {status, judge_member(error.raw, "code", arena),
                                  judge_member(error.raw, "message", arena)};
    if (complaint.code.size > 0)
        return complaint;
    complaint.code = judge_member(error.raw, "type", arena);
    complaint.reason = judge_member(error.raw, "reason", arena);
    const struct text cause =
        judge_member(json_member(error.raw, "caused_by").raw, "reason", arena);
    if (cause.size > 0)
        complaint.reason =
            text_of(arena_format(arena, "%s: %s", complaint.reason.data, cause.data));
    return complaint;
}

/* A body that is no engine's error is left out: a proxy's page may repeat the request's secrets. */
struct complaint complaint_read(const struct http_reply *reply, struct arena *arena)
{
    if (reply->status == 0)
        return (struct complaint){0, TEXT(""), text_of(arena_string(arena, text_of(reply->error)))};
    const struct json_value error = json_member(reply->body, "error");
    if (error.type == JSON_STRING)
        return (struct complaint){reply->status, TEXT(""),
                                  judge_member(reply->body, "error", arena)};
    return complaint_parse(
        reply->status,
        error.type == JSON_OBJECT ? error : (struct json_value){JSON_OBJECT, reply->body}, arena);
}

struct text complaint_describe(const struct complaint *complaint, struct arena *arena)
{
    struct buffer words = {0};
    if (complaint->status != 0)
        buffer_format(&words, complaint->code.size > 0 ? "%d " : "HTTP %d", complaint->status);
    buffer_append(&words, complaint->code);
    if (words.size > 0 && complaint->reason.size > 0)
        buffer_append(&words, TEXT(": "));
    buffer_append(&words, complaint->reason);
    if (words.size == 0)
        buffer_append(&words, TEXT("the engine gave no reason"));
    const struct text text = {arena_string(arena, buffer_text(&words)), words.size};
    buffer_free(&words);
    return text;
}

bool complaint_is(const struct complaint *complaint, const char *codes)
{
    return text_is_among(complaint->code, codes);
}

bool complaint_says(const struct complaint *complaint, const char *words)
{
    return text_contains(complaint->reason, text_of(words));
}

enum verdict_kind judge_blame(const struct sink_job *job)
{
    return job->alone && !job->probe ? VERDICT_REFUSED : VERDICT_UNCLEAR;
}

enum verdict_kind judge_status(const struct sink_job *job, int status)
{
    switch (status) {
    case 400:
    case 500:
        return VERDICT_UNCLEAR;
    case 413:
        return judge_blame(job) == VERDICT_REFUSED ? VERDICT_REFUSED : VERDICT_TOO_LARGE;
    case 429:
        return VERDICT_THROTTLED;
    default:
        return VERDICT_RETRY;
    }
}

struct verdict judge_nonsense(const struct sink_job *job, const char *what)
{
    return (struct verdict){job->count > 1 ? VERDICT_UNCLEAR : VERDICT_RETRY, text_of(what)};
}
