#include "broker/consume/consumer.h"

#include <assert.h>
#include <stdlib.h>

#include "broker/amqp/fields.h"
#include "common/os/clock.h"

/* A quorum queue takes messages back a moment after their channel has closed. Unless the queue
 * has a single active consumer, a new channel could get newer messages first. */
#define RETURN_TIME (100 * MILLISECOND)
#define LONGEST_RETURN SECOND
#define POLL (20 * MILLISECOND)
#define RENEWAL_TIME (3 * SECOND)
#define SPARE_CONSUMER "bulkhop-spare"

static bool needs_care_for_order(const struct consumer *consumer)
{
    return consumer->terms.declared != NULL && consumer->terms.declared->ordered &&
           !consumer->state.own && consumer->state.kind != KIND_SINGLE_ACTIVE_QUORUM;
}

/* A quorum queue has no exclusive consumers, and goes on counting those of a node that is down. */
static bool takes_turns(const struct consumer *consumer)
{
    return needs_care_for_order(consumer) && consumer->state.kind == KIND_CLASSIC &&
           !consumer->state.hidden;
}

/* The broker tells no consumer whether it is the single active one, so this goes by the count on
 * connecting. A later count may include this process itself, and a priority may take the queue. */
static bool joins_as_standby(const struct consumer *consumer)
{
    return !consumer->had_queue && consumer->terms.declared != NULL &&
           consumer->terms.declared->ordered && !needs_care_for_order(consumer) &&
           consumer->terms.priority == 0 && consumer->state.consumers > 0;
}

static bool fail_as_deleted(struct consumer *consumer, struct error *error)
{
    consumer->had_queue = false;
    consumer->deleted = consumer->terms.finite;
    if (consumer->deleted)
        consumer->fault = FAULT_DELETED;
    else if (consumer->terms.declared != NULL)
        LOG(consumer->log, LOG_ERROR, "the queue was deleted",
            FIELD_STRING("advice", "its messages are lost; republish, or run 'bulkhop verify'"));
    return FAIL(error, "the queue %s was deleted, with any messages in it", consumer->terms.queue);
}

/* After a failure. The main channel names only the queue, so nothing else can be missing there. */
static bool explain_refusal(struct consumer *consumer, struct error *error)
{
    const struct link *link = &consumer->link;
    return consumer->had_queue && link_found_nothing(link) &&
           !link->channel_is_open[CHANNEL_MAIN] && fail_as_deleted(consumer, error);
}

static bool refuse_stream(struct consumer *consumer, struct error *error)
{
    const bool good =
        topology_refuse_stream(&consumer->link, consumer->terms.queue, &consumer->state, error);
    if (consumer->state.kind == KIND_STREAM)
        consumer->fault = FAULT_FINAL;
    return good;
}

/* Of shards, which share their bindings, the first renews them. The channel is opened before any
 * delivery comes, since rabbitmq-c would pile those up in memory during the call. */
static bool prepare_renewal(struct consumer *consumer, struct error *error)
{
    const struct queue_settings *queue = consumer->terms.declared;
    if (!consumer->link.settings->declare || queue->exchange == NULL ||
        (queue->first_shard != NULL && queue->first_shard != queue))
        return true;
    consumer->renew_at = clock_now() + RENEWAL_TIME;
    return link_use_channel(&consumer->link, CHANNEL_RENEWAL, error);
}

/* An exchange that is deleted takes its bindings along, and nobody is told. */
static bool renew_bindings(struct consumer *consumer, struct error *error)
{
    if (consumer->renew_at == 0 || clock_now() < consumer->renew_at)
        return true;
    consumer->renew_at = clock_now() + RENEWAL_TIME;
    return link_use_channel(&consumer->link, CHANNEL_RENEWAL, error) &&
           topology_bind_live(&consumer->link, CHANNEL_RENEWAL, consumer->terms.declared,
                              consumer->state.own, error);
}

