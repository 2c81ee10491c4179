/* What the files of the batch core share. Nothing outside it includes this.
 *
 * A window holds batches, a batch holds entries (messages), and an entry holds writes (operations).
 * Each write that is not yet resolved also stands in the write queue of its document. Only the
 * front of such a queue is ever sent, and only by one request at a time: that is what keeps order.
 */
#ifndef BATCH_STATE_H
#define BATCH_STATE_H

#include "batch/concurrency.h"
#include "batch/window.h"
#include "common/base/backoff.h"
#include "common/base/duration.h"

struct write {
    struct list in_window; /* Among all unresolved writes, in queue order. */
    struct list in_queue;
    const struct operation *operation;
    struct entry *entry;
    struct write_queue *queue; /* NULL once resolved. */
    uint64_t index_hash;       /* Here, so that a search for one index need not follow pointers. */
    int64_t suspected_at;      /* When it first failed for no known reason; or NEVER. */
    uint32_t strikes;          /* Times it failed alone just before a like write got through. */
    uint32_t fetch_failures;
};

struct write_queue {
    struct write_queue *next; /* In its bucket. */
    uint64_t hash;
    struct list writes;
    bool busy;       /* A request in flight writes it, or its front is a control. */
    size_t replaced; /* How many writes the first one in that request stands in for. */
    size_t split;    /* After an unclear failure: how many operations its next request may have. */
    int64_t down_since; /* Since when its failing index has held it up; or NEVER. */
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
    size_t bytes; /* That it adds to requests. */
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
    size_t unsettled;                   /* Entries that are not done. */
    size_t messages, bytes, operations; /* Of those that had anything to write. */
    bool closed, started, redelivered, has_refusals;
    bool is_barrier;                  /* See barrier.c. */
    int64_t worked_for, worked_until; /* Of a barrier: the time of its requests that were stored. */
    bool sorted;                      /* Its tags are out of order, so no one ack can cover it. */
    bool passed;          /* A stored entry was acked ahead of the rest, and is not yet reported. */
    struct entry *marker; /* Its last entry, if that still wants an answer; or NULL. */
    uint64_t marker_call; /* For calls_has_proven_acks. */
    int64_t due_at;
    struct batch_report report; /* Since the last one. */
};

/* A request, with what only the core needs. A document's writes lie side by side. */
struct flight {
    struct request request;
    struct list link;
    struct write **writes;
    size_t capacity, bytes;
    size_t among; /* How many were in flight once it was sent. */
    bool retries; /* It holds only writes whose paths are down. */
};

/* The writes that go the same way: to one index, by one pipeline, and all deletes or none. It
 * exists only while some of them fail, once for each of the two ways in which they can. */
struct path {
    struct list link;
    struct path *next; /* In its bucket. */
    uint64_t hash;
    struct text index, pipeline;
    bool deletes;
    enum path_kind {
        PATH_DOWN,    /* The engine says that the index is at fault. */
        PATH_SUSPECT, /* It does not say. That counts as failing only without a write to compare. */
    } kind;
    int64_t failing_since; /* Or NEVER. */
    int64_t resume_at;
    struct backoff backoff;
    bool others_work;      /* Another index has taken a write since. */
    bool holds_all;        /* It is down even for writes that have not been tried. */
    struct write *control; /* See blame.c. */
    bool control_failed;
    bool in_use; /* For outage.c. */
    char texts[];
};

