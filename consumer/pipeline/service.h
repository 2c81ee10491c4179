/* The pipelines of all queues on one loop, from start to shutdown. */
#ifndef PIPELINE_SERVICE_H
#define PIPELINE_SERVICE_H

#include "settings/settings.h"

/* Runs until SIGTERM or SIGINT, or with `until_empty` until every queue is drained. False if the
 * settings cannot work. It ends the process itself on a second signal, or if a thread is stuck. */
bool service_run(const struct settings *settings, bool until_empty, struct error *error);

#endif