static bool declare(struct consumer *consumer, struct error *error)
{
    struct link *link = &consumer->link;
    const struct dead_queue dead_queue = topology_dead_queue_of(consumer->terms.declared);
    struct queue_state dead;
    if (!live_queue_prepare(link, consumer->terms.declared, true, &consumer->state, error) ||
        !refuse_stream(consumer, error))
        return false;
    if (!topology_prepare_dead(link, &dead_queue, true, &dead, error))
        LOG(consumer->log, LOG_WARN, "nothing can be parked yet",
            FIELD_STRING("error", error->text));
    return prepare_renewal(consumer, error);
}

static bool connect_to_queue(struct consumer *consumer, struct error *error)
{
    const struct subscription_terms *terms = &consumer->terms;
    if (!link_connect(&consumer->link, error))
        return false;
    if ((consumer->had_queue || terms->declared == NULL) &&
        !topology_look(&consumer->link, terms->queue, &consumer->state, error))
        return false;
    if (consumer->had_queue && !consumer->state.exists)
        return fail_as_deleted(consumer, error);
    if (terms->declared != NULL)
        return declare(consumer, error);
    consumer->state.delivery_limit = terms->delivery_limit;
    consumer->state.kind = terms->kind;
    return terms->stream != NULL || refuse_stream(consumer, error);
}

static enum counting find_counting(const struct consumer *consumer)
{
    switch (consumer->state.kind) {
    case KIND_UNKNOWN:
        return COUNTING_UNKNOWN;
    case KIND_SHARED_QUORUM:
    case KIND_SINGLE_ACTIVE_QUORUM:
        return consumer->link.product.counts_acquisitions ? COUNTING_ACQUISITIONS
                                                          : COUNTING_DELIVERIES;
    default:
        return COUNTING_NOTHING;
    }
}

/* The last channel's messages are back once the queue has no more consumers than it had before that
 * channel subscribed. */
static bool await_return(struct consumer *consumer, struct error *error)
{
    const int64_t patience = clock_now() + 2 * LONGEST_RETURN;
    struct queue_state state = consumer->state;
    struct backoff pauses = COUNT_PAUSES;
    if (state.hidden && consumer->last.lingers_until != 0)
        clock_sleep(RETURN_TIME);
    while (!state.hidden && clock_now() < consumer->last.lingers_until) {
        if (clock_now() > patience)
            return FAIL(error, "waiting for the broker to notice that the last connection is gone");
        if (!count_queue(&consumer->link, consumer->terms.queue, &state, error))
            return false;
        if (state.consumers <= consumer->last.others)
            break;
        clock_sleep(backoff_next(&pauses));
    }
    consumer->last.others = state.consumers;
    return true;
}

static amqp_field_value_t integer_field(int64_t value)
{
    return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_I64, .value.i64 = value};
}

static amqp_field_value_t stream_position(const struct consumer *consumer)
{
    const struct stream_start *start = consumer->terms.stream;
    if (consumer->resume_offset > 0)
        return integer_field(consumer->resume_offset);
    if (start->kind == STREAM_AT_TIME)
        return (amqp_field_value_t){.kind = AMQP_FIELD_KIND_TIMESTAMP,
                                    .value.u64 = (uint64_t)start->value};
    return start->kind == STREAM_AT_OFFSET ? integer_field(start->value)
                                           : fields_value(JSON_STRING, TEXT("next"));
}

static bool consume(struct consumer *consumer, bool exclusive, struct error *error)
{
    const struct subscription_terms *terms = &consumer->terms;
    struct link_consumer wanted = {
        .queue = terms->queue, .prefetch = (uint16_t)terms->prefetch, .exclusive = exclusive};
    if (terms->stream != NULL || terms->priority != 0)
        wanted.argument = (amqp_table_entry_t){
            .key = amqp_cstring_bytes(terms->stream != NULL ? STREAM_OFFSET_HEADER : "x-priority"),
            .value =
                terms->stream != NULL ? stream_position(consumer) : integer_field(terms->priority),
        };
    return link_subscribe(&consumer->link, CHANNEL_MAIN, &wanted, error);
}

