/* Looking at queues and exchanges, and declaring what is missing. The calls block, and all use the
 * spare channel. */
#ifndef BROKER_TOPOLOGY_TOPOLOGY_H
#define BROKER_TOPOLOGY_TOPOLOGY_H

#include "broker/amqp/link.h"
#include "common/base/backoff.h"

/* By then a message that was routed by an old binding has reached its queue. */
#define ROUTING_TIME (100 * MILLISECOND)
/* Between counts, while a queue has yet to notice a closed channel. It mostly does so at once. */
#define COUNT_PAUSES ((struct backoff){.first = MILLISECOND, .longest = 20 * MILLISECOND})

enum presence {
    PRESENCE_MISSING,
    PRESENCE_FOUND,
    PRESENCE_HIDDEN, /* The user may not look. */
};

/* What is known of a queue that exists. */
enum queue_kind {
    KIND_UNKNOWN,
    KIND_CLASSIC,
    KIND_SHARED_QUORUM, /* Or one that is not known to have a single active consumer. */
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

/* Of the consistent-hash exchange that spreads a queue's messages over its shards. */
#define HASH_SUFFIX ".shards"

/* Of a queue or an exchange. */
struct amqp_name {
    char text[UINT8_MAX + 1];
};

/* A name that would be too long is cut short. */
struct amqp_name topology_extend_name(const char *name, const char *suffix);
struct declaration topology_declaration_of(const struct queue_settings *queue);
struct dead_queue topology_dead_queue_of(const struct queue_settings *queue);

/* Fills in `state` as far as the counts. To act on a count, use count_queue. */
bool topology_look(struct link *link, const char *name, struct queue_state *state,
                   struct error *error);
bool topology_find_exchange(struct link *link, const char *name, enum presence *presence,
                            struct error *error);

/* The single steps. */
bool topology_declare_queue(struct link *link, const struct declaration *declaration,
                            struct error *error);
/* A queue that goes when this connection does. It may have some `extra` arguments. */
bool topology_declare_exclusive(struct link *link, const char *name, const struct pair *extra,
                                size_t count, struct error *error);
bool topology_ensure_exchange(struct link *link, const char *name, const char *type,
                              amqp_table_t arguments, struct error *error);
/* A missing queue is no failure. */
bool topology_delete(struct link *link, const char *name, struct error *error);
/* Fails if a queue that exists is a stream, which keeps no place for a consumer. If `state->kind`
 * was unknown, it is what the broker reveals. */
bool topology_refuse_stream(struct link *link, const char *name, struct queue_state *state,
                            struct error *error);

/* After a look: recognises the queue if it exists, and else declares it if `declare` is set. */
bool topology_prepare(struct link *link, const struct declaration *declaration, bool declare,
                      struct queue_state *state, struct error *error);
/* As live_queue_prepare, for a dead-letter queue. */
bool topology_prepare_dead(struct link *link, const struct dead_queue *dead, bool declare,
                           struct queue_state *state, struct error *error);

/* binding.c. A key such as "kind=item" also gives the binding its arguments. */
/* The keys with which the queue is to be bound to its exchange. */
struct strings topology_binding_keys(const struct queue_settings *queue, bool own);
bool topology_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                   struct error *error);
bool topology_unbind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error);
/* Binds the queue to its exchange; with shards, their hash exchange in its place. On
 * CHANNEL_RENEWAL no answer is awaited, and a later read meets any refusal. */
bool topology_bind_live(struct link *link, enum channel channel, const struct queue_settings *queue,
                        bool own, struct error *error);
/* Of the queue's exchange, which must exist. `type` stays as it is, unless the broker shows another
 * than the settings have. */
bool topology_read_type(struct link *link, const struct queue_settings *queue,
                        struct amqp_name *type, struct error *error);
/* Fails if the queue's exchange, which must exist, is of a type that its keys do not suit. */
bool topology_check_bindings(struct link *link, const struct queue_settings *queue, bool own,
                             struct error *error);

/* live_queue.c: a queue to consume, with its exchange, bindings and shards. */
/* Fills in all of `state`. With `declare`, what is missing must be made; without, nothing changes.
 * broker.declare = false overrules `declare`. */
bool live_queue_prepare(struct link *link, const struct queue_settings *queue, bool declare,
                        struct queue_state *state, struct error *error);
/* Before the queue `name` is declared. Fails if the broker has its `group` with another number of
 * shards, or none: a document's writes would then lie in two queues, with no order between them. */
bool live_queue_check_shards(struct link *link, const char *name, const char *group, int64_t shards,
                             struct error *error);

/* count.c: counting a queue's messages, for whoever acts on the result. */
/* As topology_look, but this fails unless the queue is hidden or its leader has given the counts
 * within broker.timeout. The link may be connected anew, which leaves the main channel closed. */
bool count_queue(struct link *link, const char *name, struct queue_state *state,
                 struct error *error);
/* For a hidden queue: asks for a message, which goes back once the spare channel is closed. This
 * sets `counted` and `ready`, unless the queue has a single active consumer. */
bool count_by_getting(struct link *link, const char *name, struct queue_state *state,
                      struct error *error);

/* rebuilding.c: tells anyone with only the broker that a queue is being copied for a rebuild. The
 * exchange `<queue>.rebuilding` exists while any catch-up queue is bound to it. Nothing is
 * published there. */
bool rebuilding_announce(struct link *link, const char *queue, const char *copy,
                         struct error *error);
/* Once the copy is deleted. The rebuild of another index may keep the exchange. */
bool rebuilding_withdraw(struct link *link, const char *queue, struct error *error);
/* Fails during a rebuild, which would miss a message sent straight to the queue. */
bool rebuilding_forbid(struct link *link, const char *queue, const struct log *log,
                       struct error *error);

/* witness.c: a witness is an exchange that vanishes when the exchange that it watches is deleted.
 * Watching takes the write right on that one. Without it, `watching` is false, `error` says why,
 * and the witness never vanishes. */
bool witness_post(struct link *link, const char *name, const char *watched, bool *watching,
                  struct error *error);
/* A missing witness is no failure. */
bool witness_dismiss(struct link *link, const char *name, struct error *error);

/* rights.c: finding out what the broker allows, without changing anything. Each call fails with the
 * broker's own words if the right is missing. They find out by absurd calls, which an unknown
 * broker might obey. There, all but rights_may_publish just succeed. */
bool rights_may_consume(struct link *link, const char *queue, struct error *error);
/* These two are for a name that does not exist. */
bool rights_may_declare_queue(struct link *link, const char *queue, struct error *error);
bool rights_may_declare_exchange(struct link *link, const char *exchange, struct error *error);
bool rights_may_bind(struct link *link, const char *queue, const char *exchange, const char *key,
                     struct error *error);
bool rights_may_publish(struct link *link, const char *exchange, const char *key,
                        struct error *error);

#endif
