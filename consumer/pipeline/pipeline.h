/* One queue into the engine: joins broker, mapping, batch core and sink on the event loop. */
#ifndef PIPELINE_PIPELINE_H
#define PIPELINE_PIPELINE_H

#include "settings/settings.h"

struct pipeline_options {
    const struct settings *settings; /* Both must outlive the pipeline. */
    const struct queue_settings *queue;
    bool until_empty;
    void (*on_stopped)(void *context); /* Called once, from the loop. */
    void *context;
};

/* It starts with the loop. NULL if the settings cannot work. */
struct pipeline *pipeline_create(struct event_base *loop, const struct pipeline_options *options,
                                 struct error *error);
/* Takes no more messages, writes those it holds until `deadline`, and returns the rest. */
void pipeline_stop(struct pipeline *pipeline, int64_t deadline);
/* Begins to disconnect, whatever is in flight. The loop must not run again. */
void pipeline_quit(struct pipeline *pipeline);
/* After quitting. False if a thread is still stuck at `deadline`; then the process should exit. */
bool pipeline_destroy(struct pipeline *pipeline, int64_t deadline);

#endif
