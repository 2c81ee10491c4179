#include <inttypes.h>

#include "broker/rights.h"
#include "broker/topology.h"
#include "commands/command.h"
#include "common/clock.h"
#include "mapping/mapper.h"
#include "sink/inspector.h"

/* RabbitMQ closes a channel that holds a message for longer, unless told otherwise. */
#define CONSUMER_TIMEOUT (30 * 60 * SECOND)

enum finding {
    FINE,
    WARNING,
    PROBLEM,
};

struct checkup {
    const struct settings *settings;
    size_t counts[3];
};

static PRINTF_LIKE(3, 4) void report(struct checkup *checkup, enum finding finding,
                                     const char *format, ...)
{
    static const char *const labels[] = {"ok   ", "warn ", "FAIL "};
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_append(&line, text_of(labels[finding]));
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    buffer_append_byte(&line, '\n');
    command_print(&line);
    checkup->counts[finding]++;
}

static bool has_versions(const struct checkup *checkup, const struct queue_settings *queue)
{
    return text_of(queue->mapping.shape.version.text).size > 0 &&
           checkup->settings->sink.engine != ENGINE_MEILISEARCH;
}

static bool has_ids(const struct queue_settings *queue)
{
    return text_of(queue->mapping.shape.id.text).size > 0;
}

static bool has_holes(const struct queue_settings *queue)
{
    return text_has(text_of(queue->mapping.shape.index.text), '{');
}

static void warn_of_mapping(struct checkup *checkup, const struct queue_settings *queue)
{
    if (!has_ids(queue))
        report(checkup, WARNING,
               "queue %s: the engine assigns ids, so a redelivered message is "
               "indexed twice; set mapping.id if duplicates matter",
               queue->name);
    else if (!queue->ordered && !has_versions(checkup, queue))
        report(checkup, WARNING,
               "queue %s: with ordered = false and no versions, competing consumers "
               "and requeues can put an old write over a newer one; set mapping.version, or "
               "ordered = true",
               queue->name);
    if (has_versions(checkup, queue))
        report(checkup, WARNING,
               "queue %s: the engine forgets a delete's version after "
               "index.gc_deletes (60 s), and then an older write brings the document back; raise "
               "it if "
               "messages can be that late",
               queue->name);
    else if (text_of(queue->mapping.shape.version.text).size > 0)
        report(checkup, WARNING,
               "queue %s: Meilisearch has no versions, so mapping.version is "
               "ignored and queue order decides",
               queue->name);
    if (queue->failure.retry_for >= CONSUMER_TIMEOUT)
        report(checkup, WARNING,
               "queue %s: failure.retry_for reaches the broker's usual consumer "
               "timeout of 30 minutes; lower the one or raise the other",
               queue->name);
}

static void warn_of_shared_index(struct checkup *checkup, const struct queue_settings *a,
                                 const struct queue_settings *b)
{
    const bool may_share = has_holes(a) || has_holes(b) ||
                           strcmp(a->mapping.shape.index.text, b->mapping.shape.index.text) == 0;
    if (may_share && has_ids(a) && has_ids(b) &&
        !(has_versions(checkup, a) && has_versions(checkup, b)))
        report(checkup, WARNING,
               "queues %s and %s can write to the same index without versions, so "
               "the order between them is chance; set mapping.version on both, or keep their ids "
               "apart",
               a->name, b->name);
}

static bool check_settings(struct checkup *checkup, struct error *error)
{
    const struct settings *settings = checkup->settings;
    for (size_t i = 0; i < settings->queue_count; i++) {
        struct mapper *mapper = mapper_create(&settings->queues[i].mapping, &settings->sink, error);
        if (mapper == NULL)
            return false;
        mapper_destroy(mapper);
    }
    report(checkup, FINE, "settings");
    for (size_t i = 0; i < settings->queue_count; i++) {
        warn_of_mapping(checkup, &settings->queues[i]);
        for (size_t j = 0; j < i; j++)
            warn_of_shared_index(checkup, &settings->queues[j], &settings->queues[i]);
    }
    if (settings->sink.timeout < 10 * SECOND)
        report(checkup, WARNING,
               "sink.timeout is short: the engine may apply a request after bulkhop "
               "gave up on it, over a newer write; raise it, or use versions");
    return true;
}

