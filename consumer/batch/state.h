/* What the files of the batch core share. Nothing outside it includes this.
 *
 * A window holds batches, a batch holds entries (messages), and an entry holds writes (operations).
 * Each write that is not yet resolved also stands in the write queue of its document. Only the
 * front of such a queue is ever sent, and only by one request at a time: that is what keeps order.
 */
#ifndef BATCH_STATE_H
#define BATCH_STATE_H

#include "batch/window.h"
#include "common/base/backoff.h"
#include "common/base/duration.h"

struct write {
    struct list in_window; /* Among all unresolved writes, in queue order. */
    struct list in_queue;
    const struct operation *operation;
    struct entry *entry;
    struct write_queue *queue; /* NULL once resolved. */
    uint32_t strikes;          /* Times it failed alone just before a probe succeeded. */
    uint32_t fetch_failures;
};

struct write_queue {
    struct write_queue *next; /* In its bucket. */
    uint64_t hash;
    struct list writes;
    bool busy;       /* A request in flight writes it. */
    size_t replaced; /* How many writes the first one in that request stands in for. */
    size_t split;    /* After an unclear failure: how many operations its next request may have. */
};

struct write_queues {
    struct write_queue **buckets;
    size_t bucket_count, count;
    size_t suspects; /* Those with a `split`. */
};

struct entry {
    struct list in_batch;   /* Or among the redeliveries that wait to be sorted. */
    struct list in_pending; /* Waiting to be parked, or to be acked alone. */
    struct batch *batch;
    struct message *message;
    struct plan *plan;
    struct plan *refusal; /* Why it is parked, if mapping it went well. */
    struct parking parking;
    uint64_t number; /* Its place in queue order. */
    int64_t admitted_at;
    size_t unresolved;
    bool done;    /* It may be acked with its batch. */
    bool guarded; /* Too near the delivery limit to be requeued. */
    bool untried; /* Refused on admission. It has no writes, but its plan still names documents. */
    struct write writes[];
};

struct batch {
    struct list link;
    uint64_t number;
    struct list entries;
    size_t unsettled; /* Entries that are not done. */
    size_t operations;
    bool closed, started, redelivered, has_refusals;
    bool sorted; /* Its tags are out of order, so no one ack can cover it. */
    int64_t due_at;
    struct batch_report report;
};

/* A request, with what only the core needs. A document's writes lie side by side. */
struct flight {
    struct request request;
    struct list link;
    struct write **writes;
    size_t capacity, bytes;
};

enum phase {
    PHASE_WAITING, /* To subscribe, once `gate` is open and any pause is over. */
    PHASE_SUBSCRIBING,
    PHASE_CONSUMING,
    PHASE_ORPHANED, /* The channel is gone, but requests or parkings are still in flight. */
    PHASE_STOPPED,
};

enum gate {
    GATE_PING,
    GATE_PROBE,
    GATE_OPEN,
};

/* How the engine has been doing. */
struct pace {
    struct backoff backoff;
    int64_t resume_at;
    int64_t failing_since; /* NEVER while writes succeed. */
    size_t limit;          /* Operations a request; SIZE_MAX unless the engine asked for less. */
    uint32_t overloads;    /* Such replies in a row. */
    bool shrinking;        /* The last reply was one, and a smaller request has yet to be tried. */
};

struct lease {
    int64_t until, ask_at;
    bool asking;
};

/* The returned messages with which a quorum queue begins. */
struct redeliveries {
    struct list entries; /* Not in a batch yet. */
    int64_t sort_at;     /* NEVER while there are none. */
    uint32_t last_returns;
    int64_t busy_at; /* When the window last held anything. */
    bool disordered, reported;
};

/* How the last channel ended. */
enum ending {
    ENDING_CLEAN,
    ENDING_LOST, /* With messages unacked. */
    ENDING_TIMED_OUT,
};

/* The documents that some entries write, each with the number of the first that does. A zeroed one
 * is empty. */
struct document_set {
    struct touch *slots;
    size_t capacity, count;
};

struct window {
    struct window_options options;
    enum phase phase;
    enum gate gate;
    int64_t stop_at; /* NEVER unless stopping. */

    struct backoff reconnect_backoff;
    int64_t subscribe_at, subscribed_at;
    uint32_t delivery_limit;
    struct lease lease;
    struct redeliveries redeliveries;
    enum ending ending;
    bool has_progressed;     /* This channel has settled a batch. */
    int64_t timed_out_after; /* How long the last channel to time out had held a message. */

    struct list batches;
    uint64_t batch_count, entry_count;
    size_t batch_limit; /* batch.max_messages, or less after a consumer timeout. */
    struct list unresolved;
    struct write_queues queues;
    size_t size, bytes, guarded;

    struct list flights;
    size_t in_flight;
    bool isolating; /* The request in flight must stay alone. */
    bool blocked;   /* The last search found nothing to send, and nothing has changed since. */
    struct pace pace;
    bool yielding;
    int64_t rate_allows_at;
    struct write *suspect; /* It failed alone, so a probe goes next. */
    struct operation probe;
    struct buffer probe_texts;

