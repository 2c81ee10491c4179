#include "broker/consume/subscription.h"

#include <stdlib.h>

#include "broker/amqp/worker.h"
#include "common/base/duration.h"

/* A run is handed over at this size, or when the socket is empty. */
#define RUN_BYTES ((size_t)256 << 10)
/* Reading pauses while this much waits for the loop. */
#define UNCLAIMED_BYTES ((size_t)2 << 20)
/* The broker sends a message or two at a time, and waking for each would cost more than all the
 * rest of their handling. So after a run the thread naps, while the next gathers in the socket. */
#define NAP MILLISECOND
#define MESSAGES_IN_A_NAP 500 /* At most. */

enum order_kind {
    ORDER_OPEN,
    ORDER_ACK,
    ORDER_ACK_ONE,
    ORDER_REQUEUE,
    ORDER_CALL,
    ORDER_CLOSE,
    ORDER_COUNT,
};

enum news_kind {
    NEWS_SUBSCRIBED,
    NEWS_DECLARED,
    NEWS_MESSAGES,
    NEWS_ANSWER,
    NEWS_COUNTED,
    NEWS_LOST,
};

/* Each opening begins a new epoch. Orders and news of any other epoch are dropped. */
struct order {
    struct list link;
    enum order_kind kind;
    uint64_t epoch, tag;
    size_t count;
    int64_t given_at;
};

struct news {
    struct list link;
    enum news_kind kind;
    uint64_t epoch;
    union {
        struct channel_facts facts;
        size_t bytes; /* Of the messages. */
        struct leader_answer answer;
        struct queue_state state;
        enum consumer_fault fault;
    };
    struct list messages;
    char words[]; /* The URL, or the error. */
};

struct subscription {
    struct worker worker;
    atomic_size_t unclaimed; /* Bytes of the messages that wait for the loop. */

    /* The loop's. */
    struct subscription_listener listener;
    uint64_t epoch;
    struct last_channel *last;

    /* The thread's. */
    struct consumer consumer;
    uint64_t channel_epoch;
    int64_t call_wanted_at; /* Of the last order for a call that has yet to be made; or 0. */
};

static struct news *create_news(const struct subscription *subscription, struct news model,
                                const char *words)
{
    const size_t size = strlen(words) + 1;
    struct news *news = memory_alloc(sizeof(*news) + size);
    *news = model;
    news->epoch = subscription->channel_epoch;
    list_init(&news->messages);
    memcpy(news->words, words, size);
    return news;
}

static void tell(struct subscription *subscription, struct news model, const char *words)
{
    mailbox_post_one(&subscription->worker.news, &create_news(subscription, model, words)->link);
}

static void tell_lost(struct subscription *subscription, const struct error *error)
{
    tell(subscription, (struct news){.kind = NEWS_LOST, .fault = subscription->consumer.fault},
         error->text);
}

static void fail(struct subscription *subscription, const struct error *error)
{
    if (subscription->consumer.consuming || subscription->consumer.terms.paused)
        tell_lost(subscription, error);
    consumer_disconnect(&subscription->consumer);
}

static void open_channel(struct subscription *subscription, uint64_t epoch)
{
    struct consumer *consumer = &subscription->consumer;
    struct error error;
    subscription->channel_epoch = epoch;
    subscription->call_wanted_at = 0;
    const bool looks_anew = consumer->link.amqp == NULL;
    if (consumer_subscribe(consumer, &error)) {
        const struct queue_state *state = &consumer->state;
        const bool is_alone = looks_anew && !state->hidden && state->consumers == 0;
        tell(subscription,
             (struct news){.kind = consumer->terms.paused ? NEWS_DECLARED : NEWS_SUBSCRIBED,
                           .facts = {.delivery_limit = state->delivery_limit,
                                     .linger_time = link_linger_time(&consumer->link),
                                     .has_others = state->consumers > 0,
                                     .is_alone = is_alone,
                                     .was_empty = is_alone && state->ready == 0}},
             consumer->link.shown);
    } else {
        consumer_disconnect(consumer);
        tell_lost(subscription, &error);
    }
}

static void close_and_count(struct subscription *subscription)
{
    struct consumer *consumer = &subscription->consumer;
    struct queue_state state;
    struct error error;
    if (consumer_close_and_count(consumer, &state, &error)) {
        tell(subscription, (struct news){.kind = NEWS_COUNTED, .state = state}, "");
    } else {
        consumer_disconnect(consumer);
        tell_lost(subscription, &error);
    }
}