static bool look_for_others(struct consumer *consumer, struct error *error)
{
    struct queue_state state;
    if (!topology_look(&consumer->link, consumer->terms.queue, &state, error))
        return false;
    consumer->standing_by = state.consumers > 0;
    return link_use_channel(&consumer->link, CHANNEL_MAIN, error);
}

/* Gives someone else's classic queue one consumer at a time. If the queue refuses an exclusive
 * consumer though it has no other, it has a single active consumer anyway. */
static bool take_turn(struct consumer *consumer, struct error *error)
{
    if (!look_for_others(consumer, error))
        return false;
    if (consumer->standing_by || consume(consumer, true, error))
        return true;
    return consumer->link.refusal == AMQP_ACCESS_REFUSED && look_for_others(consumer, error) &&
           (consumer->standing_by || consume(consumer, false, error));
}

bool consumer_subscribe(struct consumer *consumer, struct error *error)
{
    struct link *link = &consumer->link;
    consumer->fault = FAULT_TRANSIENT;
    if (consumer->deleted) /* It may have shown while the last channel was closing. */
        return fail_as_deleted(consumer, error);
    if (link->amqp == NULL && !connect_to_queue(consumer, error))
        return false;
    if (consumer->terms.paused)
        return true;
    if (needs_care_for_order(consumer) && !takes_turns(consumer) && !await_return(consumer, error))
        return false;
    link_close_channel(link, CHANNEL_SPARE);
    /* A classic queue's channel keeps no ack back. */
    consumer->proof =
        (struct ack_proof){.few = consumer->state.kind == KIND_CLASSIC ? UINT64_MAX : FEW_ACKS};
    consumer->assembler.counting = find_counting(consumer);
    consumer->assembler.home = consumer->terms.exchange;
    consumer->consuming =
        takes_turns(consumer) ? take_turn(consumer, error) : consume(consumer, false, error);
    if (consumer->standing_by || (consumer->consuming && joins_as_standby(consumer)))
        LOG(consumer->log, LOG_INFO, "standing by; the queue has another consumer");
    consumer->had_queue |= consumer->consuming;
    return consumer->consuming || explain_refusal(consumer, error);
}

bool consumer_tend(struct consumer *consumer, struct error *error)
{
    if (consumer->standing_by && !consumer->calling && !take_turn(consumer, error))
        return explain_refusal(consumer, error);
    return renew_bindings(consumer, error);
}

static bool send_method(struct consumer *consumer, amqp_method_number_t method, void *arguments,
                        struct error *error)
{
    struct link *link = &consumer->link;
    return link_check_status(link, amqp_send_method(link->amqp, CHANNEL_MAIN, method, arguments),
                             error);
}

/* The spare consumer's two methods ask for no reply. The reply to the last method comes after both.
 */
static bool send_call(struct consumer *consumer, struct leader_call call, struct error *error)
{
    const amqp_bytes_t queue = amqp_cstring_bytes(consumer->terms.queue);
    const amqp_bytes_t tag = amqp_cstring_bytes(SPARE_CONSUMER);
    amqp_table_entry_t priority = fields_priority(SPARE_PRIORITY);
    amqp_basic_consume_t spare = {
        .queue = queue, .consumer_tag = tag, .nowait = 1, .arguments = table_of(&priority, 1)};
    amqp_basic_cancel_t cancel = {.consumer_tag = tag, .nowait = 1};
    amqp_queue_declare_t count = {.queue = queue, .passive = 1};
    amqp_basic_qos_t qos = {.prefetch_count = (uint16_t)consumer->terms.prefetch};
    consumer->call = call;
    if (call.spare && !(send_method(consumer, AMQP_BASIC_CONSUME_METHOD, &spare, error) &&
                        send_method(consumer, AMQP_BASIC_CANCEL_METHOD, &cancel, error)))
        return false;
    return call.counts ? send_method(consumer, AMQP_QUEUE_DECLARE_METHOD, &count, error)
                       : send_method(consumer, AMQP_BASIC_QOS_METHOD, &qos, error);
}