    struct list to_park, to_ack;
    size_t parking; /* In flight. */
    struct backoff park_backoff;
    int64_t park_at;
    int64_t stuck_at; /* When parking counts as stuck, unless one is confirmed; or NEVER. */
    bool stuck;
    bool may_pass; /* Something was settled since the last search for acks past it. */

    struct batch *requeue_from; /* To be requeued, with all behind it, for a refusal. */
    struct buffer requeue_error;
    struct backoff requeue_backoff;
    int64_t requeue_at; /* NEVER until its pause begins. */
};

/* write_queues.c: the queue of writes at each document. */
void write_queues_add(struct write_queues *queues, struct write *write);
/* Frees the document with its last write. */
void write_queues_remove(struct write_queues *queues, struct write *write);
void write_queues_set_split(struct write_queues *queues, struct write_queue *queue, size_t split);
void write_queues_free(struct write_queues *queues);

/* admission.c: from a delivery to its place in a batch. */
/* Lets the redeliveries that have gathered into batches, in their first order. */
void admission_sort(struct window *window);
bool admission_next(struct window *window, int64_t now, struct action *action);

/* document_set.c: which documents some entries write. It may see an overlap where there is none. */
void document_set_add(struct document_set *set, const struct entry *entry);
/* Whether an entry of the set before the write's own has the same document. */
bool document_set_precedes(const struct document_set *set, const struct write *write);
/* Whether such an entry has a create for it. */
bool document_set_creates_before(const struct document_set *set, const struct write *write);
void document_set_free(struct document_set *set);

/* lease.c: when to call the queue's leader. */
bool lease_next(struct window *window, int64_t now, struct action *action);
int64_t lease_deadline(const struct window *window);

/* timeout.c: staying within the broker's consumer timeout. */
/* The longest that a message may wait for its request to begin; or NEVER. */
int64_t timeout_allowance(const struct window_options *options);
/* When to stop sending, and give everything back; or NEVER. */
int64_t timeout_deadline(const struct window *window);
bool timeout_has_failed_for_long(const struct window *window, int64_t now);
/* Whether it is time to stop sending, for whatever cause. */
bool timeout_gives_up(const struct window *window, int64_t now);
/* The window's messages are going back for lack of time. */
void timeout_on_overrun(struct window *window, int64_t now);
void timeout_on_batch(struct window *window, const struct batch *batch, int64_t now);

/* passing.c: acking past a message that cannot be parked. */
void passing_on_parking(struct window *window, int64_t now);
void passing_on_parked(struct window *window, int64_t now);
/* Puts the entries that may be acked out of turn on `to_ack`. */
void passing_find_acks(struct window *window, int64_t now);

/* batches.c: batches and entries, from admission to ack. */
/* Takes both, and counts them as held. The entry is in no batch yet. */
struct entry *batches_create_entry(struct window *window, struct message *message,
                                   struct plan *plan, int64_t now);
void batches_enter(struct window *window, struct entry *entry);
/* NULL if it holds none. */
const struct entry *batches_oldest_entry(const struct window *window);
struct batch *batches_oldest(const struct window *window);
struct batch *batches_open_batch(const struct window *window);
/* Adds the messages that are refused and not yet parked. */
void batches_find_refusals(const struct window *window, struct document_set *refusals);
void batches_resolve(struct window *window, struct write *write);
/* The entry will be parked once its writes are resolved. Its first reason stands, except that
 * the delivery limit must show: it means that good operations are unwritten. */
void batches_refuse(struct entry *entry, enum reason reason, struct text error);
void batches_mark_done(struct window *window, struct entry *entry);
/* It must have been taken off its batch's list. Returns its tag. */
uint64_t batches_free_entry(struct window *window, struct entry *entry);
/* Returns the last one's tag. */
uint64_t batches_free_entries(struct window *window, struct batch *batch);
void batches_cancel_requeue(struct window *window);
/* Forgets every message. Nothing may be in flight. */
void batches_clear(struct window *window);

/* acks.c */
bool acks_next(struct window *window, int64_t now, struct action *action);

/* schedule.c: what goes into the next request. */
bool schedule_next(struct window *window, int64_t now, struct action *action);
void schedule_check(struct window *window, enum request_kind kind, int64_t now,
                    struct action *action);
void schedule_release(struct window *window, struct flight *flight);

/* requeue.c: giving messages back to the broker. */
/* False if the refused write is to be parked instead. */
bool requeue_for_refusal(struct window *window, const struct write *write, struct text error);
bool requeue_next(struct window *window, int64_t now, struct action *action);
/* Forgets the channel's messages, and waits to subscribe again. Nothing may be in flight. */
void requeue_forget_channel(struct window *window);

static inline uint64_t document_hash(const struct operation *operation)
{
    return text_hash(operation->id, text_hash(operation->index, 0));
}

static inline struct write *write_queue_front(const struct write_queue *queue)
{
    return CONTAINER_OF(queue->writes.next, struct write, in_queue);
}

/* NULL at the end of the queue. */
static inline struct write *write_behind(const struct write *write)
{
    struct list *next = write->in_queue.next;
    return next != &write->queue->writes ? CONTAINER_OF(next, struct write, in_queue) : NULL;
}

#endif
