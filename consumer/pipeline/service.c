#include "pipeline/service.h"

#include <signal.h>
#include <stdlib.h>

#include "common/clock.h"
#include "pipeline/pipeline.h"

/* How shutdown.timeout is spent, in percent: writing, then awaiting what is in flight, then
 * closing the connections. */
#define WRITING_SHARE 80
#define AWAITING_SHARE 90
#define CLOSING_SHARE 97

struct service {
    const struct settings *settings;
    struct event_base *loop;
    struct pipeline **pipelines;
    size_t count, running;
    int64_t signalled_at; /* 0 until then. */
};

static int64_t share(const struct service *service, int64_t percent)
{
    return service->settings->shutdown_timeout / 100 * percent;
}

static void on_stopped(void *context)
{
    struct service *service = context;
    if (--service->running == 0)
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
    if (service->signalled_at != 0)
        exit_at_once(signal_number);
    signal(SIGTERM, exit_at_once);
    signal(SIGINT, exit_at_once);
    LOG(&service->settings->log, LOG_INFO, "stopping",
        FIELD_STRING("signal", signal_number == SIGTERM ? "SIGTERM" : "SIGINT"));
    service->signalled_at = clock_now();
    for (size_t i = 0; i < service->count; i++)
        pipeline_stop(service->pipelines[i], service->signalled_at + share(service, WRITING_SHARE));
    const struct timeval patience = clock_timeval(share(service, AWAITING_SHARE));
    event_base_loopexit(service->loop, &patience);
}

static bool create_pipelines(struct service *service, bool until_empty, struct error *error)
{
    const struct settings *settings = service->settings;
    for (; service->count < settings->queue_count; service->count++) {
        const struct pipeline_options options = {settings, &settings->queues[service->count],
                                                 until_empty, on_stopped, service};
        service->pipelines[service->count] = pipeline_create(service->loop, &options, error);
        if (service->pipelines[service->count] == NULL)
            return false;
    }
    service->running = service->count;
    return true;
}

static void destroy_pipelines(struct service *service)
{
    const int64_t began = service->signalled_at != 0 ? service->signalled_at : clock_now();
    for (size_t i = 0; i < service->count; i++)
        pipeline_quit(service->pipelines[i]);
    for (size_t i = 0; i < service->count; i++) {
        if (pipeline_destroy(service->pipelines[i], began + share(service, CLOSING_SHARE)))
            continue;
        LOG(&service->settings->log, LOG_WARN,
            "stopped without closing: the broker does not answer");
        _Exit(EXIT_SUCCESS);
    }
}

static struct event *watch_signal(struct service *service, int signal_number)
{
    struct event *event =
        memory_require(evsignal_new(service->loop, signal_number, on_signal, service));
    evsignal_add(event, NULL);
    return event;
}

/* libevent's default clock is too coarse for a batch's timer. */
static struct event_base *create_loop(void)
{
    struct event_config *config = memory_require(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = memory_require(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}

bool service_run(const struct settings *settings, bool until_empty, struct error *error)
{
    struct service service = {
        .settings = settings,
        .loop = create_loop(),
        .pipelines = memory_zeroed(settings->queue_count, sizeof(struct pipeline *)),
    };
    struct event *signals[] = {watch_signal(&service, SIGTERM), watch_signal(&service, SIGINT)};
    const bool created = create_pipelines(&service, until_empty, error);
    if (created)
        event_base_dispatch(service.loop);
    if (service.running > 0)
        LOG(&settings->log, LOG_WARN, "out of time; unacked messages go back to their queue");
    destroy_pipelines(&service);
    if (created)
        LOG(&settings->log, LOG_INFO, "stopped");

    for (size_t i = 0; i < COUNT_OF(signals); i++)
        event_free(signals[i]);
    free(service.pipelines);
    event_base_free(service.loop);
    return created;
}
