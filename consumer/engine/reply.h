/* An engine's reply, its error in the forms that engines send one, and the verdicts on it that are
 * the same on every engine. No I/O. */
#ifndef ENGINE_REPLY_H
#define ENGINE_REPLY_H

#include "common/net/http.h"
#include "engine/job.h"
#include "engine/members.h"

/* From a whole reply, a bulk item or a task. Each text has a NUL after it. */
struct engine_error {
    int status;
    struct text code;   /* The error's `code`, or else its `type`. */
    struct text reason; /* With its cause, if it has one. */
    struct text words;  /* All three, for a person: "400 parse_exception: no such field". */
};

struct engine_reply {
    int status;    /* 0 if no whole reply came. */
    bool ok;       /* The status is 2xx. */
    bool in_doubt; /* The engine may have got the request, and this is not its answer. */
    bool too_large, withheld, timed_out; /* As in struct http_reply, like the next two. */
    int64_t retry_after;
    struct text body;
    struct engine_error failure; /* Of a reply that is ok, it has only the status. */
    const char *advice;  /* What to check after a failed connection or a refused login; or NULL. */
    struct arena *arena; /* Lives as long as the reply, and so suits what is read from it. */
};

/* The texts of these results live in `arena`, except that reply_read borrows the body. */
struct engine_reply reply_read(const struct http_reply *http, struct arena *arena);
struct engine_reply reply_copy(const struct engine_reply *reply, struct arena *arena);
struct engine_error engine_error_parse(int status, struct text json, struct arena *arena);

/* Whether the reply is ok. If it is not, `error` gets the engine's words. */
bool reply_check(const struct engine_reply *reply, struct error *error);
/* Scans a reply that has documents. It fails unless the reply is ok, and is JSON. */
bool reply_scan(const struct engine_reply *reply, const struct json_scan *how, struct error *error);

/* For an error that some operation of the job must have caused. */
enum verdict_kind classify_blame(const struct sink_job *job);
/* For a failure that only its status explains. */
enum verdict_kind classify_status(const struct sink_job *job, int status);
/* For a 2xx reply that is not the one asked for. That is never an operation's fault. */
struct verdict classify_nonsense(const struct sink_job *job, const char *what);

/* The verdict borrows `words`. */
static inline struct verdict classify_as(enum verdict_kind kind, const char *words)
{
    return (struct verdict){.kind = kind, .error = text_of(words)};
}

/* Whether the code is one of `codes`, which are separated by blanks. */
static inline bool engine_error_is(const struct engine_error *failure, const char *codes)
{
    return text_is_among(failure->code, codes);
}

static inline bool engine_error_says(const struct engine_error *failure, const char *words)
{
    return text_contains(failure->reason, text_of(words));
}

/* The engine is away or busy, and has said nothing of the request itself. */
static inline bool engine_error_is_transient(const struct engine_error *failure)
{
    const int status = failure->status;
    return status == 0 || status == 429 || (status >= 502 && status <= 504);
}

static inline bool reply_is_ok_or(struct engine_reply reply, const char *codes)
{
    return reply.ok || engine_error_is(&reply.failure, codes);
}

static inline bool reply_is_json(const struct engine_reply *reply)
{
    return json_scan(reply->body, &(struct json_scan){0}, NULL);
}

#endif
