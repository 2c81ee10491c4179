/* What `bulkhop check` looks at. Each finding is a line on standard output. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "engine/inspect.h"
#include "settings/declarations.h"
#include "settings/writes.h"

enum finding {
    FINDING_FINE,
    FINDING_WARNING, /* A delivery promise may be broken. */
    FINDING_PROBLEM, /* `run` would not work. */
};

/* Fill in the first two members, and zero the rest. */
struct check {
    const struct settings *settings;
    const struct engine *engine;
    size_t problems;
    struct sync_client *client; /* During check_engine, like the next. */
    struct buffer visited;      /* The name of each index that has been looked at. */
};

/* Fails, with nothing printed, if a mapping does not compile. */
bool check_settings(struct check *check, struct error *error);
void check_broker(struct check *check);
void check_engine(struct check *check);

PRINTF_LIKE(3, 4)
void check_report(struct check *check, enum finding finding, const char *format, ...);

/* changes.c: what ends the promises of partial updates and `where`. */
void check_changes(struct check *check, const struct queue_settings *queue);

/* index.c: whether the queues' writes suit an index, or any that matches a pattern, and whether
 * `where` can match its fields there. Returns whether any write goes through the index's default
 * pipeline. */
bool check_index_suits(struct check *check, const char *index, const struct index_facts *facts);

/* Whether the queue can use the engine's own versions. An update carries no version and raises the
 * stored one, after which the engine would drop newer writes. */
static inline bool check_allows_versions(const struct check *check,
                                         const struct queue_settings *queue)
{
    return check->engine->has_versions && !writes_name_op(queue, "update");
}

static inline bool check_has_versions(const struct check *check, const struct queue_settings *queue)
{
    return writes_have_version_field(queue) ||
           (check_allows_versions(check, queue) &&
            text_of(queue->mapping.shape.version.text).size > 0);
}

/* A queue's shards have the same settings, and no document in common: the first speaks for all. */
static inline bool check_skips_queue(const struct queue_settings *queue)
{
    return queue->shards > 1 && queue != queue->first_shard;
}

#endif
