/* The settings, once loaded. table.c says what each one means. A string that is not set is NULL.
 * Durations are microseconds, and sizes bytes. */
#ifndef SETTINGS_SETTINGS_H
#define SETTINGS_SETTINGS_H

#include "common/base/arena.h"
#include "common/os/log.h"
#include "settings/broker.h"
#include "settings/queue.h"
#include "settings/sink.h"

struct admin_settings {
    const char *listen;
    int64_t interval;
};

struct settings {
    struct broker_settings broker;
    struct sink_settings sink;
    struct admin_settings admin;
    const char *records_index;
    struct log log;
    int64_t shutdown_timeout;
    struct queue_settings defaults; /* What a queue has if it overrides nothing. */
    struct queue_settings *queues;
    size_t queue_count;
    struct arena arena; /* Owns all of the above. */
};

/* What a command uses. Only those settings are required. */
enum settings_need {
    NEED_BROKER = 1,
    NEED_SINK = 2,
    NEED_QUEUE = 4,
    NEED_INDEX = 8,
    NEED_ALL = 15,
    NEED_MAPPING =
        16, /* As NEED_INDEX, but the mapping may name no index, and no definition is read. */
};

struct settings_flag {
    const char *spelling; /* Such as "--index", for errors. */
    struct text name;
    const char *value;
};

struct settings_sources {
    const char *file;               /* Optional. */
    const char *const *environment; /* "NAME=value", up to a NULL. */
    const struct settings_flag *flags;
    size_t flag_count;
    unsigned needs;
    const struct engine_choice *const *engines; /* Up to a NULL. The first is the default. */
    bool file_only; /* The environment only fills in the file's ${VARIABLES}. */
};

/* Nothing of `sources` is kept. Call settings_free whether or not this succeeds. */
bool settings_load(struct settings *settings, const struct settings_sources *sources,
                   struct error *error);
void settings_free(struct settings *settings);

/* Steps through the queues, and gives NULL after the last. Without any queue it gives the defaults
 * once, since a command such as `preview` needs a mapping but no queue. */
static inline const struct queue_settings *settings_queue_at(const struct settings *settings,
                                                             size_t position)
{
    if (position < settings->queue_count)
        return &settings->queues[position];
    return position == 0 ? &settings->defaults : NULL;
}

/* The reference page, in Markdown. */
void settings_write_reference(const struct engine_choice *const *engines, struct buffer *out);

#endif