static bool obey_on_channel(struct subscription *subscription, const struct order *order,
                            struct error *error)
{
    struct consumer *consumer = &subscription->consumer;
    switch (order->kind) {
    case ORDER_ACK:
    case ORDER_ACK_ONE:
        return consumer_ack(consumer, order->tag, order->kind == ORDER_ACK, order->count, error);
    case ORDER_REQUEUE:
        return consumer_requeue(consumer, order->tag, order->count, error);
    case ORDER_CALL:
        subscription->call_wanted_at = order->given_at;
        return true;
    case ORDER_COUNT:
        close_and_count(subscription);
        return true;
    default:
        consumer_close(consumer);
        return true;
    }
}

static void obey_orders(struct subscription *subscription)
{
    struct list orders;
    mailbox_take(&subscription->worker.orders, &orders);
    for (struct list *link; (link = list_take(&orders)) != NULL;) {
        struct order *order = CONTAINER_OF(link, struct order, link);
        struct error error;
        const bool quitting = atomic_load(&subscription->worker.quitting);
        if (order->kind == ORDER_OPEN && !quitting)
            open_channel(subscription, order->epoch);
        else if (order->kind != ORDER_OPEN && subscription->consumer.consuming &&
                 order->epoch == subscription->channel_epoch &&
                 !obey_on_channel(subscription, order, &error))
            fail(subscription, &error);
        free(order);
    }
}

/* A nap must be too short to delay a batch, or to let a small prefetch run out. */
static bool may_nap(const struct subscription_terms *terms)
{
    return terms->max_wait >= 16 * NAP && terms->prefetch >= MESSAGES_IN_A_NAP;
}

/* False if the socket was empty, and no nap has been taken: the thread should then wait. */
static bool read_run(struct subscription *subscription)
{
    struct news *run =
        create_news(subscription, (struct news){.kind = NEWS_MESSAGES, .bytes = 0}, "");
    enum consumer_read outcome = CONSUMER_MESSAGE;
    struct message *message;
    struct leader_answer answer = {0};
    struct error error;
    while (run->bytes < RUN_BYTES &&
           (outcome = consumer_read(&subscription->consumer, &message, &answer, &error)) ==
               CONSUMER_MESSAGE) {
        list_append(&run->messages, &message->link);
        run->bytes += message_size(message);
    }
    const size_t bytes = run->bytes;
    atomic_fetch_add(&subscription->unclaimed, bytes);
    if (bytes > 0)
        mailbox_post_one(&subscription->worker.news, &run->link);
    else
        free(run);
    if (outcome == CONSUMER_ANSWER)
        tell(subscription, (struct news){.kind = NEWS_ANSWER, .answer = answer}, "");
    if (outcome == CONSUMER_FAILED)
        fail(subscription, &error);
    if (outcome != CONSUMER_NOTHING)
        return true;
    const bool naps = bytes > 0 && may_nap(&subscription->consumer.terms);
    if (naps)
        mailbox_wait(&subscription->worker.orders, NAP);
    return naps;
}

static void attend_to_broker(struct subscription *subscription)
{
    struct consumer *consumer = &subscription->consumer;
    const bool reads = atomic_load(&subscription->unclaimed) < UNCLAIMED_BYTES;
    struct error error;
    if (subscription->call_wanted_at != 0 && consumer->consuming && !consumer->calling) {
        if (!consumer_call_leader(consumer, subscription->call_wanted_at, &error))
            fail(subscription, &error);
        subscription->call_wanted_at = 0;
    }
    if (consumer->link.amqp != NULL && !consumer_tend(consumer, &error))
        fail(subscription, &error);
    if (consumer->link.amqp != NULL && reads && read_run(subscription))
        return;
    if (consumer->link.amqp != NULL && !reads && !link_send_heartbeat(&consumer->link, &error))
        fail(subscription, &error);
    const bool idle = !consumer->calling && !consumer->standing_by;
    const enum link_wait how = !reads ? WAIT_DEAF : idle ? WAIT_IDLE : WAIT_BRIEFLY;
    link_wait(&consumer->link, how, subscription->worker.orders.take_fd);
}

static void run_thread(void *context)
{
    struct subscription *subscription = context;
    for (;;) {
        obey_orders(subscription);
        if (atomic_load(&subscription->worker.quitting))
            break;
        attend_to_broker(subscription);
    }
    obey_orders(subscription); /* The last acks may have come just before the order to quit. */
    consumer_close(&subscription->consumer);
    consumer_disconnect(&subscription->consumer);
}

