/* What the files of the batch core share. Outside batch/, only tests include this.
 *
 * A window has entries (messages), grouped in batches, and an entry has writes (operations). A
 * write is resolved once it is stored, replaced or given up. Until then it also stands in the write
 * queue of its document. Only the front of such a queue is ever sent, and only by one request at a
 * time: that is what keeps order.
 *
 * A window is made of parts. window.c gives each part its first value. After that, only the file
 * that a part is listed under changes it, though any file may read it. A file calls only the files
 * that are listed before it. */
#ifndef BATCH_STATE_H
#define BATCH_STATE_H

#include <assert.h>

#include "batch/concurrency.h"
#include "batch/window.h"
#include "common/base/arena.h"
#include "common/base/backoff.h"

/* See postponed.c. It lasts until its write is resolved. */
struct postponement {
    struct list link; /* On no list if the write was never postponed. */
    int64_t resume_at;
    uint32_t tries, failures;
    bool is_awaited; /* The service works, but has yet to catch up with the message. */
};

struct write {
    struct list in_window; /* Among all unresolved writes, oldest first. */
    struct list in_queue;
    const struct operation *operation;
    struct entry *entry;
    struct write_queue *queue; /* NULL once resolved. */
    uint64_t index_hash;       /* Here, so that a search for one index need not follow pointers. */
    int64_t suspected_at;      /* When the write first failed for no known reason; or NEVER. */
    uint32_t lone_failures;    /* How often in a row it failed alone, and a like write did not. */
    bool is_written;           /* It is resolved, and its document had its content then. */
    bool is_vetted;            /* Of a query. */
    struct postponement postponement;
};

struct write_queue {
    struct write_queue *next; /* In its bucket, or among the spare ones. */
    uint64_t hash;
    struct list writes;
    bool busy;       /* A request in flight has the document, or the front write is a witness. */
    size_t replaced; /* How many writes the document's first one in that request stands for. */
    size_t split;    /* After an unclear failure, the most operations in its next request; or 0. */
    int64_t down_since; /* Since when a failing index has kept the document waiting; or NEVER. */
};

/* By hashes. `fields` covers the index too, and is 0 for a message that cannot join a run. */
struct group_name {
    uint64_t fields, values;
};

struct entry {
    struct list in_window;
    struct list in_pending; /* On `to_park`, `to_record` or `to_ack`, or on none. */
    struct batch *batch;    /* NULL while admission.c gathers returned messages. */
    struct message *message;
    struct plan *plan;
    struct plan *refusal; /* Why a message that could be mapped is to be parked; or NULL. */
    struct parking parking;
    struct group_name group;
    uint64_t number; /* Its place in queue order. */
    int64_t admitted_at;
    int64_t not_before; /* As in struct arrival, but of this delivery, even for a replay. */
    uint64_t ticket;    /* Of its latest outcome. */
    size_t bytes;       /* That it adds to requests. */
    size_t unresolved;
    bool settled; /* It awaits its turn to be acked. One that need not goes on `to_ack` instead. */
    bool guarded; /* Too near the delivery limit to be requeued. */
    bool untried; /* Refused on admission, so its writes are resolved from the start. */
    struct write writes[];
};

struct batch {
    struct list link;
    uint64_t number;
    size_t entries, unsettled;          /* Of those still in the window. */
    size_t messages, bytes, operations; /* Of all that came with something to write. */
    bool closed, started, redelivered;
    struct entry *barrier;            /* Its oldest unacked entry with a query; or NULL. */
    bool is_barrier;                  /* See barrier.c. */
    int64_t worked_for, worked_until; /* Of a barrier, by barrier_time. */
    bool sorted;                      /* Its tags are out of order, so no one ack can cover it. */
    bool partly_acked;          /* A settled entry was acked by itself, and is not yet reported. */
    struct entry *marker;       /* The last entry, if that still wants an answer; or NULL. */
    uint64_t ack_before_marker; /* For calls.c; 0 until the marker's turn has come. */
    int64_t due_at;
    struct batch_report report; /* Since the last one. */
};

