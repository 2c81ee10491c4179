/* Counting a queue's messages, with proof that the count is its leader's. */
#include "broker/topology/topology.h"

#include "broker/amqp/fields.h"
#include "common/os/clock.h"

#define PAUSE (100 * MILLISECOND)
#define ELECTION_PAUSE (500 * MILLISECOND)

bool count_by_getting(struct link *link, const char *name, struct queue_state *state,
                      struct error *error)
{
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    const amqp_rpc_reply_t reply =
        amqp_basic_get(link->amqp, CHANNEL_SPARE, amqp_cstring_bytes(name), 0);
    state->counted = link_check_reply(link, CHANNEL_SPARE, reply, error);
    if (!state->counted)
        return link->refusal == AMQP_RESOURCE_LOCKED;
    if (reply.reply.id == AMQP_BASIC_GET_OK_METHOD)
        state->ready = ((const amqp_basic_get_ok_t *)reply.reply.decoded)->message_count + 1;
    return true;
}

/* For a moment after the close, the queue still counts our consumer, and not its message. */
static bool leave(struct link *link, const char *name, struct error *error)
{
    struct queue_state state;
    struct backoff pauses = COUNT_PAUSES;
    link_close_channel(link, CHANNEL_SPARE);
    for (const int64_t deadline = clock_now() + 2 * PAUSE; topology_look(link, name, &state, error);
         clock_sleep(backoff_next(&pauses)))
        if (state.consumers == 0 || clock_now() >= deadline)
            return true;
    return false;
}

/* Makes a call that waits for the leader. The queue has just shown no message, so the call rarely
 * takes one. Without the right to read, or on a stream, there is no such call. */
static bool hear_leader(struct link *link, const char *name, struct error *error)
{
    struct queue_state state = {0};
    if (!count_by_getting(link, name, &state, error))
        return link->refusal == AMQP_NOT_IMPLEMENTED
                   ? link->amqp != NULL || link_connect(link, error)
                   : link->refusal == AMQP_ACCESS_REFUSED || link->refusal == AMQP_NOT_FOUND;
    if (state.counted && state.ready == 0)
        return true;
    /* Never cancelled: a standby could then overtake a message that this consumer was given. */
    const struct link_consumer spare = {
        .queue = name, .prefetch = 1, .argument = fields_priority(SPARE_PRIORITY)};
    return (state.counted || link_subscribe(link, CHANNEL_SPARE, &spare, error)) &&
           leave(link, name, error);
}

/* A silent leader makes the look slow, but a dead leader does not. So a prompt 0 counts
 * only just after the leader has answered another call. */
static bool await_count(struct link *link, const char *name, int64_t deadline,
                        struct queue_state *state, struct error *error)
{
    for (bool heard = false; topology_look(link, name, state, error);) {
        state->counted |= heard && state->prompt;
        if (state->counted || state->hidden)
            return true;
        if (clock_now() >= deadline)
            return FAIL(error, "its leader, or its node, does not answer");
        heard = state->prompt;
        if (heard && !hear_leader(link, name, error))
            break;
        clock_sleep(heard ? 0 : PAUSE);
    }
    return false;
}

/* Between a leader's death and the next election, the broker may end the connection with an
 * internal error. */
bool count_queue(struct link *link, const char *name, struct queue_state *state,
                 struct error *error)
{
    const int64_t deadline = clock_now() + link->settings->timeout;
    while (!await_count(link, name, deadline, state, error)) {
        const bool electing = link->amqp == NULL && link->refusal == AMQP_INTERNAL_ERROR;
        clock_sleep(electing ? ELECTION_PAUSE : 0);
        if (!electing || clock_now() >= deadline || !link_connect(link, error))
            return FAIL_IN(error, "cannot tell what the queue %s holds", name);
    }
    return true;
}
