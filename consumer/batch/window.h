/* The window of one queue: every message between delivery and ack, and every decision about them.
 * The window does no I/O and reads no clock. Report each event, then call window_next until there
 * are no more actions, and again at window_deadline. */
#ifndef BATCH_WINDOW_H
#define BATCH_WINDOW_H

#include "batch/lease.h"
#include "common/base/histogram.h"
#include "model/outcome.h"
#include "settings/batch.h"

/* Hears of each outcome, and returns a ticket, or 0. The message is then acked only once
 * window_on_recorded has come to that ticket. Tickets never fall. */
struct outcome_listener {
    uint64_t (*on_outcome)(void *context, const struct outcome *outcome);
    void *context;
};

struct window_options {
    struct batch_settings batch;
    struct failure_settings failure;
    bool ordered;
    bool uniform_requests; /* A request can have only one kind of operation, for one index. */
    bool has_dry_runs;
    bool several_indexes; /* The messages can name more than one index. */
    bool finite;          /* Someone waits for the input to end. */
    bool cannot_requeue;
    bool paused;      /* No message will come, so there is no need to wait for the engine. */
    int64_t max_rate; /* Messages a second; 0 for any. */
    uint64_t seed;    /* For jitter. */
    size_t prefetch;
    bool leased;              /* The messages can go to another consumer: see lease.h. */
    int64_t consumer_timeout; /* How long the broker lets a message stay unacked; 0 for ever. */
    int64_t request_timeout;
    int64_t grace;                   /* See doubt.c. With 0, nothing is ever in doubt. */
    int64_t vouched_until;           /* That of the window which this one replaces; or 0. */
    struct outcome_listener journal; /* Optional. */
    uint64_t receiver;               /* As in struct arrival. */
};

enum request_kind {
    REQUEST_WRITE,
    REQUEST_PROBE, /* One write that changes nothing, to learn whether writes get through. */
    REQUEST_PING,  /* No operations, yet one verdict: whether the engine answers. */
};

/* A request belongs to the window, and stays good until its window_on_reply. A document's
 * operations lie side by side. Either all operations read state or none does, either all are dated
 * or none is, and queries go only with the other queries of their run, oldest first. */
struct request {
    enum request_kind kind;
    bool isolated; /* Sent again to find a culprit, with nothing else in flight. */
    size_t count;
    const struct operation **operations;
    /* The queries are not to run yet. A verdict says whether a query's message is to be written, or
     * else, by its `drop`, why not. */
    bool vets;
    struct written *written; /* For queries: what their run has written. */
    size_t written_count;
    int64_t sent_at;
    void *sender; /* For the caller's use. */
};

/* Every request does, but for a ping and the harmless delete. */
static inline bool request_needs_lease(const struct request *request)
{
    return request->kind == REQUEST_WRITE ||
           (request->kind == REQUEST_PROBE && request->operations[0]->kind != OPERATION_DELETE);
}

struct batch_report {
    size_t messages, bytes;
    size_t parked;                    /* Of those messages. */
    size_t stored, replaced, refused; /* Operations. */
    size_t dropped[DROP_COUNT];       /* Of the stored and the replaced. */
    int64_t opened_at;
};

enum requeue_cause {
    CAUSE_REFUSAL,
    CAUSE_OUTAGE,
    CAUSE_STOP,
    CAUSE_TIMEOUT,
    CAUSE_COUNT,
};

const char *requeue_cause_name(enum requeue_cause cause);

struct requeue_report {
    enum requeue_cause cause;
    struct text error; /* Of a refusal. Good until the next call. */
};

enum doubt_cause {
    DOUBT_UNANSWERED,
    DOUBT_REDELIVERED,
    DOUBT_CAUSES,
};

static inline const char *doubt_cause_name(enum doubt_cause cause)
{
    return cause == DOUBT_UNANSWERED ? "unanswered" : "redelivered";
}

enum action_kind {
    ACTION_SUBSCRIBE, /* Answer with window_on_subscribed or window_on_lost. */
    ACTION_SEND,      /* `request`. Answer with window_on_reply. */
    ACTION_PARK,      /* `parking`, which stays the window's, unchanged until window_on_parked. */
    ACTION_ASK,       /* Call the queue's leader. Answer with window_on_answer. */
    ACTION_ANSWER,    /* Say that all before `marker` is acked. Not for a marker that overtakes. */
    ACTION_ACK_ONE,   /* `tag` alone. */
    ACTION_ACK,       /* All up to `tag`. */
    ACTION_NACK,      /* Requeue all up to `tag`. `requeue` says why. */
    ACTION_CLOSE,     /* Close the channel, and report nothing more of it. `requeue` says why. */
    ACTION_REPORT,    /* `batch` is acked; or a part of it, while the rest is stuck. */
    ACTION_STALLED,   /* Messages for a failing index fill the window. */
    ACTION_DISORDER,  /* An older message has come after newer ones, too late to be put first. */
    ACTION_DOUBT,     /* An earlier request may yet land, so writing pauses. `doubt` says why. */
    ACTION_DOUBT_OVER,
};