/* A request, with what only the core needs. A document's writes lie side by side. */
struct flight {
    struct request request; /* First, so that it leads back here. */
    struct list link;
    struct write **writes;
    size_t capacity, bytes;
    int64_t began_at; /* By barrier_time. */
    size_t among;     /* How many requests were in flight once this one was sent. */
    bool retries;     /* It has only writes whose paths are down. */
    bool is_trial;    /* A refusal is expected, so no other request begins until it has ended. */
    bool is_overdue;
};

/* write_queues.c: the queue of writes at each document. */
struct write_queues {
    struct write_queue **buckets;
    size_t bucket_count, count;
    size_t suspects; /* The queues with a `split`. */
    struct write_queue *spare;
    struct arena arena; /* Has every queue. */
};

void write_queues_add(struct write_queues *queues, struct write *write);
/* The newest write for the document of one that is in no queue yet; or NULL. */
const struct write *write_queues_find_last(const struct write_queues *queues,
                                           const struct write *write);
/* For an operation whose write is soon to be added or removed. See memory_warm. */
void write_queues_warm(const struct write_queues *queues, const struct operation *operation);
/* The queue ends with its last write. */
void write_queues_remove(struct write_queues *queues, struct write *write);
void write_queues_set_split(struct write_queues *queues, struct write_queue *queue, size_t split);
/* Only once every write is removed. */
void write_queues_free(struct write_queues *queues);

/* document_set.c: the documents that some entries write. A zeroed set is empty. */
struct document_set {
    struct touch *slots;
    size_t capacity, count;
};

/* Add the oldest entry first. */
void document_set_add(struct document_set *set, const struct entry *entry);
/* Whether an entry of the set that is older than the write's own has the same document; or with
 * `by_create`, a create for that document. */
bool document_set_precedes(const struct document_set *set, const struct write *write,
                           bool by_create);
void document_set_free(struct document_set *set);

/* arrivals.c: when each message first came. Times are on the wall clock. */
struct arrivals {
    int64_t last, series; /* Of the latest arrival. */
    bool was_redelivered;
    int64_t floor;
    int64_t next_floor; /* It becomes the floor once so many acks are proven: */
    uint64_t acks_before_next;
};

/* Due in queue order. */
void arrivals_stamp(struct window *window, struct entry *entry);
void arrivals_on_proof(struct window *window);
void arrivals_on_subscribed(struct window *window);

/* runs.c: which messages share a barrier. */
struct group_name runs_name_group(const struct entry *entry);
/* For the newest entry, and the open batch, if that is a barrier. */
bool runs_take(const struct window *window, const struct batch *run, const struct entry *entry);

/* batches.c: the messages, from admission to ack. */
struct unacked {
    struct list entries, batches, writes; /* Oldest first. The writes are the unresolved ones. */
    struct list to_park, to_ack;          /* Entries, each to be parked or acked by itself. */
    struct list to_record;                /* Entries that are done with, but for their tickets. */
    uint64_t recorded;                    /* The latest ticket that has come. */
    size_t count, bytes;
    size_t settled, guarded, refused; /* Entries. A refused one counts until it is settled. */
    uint64_t last_entry, last_batch;  /* Their numbers. */
};

/* Takes the message and the plan. The entry is in the window, but in no batch yet. */
struct entry *batches_create_entry(struct window *window, struct message *message,
                                   struct plan *plan, int64_t now);
/* Makes the entry the newest, and puts it in a batch. */
void batches_enter(struct window *window, struct entry *entry);
/* Each of these three gives NULL if there is none. */
struct entry *batches_oldest_entry(const struct window *window);
struct batch *batches_oldest(const struct window *window);
struct batch *batches_open_batch(const struct window *window);
size_t batches_entry_bytes(const struct entry *entry);
/* Whether the prefetch, or memory, lets no more messages in. */
bool batches_are_full(const struct window *window);
/* Adds the entries that are refused and not yet parked. */
void batches_find_refusals(const struct window *window, struct document_set *refusals);
/* Tells the journal. Due for a write that is done with, before it is resolved. */
void batches_note(struct window *window, struct write *write, const struct verdict *verdict);
void batches_resolve(struct window *window, struct write *write);
/* Resolves the write unwritten, and with an element also its group's query. Its entry is parked
 * once the entry's other writes are resolved. */
