/* For the tests of the engines' formats. JSON in them has ' for ", to spare the backslashes. */
#ifndef TESTS_REPLIES_H
#define TESTS_REPLIES_H

#include "engine/reply.h"
#include "unit.h"

static inline struct text quoted(const char *json, struct arena *arena)
{
    char *copy = arena_string(arena, text_of(json));
    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return text_of(copy);
}

/* Status 0 stands for no reply at all. */
static inline struct engine_reply reply_with(int status, struct text body, struct arena *arena)
{
    return reply_read(
        &(struct http_reply){.status = status, .error = "connection refused", .body = body}, arena);
}

static inline struct engine_reply reply_of(int status, const char *body, struct arena *arena)
{
    return reply_with(status, quoted(body, arena), arena);
}

static inline void assert_verdict(struct verdict verdict, enum verdict_kind kind, const char *reply)
{
    if (verdict.kind != kind)
        fail_msg("expected verdict %d, got %d, for <%s>", (int)kind, (int)verdict.kind, reply);
    if (!verdict_is_done(kind) && verdict.error.size == 0)
        fail_msg("the verdict gives no reason, for <%s>", reply);
}

#endif
