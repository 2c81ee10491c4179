/* Polls the servers every few seconds, on a thread and a connection of its own. */
#ifndef ADMIN_POLLER_H
#define ADMIN_POLLER_H

#include <event2/event.h>

#include "admin/servers.h"

/* The settings must outlive the poller. */
struct poller *poller_create(struct event_base *loop, const struct settings *settings);
/* NULL until the first poll has ended. The result is good until the loop next runs. */
const struct server_state *poller_latest(const struct poller *poller);
void poller_quit(struct poller *poller);
/* After quitting. False, with nothing freed, if the thread is still busy at `deadline`. */
bool poller_destroy(struct poller *poller, int64_t deadline);

#endif
