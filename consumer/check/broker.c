/* Whether the broker answers, and lets `run` consume, declare, bind and park. */
#include <inttypes.h>

#include "broker/topology/count.h"
#include "broker/topology/rights.h"
#include "check/check.h"
#include "settings/writes.h"

typedef bool may_declare_fn(struct link *link, const char *name, struct error *error);

/* `may_declare` is NULL for what these settings never declare. */
static void check_missing(struct checkup *checkup, struct link *link, const char *kind,
                          const char *name, may_declare_fn *may_declare)
{
    struct error error;
    if (may_declare == NULL || !link->settings->declare)
        checkup_report(checkup, FINDING_PROBLEM,
                       "%s %s does not exist, and these settings do not declare it; create it, or "
                       "check the name and the vhost",
                       kind, name);
    else if (may_declare(link, name, &error))
        checkup_report(checkup, FINDING_FINE, "%s %s does not exist yet, and will be declared",
                       kind, name);
    else
        checkup_report(checkup, FINDING_PROBLEM,
                       "%s %s cannot be declared: %s; grant the configure right, or create it",
                       kind, name, error.text);
}

static void report_hidden(struct checkup *checkup, const char *kind, const char *name)
{
    checkup_report(checkup, FINDING_WARNING,
                   "%s %s is unknown: the user may not look at it, so it is taken to exist; the "
                   "configure right on it would show it",
                   kind, name);
}

static void check_exchange(struct checkup *checkup, struct link *link, const char *name,
                           may_declare_fn *may_declare)
{
    struct error error;
    enum presence presence;
    if (!topology_find_exchange(link, name, &presence, &error))
        checkup_report(checkup, FINDING_PROBLEM, "exchange %s: %s", name, error.text);
    else if (presence == PRESENCE_HIDDEN)
        report_hidden(checkup, "exchange", name);
    else if (presence == PRESENCE_FOUND)
        checkup_report(checkup, FINDING_FINE, "exchange %s", name);
    else
        check_missing(checkup, link, "exchange", name, may_declare);
}

static void check_bindings(struct checkup *checkup, struct link *link,
                           const struct queue_settings *queue, bool own)
{
    const struct strings keys = topology_binding_keys(queue, own);
    struct error error;
    for (size_t i = 0; link->settings->declare && i < keys.count; i++) {
        if (rights_may_bind(link, queue->name, queue->exchange, keys.items[i], &error))
            continue;
        checkup_report(checkup, FINDING_PROBLEM,
                       "queue %s cannot be bound to %s: %s; grant the write right on the queue and "
                       "the read right on the exchange, or set broker.declare = false",
                       queue->name, queue->exchange, error.text);
        return;
    }
}

static void warn_of_foreign_queue(struct checkup *checkup, const struct queue_settings *queue,
                                  const struct queue_state *state)
{
    const enum engine engine = checkup->settings->sink.engine;
    if (state->delivery_limit > 0)
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: as a quorum queue it would drop a message at its delivery limit, "
                       "taken to be %" PRIu32 ", which a crash loop can reach; raise the limit on "
                       "the broker and in queue.delivery_limit, or set that to 0 if it has none",
                       queue->name, state->delivery_limit);
    if (!state->own && state->kind != KIND_SINGLE_ACTIVE_QUORUM && queue->ordered &&
        writes_have_ids(queue) && !writes_have_versions(queue, engine))
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s was not declared by bulkhop, and has %" PRIu32 " consumers: "
                       "unless it is single-active-consumer, competing consumers reorder writes; "
                       "run one replica%s",
                       queue->name, state->consumers,
                       engine == ENGINE_MEILISEARCH ? "" : ", or set mapping.version");
}

static void report_depth(struct checkup *checkup, struct link *link, const char *name)
{
    struct queue_state state;
    struct error error;
    if (!count_queue(link, name, &state, &error))
        checkup_report(checkup, FINDING_PROBLEM, "%s", error.text);
    else if (state.hidden)
        report_hidden(checkup, "queue", name);
    else
        checkup_report(checkup, FINDING_FINE, "queue %s holds %" PRIu32 " messages", name,
                       state.ready);
}