struct action {
    enum action_kind kind;
    uint64_t tag;
    size_t count; /* How many messages an ack, a nack or a close covers. */
    struct request *request;
    struct parking *parking;
    const struct message *marker; /* Good until the next call. */
    struct batch_report batch;
    struct requeue_report requeue;
    enum doubt_cause doubt;
};

struct window *window_create(const struct window_options *options);
/* Nobody may still use a request or parking that the window gave out. */
void window_destroy(struct window *window);

/* `delivery_limit` is 0 if the queue never drops a message. */
void window_on_subscribed(struct window *window, uint32_t delivery_limit, int64_t now);
/* The window's first subscription has found another consumer on the queue. */
void window_on_standing_by(struct window *window);
/* The channel is gone, or could not be opened. */
void window_on_lost(struct window *window, int64_t now);
/* The same, when the broker took it away for its consumer timeout. */
void window_on_timed_out(struct window *window, int64_t now);
/* The caller has closed the channel, while the window was empty. */
void window_on_closed(struct window *window, int64_t now);
/* Deliveries that were never admitted have gone back too. `changed_at` is their oldest change. */
void window_on_backlog_returned(struct window *window, int64_t changed_at, int64_t now);
/* The answer to a call that was begun at `asked_at`, on this channel. `proven_acks` is how many
 * of the channel's acks and nacks, counted as actions, the queue is known to have got. */
void window_on_answer(struct window *window, int64_t asked_at, bool from_leader,
                      uint64_t proven_acks);
/* Only for speed: the plan is about to be admitted. See memory_warm. */
void window_warm(const struct window *window, const struct plan *plan);
/* Takes the message and the plan. Admit in the order of delivery, and only while subscribed. Of the
 * message's arrival, set only the time. */
void window_admit(struct window *window, struct message *message, struct plan *plan, int64_t now);
/* The engine is late with its answer to some of a request that needs a lease. */
void window_on_overdue(struct request *request);
/* Some of such a request may have reached the engine, and no answer will come. The request still
 * needs its window_on_reply. */
void window_on_unanswered(struct window *window, const struct request *request, int64_t now);
/* One verdict for each operation, in their order. */
void window_on_reply(struct window *window, struct request *request, const struct verdict *verdicts,
                     int64_t now);
void window_on_parked(struct window *window, struct parking *parking, bool confirmed, int64_t now);
void window_on_recorded(struct window *window, uint64_t ticket);
/* The open batch can get no fuller for now, so it need not wait. Returned messages are still
 * gathered for their full time. */
void window_flush(struct window *window);
/* Deliveries have come that are not yet admitted. However long the caller has been busy, the broker
 * has not been silent. */
void window_expect_more(struct window *window, int64_t now);
/* A window that yields begins a request only after it has waited for some seconds, or if it is
 * stopping. Returns whether that changed. */
bool window_yield(struct window *window, bool yielding);
/* While a window shares another's doubt, it begins no write, even if it is stopping. Returns
 * whether that changed. */
bool window_share_doubt(struct window *window, bool shares);
/* Writes the unacked messages, giving up at `deadline`, and then closes the channel. */
void window_stop(struct window *window, int64_t deadline);

bool window_next(struct window *window, int64_t now, struct action *action);
/* When window_next may have something without an event; or NEVER. */
int64_t window_deadline(const struct window *window, int64_t now);

/* Whether a write may go on its way now. One that may not gets VERDICT_UNSENT. */
bool window_has_lease(const struct window *window, int64_t now);
/* Whether a query may take a further step. One that may not gets VERDICT_UNFINISHED. */
bool window_has_time_for(const struct window *window, const struct request *request, int64_t now);
/* Whether the window would give its messages back, were it not for parkings in flight. */
bool window_awaits_parking(const struct window *window, int64_t now);
/* Whether the message has been delivered too often to be given back. */
bool window_guards(const struct window *window, const struct message *message);
/* Whether the unacked messages take less than batch.max_memory. */
bool window_has_room(const struct window *window);
/* How many messages are unacked. */
size_t window_size(const struct window *window);
/* When the oldest of them was admitted; or NEVER. */
int64_t window_oldest_at(const struct window *window);
/* The time of the oldest unsettled change that is in the window, or expected back; or NEVER. This
 * looks at every message. */
int64_t window_oldest_change(const struct window *window, int64_t now);
/* How long it took from a change to its ack, for the stored messages that had a time. */
const struct histogram *window_change_to_stored(const struct window *window);
#define CHANGE_TO_STORED_UNIT (100 * MILLISECOND)
bool window_is_writing(const struct window *window);
/* Whether the engine, or one index, has failed since it last took a write. */
bool window_blames_engine(const struct window *window);
/* The same, or else the service to fetch from has. */
bool window_is_failing(const struct window *window);
/* Whether a request that was sent for this queue may land after newer ones. */
bool window_is_in_doubt(const struct window *window);
/* Until when redelivered messages are known to be those that the window itself has returned. */
int64_t window_vouched_until(const struct window *window);
bool window_is_stopped(const struct window *window);

#endif
