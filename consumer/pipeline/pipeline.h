/* One source of messages into the engine: joins broker, mapping, batch core and sink on the event
 * loop. */
#ifndef PIPELINE_PIPELINE_H
#define PIPELINE_PIPELINE_H

#include <event2/event.h>

#include "pipeline/diverter.h"
#include "pipeline/stats.h"
#include "settings/settings.h"

enum parking_rule {
    PARK_ALL,
    PARK_READABLE, /* A body that no mapping could read is skipped: another consumer parks it. */
    PARK_IN_PLACE, /* The source keeps its messages, so they are only logged and counted. */
};

/* All that it points to must outlive the pipeline. */
struct pipeline_options {
    const struct settings *settings;
    const struct queue_settings *queue;
    bool until_empty;
    bool paused; /* It only declares its queue. */
    bool fed;    /* Messages come from pipeline_feed, and the broker is not used. */
    bool packed; /* Their bodies are packed operations, and need no mapping. */
    bool quiet;  /* It logs only trouble, unless the level is debug. */
    enum parking_rule parking;
    const char *only_index, *into_index; /* Optional: write one index's operations to another. */
    const char *routing;                 /* Optional: for those of them that have none. */
    const char *markers[2];              /* Optional: take nothing once both have come. */
    const struct diversion *diversion;   /* Optional: takes the engine's place. */
    struct http_guard guard;             /* Optional: whether a fed one may write now. */
    void (*on_change)(void *context);    /* Optional: called from the loop after each event. */
    void *context;
    struct last_channel *last_channel; /* Optional: see subscription_create. */
    const struct http *http;           /* Optional: whose connections it shares. */
};

struct pipeline_view {
    const struct queue_settings *queue;
    const struct stats *stats;
    const struct histogram *change_to_stored;
    size_t held;
    int64_t oldest_at;    /* When the oldest message that it holds arrived; or NEVER. */
    int64_t delivered_at; /* The last delivery, or else the subscription. */
    int64_t last_offset;  /* Of the last message of a stream that is held or settled; or -1. */
    bool started;         /* It has subscribed at least once or, if paused, declared its queue. */
    bool subscribed, writing, engine_failing, stopped;
    bool at_end; /* All is settled, up to the markers, the end offset, or the last of a feed. */
    bool hungry; /* It has room for pipeline_feed. */
    const char *failure; /* Why it has stopped itself with its work undone; or NULL. */
};

/* Whether pipeline_create would succeed, for every queue. It starts nothing. */
bool pipeline_check(struct event_base *loop, const struct settings *settings, struct error *error);
/* It starts with the loop. NULL if the settings cannot work. */
struct pipeline *pipeline_create(struct event_base *loop, const struct pipeline_options *options,
                                 struct error *error);
struct pipeline_view pipeline_look(const struct pipeline *pipeline);
/* The age of the oldest unsettled change; -1 if it is not subscribed, and knows of none. It looks
 * at every message held. */
int64_t pipeline_measure_lag(const struct pipeline *pipeline, int64_t now);
/* Takes the messages off the list. `last` says that no more will come. */
void pipeline_feed(struct pipeline *pipeline, struct list *messages, bool last);
/* Takes nothing from this offset of a stream on. */
void pipeline_end_at(struct pipeline *pipeline, int64_t offset);
/* From now on, as with `until_empty`. */
void pipeline_drain(struct pipeline *pipeline);

/* While it yields, it begins no request. */
void pipeline_yield(struct pipeline *pipeline, bool yielding);
/* Takes no more messages, writes those it holds until `deadline`, and returns the rest. */
void pipeline_stop(struct pipeline *pipeline, int64_t deadline);
/* Begins to disconnect, whatever is in flight. The loop must not run until it is destroyed. */
void pipeline_quit(struct pipeline *pipeline);
/* After quitting. False if a thread is still stuck at `deadline`; then the process should exit. */
bool pipeline_destroy(struct pipeline *pipeline, int64_t deadline);

#endif
