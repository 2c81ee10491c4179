/* The stages' real outside: a sink, HTTP for downloads, the event loop, the clock and the log. */
#ifndef STAGES_ADAPTER_H
#define STAGES_ADAPTER_H

#include "common/net/http.h"
#include "common/os/log.h"
#include "stages/stages.h"

/* An outside with a sink of its own, which cannot download. `shared` is as for http_create.
 * `settings` and `log` must outlive it. NULL if a setting cannot be used. */
struct outside *adapter_open(struct event_base *loop, const struct http *shared,
                             const struct sink_settings *settings, const struct log *log,
                             struct error *error);
/* Builds the chain on an outside that can. What `options` points to must outlive the stages. */
struct stages *stages_open(struct event_base *loop, const struct http *shared,
                           const struct log *log, const struct stages_options *options,
                           struct error *error);
/* Opens the journal's writer on such an outside. `journal` is NULL if the settings have none. */
bool adapter_open_journal(struct event_base *loop, const struct http *shared,
                          const struct settings *settings, struct journal **journal,
                          struct error *error);

#endif