void batches_refuse(struct window *window, struct write *write, enum reason reason,
                    struct text error);
/* For an entry that is written, skipped or parked. It is acked once the journal has it. */
void batches_finish(struct window *window, struct entry *entry);
/* Finishes the entries that wait for their tickets, without those. */
void batches_forgo_records(struct window *window);
/* For `to_park` and `to_ack`. */
void batches_add_pending(struct list *list, struct entry *entry);
/* Returns the message's tag. */
uint64_t batches_free_entry(struct window *window, struct entry *entry);
void batches_free_batch(struct window *window, struct batch *batch);
void batches_clear(struct window *window);

/* pace.c: how fast the engine as a whole may be written to. */
struct pace {
    struct concurrency concurrency;
    struct backoff backoff;
    int64_t resume_at;
    int64_t failing_since; /* NEVER while writes succeed. */
    size_t limit;          /* Operations a request; SIZE_MAX unless the engine asked for less. */
    uint32_t overloads;    /* Replies in a row that asked for less. */
    bool shrinking;        /* The last reply did, and a smaller request has yet to be tried. */
    bool spares_engine;    /* Since `failing_since`, only the service to fetch from has failed. */
};

#define VERDICT_BIT(kind) (1U << (kind))

/* `kinds` has a VERDICT_BIT for each verdict. `progress` says that some write is done with. */
void pace_on_written(struct pace *pace, const struct flight *flight, unsigned kinds, bool progress,
                     int64_t now);
void pace_on_success(struct pace *pace);
void pace_on_failure(struct pace *pace, int64_t now);
/* The same, but the fault lies with the service to fetch from. */
void pace_on_unserved(struct pace *pace, int64_t now);
/* The fault lies with one index or one write, and not with the engine. */
void pace_on_narrow_failure(struct pace *pace);
void pace_note_failing_since(struct pace *pace, int64_t since);
void pace_wait_until(struct pace *pace, int64_t time);

/* paths.c: which ways to the engine fail, and what that means for a write. */
enum path_kind {
    PATH_DOWN,    /* The engine says that the index is at fault. */
    PATH_SUSPECT, /* It does not say. Such a path counts as failing while no like write succeeds. */
};

/* The writes that go the same way: to one index, by one pipeline, and all deletes or none. A path
 * exists only while some of its writes fail, once for each kind of failure. */
struct path {
    struct list link;
    struct path *next; /* In its bucket. */
    size_t bucket;
    struct text index, pipeline;
    bool deletes;
    bool dated; /* Such writes can be down by themselves, since they need the journal. */
    enum path_kind kind;
    int64_t failing_since; /* Or NEVER. */
    int64_t resume_at;
    struct backoff backoff;
    bool others_work;      /* Another index has taken a write since the path began to fail. */
    bool down_for_all;     /* Even the writes that have not been tried count as down. */
    bool in_use;           /* Only during outage_review. */
    struct write *witness; /* See blame.c. */
    bool witness_failed;
    char *other_names; /* As the latest verdict on a query gave them; or NULL. */
    char texts[];
};

struct paths {
    struct list all;
    struct path *buckets[1024];
    bool failing; /* One of them is, or was until after the last outage_review. */
};

struct write_state {
    enum {
        WRITE_RESOLVED,
        WRITE_READY,       /* Nothing is known against it. */
        WRITE_DOWN,        /* Its index is down, so it goes in a request of retries. */
        WRITE_SUSPECT,     /* Its request failed for no known reason, and is being split. */
        WRITE_UNEXPLAINED, /* A suspect, on a path where no like write has succeeded. */
    } kind;
    struct path *down; /* The path that is down for the write, be it a suspect or not; or NULL. */
    int64_t resume_at; /* The write may not be sent before this. */
};

/* A write may also have to wait its turn in its write queue, whatever its state. */
struct write_state write_state(const struct window *window, const struct write *write);
bool path_takes(const struct path *path, const struct operation *operation);
/* NULL if all is well on the write's way. */
struct path *paths_find(const struct window *window, enum path_kind kind,
                        const struct write *write);
