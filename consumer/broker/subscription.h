/* A consumer on a thread of its own, seen from the event loop. Nothing here blocks. Once a channel
 * is closed or lost, nothing more is heard of it, and nothing meant for it reaches a later one. */
#ifndef BROKER_SUBSCRIPTION_H
#define BROKER_SUBSCRIPTION_H

#include "model/message.h"
#include "settings/settings.h"

/* Called from the loop. Each may give orders. */
struct subscription_listener {
    void (*on_subscribed)(void *context, uint32_t delivery_limit, const char *url);
    /* Takes the messages off the list, and owns them. */
    void (*on_messages)(void *context, struct list *messages);
    void (*on_depth)(void *context, uint32_t ready);
    void (*on_lost)(void *context, const char *error);
    void *context;
};

/* The settings and the log must outlive it. It connects when first opened. */
struct subscription *subscription_create(struct event_base *loop,
                                         const struct broker_settings *broker,
                                         const struct queue_settings *queue, const struct log *log,
                                         const struct subscription_listener *listener);
void subscription_open(struct subscription *subscription);
void subscription_ack(struct subscription *subscription, uint64_t tag, bool multiple);
void subscription_requeue(struct subscription *subscription, uint64_t tag);
void subscription_ask_depth(struct subscription *subscription);
/* Returns every unacked message to the queue. */
void subscription_close(struct subscription *subscription);
/* While held, it reads nothing. The broker puts up with that for 30 s. */
void subscription_hold(struct subscription *subscription, bool held);

/* Begins to disconnect, after the orders already given. */
void subscription_quit(struct subscription *subscription);
/* After quitting. False, with nothing freed, if its thread is still stuck at `deadline`. */
bool subscription_destroy(struct subscription *subscription, int64_t deadline);

#endif
