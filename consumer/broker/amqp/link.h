/* One connection to the broker. rabbitmq-c blocks, so a link belongs to one thread. */
#ifndef BROKER_AMQP_LINK_H
#define BROKER_AMQP_LINK_H

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#include "broker/amqp/product.h"
#include "settings/settings.h"

enum channel {
    CHANNEL_MAIN = 1,
    CHANNEL_SPARE = 2, /* For calls that the broker may answer by closing the channel. */
    CHANNEL_RENEWAL =
        3, /* For binding again, which awaits no answer and so may fail at any time. */
};

/* Fill in the first three members, and zero the rest. */
struct link {
    const struct broker_settings *settings;
    const char *name; /* Shown by the broker's management tools. */
    bool publishes;

    amqp_connection_state_t amqp; /* NULL while not connected. */
    size_t url;                   /* Which URL is in use, or is tried first; modulo their number. */
    char shown[300];              /* That URL, without credentials. */
    struct product product;
    bool by_certificate; /* The link logs in with SASL EXTERNAL. */
    bool channel_is_open[CHANNEL_RENEWAL + 1];
    int64_t round_trip; /* The shortest that opening a channel has taken; or 0. */
    bool blocked;       /* By a memory or disk alarm. */
    bool mid_message;   /* A message's frames are released together, which is cheaper. */
    uint16_t refusal;   /* The broker's reply code for the last failure, or 0. */
    bool out_of_reach;  /* With AMQP_NOT_FOUND: the queue exists, but its node is down. */
    bool unprompted;    /* No call of ours caused that refusal. */
    int tls_fault;      /* Why OpenSSL refused the broker's certificate. */
};

struct link_consumer {
    const char *queue;
    const char *tag; /* NULL lets the broker choose. */
    uint16_t prefetch;
    bool exclusive;              /* Only a classic queue heeds this. */
    amqp_table_entry_t argument; /* Optional. */
};

enum link_read {
    LINK_FRAME,
    LINK_NOTHING,
    LINK_FAILED,
};

enum link_wait {
    WAIT_BRIEFLY,
    WAIT_IDLE, /* For a few seconds, or less if the heartbeats need that. */
    WAIT_DEAF, /* Briefly, and not for the broker. */
};

/* Whether the files that a connection needs can be read. */
bool link_check_settings(const struct broker_settings *settings, struct error *error);
/* Tries each URL once. */
bool link_connect(struct link *link, struct error *error);
/* How long the broker may keep the messages of this link, once the link or its node is gone. */
int64_t link_linger_time(const struct link *link);
/* Opens the channel, unless already open. */
bool link_use_channel(struct link *link, enum channel channel, struct error *error);
/* Whether a rabbitmq-c call succeeded, by its reply or its status. A broken link is dropped. */
bool link_check_reply(struct link *link, enum channel channel, amqp_rpc_reply_t reply,
                      struct error *error);
bool link_check_status(struct link *link, int status, struct error *error);
/* Opens the channel if need be, sends the method, and waits for its reply. `arguments` is that
 * method's struct, such as amqp_queue_bind_t. After a failure, `refusal` has the broker's code. */
bool link_call(struct link *link, enum channel channel, amqp_method_number_t method,
               void *arguments, struct error *error);
bool link_subscribe(struct link *link, enum channel channel, const struct link_consumer *consumer,
                    struct error *error);

/* Never waits. The frame is good until the next read. Reading also keeps up the heartbeats. */
enum link_read link_read(struct link *link, amqp_frame_t *frame, struct error *error);
/* Stands in for reading, while nothing may be read. */
bool link_send_heartbeat(struct link *link, struct error *error);
/* Waits a while for the broker, and for `other_fd` (or -1). */
void link_wait(const struct link *link, enum link_wait how, int other_fd);
/* Waits for a frame, for at most broker.timeout. */
bool link_await(struct link *link, amqp_frame_t *frame, struct error *error);

/* Returns the channel's unacked messages, in order. If that fails, the link is dropped. */
void link_close_channel(struct link *link, enum channel channel);
void link_close(struct link *link);
/* Ends the connection without a word. */
void link_drop(struct link *link);

/* Whether the last failure was the broker's word that a name does not exist. */
static inline bool link_found_nothing(const struct link *link)
{
    return link->refusal == AMQP_NOT_FOUND && !link->out_of_reach;
}

static inline struct text text_of_bytes(amqp_bytes_t bytes)
{
    return bytes.len > 0 ? (struct text){.data = bytes.bytes, .size = bytes.len} : TEXT("");
}

/* rabbitmq-c does not write to what it sends, but has no const. */
static inline amqp_bytes_t bytes_of_text(struct text text)
{
    const union {
        const char *given;
        void *taken;
    } data = {.given = text.data};
    return (amqp_bytes_t){.len = text.size, .bytes = data.taken};
}

static inline amqp_table_t table_of(amqp_table_entry_t *entries, size_t count)
{
    return (amqp_table_t){.num_entries = (int)count, .entries = entries};
}

#endif
