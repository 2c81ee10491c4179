#include "pipeline/service.h"

#include <signal.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/descriptors.h"
#include "common/os/loop.h"

/* How shutdown.timeout is spent, in percent: writing, then awaiting what is in flight, then
 * closing the connections. */
#define WRITING_SHARE 80
#define AWAITING_SHARE 90
#define CLOSING_SHARE 97

/* A queue's threads, its HTTP client and its two first connections; and the process's own. */
#define QUEUE_DESCRIPTORS 8
#define OTHER_DESCRIPTORS 24
#define ADMIN_DESCRIPTORS 80

static int64_t share(const struct service *service, int64_t percent)
{
    return service->settings->shutdown_timeout / 100 * percent;
}

static bool is_stopped(const struct service *service)
{
    for (size_t i = 0; i < service->count; i++)
        if (!pipeline_look(service->pipelines[i]).stopped)
            return false;
    return true;
}

/* The background lane gets the engine only while no live queue is using it. */
static void share_engine(const struct service *service)
{
    const struct queue_settings *queues = service->settings->queues;
    bool busy = false;
    for (size_t i = 0; i < service->count && !busy; i++)
        busy = queues[i].lane == LANE_LIVE && pipeline_look(service->pipelines[i]).writing;
    for (size_t i = 0; i < service->count; i++)
        if (queues[i].lane == LANE_BACKGROUND)
            pipeline_yield(service->pipelines[i], busy);
}

static const char *find_failure(const struct service *service)
{
    const char *failure = NULL;
    for (size_t i = 0; i < service->count && failure == NULL; i++)
        failure = pipeline_look(service->pipelines[i]).failure;
    return failure;
}

static void stop(struct service *service)
{
    if (service->stopping_since != 0)
        return;
    service->stopping_since = clock_now();
    for (size_t i = 0; i < service->count; i++)
        pipeline_stop(service->pipelines[i],
                      service->stopping_since + share(service, WRITING_SHARE));
    const struct timeval patience = clock_timeval(share(service, AWAITING_SHARE));
    event_base_loopexit(service->loop, &patience);
}

static void on_change(void *context)
{
    struct service *service = context;
    if (find_failure(service) != NULL)
        stop(service);
    share_engine(service);
    if (is_stopped(service))
        event_base_loopbreak(service->loop);
}

/* Whatever the loop is doing, a second signal must not wait for it. */
static void exit_at_once(int signal_number)
{
    (void)signal_number;
    _Exit(EXIT_FAILURE);
}

static void on_signal(evutil_socket_t signal_number, short what, void *context)
{
    struct service *service = context;
    (void)what;
    if (service->signalled)
        exit_at_once(signal_number);
    signal(SIGTERM, exit_at_once);
    signal(SIGINT, exit_at_once);
    LOG(&service->settings->log, LOG_INFO, "stopping",
        FIELD_STRING("signal", signal_number == SIGTERM ? "SIGTERM" : "SIGINT"));
    service->signalled = true;
    stop(service);
}

static struct event *watch_signal(struct service *service, int signal_number)
{
    struct event *event =
        memory_require(evsignal_new(service->loop, signal_number, on_signal, service));
    evsignal_add(event, NULL);
    return event;
}

static bool reserve_descriptors(const struct settings *settings, struct error *error)
{
    const size_t least = OTHER_DESCRIPTORS + settings->queue_count * QUEUE_DESCRIPTORS;
    size_t most = least + (settings->admin.listen != NULL ? ADMIN_DESCRIPTORS : 0);
    for (size_t i = 0; i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        const bool fetches = queue->mapping.shape.fetch.text != NULL;
        most +=
            (size_t)(queue->batch.in_flight + (fetches ? 2 + queue->mapping.fetch.concurrency : 0));
    }
    const size_t limit = descriptors_reserve(2 * most);
    if (limit < least)
        return FAIL(
            error, "%zu queues need up to %zu open files, and %zu are allowed; " DESCRIPTORS_ADVICE,
            settings->queue_count, most, limit);
    if (limit < most)
        LOG(&settings->log, LOG_WARN, "open files may run out; " DESCRIPTORS_ADVICE,
            FIELD_NUMBER("allowed", limit), FIELD_NUMBER("wanted", most));
    return true;
}

bool service_create(struct service *service, const struct settings *settings, bool until_empty,
                    struct error *error)
{
    *service = (struct service){
        settings, loop_create(),
        .pipelines = memory_zeroed(settings->queue_count, sizeof(struct pipeline *))};
    service->signals[0] = watch_signal(service, SIGTERM);
    service->signals[1] = watch_signal(service, SIGINT);
    if (!reserve_descriptors(settings, error))
        return false;
    for (; service->count < settings->queue_count; service->count++) {
        const struct pipeline_options options = {settings, &settings->queues[service->count],
                                                 until_empty, .on_change = on_change, service};
        service->pipelines[service->count] = pipeline_create(service->loop, &options, error);
        if (service->pipelines[service->count] == NULL)
            return false;
    }
    return true;
}

bool service_run(struct service *service, struct error *error)
{
    event_base_dispatch(service->loop);
    if (!is_stopped(service))
        LOG(&service->settings->log, LOG_WARN,
            "out of time; unacked messages go back to their queue");
    const char *failure = find_failure(service);
    return failure == NULL || FAIL(error, "%s", failure);
}

bool service_destroy(struct service *service)
{
    const int64_t began = service->stopping_since != 0 ? service->stopping_since : clock_now();
    for (size_t i = 0; i < service->count; i++)
        pipeline_quit(service->pipelines[i]);
    for (size_t i = 0; i < service->count; i++) {
        if (pipeline_destroy(service->pipelines[i], began + share(service, CLOSING_SHARE)))
            continue;
        LOG(&service->settings->log, LOG_WARN,
            "stopped without closing: the broker does not answer");
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(service->signals); i++)
        event_free(service->signals[i]);
    free(service->pipelines);
    event_base_free(service->loop);
    return true;
}
