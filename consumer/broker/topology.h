/* Looking at queues, and declaring what is missing. All of it uses the spare channel. */
#ifndef BROKER_TOPOLOGY_H
#define BROKER_TOPOLOGY_H

#include "broker/link.h"

struct queue_state {
    bool exists;
    uint32_t ready, consumers;
    bool own;                /* It is as bulkhop would declare it. */
    uint32_t delivery_limit; /* 0 if it never drops a message. */
};

/* Fills in `exists`, `ready` and `consumers`. */
bool topology_look(struct link *link, const char *name, struct queue_state *state,
                   struct error *error);
bool topology_has_exchange(struct link *link, const char *name, bool *exists, struct error *error);
/* The keys with which the queue is to be bound to its exchange. */
struct strings topology_binding_keys(const struct queue_settings *queue, bool own);

/* The single steps. */
bool topology_declare(struct link *link, const struct queue_settings *queue, struct error *error);
bool topology_ensure_exchange(struct link *link, const char *name, const char *type,
                              amqp_table_t arguments, struct error *error);
bool topology_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                   struct error *error);
bool topology_unbind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error);
/* A missing queue is no failure. */
bool topology_delete(struct link *link, const char *name, struct error *error);
/* Declares a queue that only this connection may have, and that ends with it. */
bool topology_lock(struct link *link, const char *name, struct error *error);
/* Whether a queue that exists is known to let a consumer of higher priority take over. */
bool topology_hands_over(struct link *link, const struct queue_settings *queue, bool *hands_over,
                         struct error *error);

/* These fill in all of `state`. With `declare`, they make what is missing, and fail if they cannot;
 * without, they change nothing. broker.declare = false overrules it. */
bool topology_queue(struct link *link, const struct queue_settings *queue, bool declare,
                    struct queue_state *state, struct error *error);
bool topology_dead_queue(struct link *link, const struct queue_settings *queue, bool declare,
                         struct queue_state *state, struct error *error);

#endif
