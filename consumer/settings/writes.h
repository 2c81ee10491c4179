/* What the settings alone tell about a queue's writes. */
#ifndef SETTINGS_WRITES_H
#define SETTINGS_WRITES_H

#include "settings/settings.h"

struct target {
    struct text name;
    bool is_prefix; /* A message chooses the rest of the name. */
};

/* The mapping as a rule leaves it. */
struct shape_settings writes_overlay(const struct shape_settings *usual,
                                     const struct shape_settings *rule);
/* Whether the op is always skip or park. */
bool writes_nothing(const struct shape_settings *shape);
/* Whether the op is always delete. */
bool writes_only_deletes(const struct shape_settings *shape);
/* Steps through the shapes that write: each rule's, and then the mapping's own. `position` starts
 * at 0. */
bool writes_next_shape(const struct queue_settings *queue, size_t *position,
                       struct shape_settings *shape);
/* Whether the template is that word, or falls back on it, as {header.op|'index'} does. */
bool writes_name(struct template_source source, const char *word);
/* Whether writes_name is true of the op of any shape. */
bool writes_name_op(const struct queue_settings *queue, const char *op);

/* A name in keep, drop or set that probably misses the nested field that was meant; or NULL. */
const char *writes_find_doubtful_name(const struct queue_settings *queue);
#define DOUBTFUL_NAME_ADVICE                                                                       \
    "is looked for at the top of the document; for a nested field write a pointer from there, "    \
    "such as /a/b"

/* Steps through the indexes that the mapping and its rules name. `position` starts at 0. */
bool writes_next_target(const struct queue_settings *queue, size_t *position,
                        struct target *target);
bool writes_name_index(const struct queue_settings *queue);
bool writes_all_name_index(const struct settings *settings);
bool writes_may_reach(const struct queue_settings *queue, const struct sink_settings *sink,
                      const char *index);
/* The same, whatever sink.indexes allows. */
bool writes_may_name(const struct queue_settings *queue, struct text index);
bool writes_any_may_reach(const struct settings *settings, const char *index);
bool writes_may_share_index(const struct queue_settings *a, const struct queue_settings *b);
bool writes_reach_several_indexes(const struct queue_settings *queue);
/* Whether any write can have an id of the publisher's choosing, and so can overwrite another. */
bool writes_have_ids(const struct queue_settings *queue);
/* Whether such a write can be without a version, and so can land over a newer one. */
bool writes_may_undo(const struct queue_settings *queue);
/* With `by_engine`, also versions that the engine keeps. */
bool writes_may_have_versions(const struct queue_settings *queue, bool by_engine);

/* Where several queues have a backlog for one index, the order in which to write them: an update
 * that skips a missing document must not pass the write that makes it. */
enum writes_turn {
    TURN_MAKES,
    TURN_MAKES_AND_NEEDS,
    TURN_NEEDS,
    TURN_COUNT,
};

enum writes_turn writes_find_turn(const struct queue_settings *queue);

#endif
