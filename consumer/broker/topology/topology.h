/* Looking at queues, and declaring what is missing. All of it uses the spare channel. */
#ifndef BROKER_TOPOLOGY_TOPOLOGY_H
#define BROKER_TOPOLOGY_TOPOLOGY_H

#include "broker/amqp/link.h"

enum presence {
    PRESENCE_MISSING,
    PRESENCE_FOUND,
    PRESENCE_HIDDEN, /* The user may not look. */
};

/* What is known of a queue that exists. */
enum queue_kind {
    KIND_UNKNOWN,
    KIND_CLASSIC,
    KIND_SHARED_QUORUM,
    KIND_SINGLE_ACTIVE_QUORUM,
    KIND_STREAM,
};

struct queue_state {
    bool exists;
    bool hidden;  /* The user may not look at the queue, which is taken to exist. */
    bool prompt;  /* The answer came too soon for the broker to have given up on the leader. */
    bool counted; /* The counts are the leader's. With no leader in reach, the broker says 0 and 0.
                   */
    uint32_t ready, consumers;
    bool own; /* The queue is as bulkhop would declare it. */
    enum queue_kind kind;
    uint32_t delivery_limit; /* 0 if the queue never drops a message. */
};

/* A queue as bulkhop declares it. Users have such queues: a change here makes them foreign. */
struct declaration {
    const char *name;
    enum queue_type type;
    bool single_consumer;
    struct pairs extra; /* Further arguments, which overrule the usual ones. */
    bool usual_limit;   /* Only for recognising the queues of others. */
};

/* Where the messages of the queue `origin` are parked. */
struct dead_queue {
    const char *origin, *name;
    const char *exchange; /* NULL to publish straight to `name`. */
    enum queue_type type;
    bool ready_made;         /* The user provides it, so it is never declared. */
    uint32_t delivery_limit; /* Assumed, unless the queue is found to be bulkhop's own. */
};

/* Of a queue or an exchange. */
struct amqp_name {
    char text[UINT8_MAX + 1];
};

/* A name that would be too long is cut short. */
struct amqp_name topology_extend_name(const char *name, const char *suffix);
struct declaration topology_declaration_of(const struct queue_settings *queue);
struct dead_queue topology_dead_queue_of(const struct queue_settings *queue);

/* Fills in `state` as far as the counts. To act on a count, use count.h. */
bool topology_look(struct link *link, const char *name, struct queue_state *state,
                   struct error *error);
bool topology_find_exchange(struct link *link, const char *name, enum presence *presence,
                            struct error *error);
/* The keys with which the queue is to be bound to its exchange. */
struct strings topology_binding_keys(const struct queue_settings *queue, bool own);

/* The single steps. */
bool topology_declare_queue(struct link *link, const struct declaration *declaration,
                            struct error *error);
/* A queue that goes when this connection does. */
bool topology_declare_exclusive(struct link *link, const char *name, struct error *error);
bool topology_ensure_exchange(struct link *link, const char *name, const char *type,
                              amqp_table_t arguments, struct error *error);
bool topology_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                   struct error *error);
bool topology_unbind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error);
/* A missing queue is no failure. */
bool topology_delete(struct link *link, const char *name, struct error *error);
/* Fails if a queue that exists is a stream, which keeps no place for a consumer. `state->kind`
 * then says so. */
bool topology_refuse_stream(struct link *link, const char *name, struct queue_state *state,
                            struct error *error);

/* After a look: recognises the queue if it exists, and else declares it if `declare` is set. */
bool topology_prepare(struct link *link, const struct declaration *declaration, bool declare,
                      struct queue_state *state, struct error *error);
/* As live_queue_prepare, for a dead-letter queue. */
bool topology_prepare_dead(struct link *link, const struct dead_queue *dead, bool declare,
                           struct queue_state *state, struct error *error);

#endif