static uint64_t count_proven_acks(struct consumer *consumer)
{
    if (consumer->unacked >= (size_t)consumer->terms.prefetch)
        ack_proof_on_full(&consumer->proof);
    return consumer->proof.proven;
}

/* `counts` is NULL for a call without a count. */
static enum consumer_read read_answer(struct consumer *consumer,
                                      const amqp_queue_declare_ok_t *counts,
                                      struct leader_answer *answer, struct error *error)
{
    *answer = (struct leader_answer){
        .asked_at = consumer->call.asked_at,
        .heard = counts == NULL || consumer->call.spare || counts->consumer_count > 0,
        .committed = consumer->call.spare,
        .empty = counts == NULL || (counts->consumer_count > 0 && counts->message_count == 0),
        .ready = counts != NULL ? counts->message_count : 0,
    };
    if (consumer->spare_follows && answer->heard) {
        const struct leader_call second = {.asked_at = clock_now(), .spare = true, .counts = true};
        consumer->spare_follows = false;
        return send_call(consumer, second, error) ? CONSUMER_NOTHING : CONSUMER_FAILED;
    }
    consumer->calling = false;
    if (answer->heard)
        consumer->silent_since = 0;
    ack_proof_on_answer(&consumer->proof, answer->heard, answer->committed, clock_now());
    answer->proven_acks = count_proven_acks(consumer);
    return CONSUMER_ANSWER;
}

/* The broker also cancels a consumer when a classic queue's node goes down, and in some versions at
 * the consumer timeout. A queue that is there for no such reason has been declared anew. */
static void explain_cancel(struct consumer *consumer, struct error *error)
{
    struct link *link = &consumer->link;
    struct queue_state state;
    link->out_of_reach = false;
    if (!topology_look(link, consumer->terms.queue, &state, error))
        return;
    error_set(error, "the broker cancelled the consumer");
    if (state.exists && link->product.cancels_at_timeout && consumer->unacked > 0)
        consumer->fault = FAULT_TIMED_OUT;
    else if (!link->out_of_reach)
        fail_as_deleted(consumer, error);
}

static enum consumer_read read_method(struct consumer *consumer, amqp_method_t method,
                                      struct leader_answer *answer, struct error *error)
{
    if (method.id == AMQP_BASIC_DELIVER_METHOD) {
        const amqp_basic_deliver_t *deliver = method.decoded;
        if (text_is(text_of_bytes(deliver->consumer_tag), SPARE_CONSUMER)) {
            error_set(error, "the queue's leader has given the consumer up");
            return CONSUMER_FAILED;
        }
        consumer->unacked++;
        consumer->silent_since = consumer->calling ? clock_now() : 0;
    } else if (method.id == AMQP_BASIC_CANCEL_METHOD) {
        explain_cancel(consumer, error);
        return CONSUMER_FAILED;
    } else if (consumer->calling && method.id == AMQP_QUEUE_DECLARE_OK_METHOD) {
        return read_answer(consumer, method.decoded, answer, error);
    } else if (consumer->calling && method.id == AMQP_BASIC_QOS_OK_METHOD) {
        return read_answer(consumer, NULL, answer, error);
    }
    return CONSUMER_NOTHING;
}

static enum consumer_read check_silence(struct consumer *consumer, struct error *error)
{
    struct link *link = &consumer->link;
    if (!consumer->calling || clock_now() - consumer->silent_since < link->settings->timeout)
        return CONSUMER_NOTHING;
    link_check_status(link, AMQP_STATUS_TIMEOUT, error); /* As for any other call. */
    error_set(error, "the queue's leader did not answer in time");
    return CONSUMER_FAILED;
}