struct path *paths_find_or_add(struct window *window, enum path_kind kind,
                               const struct write *write);
/* Marks the path as failing, and pauses it. `since` is when the failed write first failed. */
void paths_fail(struct window *window, struct path *path, int64_t since, int64_t now);
void paths_set_other_names(struct path *path, const char *names);
void paths_recover(struct path *path);
/* Removes the paths that are not `in_use` and have no witness; or with `all`, every path. */
void paths_prune(struct window *window, bool all);
/* Of the path that has failed for longest; or NEVER. */
int64_t paths_failing_since(const struct window *window);
int64_t paths_deadline(const struct window *window, int64_t now);
/* How long a message may be stuck before it is parked for want of anything better. */
int64_t paths_patience(const struct window *window);
/* How long an index must have failed before its messages are parked for crowding the window. */
int64_t paths_grace(const struct window *window);

/* postponed.c: writes whose documents cannot be fetched yet. */
/* For a verdict that postpones, on a request of `sent_at`. False if the write is to be parked. */
bool postponed_add(struct window *window, struct write *write, const struct verdict *verdict,
                   int64_t sent_at, int64_t now);
/* For any other verdict. */
void postponed_forgive(struct write *write);
int64_t postponed_deadline(const struct window *window, int64_t now);

/* timeout.c: staying within the broker's consumer timeout. */
struct timeout {
    size_t batch_limit;    /* batch.max_messages, or less after an overrun. */
    int64_t overran_after; /* How long a message had been unacked at the last overrun; or 0. */
    uint32_t overruns;     /* Since a batch last got through. */
    int64_t allowed;       /* What the last two of those show of the broker's timeout; or 0. */
};

/* When to stop sending, and give every message back; or NEVER. */
int64_t timeout_deadline(const struct window *window);
/* When a request that began at that deadline has ended; or NEVER. */
int64_t timeout_last_moment(const struct window *window);
/* Whether the engine, or an index, has failed for failure.retry_for. */
bool timeout_has_failed_for_long(const struct window *window, int64_t now);
/* Whether it is time to stop sending: for either of those, or at the deadline of a stop. */
bool timeout_gives_up(const struct window *window, int64_t now);
/* The window's messages are going back for lack of time. */
void timeout_on_overrun(struct window *window, int64_t now);
void timeout_on_batch(struct window *window, const struct batch *batch, int64_t now);

/* barrier.c: keeping a query apart from all other writes. */
#define MAX_PASSED 100

/* A barrier's writes go in this order. */
enum barrier_step {
    BARRIER_VET,
    BARRIER_WRITE,
    BARRIER_QUERY,
    BARRIER_WAIT, /* Some of its queries are in flight. */
};

/* What the barriers allow, for as long as the window does not change. */
struct barriers {
    uint64_t horizon;           /* The number of the newest batch that may be sent. */
    const struct batch *oldest; /* The only barrier that may. */
    const struct write *fence;  /* The first write of a lone message that must wait; or NULL. */
    enum barrier_step step;
    size_t count;
    struct passed {
        const struct write *query;
        const struct path *path;
    } passed[MAX_PASSED]; /* The queries that later writes may pass, oldest first. */
};

void barriers_survey(const struct window *window, struct barriers *barriers);
/* For a write within the horizon. */
bool barriers_stop(const struct barriers *barriers, const struct write *write);
/* Whether the write is a query that must be vetted before its elements are written. */
bool barrier_must_vet(const struct write *write);
/* Fills in what a request of queries needs beside those. */
void barrier_describe(const struct window *window, struct flight *flight);
/* The clock by which a query's time is measured. */
int64_t barrier_time(const struct window *window, int64_t now);
void barrier_on_reply(struct window *window, const struct flight *flight, enum verdict_kind verdict,
                      int64_t now);
/* Whether the flight's unfinished query never can finish in time. */
bool barrier_is_too_slow(const struct window *window, const struct flight *flight, int64_t now);
/* Resolves, unwritten, the writes that follow the query in its message. */
void barrier_abandon_rest(struct window *window, struct write *query);

