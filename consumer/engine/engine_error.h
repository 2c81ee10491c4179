/* An engine's error, in the forms that engines send it. No I/O. */
#ifndef ENGINE_ENGINE_ERROR_H
#define ENGINE_ENGINE_ERROR_H

#include "common/base/arena.h"
#include "common/json/value.h"
#include "common/net/http.h"

/* From a whole reply, a bulk item or a task. */
struct engine_error {
    int status;
    struct text code;   /* Its `code`, or else its `type`. */
    struct text reason; /* With its cause, if it has one. */
};

/* The texts of these results live in `arena`. */
struct engine_error engine_error_read(const struct http_reply *reply, struct arena *arena);
struct engine_error engine_error_parse(int status, struct json_value error, struct arena *arena);
struct text engine_error_describe(const struct engine_error *failure, struct arena *arena);
/* Puts that description in `error`. Always false. */
bool engine_error_tell(const struct engine_error *failure, struct error *error);
/* A member of an object as text, in `arena`. Empty if it is absent or null. */
struct text reply_member(struct text object, const char *name, struct arena *arena);

/* Whether the code is one of `codes`, which are separated by blanks. */
bool engine_error_is(const struct engine_error *failure, const char *codes);
bool engine_error_says(const struct engine_error *failure, const char *words);

#endif
