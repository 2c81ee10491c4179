/* A consumer on a thread of its own, seen from the event loop. Nothing here blocks. Once a channel
 * is closed or lost, nothing more is heard of it, and nothing meant for it reaches a later one. */
#ifndef BROKER_CONSUME_SUBSCRIPTION_H
#define BROKER_CONSUME_SUBSCRIPTION_H

#include <event2/event.h>

#include "broker/consume/consumer.h"

struct channel_facts {
    uint32_t delivery_limit; /* As in struct queue_state. */
    int64_t linger_time;     /* See link_linger_time. */
    bool has_others;         /* The queue had consumers when the connection was made. */
    /* It is known to have had none just before this subscription; and no message either. */
    bool is_alone, was_empty;
};

/* Called from the loop. Each callback may give orders. */
struct subscription_listener {
    void (*on_subscribed)(void *context, const struct channel_facts *facts, const char *url);
    void (*on_declared)(void *context); /* Needed only for a paused queue. */
    /* Takes the messages off the list, and owns them. */
    void (*on_messages)(void *context, struct list *messages);
    void (*on_answer)(void *context, const struct leader_answer *answer);
    void (*on_counted)(void *context, const struct queue_state *state);
    void (*on_lost)(void *context, enum consumer_fault fault, const char *error);
    void *context;
};

/* Starts the thread, which connects at the first subscription_open. `terms` and `listener` are
 * copied; `broker` and `log` must outlive the subscription. `last` is optional: it is read now, and
 * brought up to date by subscription_destroy. */
struct subscription *
subscription_start(struct event_base *loop, const struct broker_settings *broker,
                   const struct subscription_terms *terms, const struct log *log,
                   const struct subscription_listener *listener, struct last_channel *last);
/* Whether messages have been read that the loop has yet to finish with. */
bool subscription_is_delivering(const struct subscription *subscription);
/* Leads to on_subscribed, to on_declared if the terms say `paused`, or to on_lost. */
void subscription_open(struct subscription *subscription);
/* `count` is how many messages the ack or nack covers. */
void subscription_ack(struct subscription *subscription, uint64_t tag, bool multiple, size_t count);
void subscription_requeue(struct subscription *subscription, uint64_t tag, size_t count);
/* Leads to an on_answer with this `now` or a later one. */
void subscription_call_leader(struct subscription *subscription, int64_t now);
/* Once the acks are applied, returns every unacked message to the queue. */
void subscription_close(struct subscription *subscription);
/* The same, but on_counted then says what is in the queue; or on_lost, why that is unknown. Until
 * then the channel may still be heard of, but takes no orders. */
void subscription_close_and_count(struct subscription *subscription);

/* Begins to disconnect, after the orders already given. */
void subscription_quit(struct subscription *subscription);
/* After quitting. False, with nothing freed, if the thread is still stuck at `deadline`. */
bool subscription_destroy(struct subscription *subscription, int64_t deadline);

#endif
