/* The event loop, also for code that is written as a sequence of steps. */
#ifndef COMMON_OS_LOOP_H
#define COMMON_OS_LOOP_H

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

/* The caller releases the loop with event_base_free. */
struct event_base *loop_create(void);
/* Like evsignal_add, but the signal's second coming kills the process, even if the loop is held up
 * and has yet to see the first. */
void loop_add_signal_once(struct event *event);
/* Whether that signal has come, for a caller that cannot run the loop. */
bool loop_has_had_signal(const struct event *event);
/* The callback of an event whose coming is all that matters. */
void loop_do_nothing(evutil_socket_t fd, short what, void *context);
/* Handles events until there has been at least one, or `duration` is over. */
void loop_turn(struct event_base *loop, int64_t duration);
/* Handles events for all of `duration`. */
void loop_pause(struct event_base *loop, int64_t duration);

#endif
