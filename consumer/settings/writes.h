/* What the settings alone tell about a queue's writes. */
#ifndef SETTINGS_WRITES_H
#define SETTINGS_WRITES_H

#include "settings/settings.h"

struct target {
    struct text name;
    bool is_prefix; /* A message chooses the rest of the name. */
};

/* Steps through the indexes that the mapping and its rules name. `position` starts at 0. */
bool writes_next_target(const struct queue_settings *queue, size_t *position,
                        struct target *target);
bool writes_may_reach(const struct queue_settings *queue, const struct sink_settings *sink,
                      const char *index);
bool writes_may_share_index(const struct queue_settings *a, const struct queue_settings *b);
/* Whether any can have an id of the publisher's choosing, and so can overwrite another. */
bool writes_have_ids(const struct queue_settings *queue);

#endif
