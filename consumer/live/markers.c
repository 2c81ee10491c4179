#include "live/markers.h"

#include <inttypes.h>

bool markers_send(struct runtime *runtime, const char *queue, const char *marker, uint8_t priority,
                  int64_t deadline, struct error *error)
{
    struct publisher *publisher = &runtime->publisher;
    if (!runtime_connect(runtime, error))
        return false;
    struct buffer header = {0};
    attribute_append_string(&header, ATTRIBUTE_HEADER, MARKER_HEADER, text_of(marker));
    const struct outgoing message = {.exchange = "",
                                     .routing_key = text_of(queue),
                                     .body = TEXT("{}"),
                                     .attributes = buffer_text(&header),
                                     .priority = &priority};
    publisher->deadline = SMALLER(deadline, clock_now() + runtime->settings->broker.timeout);
    publisher_begin_group(publisher);
    const bool good =
        publisher_send(publisher, &message, error) && publisher_confirm(publisher, error);
    buffer_free(&header);
    if (good)
        return true;
    link_drop(&publisher->link); /* An alarm would block an orderly close too. */
    publisher_close(publisher);
    return FAIL_IN(error, "cannot publish a marker to %s", queue);
}

const char *markers_send_new(struct runtime *runtime, const char *queue, uint8_t priority,
                             int64_t deadline, struct error *error)
{
    const char *marker =
        arena_format(&runtime->arena, "%s/%" PRId64, runtime->process, clock_wall());
    return markers_send(runtime, queue, marker, priority, deadline, error) ? marker : NULL;
}

bool markers_mark_end(struct runtime *runtime, const char *queue, int64_t deadline,
                      struct end_markers *markers, struct error *error)
{
    return (markers->high = markers_send_new(runtime, queue, MARKER_HIGH, deadline, error)) !=
               NULL &&
           (markers->low = markers_send_new(runtime, queue, MARKER_LOW, deadline, error)) != NULL;
}
