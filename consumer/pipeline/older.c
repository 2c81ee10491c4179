/* The older form of the interface, until its callers have changed. */
#include <stdlib.h>

#include "model/packed.h"
#include "pipeline/parts.h"

struct pipeline *pipeline_create(struct event_base *loop, const struct pipeline_options *options,
                                 struct error *error)
{
    const struct queue_settings *queue = options->queue;
    const struct pipeline_setup setup = {.settings = options->settings,
                                         .queue = queue,
                                         .target = {.index = options->only_index,
                                                    .into = options->into_index,
                                                    .routing = options->routing,
                                                    .diversion = options->diversion,
                                                    .max_rate = queue->max_rate}};
    if (options->fed)
        return pipeline_from_feed(
            loop, &setup, &(struct feed_input){.name = queue->name, .guard = options->guard},
            error);
    struct queue_input input = {.terms = terms_of_queue(queue),
                                .is_copy = options->parking == PARK_READABLE};
    input.terms.declared = NULL;
    input.terms.kind = queue->kind;
    input.terms.delivery_limit = (uint32_t)queue->delivery_limit;
    input.terms.stream = queue->stream_start;
    struct pipeline *pipeline = pipeline_from_queue(loop, &setup, &input, error);
    if (pipeline != NULL && options->markers[0] != NULL)
        pipeline_end_at_markers(pipeline, options->markers[0], options->markers[1]);
    return pipeline;
}

/* Only a repair has a guard, and only a repair packs. */
void pipeline_feed(struct pipeline *pipeline, struct list *messages, bool last)
{
    for (struct list *link;
         pipeline->lease.allows != NULL && (link = list_take(messages)) != NULL;) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        struct text bytes = message_body(message);
        const struct operation operation = operation_unpack(&bytes);
        pipeline_feed_plan(pipeline, plan_of_operation(&operation));
        free(message);
    }
    pipeline_feed_messages(pipeline, messages);
    if (last)
        pipeline_feed_end(pipeline);
}