/* A copy of a write that was stored, for dry runs. */
struct sample {
    struct operation operation;
    struct buffer texts;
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

struct calls {
    struct lease lease;
    int64_t asked_at;
    uint64_t last_call, answered_call, wanted_call; /* Calls are numbered from 1. */
    bool has_new_acks;                              /* Since the last call. */
    bool has_unproven_acks; /* The answer to a later call proves that they are applied. */
    bool follows_barrier;   /* A barrier's is among those. */
};

/* The returned messages with which a quorum queue begins. */
struct redeliveries {
    struct list entries; /* Not in a batch yet. */
    int64_t sort_at;     /* NEVER while there are none. */
    uint32_t last_returns;
    int64_t busy_at; /* When the window last held anything. */
    bool disordered, reported;
};

struct lag_times {
    int64_t oldest, untimed; /* Or NEVER. */
};

struct lag {
    struct lag_times returned; /* `oldest` only until they begin to come again. */
    int64_t awaited_until;
    struct histogram change_to_stored;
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
    struct calls calls;
    struct lag lag;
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
    struct concurrency concurrency;
    bool isolating; /* The request in flight must stay alone. */
    bool blocked;   /* The last search found nothing to send, and nothing has changed since. */
    bool yielding, retried_last;
    struct pace pace;
    int64_t rate_allows_at;
    int64_t blocked_until; /* When the next path may be tried. */
    int64_t isolated_for;  /* Time spent on suspects since the others last had their turn, */
    int64_t others_until;  /* and when that turn ends. */
    int64_t doubts_at;     /* Before this, no suspect is tried on any failing path. */
    uint64_t random;

    struct list paths;
    struct path **path_buckets; /* NULL until there is one. */
    bool may_review;            /* Something has happened since they were last looked over. */
    bool holding;               /* One of them is failing, */
    bool outage_expired;        /* and has been for failure.retry_for. */
    bool crowded;               /* Held messages fill half the window. */
    bool stall_reported, has_controls;
    int64_t gate_until, gate_time; /* How long an index that is down keeps it from subscribing. */

