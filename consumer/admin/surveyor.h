/* Takes a survey every few seconds, on a thread and a connection of its own. */
#ifndef ADMIN_SURVEYOR_H
#define ADMIN_SURVEYOR_H

#include "admin/survey.h"

/* The settings must outlive it. */
struct surveyor *surveyor_create(struct event_base *loop, const struct settings *settings);
/* NULL until the first is taken. Good until the loop next runs. */
const struct survey *surveyor_latest(const struct surveyor *surveyor);
/* False, with nothing freed, if its thread is still waiting for a server at `deadline`. */
bool surveyor_destroy(struct surveyor *surveyor, int64_t deadline);

#endif
