#include "reindex/tap.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/loop.h"

static void on_subscribed(void *tap, uint32_t delivery_limit, const char *url)
{
    (void)delivery_limit, (void)url;
    ((struct tap *)tap)->subscribed = true;
}

static void on_messages(void *context, struct list *messages)
{
    struct tap *tap = context;
    const struct message *first = CONTAINER_OF(messages->next, struct message, link);
    if (!tap->delivered) {
        tap->tag = first->tag;
        tap->delivered_at = clock_now();
        tap->first_offset = message_stream_offset(first);
    }
    tap->delivered = true;
    message_free_all(messages);
}

static void on_answer(void *context, const struct leader_answer *answer)
{
    struct tap *tap = context;
    tap->asking = false;
    tap->heard = answer->heard;
}

static void on_lost(void *context, enum consumer_fault fault, const char *error)
{
    struct tap *tap = context;
    (void)fault;
    tap->subscribed = false;
    tap->lost = true;
    error_set(&tap->fault, "%s", error);
}

bool tap_open(struct tap *tap, struct event_base *loop, const struct settings *settings,
              const struct queue_settings *queue, struct error *error)
{
    const struct subscription_listener listener = {on_subscribed, on_messages, on_answer,
                                                   NULL,          on_lost,     tap};
    *tap = (struct tap){*queue, .first_offset = -1};
    tap->subscription =
        subscription_create(loop, &settings->broker, &tap->queue, &settings->log, &listener);
    subscription_open(tap->subscription);
    while (!tap->subscribed && !tap->lost)
        loop_turn(loop, SECOND);
    return tap->subscribed || FAIL(error, "%s", tap->fault.text);
}

bool tap_confirm(struct tap *tap, struct event_base *loop)
{
    for (tap->heard = false; !tap->heard && !tap->lost; loop_turn(loop, SECOND)) {
        if (!tap->asking)
            subscription_call_leader(tap->subscription, clock_now());
        tap->asking = true;
    }
    return !tap->lost;
}

void tap_return(struct tap *tap)
{
    subscription_requeue(tap->subscription, tap->tag, 1);
    tap->delivered = false;
}

void tap_close(struct tap *tap)
{
    if (tap->subscription == NULL)
        return;
    subscription_quit(tap->subscription);
    if (!subscription_destroy(tap->subscription, clock_now() + CLOSING_TIME))
        tap_exit_stuck();
    tap->subscription = NULL;
    tap->subscribed = false;
}

void tap_exit_stuck(void)
{
    fputs("bulkhop: the broker does not answer; run this again once it does\n", stderr);
    _Exit(EXIT_FAILURE);
}
