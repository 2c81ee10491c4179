#include "common/os/loop.h"

#include <signal.h>

#include "common/os/clock.h"

/* libevent's default clock is too coarse for a batch's timer. */
struct event_base *loop_create(void)
{
    struct event_config *config = memory_require(event_config_new());
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *loop = memory_require(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}

void loop_add_signal_once(struct event *event)
{
    struct sigaction action;
    evsignal_add(event, NULL);
    sigaction(event_get_signal(event), NULL, &action);
    action.sa_flags |= (int)SA_RESETHAND;
    sigaction(event_get_signal(event), &action, NULL);
}

bool loop_has_had_signal(const struct event *event)
{
    struct sigaction action;
    sigaction(event_get_signal(event), NULL, &action);
    return action.sa_handler == SIG_DFL;
}

void loop_do_nothing(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

void loop_turn(struct event_base *loop, int64_t duration)
{
    struct event *timer = memory_require(evtimer_new(loop, loop_do_nothing, NULL));
    const struct timeval delay = clock_timeval(duration);
    evtimer_add(timer, &delay);
    event_base_loop(loop, EVLOOP_ONCE);
    event_free(timer);
}

void loop_pause(struct event_base *loop, int64_t duration)
{
    for (const int64_t end = clock_now() + duration; clock_now() < end;)
        loop_turn(loop, end - clock_now());
}
