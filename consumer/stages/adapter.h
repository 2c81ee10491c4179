/* The stages' real outside: a sink, HTTP for downloads, the event loop, the clock and the log. */
#ifndef STAGES_ADAPTER_H
#define STAGES_ADAPTER_H

#include "common/net/http.h"
#include "common/os/log.h"
#include "mapping/mapper.h"
#include "stages/stages.h"

/* Builds the chain, with a sink of its own. `shared` is as for http_create. `mapper` and `log` must
 * outlive the stages. NULL if a setting cannot be used. */
struct stages *stages_open(struct event_base *loop, const struct http *shared,
                           struct mapper *mapper, const struct log *log,
                           const struct stages_options *options, struct error *error);

#endif
