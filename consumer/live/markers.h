/* A marker is a message that consumers skip. Whoever receives one knows that the messages which
 * were in the queue before it, at its priority, have been delivered. */
#ifndef LIVE_MARKERS_H
#define LIVE_MARKERS_H

#include "runtime/runtime.h"

/* No one marker is last everywhere. RabbitMQ 4.3 serves priorities strictly, and takes none to mean
 * 4; 4.0 serves a high and a normal line in turns. So one marker goes at each extreme, and the one
 * that comes later is behind all the queue's messages. */
#define MARKER_HIGH UINT8_MAX
#define MARKER_LOW 0

struct end_markers {
    const char *high, *low;
};

/* Publishes the marker, and awaits the broker's confirm. A failure ends the runtime's connection.
 */
bool markers_send(struct runtime *runtime, const char *queue, const char *marker, uint8_t priority,
                  int64_t deadline, struct error *error);
/* The same with a new marker, which is returned and lives as long as the runtime; or NULL. */
const char *markers_send_new(struct runtime *runtime, const char *queue, uint8_t priority,
                             int64_t deadline, struct error *error);
bool markers_mark_end(struct runtime *runtime, const char *queue, int64_t deadline,
                      struct end_markers *markers, struct error *error);
/* For a queue with `count` messages and no consumer. If all are markers of a wait, they are taken
 * out. If not, or on any failure, all stay. */
void markers_withdraw(struct runtime *runtime, const char *queue, uint32_t count);

#endif