    struct sample samples[16];       /* By the hash of the index; a collision evicts. */
    struct write *suspect;           /* It failed alone, so a probe goes next. */
    struct operation probe, control; /* A harmless delete, and a copy of a control. */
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

/* paths.c: which ways to the engine fail. */
bool path_takes(const struct path *path, const struct operation *operation);
/* NULL if all is well there. */
struct path *paths_find(const struct window *window, enum path_kind kind,
                        const struct operation *operation);
struct path *paths_add(struct window *window, enum path_kind kind,
                       const struct operation *operation);
/* Marks the path as failing, and pauses it. `since` is when the write that showed it first failed.
 */
void paths_fail(struct window *window, struct path *path, int64_t since, int64_t now);
void paths_remove(struct window *window, struct path *path);
void paths_clear(struct window *window);
/* Or NEVER. */
int64_t paths_failing_since(const struct window *window);
int64_t paths_deadline(const struct window *window, int64_t now);
/* How long to wait before a message is parked for want of anything better. */
int64_t paths_patience(const struct window *window);
/* How long an index must have failed before its messages are parked for crowding the window. */
int64_t paths_grace(const struct window *window);

/* blame.c: whether an error of unknown kind is the message's fault. */
/* For a write that failed alone. */
bool blame_is_certain(const struct window *window, const struct write *write, int64_t now);
/* Whether there are too few suspects like that one for their failures to show an outage. */
bool blame_has_few_suspects(const struct window *window, const struct write *suspect);
/* Whether a write that is done with stays unresolved for now, as a control. */
bool blame_keep_control(struct window *window, struct write *write, const struct verdict *verdict);
void blame_release_control(struct window *window, struct path *path);
void blame_keep_sample(struct window *window, const struct operation *stored);
/* The one for the suspect. */
const struct operation *blame_choose_probe(struct window *window);
/* `compared` says that it was a like write, and not the harmless delete. */
void blame_on_probe(struct window *window, bool passed, bool compared, int64_t now);
/* Makes `probe` a harmless delete where that operation goes. */
void blame_aim_probe(struct window *window, const struct operation *like);

/* outage.c: what becomes of the messages on paths that fail. */
/* Due for every reply, before its verdicts are applied. */
void outage_on_reply(struct window *window, const struct flight *flight,
                     const struct verdict *verdicts, int64_t now);
/* And after that. */
void outage_note_stored(struct window *window, const struct request *request,
                        const struct verdict *verdicts);
/* These are for a write that has failed, and return whether it is to be parked. */
bool outage_on_down(struct window *window, struct write *write, int64_t now);
bool outage_on_doubt(struct window *window, const struct write *write, int64_t now);
/* Due when there is nothing to ack. Returns true once, when held messages fill the window. */
bool outage_review(struct window *window);
/* At the end of a channel: whether to await a probe, and for how long. */
void outage_set_gate(struct window *window, int64_t now);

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

/* calls.c: when to call the queue's leader. */
bool calls_next(struct window *window, int64_t now, struct action *action);
int64_t calls_deadline(const struct window *window);
void calls_on_ack(struct window *window);
/* Whether the broker has applied the acks that were sent before this was first asked, whatever has
 * been acked since. `call` remembers that moment, and starts at 0. */
bool calls_has_proven_acks(struct window *window, uint64_t *call);

/* lag.c: the age of the changes. */
/* Due before the messages are forgotten. */
void lag_on_return(struct window *window, int64_t now);
/* From now on the broker can deliver them again. */
void lag_await_returned(struct window *window, int64_t now);
void lag_on_redelivery(struct window *window, struct message *message);
void lag_on_ack(struct window *window, const struct entry *entry, int64_t now);

/* barrier.c: keeping a query apart from all other writes. */
/* For an entry that is not in a batch yet. */
bool barrier_is_needed(const struct entry *entry);
/* Whether nothing may be sent until the leader answers. */
bool barrier_awaits_acks(const struct window *window);
bool barrier_holds_back(const struct window *window, const struct batch *batch);
/* The first of the barrier's writes that must wait, or the end of them; or NULL. */
const struct write *barrier_find_fence(const struct window *window);
void barrier_on_stored(struct batch *batch, int64_t sent_at, int64_t now);
/* Whether a query that is unfinished never can finish in time. */
bool barrier_is_too_slow(const struct window *window, int64_t sent_at, int64_t now);
/* Resolves, unwritten, what follows the query in its message. */
void barrier_abandon_rest(struct window *window, struct write *query);

/* timeout.c: staying within the broker's consumer timeout. */
/* When to stop sending, and give everything back; or NEVER. */
int64_t timeout_deadline(const struct window *window);
bool timeout_has_failed_for_long(const struct window *window, int64_t now);
/* Whether it is time to stop sending, for whatever cause. */
bool timeout_gives_up(const struct window *window, int64_t now);
/* The window's messages are going back for lack of time. */
void timeout_on_overrun(struct window *window, int64_t now);
void timeout_on_batch(struct window *window, const struct batch *batch, int64_t now);

/* passing.c: acking past messages that are held. */
bool passing_is_allowed(const struct window *window);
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
/* Its entry will be parked once its writes are resolved. Its first reason stands, except that
 * the delivery limit and an index that is down must show: they mean that good operations are
 * unwritten. */
void batches_refuse(const struct write *write, enum reason reason, struct text error);
size_t batches_entry_bytes(const struct entry *entry);
/* Whether the broker, or memory, lets no more in. */
bool batches_are_full(const struct window *window);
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
/* Without a `probe`, a ping. */
void schedule_check(struct window *window, const struct operation *probe, int64_t now,
                    struct action *action);
/* Lets the controls go, unless a suspect may be sent. */
void schedule_release_controls(struct window *window, int64_t now);
void schedule_release(struct window *window, struct flight *flight, int64_t now);

/* requeue.c: giving messages back to the broker. */
/* False if the refused write is to be parked instead. */
bool requeue_for_refusal(struct window *window, const struct write *write, struct text error);
bool requeue_next(struct window *window, int64_t now, struct action *action);
/* Forgets the channel's messages, and waits to subscribe again. Nothing may be in flight. */
void requeue_forget_channel(struct window *window, int64_t now);

/* The longest that a message may wait for its request to begin; or NEVER. With a consumer timeout
 * of 30m and requests of up to 60s, that is 26m. */
static inline int64_t timeout_allowance(const struct window_options *options)
{
    const int64_t timeout = options->consumer_timeout;
    return timeout > 0 ? timeout - SMALLER(timeout / 2, options->request_timeout + timeout / 10)
                       : NEVER;
}

static inline uint64_t index_hash(const struct operation *operation)
{
    return text_hash_for_table(operation->index, 0);
}

static inline uint64_t document_hash(const struct operation *operation)
{
    return text_hash_for_table(operation->id, index_hash(operation));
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