static void check_live_queue(struct checkup *checkup, struct link *link,
                             const struct queue_settings *queue)
{
    struct queue_state state;
    struct error error;
    if (!topology_queue(link, queue, false, &state, &error) ||
        !topology_refuse_stream(link, queue->name, &state, &error) ||
        !rights_may_consume(link, queue->name, &error)) {
        checkup_report(checkup, FINDING_PROBLEM, "queue %s: %s%s", queue->name, error.text,
                       link->refusal == AMQP_ACCESS_REFUSED ? "; grant the read right on it" : "");
    } else if (state.hidden && link->refusal == AMQP_NOT_FOUND) {
        check_missing(checkup, link, "queue", queue->name, NULL);
    } else if (state.exists) {
        report_depth(checkup, link, queue->name);
        warn_of_foreign_queue(checkup, queue, &state);
    } else {
        check_missing(checkup, link, "queue", queue->name, rights_may_declare_queue);
    }
    if (queue->exchange != NULL) {
        check_exchange(checkup, link, queue->exchange, rights_may_declare_exchange);
        check_bindings(checkup, link, queue, state.own || !state.exists);
    }
}

static void check_parking(struct checkup *checkup, struct link *link,
                          const struct queue_settings *queue)
{
    const char *exchange = queue->failure.dead_exchange;
    struct error error;
    if (exchange != NULL)
        check_exchange(checkup, link, exchange, NULL);
    if (!rights_may_publish(link, exchange != NULL ? exchange : "", queue->dead_queue, &error))
        checkup_report(checkup, FINDING_PROBLEM,
                       "queue %s: nothing can be parked: %s; grant the write right on %s",
                       queue->name, error.text,
                       exchange != NULL ? exchange : "amq.default, or set failure.dead_exchange");
}

static void check_dead_queue(struct checkup *checkup, struct link *link,
                             const struct queue_settings *queue)
{
    const struct failure_settings *failure = &queue->failure;
    struct queue_state state;
    struct error error;
    if (!count_queue(link, queue->dead_queue, &state, &error))
        checkup_report(checkup, FINDING_PROBLEM, "%s", error.text);
    else if (state.hidden)
        report_hidden(checkup, "queue", queue->dead_queue);
    else if (!state.exists && (failure->dead_exchange == NULL || failure->dead_queue != NULL))
        check_missing(checkup, link, "queue", queue->dead_queue,
                      failure->dead_queue == NULL ? rights_may_declare_queue : NULL);
    else if (state.ready > 0)
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s holds %" PRIu32 " parked messages; see 'bulkhop dead list'%s",
                       queue->dead_queue, state.ready,
                       writes_have_versions(queue, checkup->settings->sink.engine)
                           ? ""
                           : ". Without versions, replaying one can overwrite a newer document");
}

static void check_product(struct checkup *checkup, const struct link *link)
{
    const struct product *product = &link->product;
    checkup_report(checkup, FINDING_FINE, "broker at %s is %s", link->shown, product->shown);
    if (!product->hands_over)
        checkup_report(checkup, FINDING_WARNING, "%s cannot hand over a queue by priority, so %s",
                       product->shown,
                       checkup->settings->sink.engine == ENGINE_MEILISEARCH
                           ? "an index with a live queue cannot be rebuilt"
                           : "a rebuild holds the consumers with a write block on the old index");
    if (!product->checks_arguments)
        checkup_report(checkup, FINDING_WARNING,
                       "%s has no harmless way to try a right, or to tell a stream from a queue, "
                       "so neither is checked",
                       product->shown);
}

static void warn_of_shards(struct checkup *checkup, const struct product *product,
                           const struct queue_settings *queue)
{
    if (queue != queue->first_shard)
        return;
    if (queue->replica != NULL && (!product->hands_over || queue->type != QUEUE_QUORUM))
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: shard preference (queue.replica) has no effect %s %s; order "
                       "holds, but one replica may get every shard",
                       queue->group, product->hands_over ? "with" : "on",
                       product->hands_over ? "classic queues" : product->shown);
    if (product->rebuilds_rings)
        checkup_report(checkup, FINDING_WARNING,
                       "queue %s: unless it uses Khepri, %s rebuilds the hash ring at a full "
                       "restart, which can move keys between the shards; drain them before one, "
                       "or set default_worker_pool_size = 1 on the broker",
                       queue->group, product->shown);
}

void checkup_broker(struct checkup *checkup)
{
    const struct settings *settings = checkup->settings;
    struct link link = {&settings->broker, "bulkhop check", .publishes = true};
    struct error error;
    if (!link_connect(&link, &error)) {
        checkup_report(checkup, FINDING_PROBLEM, "broker: %s", error.text);
        return;
    }
    check_product(checkup, &link);
    for (size_t i = 0; i < settings->queue_count && link.amqp != NULL; i++) {
        warn_of_shards(checkup, &link.product, &settings->queues[i]);
        check_live_queue(checkup, &link, &settings->queues[i]);
        check_parking(checkup, &link, &settings->queues[i]);
        check_dead_queue(checkup, &link, &settings->queues[i]);
    }
    link_close(&link);
}
