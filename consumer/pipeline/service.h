/* The pipelines of all queues on one loop, from start to shutdown. Between service_create and
 * service_destroy, each set of settings has its service_start, service_run and service_end. */
#ifndef PIPELINE_SERVICE_H
#define PIPELINE_SERVICE_H

#include "pipeline/pipeline.h"

/* Others may read the members, between service_start and service_end. */
struct service {
    const struct settings *settings;
    struct event_base *loop;
    struct http *http; /* The pipelines share its connections. */
    struct pipeline **pipelines;
    struct neighbours *neighbours;
    struct journal *journal; /* NULL if the settings have none. */
    struct list claims;
    size_t count;
    struct event *terminate, *interrupt, *hangup, *deadline;
    int64_t stopping_since; /* 0 until the service stops. */
    bool until_empty, signalled;
    bool reloading; /* The service stops only to start again. */
    struct {
        uint64_t stored, skipped, parked;
    } totals; /* Messages, of every service_run that has returned. */
    struct queue_history *histories;
    struct arena arena; /* Owns `histories`. */
    void (*on_hangup)(void *context);
    void *context;
};

/* `on_hangup` is called from the loop for SIGHUP, unless the process is about to exit. */
void service_create(struct service *service, bool until_empty, void (*on_hangup)(void *context),
                    void *context);
/* Whether service_start would succeed with `settings`, and their secret files can be read. */
bool service_check(const struct service *service, const struct settings *settings,
                   struct error *error);
/* May raise a queue's prefetch, and lower its fetch_concurrency. False if the settings cannot work.
 * Call service_end either way. */
bool service_start(struct service *service, struct settings *settings, struct error *error);
/* Runs until SIGTERM, SIGINT or service_reload, or with `until_empty` until every queue is drained.
 * A second signal ends the process. False if a queue cannot be consumed at all, which stops the
 * others too; or if `until_empty` leaves one undrained. */
bool service_run(struct service *service, struct error *error);
/* Drains, after which service_run returns with `reloading` set. */
void service_reload(struct service *service);
/* Whether the service is stopping for good, and not for a reload. */
bool service_is_exiting(const struct service *service);
/* False if a thread is stuck: then the process should exit at once. SIGTERM or SIGINT meanwhile can
 * clear `reloading`. */
bool service_end(struct service *service);
void service_destroy(struct service *service);

#endif