static void check_missing_queue(struct checkup *checkup, struct link *link, const char *name,
                                bool is_declared)
{
    struct error error;
    if (!is_declared)
        report(checkup, PROBLEM,
               "queue %s does not exist, and these settings do not declare it; "
               "create it, or check the name and the vhost",
               name);
    else if (rights_may_declare(link, name, &error))
        report(checkup, FINE, "queue %s does not exist yet, and will be declared", name);
    else
        report(checkup, PROBLEM,
               "queue %s cannot be declared: %s; grant the configure right, or "
               "create it",
               name, error.text);
}

static void warn_of_foreign_queue(struct checkup *checkup, const struct queue_settings *queue,
                                  const struct queue_state *state)
{
    if (state->delivery_limit > 0)
        report(checkup, WARNING,
               "queue %s: as a quorum queue it would drop a message at its delivery "
               "limit, taken to be %" PRIu32
               ", which a crash loop can reach; raise the limit on the "
               "broker and in queue.delivery_limit, or set that to 0 if it has none",
               queue->name, state->delivery_limit);
    if (!state->own && queue->ordered && has_ids(queue) && !has_versions(checkup, queue))
        report(checkup, WARNING,
               "queue %s was not declared by bulkhop, and has %" PRIu32 " consumers: "
               "unless it is single-active-consumer, competing consumers reorder writes; run one "
               "replica, or set mapping.version",
               queue->name, state->consumers);
}

static void check_exchange(struct checkup *checkup, struct link *link, const char *name,
                           bool is_declared)
{
    struct error error;
    bool exists;
    if (name == NULL)
        return;
    if (!topology_has_exchange(link, name, &exists, &error))
        report(checkup, PROBLEM, "exchange %s: %s", name, error.text);
    else if (exists || is_declared)
        report(checkup, FINE, "exchange %s%s", name,
               exists ? "" : " does not exist yet, and will be declared");
    else
        report(checkup, PROBLEM, "exchange %s does not exist, and these settings do not declare it",
               name);
}

static void check_live_queue(struct checkup *checkup, struct link *link,
                             const struct queue_settings *queue)
{
    struct queue_state state;
    struct error error;
    if (!topology_queue(link, queue, false, &state, &error) ||
        !rights_may_consume(link, queue->name, &error)) {
        report(checkup, PROBLEM, "queue %s: %s; the user needs the read right on it", queue->name,
               error.text);
    } else if (state.exists) {
        report(checkup, FINE, "queue %s holds %" PRIu32 " messages", queue->name, state.ready);
        warn_of_foreign_queue(checkup, queue, &state);
    } else {
        check_missing_queue(checkup, link, queue->name, link->settings->declare);
    }
    check_exchange(checkup, link, queue->exchange, link->settings->declare);
}

static void check_dead_queue(struct checkup *checkup, struct link *link,
                             const struct queue_settings *queue)
{
    const struct failure_settings *failure = &queue->failure;
    struct queue_state state;
    struct error error;
    check_exchange(checkup, link, failure->dead_exchange, false);
    if (failure->dead_exchange == NULL && !rights_may_publish(link, &error))
        report(checkup, PROBLEM,
               "queue %s: nothing can be parked: %s; grant the write right on "
               "amq.default, or set failure.dead_exchange",
               queue->name, error.text);
    if (!topology_look(link, queue->dead_queue, &state, &error))
        report(checkup, PROBLEM, "queue %s: %s", queue->dead_queue, error.text);
    else if (!state.exists && (failure->dead_exchange == NULL || failure->dead_queue != NULL))
        check_missing_queue(checkup, link, queue->dead_queue,
                            link->settings->declare && failure->dead_queue == NULL);
    else if (state.ready > 0)
        report(checkup, WARNING,
               "queue %s holds %" PRIu32 " parked messages; see 'bulkhop dead list'%s",
               queue->dead_queue, state.ready,
               has_versions(checkup, queue)
                   ? ""
                   : ". Without versions, replaying one can overwrite a newer document");
}

