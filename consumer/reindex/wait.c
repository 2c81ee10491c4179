/* Each queue gets markers (model/marker.h), and each marker an exclusive queue for its answer,
 * which goes when this connection does. A consumer may ack a marker and fail to answer it, so they
 * are sent again from time to time: a later one proves all that an earlier one would. */
#include "reindex/wait.h"

#include <inttypes.h>

#include "broker/topology/live_queue.h"
#include "engine/inspect.h"
#include "model/marker.h"
#include "reindex/live.h"
#include "settings/writes.h"

#define MAX_QUEUE_NAME (UINT8_MAX - 1 - MARKER_TOKEN_SIZE)
#define POLL (10 * MILLISECOND)
#define LOOK_INTERVAL (500 * MILLISECOND)
#define MARK_INTERVAL (2 * SECOND)
/* For a step that begins just before the time-out. */
#define GRACE SECOND
/* For each request that looks for the reason of a time-out. */
#define INQUIRY_TIME (2 * SECOND)

/* No one marker is last everywhere: see catchup.c. */
static const uint8_t priorities[] = {UINT8_MAX, 0};

struct awaited {
    const struct queue_settings *queue;
    bool settled;
    struct queue_state state;
    int64_t look_at;
    bool may_compete; /* It is not known to have a single active consumer. */
    const char *tokens[COUNT_OF(priorities)], *answer_queues[COUNT_OF(priorities)];
    size_t answered;
    int64_t first_marked_at, marked_at; /* 0 while it has no queues for answers. */
};

struct wait {
    struct rebuild *rebuild;
    int64_t deadline;
    struct awaited *queues;
    size_t count, unsettled;
    bool hopeless; /* Trying again would not mend the last failure. */
};

static bool is_awaited(const struct rebuild *rebuild, const struct queue_settings *queue)
{
    const char *index = rebuild->options->index;
    return index == NULL || writes_may_reach(queue, &rebuild->settings->sink, index);
}

static const char *offer_no_live(const struct rebuild *rebuild)
{
    return rebuild->options->index != NULL ? ", or give --no-live if nothing is live" : "";
}

bool wait_check(const struct rebuild *rebuild, struct error *error)
{
    for (size_t i = 0; i < rebuild->settings->queue_count; i++) {
        const struct queue_settings *queue = &rebuild->settings->queues[i];
        if (!is_awaited(rebuild, queue))
            continue;
        if (!queue->ordered)
            return FAIL(error,
                        "cannot wait for the queue %s: with ordered = false, no one consumer knows "
                        "what is settled; use an ordered queue, with shards if need be%s",
                        queue->name, offer_no_live(rebuild));
        if (strlen(queue->name) > MAX_QUEUE_NAME)
            return FAIL(error, "cannot wait for a queue whose name has more than %zu bytes",
                        MAX_QUEUE_NAME);
    }
    return true;
}

static bool prepare_answers(struct wait *wait, struct awaited *awaited, struct error *error)
{
    struct rebuild *rebuild = wait->rebuild;
    struct link *link = &rebuild->publisher.link;
    struct queue_state state;
    if (!live_queue_prepare(link, awaited->queue, false, &state, error))
        return false;
    awaited->may_compete =
        state.own ? state.kind == KIND_SHARED_QUORUM : state.kind != KIND_SINGLE_ACTIVE_QUORUM;
    awaited->answered = 0;
    for (size_t i = 0; i < COUNT_OF(priorities); i++) {
        const uint64_t random = text_hash(text_of(rebuild->name), (uint64_t)clock_now() * 2 + i);
        awaited->tokens[i] = marker_make_token(&rebuild->arena, random);
        awaited->answer_queues[i] =
            arena_format(&rebuild->arena, "%s.%s", awaited->queue->name, awaited->tokens[i]);
        if (!topology_declare_exclusive(link, awaited->answer_queues[i], error))
            return FAIL_IN(error, "cannot declare a queue for the consumer's answer");
    }
    return true;
}

/* Behind a backlog, the last markers are probably still waiting, so the pauses double. */
static bool is_marking_due(const struct awaited *awaited, int64_t now)
{
    const int64_t so_far = awaited->marked_at - awaited->first_marked_at;
    return awaited->marked_at == 0 ||
           now >= awaited->marked_at + MARK_INTERVAL + (awaited->state.ready > 0 ? so_far : 0);
}

/* A quorum queue does not count its standbys, but a classic one does. */
static bool check_consumers(struct wait *wait, const struct awaited *awaited, struct error *error)
{
    if (!awaited->may_compete || awaited->state.consumers <= 1)
        return true;
    wait->hopeless = true;
    return FAIL(error,
                "%" PRIu32 " consumers may compete for %s, and then none knows what is settled; "
                "run only one, or use a quorum queue with a single active consumer%s",
                awaited->state.consumers, awaited->queue->name, offer_no_live(wait->rebuild));
}