static void announce(struct subscription *subscription, struct news *news)
{
    const struct subscription_listener *listener = &subscription->listener;
    switch (news->kind) {
    case NEWS_SUBSCRIBED:
        listener->on_subscribed(listener->context, &news->facts, news->words);
        break;
    case NEWS_DECLARED:
        listener->on_declared(listener->context);
        break;
    case NEWS_MESSAGES:
        listener->on_messages(listener->context, &news->messages);
        break;
    case NEWS_ANSWER:
        listener->on_answer(listener->context, &news->answer);
        break;
    case NEWS_COUNTED:
        subscription->epoch++;
        listener->on_counted(listener->context, &news->state);
        break;
    case NEWS_LOST:
        subscription->epoch++;
        listener->on_lost(listener->context, news->fault, news->words);
    }
}

static void take_news(struct subscription *subscription, size_t enough_bytes)
{
    size_t claimed = 0;
    for (struct list *link;
         claimed < enough_bytes && (link = mailbox_take_one(&subscription->worker.news)) != NULL;) {
        struct news *news = CONTAINER_OF(link, struct news, link);
        claimed += news->kind == NEWS_MESSAGES ? news->bytes : 0;
        if (news->epoch == subscription->epoch)
            announce(subscription, news);
        message_free_all(&news->messages);
        free(news);
    }
    if (atomic_fetch_sub(&subscription->unclaimed, claimed) >= UNCLAIMED_BYTES)
        mailbox_ring(&subscription->worker.orders);
}

/* A request needs several turns of the loop, so a turn must not map all that has come. */
static void on_news(void *subscription)
{
    take_news(subscription, RUN_BYTES);
}

struct subscription *
subscription_start(struct event_base *loop, const struct broker_settings *broker,
                   const struct subscription_terms *terms, const struct log *log,
                   const struct subscription_listener *listener, struct last_channel *last)
{
    struct subscription *subscription = memory_alloc(sizeof(*subscription));
    *subscription = (struct subscription){
        .worker = {.run = run_thread, .on_news = on_news, .context = subscription},
        .listener = *listener,
        .last = last,
        .consumer = {.terms = *terms,
                     .log = log,
                     .last = last != NULL ? *last : (struct last_channel){0},
                     .link = {.settings = broker, .name = "bulkhop consumer"}},
    };
    worker_start(&subscription->worker, loop);
    return subscription;
}

bool subscription_is_delivering(const struct subscription *subscription)
{
    return atomic_load(&subscription->unclaimed) > 0;
}

static void give(struct subscription *subscription, struct order model)
{
    struct order *order = memory_alloc(sizeof(*order));
    *order = model;
    order->epoch = subscription->epoch;
    mailbox_post_one(&subscription->worker.orders, &order->link);
}

void subscription_open(struct subscription *subscription)
{
    subscription->epoch++;
    give(subscription, (struct order){.kind = ORDER_OPEN});
}

void subscription_ack(struct subscription *subscription, uint64_t tag, bool multiple, size_t count)
{
    give(subscription,
         (struct order){.kind = multiple ? ORDER_ACK : ORDER_ACK_ONE, .tag = tag, .count = count});
}

void subscription_requeue(struct subscription *subscription, uint64_t tag, size_t count)
{
    give(subscription, (struct order){.kind = ORDER_REQUEUE, .tag = tag, .count = count});
}

void subscription_call_leader(struct subscription *subscription, int64_t now)
{
    give(subscription, (struct order){.kind = ORDER_CALL, .given_at = now});
}

void subscription_close(struct subscription *subscription)
{
    give(subscription, (struct order){.kind = ORDER_CLOSE});
    subscription->epoch++;
}

void subscription_close_and_count(struct subscription *subscription)
{
    give(subscription, (struct order){.kind = ORDER_COUNT});
}

void subscription_quit(struct subscription *subscription)
{
    subscription->epoch++;
    worker_quit(&subscription->worker);
}

bool subscription_destroy(struct subscription *subscription, int64_t deadline)
{
    if (!worker_join(&subscription->worker, deadline))
        return false;
    take_news(subscription, SIZE_MAX); /* All the news is stale, so this only frees it. */
    if (subscription->last != NULL)
        *subscription->last = subscription->consumer.last;
    worker_free(&subscription->worker);
    free(subscription);
    return true;
}