static void check_broker(struct checkup *checkup)
{
    const struct settings *settings = checkup->settings;
    struct link link = {&settings->broker, "bulkhop check", .publishes = true};
    struct error error;
    if (!link_connect(&link, &error)) {
        report(checkup, PROBLEM, "broker: %s", error.text);
        return;
    }
    report(checkup, FINE, "broker at %s", link.shown);
    for (size_t i = 0; i < settings->queue_count && link.amqp != NULL; i++) {
        check_live_queue(checkup, &link, &settings->queues[i]);
        check_dead_queue(checkup, &link, &settings->queues[i]);
    }
    link_close(&link);
}

static void check_index(struct checkup *checkup, struct inspector *inspector, const char *index)
{
    struct index_facts facts;
    struct error error;
    if (!inspector_try_index(inspector, index, &facts, &error))
        report(checkup, PROBLEM, "index %s takes no writes: %s", index, error.text);
    else if (!facts.exists)
        report(checkup, FINE,
               "index %s does not exist yet; the engine creates it on the first write", index);
    else
        report(checkup, FINE, "index %s%s%s", index,
               facts.primary_key ? ", with the primary key " : "",
               facts.primary_key ? facts.primary_key : "");
    if (facts.async_translog)
        report(checkup, WARNING,
               "index %s has an asynchronous translog, so a crash of the engine loses "
               "acked writes; set index.translog.durability to request",
               index);
}

static void check_indexes(struct checkup *checkup, struct inspector *inspector)
{
    const struct settings *settings = checkup->settings;
    bool any_holes = false;
    for (size_t i = 0; i < settings->queue_count; i++) {
        const char *index = settings->queues[i].mapping.shape.index.text;
        size_t first = 0;
        while (strcmp(settings->queues[first].mapping.shape.index.text, index) != 0)
            first++;
        any_holes |= has_holes(&settings->queues[i]);
        if (first == i && !has_holes(&settings->queues[i]))
            check_index(checkup, inspector, index);
    }
    for (size_t i = 0; any_holes && i < settings->sink.indexes.count; i++)
        if (!text_has(text_of(settings->sink.indexes.items[i]), '*'))
            check_index(checkup, inspector, settings->sink.indexes.items[i]);
}

static void check_engine(struct checkup *checkup)
{
    struct error error;
    const char *description;
    struct inspector *inspector = inspector_create(&checkup->settings->sink, &error);
    if (inspector != NULL && inspector_identify(inspector, &description, &error)) {
        report(checkup, FINE, "engine: %s", description);
        check_indexes(checkup, inspector);
    } else {
        report(checkup, PROBLEM, "engine: %s", error.text);
    }
    if (inspector != NULL)
        inspector_destroy(inspector);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct checkup checkup = {.settings = &invocation->settings};
    if (!invocation_load(invocation, NEED_ALL, error) || !check_settings(&checkup, error))
        return EXIT_USAGE;
    if (invocation_option(invocation, "offline") == NULL) {
        check_broker(&checkup);
        check_engine(&checkup);
    }
    error_set(error, "found %zu problem%s", checkup.counts[PROBLEM],
              checkup.counts[PROBLEM] == 1 ? "" : "s");
    return checkup.counts[PROBLEM] == 0 ? EXIT_DONE : EXIT_FAILED;
}

const struct command check_command = {
    .name = "check",
    .synopsis = "[--offline] [OPTIONS]",
    .summary = "validate settings, broker, queues, engine and rights",
    .details = "Validates the settings, the broker, the queues, the engine and the rights on them, "
               "and says\n"
               "how to mend what is wrong. It warns where a delivery promise does not hold; "
               "warnings leave\n"
               "the exit status 0. It changes no queue, message or document.",
    .options =
        (const struct option_spec[]){
            {"offline", NULL, "check the settings alone", NULL},
            {0},
        },
    .run = run,
};
