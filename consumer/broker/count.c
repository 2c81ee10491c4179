#include "broker/count.h"

#include "broker/leader.h"
#include "common/clock.h"

#define PAUSE (100 * MILLISECOND)

/* Both calls below wait for the leader. They are made only on a queue that has just shown no
 * message, so they rarely take one; closing the channel puts it back. */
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
    if (reply.reply.id == AMQP_BASIC_GET_OK_METHOD) {
        state->ready = ((const amqp_basic_get_ok_t *)reply.reply.decoded)->message_count + 1;
        link_close_channel(link, CHANNEL_SPARE);
    }
    return true;
}

static bool count_by_subscribing(struct link *link, const char *name, struct queue_state *state,
                                 struct error *error)
{
    if (!link_use_channel(link, CHANNEL_SPARE, error))
        return false;
    amqp_basic_qos(link->amqp, CHANNEL_SPARE, 0, 1, 0);
    if (!link_call_succeeded(link, CHANNEL_SPARE, error) ||
        !leader_send_spare(link, CHANNEL_SPARE, name, error) ||
        !topology_look(link, name, state, error))
        return false;
    link_close_channel(link, CHANNEL_SPARE);
    return true;
}

/* Whether the leader has answered, and had nothing. Without the right to read, the look stands. */
static bool hear_leader(struct link *link, const char *name, bool *heard, struct error *error)
{
    struct queue_state state = {0};
    if (!count_by_getting(link, name, &state, error)) {
        *heard = true;
        return link->refusal == AMQP_ACCESS_REFUSED || link->refusal == AMQP_NOT_FOUND;
    }
    if (!state.counted && !count_by_subscribing(link, name, &state, error))
        return false;
    *heard = state.ready == 0 && state.consumers == 0;
    return true;
}

/* A leader that is silent makes the look slow, but one that is dead does not. So a prompt 0 counts
 * only just after the leader has answered another call. */
static bool await_count(struct link *link, const char *name, struct queue_state *state,
                        struct error *error)
{
    const int64_t deadline = clock_now() + link->settings->timeout;
    for (bool heard = false; topology_look(link, name, state, error);) {
        state->counted |= heard && state->prompt;
        if (state->counted || state->hidden)
            return true;
        if (clock_now() >= deadline)
            return FAIL(error, "its leader, or its node, does not answer");
        heard = false;
        if (state->prompt && !hear_leader(link, name, &heard, error))
            break;
        clock_sleep(heard ? 0 : PAUSE);
    }
    return false;
}

bool count_queue(struct link *link, const char *name, struct queue_state *state,
                 struct error *error)
{
    return await_count(link, name, state, error) ||
           FAIL_IN(error, "cannot tell what the queue %s holds", name);
}
