/* Consuming one queue over one link, with blocking calls. subscription.h puts it on a thread. */
#ifndef BROKER_CONSUMER_H
#define BROKER_CONSUMER_H

#include "broker/assembler.h"
#include "broker/topology.h"

/* Fill in `queue`, `log` and the link's settings, and zero the rest. */
struct consumer {
    const struct queue_settings *queue;
    const struct log *log;
    struct link link;
    struct assembler assembler;
    struct queue_state state; /* As it was on connecting. */
    bool consuming;
    int64_t quiet_until; /* The broker may still be taking back the last channel's messages. */
    int64_t ghost_until; /* It may still believe in a connection that died. */
    int64_t first_offset, resume_offset; /* In a stream: this channel's, and the next one's. */
};

enum consumer_read {
    CONSUMER_NOTHING,
    CONSUMER_MESSAGE,
    CONSUMER_DEPTH,
    CONSUMER_FAILED,
};

/* Connects and declares if need be. After any failure here, call consumer_disconnect. */
bool consumer_subscribe(struct consumer *consumer, struct error *error);
/* Never waits. The caller owns the message. */
enum consumer_read consumer_read(struct consumer *consumer, struct message **message,
                                 uint32_t *depth, struct error *error);
bool consumer_ack(struct consumer *consumer, uint64_t tag, bool multiple, struct error *error);
bool consumer_requeue(struct consumer *consumer, uint64_t tag, struct error *error);
/* The answer comes from consumer_read, behind the deliveries already on their way. */
bool consumer_ask_depth(struct consumer *consumer, struct error *error);
/* Stands in for reading, while nothing may be read. */
bool consumer_send_heartbeat(struct consumer *consumer, struct error *error);
void consumer_unsubscribe(struct consumer *consumer);
void consumer_disconnect(struct consumer *consumer);

#endif
