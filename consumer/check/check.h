/* What `bulkhop check` looks at. Each finding is a line on standard output. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "engine/catalog.h"
#include "engine/inspect.h"
#include "settings/declarations.h"
#include "settings/writes.h"
#include "source/input.h"

enum finding {
    FINDING_FINE,
    FINDING_WARNING, /* A delivery promise may be broken. */
    FINDING_PROBLEM, /* `run` would not work. */
};

/* One shape of a queue's writes. */
struct use {
    const struct queue_settings *queue;
    struct shape_settings shape;
    struct target target;
};

struct check {
    const struct settings *settings;
    const struct engine *engine;
    struct use *uses; /* Of all the queues, in their order. */
    size_t use_count;
    bool is_quiet;          /* Prints no finding. */
    struct buffer problems; /* The words of each, and a NUL after them. */
    size_t problem_count;
    struct catalog catalog; /* While the engine is looked at. */
    struct arena arena;
};

/* `settings` must outlive the check. */
struct check check_begin(const struct settings *settings);
void check_free(struct check *check);

/* Fails, with nothing printed, if a mapping does not compile. */
bool check_settings(struct check *check, struct error *error);
void check_broker(struct check *check);
/* Returns whether it answers. */
bool check_engine(struct check *check);
/* What would become of the messages in the file, or in "-", if they came to that queue. */
void check_sample(struct check *check, const struct queue_settings *queue, struct input *input,
                  const char *path, bool offline);
/* The part of check_engine that finds why writes would wait. It reads no definition. */
void check_writes(struct check *check, struct sync_client *client);
/* Whether the journal can be made, written and read. The error has any grant that is missing. */
bool check_try_journal(struct sync_client *client, struct error *error);

/* The rest is for the files of this folder. */

PRINTF_LIKE(3, 4)
void check_report(struct check *check, enum finding finding, const char *format, ...);

/* One name serves for all the settings' indexes, so that any later check finds what is left. */
const char *check_name_scratch(struct check *check);

#define WITHOUT_TEMPLATES "tried without the index templates, which the engine does not show"

#define WHERE_IS_UNORDERED                                                                         \
    "a where has no place in the order of other writes, and can miss or undo them; use one "       \
    "ordered queue"

#define DELETES_ARE_FORGOTTEN                                                                      \
    "a delete's version is forgotten after index.gc_deletes, and then an older write brings the "  \
    "document back"

/* changes.c: what ends the promises of one queue's partial updates and `where`. */
void check_changes(struct check *check, const struct queue_settings *queue);
/* journal.c */
void check_journal(struct check *check);
void check_lane(struct check *check, const struct queue_settings *queue);
/* proxy.c */
void check_proxies(struct check *check);
/* sharing.c: what ends the promises between the writes to one index. */
void check_sharing(struct check *check);

/* What the queues' writes are held against: an index, the indexes of a pattern, or a definition. */
struct examined {
    const char *index;   /* As the settings name it. */
    const char *scratch; /* For a definition: the index that was made from it. Else NULL. */
    const char *shown;
    struct index_facts facts;
    bool is_partial; /* The scratch index lacks what the templates would give the real one. */
    bool awaits_definition; /* It is declared, but is not known to be as declared. */
};

/* index.c: whether the writes suit the subject, and whether `where` can match its fields there. */
void check_suits(struct check *check, const struct examined *subject);
void check_translog(struct check *check, const struct examined *subject);

/* pipelines.c */
void check_pipeline(struct check *check, const char *name, const char *whose);
/* Whether the pipelines exist that the subject gives to the writes. */
void check_own_pipelines(struct check *check, const struct examined *subject);
void check_piped_updates(struct check *check, const struct examined *subject);

/* definition.c. Returns whether the index exists, and is as declared. */
bool check_matches(struct check *check, const char *index,
                   const struct index_declaration *declaration);
/* Tries it in a scratch index. `live` is the index that it declares; NULL for a pattern. */
void check_definition(struct check *check, const struct index_declaration *declaration,
                      const struct examined *live);

/* uses.c */

/* As writes_next_shape, and then the actions of the format bulk, which may name any index. */
bool use_next(const struct queue_settings *queue, size_t *position, struct use *use);
/* `index` may be a pattern too: logs-{/day} may reach logs-*, and also logs-2026. */
bool use_may_reach(const struct use *use, const char *index);
/* Whether the use's index is that very name or pattern. */
bool use_names(const struct use *use, const char *index);
bool use_has_op(const struct use *use, const char *op);
/* Whether it writes under ids of the publisher's choosing. A `where` alone does not. */
bool use_has_ids(const struct use *use);
/* Whether it is an update of the document with the message's id. */
bool use_updates_by_id(const struct use *use);
/* Whether it reads before it writes, on an engine that cannot write on a condition. */
bool use_looks_up(const struct use *use);

enum versioning {
    VERSIONED_NOT,
    VERSIONED_BY_ENGINE,
    VERSIONED_BY_FIELD,
};

enum versioning use_versioning(const struct use *use, const struct engine *engine);
/* Whether a background lane dates its writes, so that they give way to live ones. */
bool use_is_dated_by_lane(const struct use *use, const struct check *check);

/* What a queue's uses come to. */
struct habits {
    bool lacks_versions;  /* In some write that has an id. */
    bool allows_versions; /* Setting mapping.version would mend that. */
    bool has_where;
};

struct habits use_sum_up(const struct queue_settings *queue, const struct engine *engine);

/* A queue's shards have the same settings, and no document in common: the first speaks for all. */
static inline bool check_skips_queue(const struct queue_settings *queue)
{
    return queue->shards > 1 && queue != queue->first_shard;
}

#endif
