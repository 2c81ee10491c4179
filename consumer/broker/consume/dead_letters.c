#include "broker/consume/dead_letters.h"

#include <stdlib.h>

#include "broker/consume/browser.h"
#include "broker/publish/parked.h"
#include "broker/publish/publisher.h"
#include "broker/topology/topology.h"
#include "common/os/clock.h"

/* Looking at a message counts as a delivery. This near the limit, a fresh copy replaces the
 * message. */
#define LOOKS_IN_HAND 5
/* For the broker to take messages back. */
#define RETURN_TIME (100 * MILLISECOND)

struct copied {
    uint64_t tag;
    bool chosen;
};

struct walker {
    const struct dead_walk *walk;
    struct browser browser;
    struct queue_state state;
    struct publisher publisher;
    struct buffer copies; /* A struct copied for each in the publisher's group. */
    bool refreshing;      /* Every message that stays is replaced by a fresh copy. */
    bool among_returned;  /* The last message had been looked at before. */
    size_t seen, chosen, finished;
};

/* An original is acked only once its copy is confirmed. */
static bool confirm_copies(struct walker *walker, struct error *error)
{
    const struct copied *copies = (const void *)walker->copies.data;
    const size_t count = walker->copies.size / sizeof(*copies);
    const bool all = count == 0 || publisher_confirm(&walker->publisher, error);
    walker->copies.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!publisher_confirmed(&walker->publisher, i))
            continue;
        browser_ack(&walker->browser, copies[i].tag);
        walker->finished += copies[i].chosen;
    }
    publisher_begin_group(&walker->publisher);
    return all;
}

static bool copy(struct walker *walker, const struct message *message, bool replay,
                 struct error *error)
{
    const struct queue_settings *queue = walker->walk->queue;
    const struct outgoing outgoing = {
        .exchange = "",
        .routing_key = text_of(replay ? queue->name : queue->dead_queue),
        .body = message_body(message),
        .properties = message_properties(message),
        .without = replay ? PARKED_HEADERS : NULL,
    };
    if (!publisher_open(&walker->publisher, error) ||
        !publisher_send(&walker->publisher, &outgoing, error))
        return false;
    buffer_append_item(&walker->copies, &(struct copied){.tag = message->tag, .chosen = replay},
                       sizeof(struct copied));
    return !publisher_group_is_full(&walker->publisher) || confirm_copies(walker, error);
}

/* A ready-made dead-letter queue may serve several queues. */
static bool is_chosen(const struct walker *walker, const struct message *message)
{
    const struct dead_walk *walk = walker->walk;
    const struct attribute queue = message_attribute(message, ATTRIBUTE_HEADER, TEXT(PARKED_QUEUE));
    return walker->chosen < walk->limit &&
           (queue.type == JSON_ABSENT || text_is(queue.value, walk->queue->name)) &&
           walk->chooses(walk->context, message);
}

static bool handle(struct walker *walker, const struct message *message, struct error *error)
{
    const struct dead_walk *walk = walker->walk;
    const bool chosen = is_chosen(walker, message);
    if (walker->seen++ == 0) /* The oldest has been looked at most. */
        walker->refreshing =
            walker->state.delivery_limit > 0 && message->delivery_count > 0 &&
            (uint64_t)message->delivery_count + LOOKS_IN_HAND >= walker->state.delivery_limit;
    walker->among_returned = message->redelivered;
    walker->chosen += chosen;
    if (chosen && walk->visit != NULL)
        walk->visit(walk->context, message);
    if (chosen && walk->fate == DEAD_REPLAY)
        return copy(walker, message, true, error);
    walker->finished += chosen;
    if (chosen && walk->fate == DEAD_PURGE) {
        browser_ack(&walker->browser, message->tag);
        return true;
    }
    return !walker->refreshing || copy(walker, message, false, error);
}

static bool walk_round(struct walker *walker, size_t count, struct error *error)
{
    struct browser *browser = &walker->browser;
    bool good = browser_begin_round(browser, count, error);
    for (size_t i = 0; good && i < count; i++) {
        struct message *message = browser_next(browser, error);
        good = message != NULL && handle(walker, message, error);
        free(message);
    }
    return good && confirm_copies(walker, error) && browser_end_round(browser, error);
}

/* A walk stops at the count that it began with, since a replayed message may be parked again. Past
 * --limit, it still reads all that an earlier walk returned. If 1-9 were returned, and this walk
 * took and returned only 1-3, a quorum queue would then have 4-9, 1-3. */
static bool walk_messages(struct walker *walker, struct error *error)
{
    const size_t total = walker->state.ready, limit = walker->walk->limit;
    while (walker->seen < total &&
           (walker->chosen < limit || walker->among_returned || walker->refreshing)) {
        const size_t most = walker->seen == 0 ? SMALLER(limit, BROWSER_ROUND) : BROWSER_ROUND;
        if (!walk_round(walker, SMALLER(most, total - walker->seen), error))
            return false;
    }
    return true;
}

/* The message that the count took would go back behind those that an earlier walk returned. So the
 * rest are taken too, and follow it. */
static bool count_hidden(struct browser *browser, struct queue_state *counts, struct error *error)
{
    struct link *link = &browser->link;
    if (!count_by_getting(link, browser->queue, counts, error) || !counts->counted)
        return FAIL_IN(error, "cannot tell what the queue %s holds", browser->queue);
    for (size_t taken = 1; taken < counts->ready; taken += BROWSER_ROUND)
        if (!browser_begin_round(browser, SMALLER(counts->ready - taken, BROWSER_ROUND), error) ||
            !browser_end_round(browser, error))
            return false;
    link_close_channel(link, CHANNEL_SPARE);
    clock_sleep(RETURN_TIME);
    const bool good = browser_finish(browser, error);
    clock_sleep(RETURN_TIME);
    return good;
}

static bool count_parked(struct walker *walker, struct error *error)
{
    struct browser *browser = &walker->browser;
    struct queue_state counts;
    const struct dead_queue dead = topology_dead_queue_of(walker->walk->queue);
    if (!topology_prepare_dead(&browser->link, &dead, false, &walker->state, error) ||
        !count_queue(&browser->link, browser->queue, &counts, error) ||
        (counts.hidden && !count_hidden(browser, &counts, error)))
        return false;
    walker->state.ready = counts.ready;
    return true;
}

bool dead_letters_walk(const struct dead_walk *walk, size_t *count, struct error *error)
{
    const struct settings *settings = walk->settings;
    struct walker walker = {
        .walk = walk,
        .browser = {.link = {.settings = &settings->broker, .name = "bulkhop dead"},
                    .queue = walk->queue->dead_queue},
        .publisher = {.link = {.settings = &settings->broker,
                               .name = "bulkhop dead",
                               .publishes = true},
                      .log = &settings->log},
    };
    struct link *link = &walker.browser.link;
    struct error cause;
    bool good = link_connect(link, error) &&
                (walk->fate != DEAD_REPLAY ||
                 rebuilding_forbid(link, walk->queue->group, &settings->log, error)) &&
                count_parked(&walker, error) && walk_messages(&walker, error);
    if (!browser_finish(&walker.browser, &cause))
        good = FAIL(error, "%s; some of these may still be in %s", good ? cause.text : error->text,
                    walk->queue->dead_queue);
    publisher_close(&walker.publisher);
    browser_close(&walker.browser);
    buffer_free(&walker.copies);
    *count = walker.finished;
    return good;
}