enum consumer_read consumer_read(struct consumer *consumer, struct message **message,
                                 struct leader_answer *answer, struct error *error)
{
    struct link *link = &consumer->link;
    amqp_frame_t frame;
    enum link_read outcome;
    while ((outcome = link_read(link, &frame, error)) == LINK_FRAME) {
        if (frame.frame_type == AMQP_FRAME_METHOD) {
            const enum consumer_read found =
                read_method(consumer, frame.payload.method, answer, error);
            if (found != CONSUMER_NOTHING)
                return found;
        }
        if ((*message = assembler_add(&consumer->assembler, &frame)) != NULL) {
            if (consumer->terms.stream != NULL && (*message)->tag == 1)
                consumer->first_offset = message_stream_offset(*message);
            return CONSUMER_MESSAGE;
        }
    }
    if (outcome == LINK_NOTHING)
        return check_silence(consumer, error);
    if (link->refusal == AMQP_PRECONDITION_FAILED && link->unprompted)
        consumer->fault = FAULT_TIMED_OUT;
    else if (consumer->consuming)
        explain_refusal(consumer, error);
    return CONSUMER_FAILED;
}

bool consumer_ack(struct consumer *consumer, uint64_t tag, bool multiple, size_t count,
                  struct error *error)
{
    struct link *link = &consumer->link;
    assert(tag != 0); /* That would ack everything. */
    assert(count <= consumer->unacked);
    /* A stream keeps no position for a consumer. Tags count deliveries, while offsets can have
     * gaps, so the next channel may repeat some messages, but skips none. */
    if (multiple && consumer->terms.stream != NULL)
        consumer->resume_offset = consumer->first_offset + (int64_t)tag;
    consumer->unacked -= count;
    ack_proof_on_ack(&consumer->proof);
    consumer->has_acked = consumer->terms.stream == NULL;
    return link_check_status(link, amqp_basic_ack(link->amqp, CHANNEL_MAIN, tag, multiple), error);
}

bool consumer_requeue(struct consumer *consumer, uint64_t tag, size_t count, struct error *error)
{
    struct link *link = &consumer->link;
    consumer->unacked -= count;
    ack_proof_on_ack(&consumer->proof);
    return link_check_status(link, amqp_basic_nack(link->amqp, CHANNEL_MAIN, tag, 1, 1), error);
}

/* A spare consumer that is sent to a hung leader blocks the channel for a minute, long after a new
 * leader is elected, and the queue waits for that channel. A count gives up at once. So a call
 * counts first, and read_answer sends the spare consumer only once the leader has answered. */
static bool call(struct consumer *consumer, int64_t asked_at, bool spare, struct error *error)
{
    const bool counts = !consumer->state.hidden;
    assert(!consumer->calling);
    if (consumer->silent_since == 0 || asked_at - consumer->call.asked_at > SECOND)
        consumer->silent_since = clock_now();
    consumer->spare_follows = spare;
    consumer->calling = true;
    ack_proof_on_call(&consumer->proof, clock_now());
    return send_call(consumer, (struct leader_call){.asked_at = asked_at, .counts = counts}, error);
}

bool consumer_call_leader(struct consumer *consumer, int64_t asked_at, struct error *error)
{
    return call(consumer, asked_at, consumer->state.kind == KIND_SINGLE_ACTIVE_QUORUM, error);
}

static bool await_answer(struct consumer *consumer, struct leader_answer *answer,
                         struct error *error)
{
    while (consumer->calling) {
        struct message *message = NULL;
        const enum consumer_read outcome = consumer_read(consumer, &message, answer, error);
        free(message);
        if (outcome == CONSUMER_FAILED)
            return false;
        if (outcome == CONSUMER_NOTHING)
            link_wait(&consumer->link, WAIT_BRIEFLY, -1);
    }
    return true;
}