static bool mark(struct wait *wait, struct awaited *awaited, struct error *error)
{
    const int64_t now = clock_now();
    if (awaited->marked_at == 0) {
        if (!prepare_answers(wait, awaited, error))
            return false;
        awaited->first_marked_at = now;
    }
    awaited->marked_at = now;
    if (!check_consumers(wait, awaited, error))
        return false;
    for (size_t i = awaited->answered; i < COUNT_OF(priorities); i++)
        if (!live_send_marker(wait->rebuild, awaited->queue->name, awaited->tokens[i],
                              priorities[i], LARGER(wait->deadline, now + GRACE), error))
            return false;
    return true;
}

/* A queue without a consumer gets no marker, which would keep it from being empty. */
static bool look(struct wait *wait, struct awaited *awaited, struct error *error)
{
    const struct queue_state *state = &awaited->state;
    if (!rebuild_count_queue(wait->rebuild, awaited->queue->name, &awaited->state, error))
        return false;
    awaited->look_at = clock_now() + LOOK_INTERVAL;
    if (!state->exists && wait->rebuild->options->index == NULL) {
        wait->hopeless = true;
        return FAIL(error, "there is no queue %s; 'run' and 'publish' declare it",
                    awaited->queue->name);
    }
    if (state->hidden || state->consumers > 0)
        return is_marking_due(awaited, clock_now()) ? mark(wait, awaited, error)
                                                    : check_consumers(wait, awaited, error);
    awaited->settled = state->ready == 0;
    return true;
}

static bool find_answers(struct wait *wait, struct awaited *awaited, struct error *error)
{
    for (; awaited->answered < COUNT_OF(priorities); awaited->answered++) {
        struct queue_state state;
        if (!rebuild_look_at_queue(wait->rebuild, awaited->answer_queues[awaited->answered], &state,
                                   error))
            return false;
        if (!state.exists)
            awaited->marked_at = 0; /* It went with a connection. */
        if (state.ready == 0)
            return true;
    }
    awaited->settled = true;
    return true;
}

static bool visit_queues(struct wait *wait, struct error *error)
{
    for (struct awaited *at = wait->queues; at < wait->queues + wait->count; at++) {
        if (at->settled)
            continue;
        if ((at->marked_at != 0 && !find_answers(wait, at, error)) ||
            (!at->settled && clock_now() >= at->look_at && !look(wait, at, error))) {
            wait->hopeless |= wait->rebuild->publisher.link.refusal == AMQP_ACCESS_REFUSED;
            return false;
        }
        wait->unsettled -= at->settled;
    }
    return true;
}

static void describe_queue(const struct awaited *awaited, struct buffer *out)
{
    const struct queue_state *state = &awaited->state;
    buffer_format(out, "the queue %s ", awaited->queue->name);
    if (!state->hidden)
        buffer_format(out, "has %" PRIu32 " messages ready, and ", state->ready);
    buffer_append(out, state->hidden || state->consumers > 0 ? TEXT("its consumer has not answered")
                                                             : TEXT("no consumer"));
    if (awaited->queue->paused)
        buffer_append(out, TEXT(", and queue.paused is set"));
}

/* The indexes and patterns that the queue can name. */
static struct strings list_indexes(struct rebuild *rebuild, const struct queue_settings *queue)
{
    const struct strings *listed = &rebuild->settings->sink.indexes;
    const size_t most = queue->mapping.rules.count + 1 + listed->count;
    struct strings names = {arena_alloc(&rebuild->arena, most, sizeof(char *)), 0};
    bool messages_choose = false;
    struct target target;
    for (size_t position = 0; writes_next_target(queue, &position, &target);) {
        messages_choose |= target.is_prefix;
        if (!target.is_prefix)
            names.items[names.count++] = arena_string(&rebuild->arena, target.name);
    }
    for (size_t i = 0; messages_choose && i < listed->count; i++)
        names.items[names.count++] = listed->items[i];
    return names;
}

static bool try_indexes(struct rebuild *rebuild, struct sync_client *client,
                        const struct queue_settings *queue, struct error *error)
{
    const struct inspect_calls *inspect = rebuild->engine->inspect;
    const struct strings names = list_indexes(rebuild, queue);
    for (size_t i = 0; i < names.count; i++) {
        struct index_facts facts = {0};
        if (strchr(names.items[i], '*') == NULL)
            inspect->describe_index(client, names.items[i], &facts);
        if (facts.exists && !inspect->try_index(client, names.items[i], error))
            return FAIL_IN(error, "the index %s", names.items[i]);
    }
    return true;
}