/* calls.c: when to call the queue's leader. Each channel starts afresh. */
struct calls {
    struct lease lease;
    int64_t poll_at;
    /* The numbers of acks, as broker/consume/ack_proof.h counts them. */
    uint64_t sent, proven;
    uint64_t last_write, last_barrier; /* The last to cover a message with writes, and a barrier. */
    uint64_t before_call, before_marker;
};

bool calls_next(struct window *window, int64_t now, struct action *action);
int64_t calls_deadline(const struct window *window);
/* Due for every ack and nack. */
void calls_on_ack(struct window *window, bool covers_writes);
void calls_on_barrier_acked(struct window *window);
/* Whether nothing may be sent until the acks around a barrier are proven. */
bool calls_await_proof(const struct window *window);
/* Whether the acks before the batch's marker are proven. Later acks do not delay that. */
bool calls_prove_for_marker(struct window *window, struct batch *batch);

/* lag.c: the age of the changes. */
struct lag_times {
    int64_t oldest;  /* Of any change; or NEVER. */
    int64_t untimed; /* Of a change whose message had no time of its own; or NEVER. */
};

struct lag {
    struct lag_times returned; /* `oldest` is kept only until the messages begin to come again. */
    int64_t awaited_until;
    struct histogram change_to_stored;
};

/* Due before the returned messages are forgotten. */
void lag_on_return(struct window *window, int64_t now);
/* From now on the broker can deliver the returned messages again. */
void lag_await_returned(struct window *window, int64_t now);
void lag_on_redelivery(struct window *window, struct message *message);
void lag_on_ack(struct window *window, const struct entry *entry, int64_t now);

/* blame.c: whether an error of unknown kind is the message's fault. */
struct blame {
    struct write *suspect; /* It has just failed alone, so a probe goes next; or NULL. */
    bool has_witnesses;
    int64_t resume_at;        /* Before this, no unexplained write is tried, on any path. */
    struct plan *harmless;    /* Has the harmless delete; NULL until a write has failed. */
    struct operation witness; /* A witness's copy, to be sent as a probe. */
    struct plan *samples[16]; /* Dry runs of stored writes, by the hash of the index; or NULL. */
};

/* For a write that failed alone. Returns whether that counts as a refusal. If not, the write
 * becomes the suspect. */
bool blame_on_lone_failure(struct window *window, struct write *write, int64_t now);
/* Whether too few messages fail by that write's pipeline for their failures to show an outage. */
bool blame_has_few_suspects(const struct window *window, const struct write *suspect);
/* Whether a write that is done with stays unresolved for now, as a witness. */
bool blame_keep_witness(struct window *window, struct write *write, const struct verdict *verdict);
void blame_release_witnesses(struct window *window);
void blame_keep_sample(struct window *window, const struct operation *stored);
/* Aims the harmless delete at the index and routing of `like`. */
void blame_aim_harmless(struct window *window, const struct operation *like);
/* The probe that is to follow the suspect's failure. */
const struct operation *blame_choose_probe(struct window *window);
/* `compared` says that the probe was a like write, and not the harmless delete. */
void blame_on_probe(struct window *window, bool succeeded, bool compared, int64_t now);
/* Due when a write that may be the suspect is given up. */
void blame_forget(struct window *window, const struct write *write);
void blame_free(struct blame *blame);

/* doubt.c: whether an earlier request may still land. A doubt outlives its channel. */
struct doubt {
    bool is_open, is_reported;
    bool is_shared; /* See window_share_doubt. */
    enum doubt_cause cause;
    int64_t since;   /* The latest cause. Only a probe that is sent later can end the doubt. */
    int64_t ends_at; /* NEVER until the engine has answered such a probe. */
    int64_t vouched_until;
};

/* For the first write that comes to a consumer, if it has been delivered before. */
void doubt_on_redelivery(struct window *window, const struct operation *operation, int64_t now);
/* The window gives its messages back of its own accord. */
void doubt_on_return(struct window *window, int64_t now);
void doubt_on_lost(struct window *window);
/* Whether to send the harmless delete, once nothing else is in flight. */
bool doubt_wants_probe(const struct window *window);
void doubt_on_probe(struct window *window, const struct request *probe, enum verdict_kind verdict,
                    int64_t now);