/* Calls the leader until the acks are proven. No write waits for a close, so the proof takes none
 * of its short cuts. Where a spare consumer could take messages, one is used only on an empty
 * queue: a lost ack repeats a message, but a message that is taken out of turn would reorder the
 * queue. */
static bool await_leader(struct consumer *consumer, struct error *error)
{
    struct leader_answer answer = {0};
    if (consumer->state.kind == KIND_CLASSIC) /* The close itself follows the acks. */
        return true;
    if (!await_answer(consumer, &answer, error))
        return false;
    ack_proof_assume_worst(&consumer->proof);
    bool spare = consumer->state.kind == KIND_SINGLE_ACTIVE_QUORUM;
    while (count_proven_acks(consumer) < consumer->proof.sent) {
        if (!call(consumer, clock_now(), spare, error) || !await_answer(consumer, &answer, error))
            return false;
        spare |= answer.empty && consumer->call.counts;
        clock_sleep(spare ? 0 : POLL);
    }
    return true;
}

static void unsubscribe(struct consumer *consumer)
{
    struct link *link = &consumer->link;
    link_close_channel(link, CHANNEL_MAIN);
    assembler_clear(&consumer->assembler);
    if (consumer->consuming)
        consumer->last.lingers_until =
            clock_now() + (link->amqp != NULL ? LONGEST_RETURN : link_linger_time(link));
    consumer->consuming = consumer->standing_by = consumer->calling = consumer->has_acked = false;
    consumer->unacked = 0;
    consumer->silent_since = 0;
}

void consumer_close(struct consumer *consumer)
{
    struct error error;
    if (consumer->consuming && consumer->has_acked && !await_leader(consumer, &error))
        LOG(consumer->log, LOG_WARN, "the last acks may be lost; their messages would come again",
            FIELD_STRING("error", error.text));
    unsubscribe(consumer);
}

static bool count_remaining(struct consumer *consumer, struct queue_state *state,
                            struct error *error)
{
    return count_queue(&consumer->link, consumer->terms.queue, state, error) &&
           (state->exists || fail_as_deleted(consumer, error));
}

/* Counts until no consumer is left, or a message is back, or it has had its time for that. */
static bool count_after_return(struct consumer *consumer, struct queue_state *state,
                               struct error *error)
{
    const int64_t back_at = clock_now() + RETURN_TIME;
    struct backoff pauses = COUNT_PAUSES;
    for (bool is_last = false; !is_last && state->ready == 0 && state->consumers > 0;) {
        clock_sleep(backoff_next(&pauses));
        is_last = clock_now() >= back_at;
        if (!count_remaining(consumer, state, error))
            return false;
    }
    return true;
}

/* If the count shows any consumer, that may be the channel just closed, with deliveries that it
 * never read. Those need a moment to return, so the queue is then counted again. */
bool consumer_close_and_count(struct consumer *consumer, struct queue_state *state,
                              struct error *error)
{
    struct link *link = &consumer->link;
    const char *name = consumer->terms.queue;
    if (!await_leader(consumer, error))
        return false;
    *state = (struct queue_state){.counted = true, .ready = (uint32_t)consumer->unacked};
    unsubscribe(consumer);
    if (state->ready == 0 && !count_remaining(consumer, state, error))
        return false;
    if (state->ready > 0 || (state->consumers == 0 && !state->hidden))
        return true;
    clock_sleep(state->hidden ? RETURN_TIME : 0);
    const bool good = state->hidden ? count_by_getting(link, name, state, error)
                                    : count_after_return(consumer, state, error);
    link_close_channel(link, CHANNEL_SPARE);
    return good;
}

void consumer_disconnect(struct consumer *consumer)
{
    unsubscribe(consumer);
    link_close(&consumer->link);
}
