/* What both engines' replies are judged by. No I/O. */
#ifndef ENGINE_ENGINE_ERROR_H
#define ENGINE_ENGINE_ERROR_H

#include "engine/sink.h"

/* An engine's error, from a whole reply, a bulk item or a task. */
struct complaint {
    int status;
    struct text code;   /* Elasticsearch's `type`, or Meilisearch's `code`. */
    struct text reason; /* With its cause, if it has one. */
};

/* The texts of these results live in `arena`. */
struct complaint complaint_read(const struct http_reply *reply, struct arena *arena);
struct complaint complaint_parse(int status, struct json_value error, struct arena *arena);
struct text complaint_describe(const struct complaint *complaint, struct arena *arena);
/* A member of an object as text, in `arena`. Empty if it is absent or null. */
struct text judge_member(struct text object, const char *name, struct arena *arena);

/* Whether the code is one of `codes`, which are separated by blanks. */
bool complaint_is(const struct complaint *complaint, const char *codes);
bool complaint_says(const struct complaint *complaint, const char *words);

/* For an error that some operation of the job must have caused. */
enum verdict_kind judge_blame(const struct sink_job *job);
/* For a failure that only its status explains. */
enum verdict_kind judge_status(const struct sink_job *job, int status);
/* For a 2xx reply that is not the one asked for. That is never an operation's fault. */
struct verdict judge_nonsense(const struct sink_job *job, const char *what);

#endif