bool doubt_next(struct window *window, int64_t now, struct action *action);
bool doubt_has_overdue(const struct window *window);

/* outage.c: what becomes of the messages on paths that fail, and when to subscribe again. */
struct outage {
    uint64_t reviewed; /* For outage_review, to see that nothing has changed. */
    bool expired;      /* A path has failed for failure.retry_for. */
    bool crowded;      /* Stuck messages fill half the window. */
    bool stall_reported;
    enum engine_check {
        ENGINE_CHECK_NONE,
        ENGINE_CHECK_PING,
        ENGINE_CHECK_PROBE,
    } check;                         /* What has to succeed before the next subscription. */
    int64_t check_until, check_time; /* When a failing index no longer fails that check. */
};

/* Due for every reply to writes: the first before its verdicts are applied, the second after. */
void outage_before_verdicts(struct window *window, const struct flight *flight,
                            const struct verdict *verdicts, int64_t now);
void outage_after_verdicts(struct window *window, const struct request *request,
                           const struct verdict *verdicts);
/* These two are for a write that has failed, and return whether to park it. */
bool outage_on_down(struct window *window, struct write *write, int64_t now);
bool outage_on_unexplained(struct window *window, const struct write *write, int64_t now);
/* Due when there is nothing to ack. Returns true once, when stuck messages fill the window. */
bool outage_review(struct window *window);
/* Due at the end of a channel, before outage_clear. */
void outage_choose_check(struct window *window, int64_t now);
void outage_on_checked(struct window *window, enum verdict_kind verdict, int64_t now);
void outage_clear(struct window *window);

/* parking.c: when to park, and whether parking is stuck. */
struct parkings {
    size_t in_flight;
    struct backoff backoff;
    int64_t resume_at;
    int64_t stuck_at; /* When parking counts as stuck, unless one is confirmed first; or NEVER. */
    bool stuck;
};

void parking_watch(struct window *window, int64_t now);
bool parking_next(struct window *window, int64_t now, struct action *action);
void parking_clear(struct window *window);

/* requeue.c: giving messages back to the broker. */
struct planned_requeue {
    struct batch *from; /* It goes back for a refusal, with all later batches; or NULL. */
    struct buffer error;
    struct backoff backoff;
    int64_t due_at; /* NEVER until the pause before it begins. */
    size_t trial;   /* See requeue_trial_size. */
};

/* False if the refused write is to be parked instead. */
bool requeue_for_refusal(struct window *window, const struct write *write, struct text error);
/* For a write that an unclear error names. */
void requeue_for_suspect(struct window *window, const struct write *write, struct text error);
/* Due for every reply to writes, with the number of its refusals. */
void requeue_on_written(struct window *window, const struct flight *flight, size_t refused);
/* While the batch is likely to be requeued, the most operations in a request for it; else 0. */
size_t requeue_trial_size(const struct window *window, const struct batch *batch);
bool requeue_includes(const struct window *window, const struct batch *batch);
void requeue_cancel(struct window *window);
/* Due before a batch that is wholly acked is freed. */
void requeue_on_batch(struct window *window, const struct batch *batch);
/* Whether the messages are to go back, with nothing left in flight to wait for. */
bool requeue_is_wanted(const struct window *window, int64_t now);
/* Has the guarded messages parked or acked, which must be done before the rest go back. */
void requeue_rescue_guarded(struct window *window);
/* Only if a requeue is wanted, and no message is guarded. The caller then forgets the messages. */
bool requeue_next(struct window *window, int64_t now, struct action *action);

/* admission.c: from a delivery to its place in a batch. Each channel starts afresh. */
struct redeliveries {
    int64_t sort_at; /* NEVER unless returned messages are being gathered. */
    int64_t busy_at; /* When the window last had a message. */
    uint32_t last_returns;
    bool has_writes; /* Some have come, since the window last stood empty for long. */
    bool was_late;   /* `sort_at` has been put off for that, since the last message. */
    bool cut_short;  /* A stop ended a gathering, so older messages may be missing. */
    bool disordered, reported;
};

