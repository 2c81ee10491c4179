#include "runtime/passive_consumer.h"

#include <assert.h>

#include "common/os/loop.h"

static void on_subscribed(void *consumer, const struct channel_facts *facts, const char *url)
{
    (void)facts, (void)url;
    ((struct passive_consumer *)consumer)->subscribed = true;
}

static void on_messages(void *context, struct list *messages)
{
    struct passive_consumer *consumer = context;
    const struct message *message = CONTAINER_OF(messages->next, struct message, link);
    size_t count = 0;
    if (!consumer->delivered) {
        consumer->tag = message->tag;
        consumer->delivered_at = clock_now();
        consumer->first_offset = message_stream_offset(message);
    }
    consumer->delivered = true;
    LIST_EACH (link, messages) {
        message = CONTAINER_OF(link, struct message, link);
        count++;
        if (consumer->read != NULL)
            consumer->read(consumer, message);
        else if (consumer->marker != NULL &&
                 text_is(message_header(message, MARKER_HEADER), consumer->marker))
            subscription_ack(consumer->subscription, message->tag, false, 1);
    }
    if (consumer->read != NULL)
        subscription_ack(consumer->subscription, message->tag, true, count);
    message_free_all(messages);
}

static void on_answer(void *context, const struct leader_answer *answer)
{
    struct passive_consumer *consumer = context;
    consumer->asking = false;
    consumer->heard = answer->heard;
}

static void on_lost(void *context, enum consumer_fault fault, const char *error)
{
    struct passive_consumer *consumer = context;
    (void)fault;
    consumer->subscribed = false;
    consumer->lost = true;
    error_set(&consumer->fault, "%s", error);
}

bool passive_consumer_open(struct passive_consumer *consumer, const struct runtime *runtime,
                           const struct subscription_terms *terms, struct error *error)
{
    const struct settings *settings = runtime->settings;
    const struct subscription_listener listener = {.on_subscribed = on_subscribed,
                                                   .on_messages = on_messages,
                                                   .on_answer = on_answer,
                                                   .on_lost = on_lost,
                                                   .context = consumer};
    assert(consumer->subscription == NULL);
    *consumer = (struct passive_consumer){
        .read = consumer->read, .loop = runtime->loop, .queue = terms->queue, .first_offset = -1};
    consumer->subscription = subscription_start(runtime->loop, &settings->broker, terms,
                                                &settings->log, &listener, NULL);
    subscription_open(consumer->subscription);
    while (!consumer->subscribed && !consumer->lost)
        loop_turn(consumer->loop, SECOND);
    return consumer->subscribed || FAIL(error, "%s", consumer->fault.text);
}

bool passive_consumer_confirm(struct passive_consumer *consumer)
{
    for (consumer->heard = false; !consumer->heard && !consumer->lost;
         loop_turn(consumer->loop, SECOND)) {
        if (!consumer->asking)
            subscription_call_leader(consumer->subscription, clock_now());
        consumer->asking = true;
    }
    return !consumer->lost;
}

void passive_consumer_return(struct passive_consumer *consumer)
{
    assert(consumer->delivered);
    subscription_requeue(consumer->subscription, consumer->tag, 1);
    consumer->delivered = false;
}

void passive_consumer_close(struct passive_consumer *consumer)
{
    if (consumer->subscription == NULL)
        return;
    subscription_quit(consumer->subscription);
    if (!subscription_destroy(consumer->subscription, clock_now() + CLOSING_TIME))
        runtime_exit_stuck();
    consumer->subscription = NULL;
    consumer->subscribed = false;
}