/* The consumer cannot say what holds it, so this looks for the usual causes. */
static void describe_engine(struct rebuild *rebuild, const struct awaited *awaited,
                            struct buffer *out)
{
    struct sink_settings sink = rebuild->settings->sink;
    sink.timeout = SMALLER(sink.timeout, INQUIRY_TIME);
    struct error fault;
    int64_t tasks;
    struct sync_client *client = sync_client_create(rebuild->loop, &sink, &fault);
    if (client == NULL || !inspect_backlog(client, &tasks, &fault) ||
        !try_indexes(rebuild, client, awaited->queue, &fault)) {
        buffer_format(out, "; the engine fails: %s", fault.text);
    } else if (awaited->marked_at != 0) {
        if (tasks > 0)
            buffer_format(out, "; the engine has %" PRId64 " unfinished tasks", tasks);
        buffer_append(out, TEXT("; see the consumer's log, and note that 0.1.0 never answers"));
    }
    sync_client_destroy(client);
}

static void describe_delay(const struct wait *wait, struct error *error)
{
    const struct awaited *first = wait->queues;
    struct buffer out = {0};
    while (first->settled)
        first++;
    describe_queue(first, &out);
    if (wait->unsettled > 1)
        buffer_format(&out, " (%zu of the %zu queues are unsettled)", wait->unsettled, wait->count);
    describe_engine(wait->rebuild, first, &out);
    error_set(error, "%s", buffer_string(&out));
    buffer_free(&out);
}

static bool pause_for(struct wait *wait, int64_t duration, struct error *error)
{
    for (const int64_t end = SMALLER(clock_now() + duration, wait->deadline); clock_now() < end;)
        if (!rebuild_turn(wait->rebuild, end - clock_now(), error))
            return false;
    return true;
}

/* A broker that fails is tried again, and is the reason only if it was the last to fail. */
static bool await_queues(struct wait *wait, struct error *error)
{
    for (;;) {
        const bool visited = visit_queues(wait, error);
        if (wait->unsettled == 0 || wait->hopeless)
            return !wait->hopeless;
        if (clock_now() >= wait->deadline) {
            if (visited)
                describe_delay(wait, error);
            return FAIL_IN(error, "timed out waiting for the queues");
        }
        if (!pause_for(wait, visited ? POLL : LOOK_INTERVAL, error))
            return false;
    }
}

static void delete_answer_queues(const struct wait *wait)
{
    struct link *link = &wait->rebuild->publisher.link;
    struct error ignored;
    for (const struct awaited *at = wait->queues; at < wait->queues + wait->count; at++)
        for (size_t i = 0; at->marked_at != 0 && i < COUNT_OF(priorities); i++)
            if (link->amqp == NULL || link->blocked ||
                !topology_delete(link, at->answer_queues[i], &ignored))
                return;
}

bool wait_until_settled(struct rebuild *rebuild, struct error *error)
{
    const struct settings *settings = rebuild->settings;
    struct wait wait = {
        rebuild, clock_now() + rebuild->options->wait_timeout,
        .queues = arena_alloc(&rebuild->arena, settings->queue_count, sizeof(struct awaited))};
    for (size_t i = 0; i < settings->queue_count; i++)
        if (is_awaited(rebuild, &settings->queues[i]))
            wait.queues[wait.count++] = (struct awaited){.queue = &settings->queues[i]};
    wait.unsettled = wait.count;
    const bool good = wait_check(rebuild, error) && await_queues(&wait, error);
    delete_answer_queues(&wait);
    return good;
}

static bool refresh_indexes(struct rebuild *rebuild, struct error *error)
{
    for (size_t i = 0; i < rebuild->settings->queue_count; i++) {
        const struct queue_settings *queue = &rebuild->settings->queues[i];
        if (queue->first_shard != NULL && queue->first_shard != queue)
            continue;
        const struct strings names = list_indexes(rebuild, queue);
        for (size_t j = 0; j < names.count; j++)
            if (!rebuild->catalog.calls->refresh(&rebuild->catalog, names.items[j], error))
                return FAIL_IN(error, "the queues are settled, but %s cannot be refreshed",
                               names.items[j]);
    }
    return true;
}

bool wait_until_searchable(struct rebuild *rebuild, struct error *error)
{
    const int64_t deadline = clock_now() + rebuild->options->wait_timeout;
    if (!wait_until_settled(rebuild, error))
        return false;
    sync_client_set_patience(rebuild->catalog.client, deadline - clock_now());
    return rebuild->catalog.calls->refresh == NULL || refresh_indexes(rebuild, error);
}