/* Lets the returned messages that have gathered into batches, in their first order. */
void admission_sort(struct window *window);
/* Sorts them if it is time. Returns true if a stop is to give them back at once. */
bool admission_watch(struct window *window, int64_t now);
bool admission_next(struct window *window, struct action *action);

/* acks.c: every ack. Each channel starts afresh. */
struct acks {
    uint64_t searched;   /* The revision at the last search for entries that may overtake. */
    bool has_progressed; /* A whole batch with writes has been acked. */
    bool may_report;     /* Some batch may be empty, or partly acked. */
};

bool acks_next(struct window *window, int64_t now, struct action *action);

/* schedule.c: what goes into the next request. */
struct schedule {
    struct list flights;
    size_t in_flight;
    bool isolating; /* The request in flight must stay alone. */
    bool is_trying; /* A trial is in flight. */
    bool yielding, retried_last;
    uint64_t searched; /* The revision at the last search that found nothing to send. */
    int64_t search_at; /* When a path's pause ends, which makes another search worth while. */
    int64_t rate_allows_at;
    int64_t busy_at;      /* When a request last began or ended. */
    int64_t isolated_for; /* Time spent on suspects since the other writes last had their turn. */
    int64_t others_until; /* When that turn ends. */
    uint64_t random;
};

/* When max_rate, and yielding, let the next request begin. */
int64_t schedule_allowed_at(const struct window *window);
bool schedule_next(struct window *window, int64_t now, struct action *action);
/* Without a `probe`, a ping. */
void schedule_check(struct window *window, const struct operation *probe, int64_t now,
                    struct action *action);
/* Lets the witnesses go, unless a suspect may be sent. */
void schedule_release_witnesses(struct window *window, int64_t now);
/* Frees a flight that has had its reply. */
void schedule_release(struct window *window, struct flight *flight, int64_t now);

/* window.c: the life of a subscription. */
struct channel_life {
    enum phase {
        PHASE_WAITING, /* To subscribe, once the engine is checked and any pause is over. */
        PHASE_SUBSCRIBING,
        PHASE_CONSUMING,
        PHASE_ORPHANED, /* The channel is gone, but requests or parkings are still in flight. */
        PHASE_STOPPED,
    } phase;
    enum ending {
        ENDING_CLEAN,
        ENDING_LOST, /* With messages unacked. */
        ENDING_TIMED_OUT,
    } last_ending;
    uint32_t delivery_limit;
    struct backoff backoff;
    int64_t subscribe_at, subscribed_at;
    int64_t stop_at; /* NEVER unless stopping. */
};

struct window {
    struct window_options options;
    uint64_t revision; /* See window_touch. */
    struct channel_life channel;
    struct write_queues queues;
    struct arrivals arrivals;
    struct unacked unacked;
    struct pace pace;
    struct timeout timeout;
    struct calls calls;
    struct doubt doubt;
    struct outage outage;
    struct parkings parkings;
    struct planned_requeue requeue;
    struct redeliveries redeliveries;
    struct acks acks;
    struct schedule schedule;
    struct lag lag;
    struct blame blame;
    struct paths paths;
    struct list postponed;
};

/* Three searches go through the whole window: for writes to send, for entries that may overtake,
 * and for stuck entries. Each notes the revision, and runs again only once that has moved. So call
 * this for any change that could let a write go or an entry be acked. */
static inline void window_touch(struct window *window)
{
    window->revision++;
}

/* Whether some message can be neither stored nor parked for now, so that others may overtake it. */
static inline bool window_has_stuck(const struct window *window)
{
    return window->parkings.stuck || window->paths.failing;
}

/* The same, or else a write is postponed. */
static inline bool window_lets_overtake(const struct window *window)
{
    return window_has_stuck(window) || !list_is_empty(&window->postponed);
}

/* The longest that a message may wait for its request to begin; or NEVER. With a consumer timeout
 * of 30m and requests of up to 2m, that is 25m. */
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

static inline uint64_t document_hash(const struct write *write)
{
    return text_hash_for_table(write->operation->id, write->index_hash);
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
