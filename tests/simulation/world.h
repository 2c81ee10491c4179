/* One run of the simulation: the real batch core, and a model of everything around it. All of it
 * follows from one seed. */
#ifndef TESTS_WORLD_H
#define TESTS_WORLD_H

#include "batch/window.h"
#include "common/os/clock.h"

#define MAX_LETTERS 60
#define MAX_CHANGES 3 /* In a letter. */
#define MAX_IN_FLIGHT 4
#define INDEXES 3
#define MAX_IDS 8
#define DOCUMENTS (INDEXES * MAX_IDS)
#define NO_DOCUMENT (-1) /* The engine assigns the id. */
#define FIELDS 3
#define SLOTS 2             /* Version fields. */
#define STEPS_IN_TIMEOUT 20 /* Of a query. */
#define NUMBER_PREFIX "{\"n\":"
#define OUTAGES 2
#define MAX_OPERATIONS (MAX_LETTERS * MAX_CHANGES)
#define PROCESSES 2
#define LEASE SECOND
#define PATIENCE SECOND /* The window's, with a parking. */

/* A set of letters, or of documents, is a bit for each. */
#define BIT(number) ((uint64_t)1 << (number))
_Static_assert(MAX_LETTERS <= 64 && DOCUMENTS <= 64, "a set fits in a word");

/* What the engine has against a change. */
enum flaw {
    FLAW_NONE,
    FLAW_DROPPED,   /* An ingest pipeline drops it. The flaws below make it bad. */
    FLAW_REFUSED,   /* Its item is refused. */
    FLAW_OBSCURE,   /* Its item fails for no known reason, even alone. */
    FLAW_SPREADING, /* It fails its whole request. */
    FLAW_OVERSIZED, /* It makes its whole request too large. */
    FLAW_UNFETCHED, /* Its URL fails every time, while others work. */
    FLAW_UNFETCHABLE,
};

/* An operation, as the model knows it. */
struct change {
    int number; /* Its place in queue order, counting unused places. */
    enum operation_kind kind;
    int document, field;
    int64_t version;
    enum flaw flaw;
    bool piped;
    char body[64]; /* Begins with `number`, or with NUMBER_PREFIX and that. */
    size_t body_size;
    int flukes;           /* Unclear verdicts that it did not deserve. */
    int64_t suspected_at; /* Of its first unclear verdict, plus 1; or 0. */
    bool blamable;        /* It has failed for long, with too few others to show an outage. */
    bool taken;           /* The engine has stored it, dropped it, or found it outdated. */

    bool reads, skips; /* It needs a lookup; it makes no document. */
    int slot;          /* Of its version field, if it reads and has a version. */
    int group;         /* Which it moves the document to; or 0. */
    int where;         /* The group that it stands for, as a query; or 0. */
    uint64_t spared;
    int steps;
    bool overran; /* It was left unfinished after its message had had a fair time. */
};

enum place {
    PLACE_UNPUBLISHED,
    PLACE_READY,
    PLACE_UNACKED,
    PLACE_GONE,
};

/* A message, as the model knows it. */
struct letter {
    struct change changes[MAX_CHANGES];
    size_t count;
    uint64_t documents;
    bool unmappable, is_marker, has_query, is_each;
    enum place place;
    int rank;     /* The lowest ready one is delivered next. */
    uint64_t tag; /* Of its latest delivery. */
    int64_t delivered_at;
    uint32_t returns;
    bool given_up; /* A parking of it has begun. */
    bool parked;
    bool doubtful; /* It left the queue in a way that may leave it written or not. */
};

struct record {
    bool exists;
    int fields[FIELDS];
    int64_t version;         /* Outlives a delete. */
    int64_t versions[SLOTS]; /* In its fields; 0 for none. */
    int group;
    bool whole; /* A change that may make a document has had a part in it. */
};

/* What has happened to a document. */
struct history {
    int64_t stored, deleted; /* The highest versions in its first slot. */
    bool replayed;           /* In a way that may leave it different. */
};

struct outage {
    int64_t from, until;
    int index; /* INDEXES for all. */
    enum verdict_kind verdict;
    bool spares_deletes; /* As when a pipeline fails. */
};

enum alarm {
    ALARM_NONE,
    ALARM_BLOCKS, /* A parking gets no answer. */
    ALARM_FAILS,  /* It fails at once. */
};

enum style {
    STYLE_BLIND,
    STYLE_LOOKUPS, /* version_field and if_missing. */
    STYLE_QUERIES, /* where, each and if_missing. */
};

struct scenario {
    enum style style;
    int publishers[DOCUMENTS]; /* How many version fields each has. */
    int refusal_percent, skip_percent;
    struct window_options options;
    bool versioned;
    int ids;
    size_t request_limit;
    uint32_t delivery_limit;
    int fault_percent;
    int64_t slowest;      /* The longest delay of a reply. */
    int64_t calm_at;      /* Nothing fails by chance from then on. */
    int64_t mended_at;    /* The engine takes bad changes from then on; or NEVER. */
    int64_t explained_at; /* From then on, the engine says why it fails an obscure change. */
    struct outage outages[OUTAGES];
    bool sick; /* The first outage lasts until all that need not wait for it is acked. */

    bool classic;          /* The queue counts no deliveries, and returns keep their places. */
    bool standby;          /* There is a second process. */
    bool changes_prefetch; /* At each start. */
    bool late_acks, bad_calls, slow_fetches;
    int64_t consumer_timeout; /* The broker's, whatever the window is told; or 0. */
    int64_t toil;             /* What each operation adds to the time of a large request, */
    int64_t toil_until;       /* and until when. */
    enum alarm alarm;
};

/* An ack or nack on its way to the queue. */
struct settlement {
    enum action_kind kind;
    uint64_t tag;
    int64_t sent_at;
    bool precedes_call;
};

enum loss {
    LOSS_NONE,
    LOSS_CUT,
    LOSS_TIMEOUT,
};

struct broker {
    struct process *active;
    bool withholds;    /* The messages of a consumer that it no longer hears. */
    uint64_t last_tag; /* Unlike AMQP's, tags are never used again. */
    int last_rank;
    int64_t answered_at;
    struct settlement settlements[MAX_LETTERS];
    size_t settlement_count;
    enum alarm alarm;
};

enum stage {
    STAGE_NONE,
    STAGE_COMING, /* On the wire, or in the backlog. */
    STAGE_HELD,
    STAGE_ACKED,
};

/* What became of a letter on one channel. */
struct delivery {
    enum stage stage;
    uint64_t tag;
    uint32_t returns;
    int64_t sent_at, received_at, admitted_at, written_at;
    uint64_t overtaken; /* The older letters that it left behind in the queue. */
    bool written;
    bool answered;  /* As a marker. */
    bool suspected; /* It has had an unclear verdict. */
    enum reason parked_as;
};

/* A subscription, as its process sees it. */
struct channel {
    bool subscribed;
    bool connected; /* As the broker sees it. */
    enum loss loss; /* Which the process has yet to hear of. */
    struct delivery deliveries[MAX_LETTERS];
    int coming[MAX_LETTERS]; /* In order. The first `arrived` are the backlog. */
    size_t coming_count, arrived;

    bool calling, heard;
    int64_t asked_at, leased_until;

    bool cramped;       /* Its window had no chance to gather all the returned messages. */
    bool inverted;      /* It was given an older message after a newer one. */
    bool reported;      /* With ACTION_DISORDER. */
    bool frozen;        /* At some time. */
    bool hindered;      /* By a parking that failed by chance. */
    int64_t blocked_at; /* When an alarm first held up a parking; or 0. */
};

struct job {
    struct request *request; /* NULL in a free place. */
    int64_t due_at;
    bool is_out, has_landed;
    int steps; /* That its query has taken. */
    struct verdict verdicts[MAX_OPERATIONS];
};

struct blocked_parking {
    struct parking *parking;
    int64_t fails_at; /* If the parker hurries. */
};

/* The part of bulkhop that drives the window. */
struct process {
    struct window *window; /* NULL while it is down. */
    size_t prefetch;
    bool stopping;
    bool misled; /* A freeze has hidden from it how long the consumer timeout is. */
    int64_t frozen_until;
    enum loss last_loss; /* What the window has been told of the last time that it held messages. */
    struct channel channel;
    struct job jobs[MAX_IN_FLIGHT];
    size_t in_flight;
    struct blocked_parking blocked[MAX_LETTERS];
    size_t blocked_count;
};

enum event_kind {
    /* At the broker. */
    EVENT_PUBLISH,
    EVENT_APPLY,   /* Acks and nacks. */
    EVENT_EXPIRE,  /* The consumer timeout may have passed. */
    EVENT_RELEASE, /* It gives up the consumer that it no longer hears. */
    EVENT_ALARM,   /* One begins, or may end. */
    EVENT_MEND,    /* The sick index may be mended. */
    EVENT_CALL,
    /* What befalls a process. Unless they name one, they strike the active one. */
    EVENT_CUT,     /* The broker drops the channel. The process learns of it with EVENT_LOST. */
    EVENT_SILENCE, /* The same, but much later. */
    EVENT_FREEZE,
    EVENT_CRASH,
    EVENT_START,
    EVENT_STOP, /* From here on, they wait while it is frozen. */
    EVENT_LOST,
    EVENT_SUBSCRIBED,
    EVENT_DELIVER,
    EVENT_ANSWER,
    EVENT_DEPART, /* A request has done its fetching. */
    EVENT_REPLY,
    EVENT_PARKED,
    EVENT_TIMER,
    EVENT_KINDS,
};

struct event {
    int64_t at;
    enum event_kind kind;
    struct process *process;
    void *subject;
};

struct world {
    uint64_t random;
    int64_t now;
    bool tracing;
    char failure[200]; /* The first broken promise. */
    struct event agenda[5 * MAX_LETTERS];
    size_t agenda_count;

    struct scenario scenario;
    struct letter letters[MAX_LETTERS];
    size_t letter_count;
    struct broker broker;
    struct record records[DOCUMENTS];
    int64_t tombstones[DOCUMENTS][SLOTS];
    struct history histories[DOCUMENTS];
    uint64_t failed_indexes;
    uint64_t created;    /* The documents that have a create among their changes. */
    uint64_t disordered; /* Those for which the promises have ended. */
    struct process processes[PROCESSES];
};

/* world.c: chance, time and reporting. */
int world_roll(struct world *world, int bound);
bool world_chance(struct world *world, int percent);
/* Whether something fails by chance now. */
bool world_fault(struct world *world);
int64_t world_delay(struct world *world);
void world_schedule(struct world *world, int64_t delay, enum event_kind kind,
                    struct process *process, void *subject);
/* Takes all such events off the agenda. */
void world_cancel(struct world *world, enum event_kind kind, const struct process *process);
bool world_expects(const struct world *world, enum event_kind kind, const struct process *process);
/* Moves time on to the next event. False if there is none. */
bool world_next(struct world *world, struct event *event);
void world_trace(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
void world_require(struct world *world, bool holds, const char *format, ...) PRINTF_LIKE(3, 4);

/* scenario.c: the settings, the messages, and when things go wrong. */
void scenario_invent(struct world *world);

/* stateful.c: the same for the styles that are not blind. */
void stateful_restrict(struct world *world);
void stateful_invent(struct world *world, struct letter *letter);

/* record.c: between the model's documents and JSON. */
const char *record_version_field(int slot);
/* Fills in its body. */
void record_describe(struct change *change);
struct text record_print(const struct record *record, bool only_versions, char *json, size_t room);
/* Sets what `json` has. False if the engine would refuse it. */
bool record_read(struct record *record, struct text json);

/* letter.c: between the model's messages and the window's. */
struct message *letter_message(const struct world *world, int number,
                               const struct delivery *delivery);
struct plan *letter_plan(const struct world *world, const struct letter *letter);
struct letter *letter_of(struct world *world, const struct message *message);
struct change *change_of(struct world *world, const struct operation *operation);
/* The letter that it is from. */
int number_of(struct world *world, const struct operation *operation);
int index_of(const struct operation *operation);

/* broker.c: one queue, with a single active consumer. */
void broker_publish(struct world *world, struct letter *letter);
/* Sends the active consumer all that it has room for, after choosing one if need be. */
void broker_dispatch(struct world *world);
void broker_settle(struct world *world, const struct process *process, const struct action *action);
/* Applies some of the acks and nacks that are on their way, or all. */
void broker_apply(struct world *world, bool all);
/* The process has closed its channel, or died. */
void broker_close(struct world *world, struct process *process);
/* The broker hears no more from the channel, and the process learns of that after `delay`. */
void broker_sever(struct world *world, struct process *process, enum loss loss, int64_t delay);
void broker_release(struct world *world);
void broker_expire(struct world *world);
/* The process has begun a call, behind the acks that are on their way. */
void broker_call(struct world *world, const struct process *process);
void broker_answer(struct world *world, struct process *process);
size_t broker_count(const struct world *world, enum place place);

/* engine.c: the search engine. */
void engine_write(struct record *record, const struct change *change, bool versioned);
/* Each of these gives VERDICT_STORED if nothing fails. */
enum verdict_kind engine_outage(struct world *world, const struct operation *operation);
enum verdict_kind engine_pick_fault(struct world *world);
enum verdict_kind engine_limit_flukes(struct change *change, enum verdict_kind fault);
void engine_answer(struct world *world, const struct request *request, struct verdict *verdicts);

/* lookups.c: the answer to a request whose operations read state. */
void lookups_answer(struct world *world, const struct request *request, struct verdict *verdicts);

/* queries.c: a query's work. */
/* Writes each document that matches, with that chance. */
void query_write(struct world *world, struct record *records, const struct change *query,
                 int percent);
/* False if the job is no query, or is to end as any other request does. */
bool query_step(struct world *world, struct process *process, struct job *job);

/* channel.c: a process's deliveries, from the wire to their ack. */
void channel_expect(struct world *world, struct process *process, const struct letter *letter);
void channel_receive(struct world *world, struct process *process);
void channel_admit(struct world *world, struct process *process);
void channel_settle(struct world *world, struct process *process, const struct action *action);
void channel_call(struct world *world, struct process *process);
/* Nothing more of it reaches the window. */
void channel_forget(struct world *world, struct process *process);

/* jobs.c: a process's requests, from ACTION_SEND to the reply. */
void job_start(struct world *world, struct process *process, struct request *request);
void job_depart(struct world *world, struct process *process, struct job *job);
void job_finish(struct world *world, struct process *process, struct job *job);
/* The engine applies each that has gone out, with that chance. */
void jobs_land(struct world *world, struct process *process, int percent);

/* parker.c: a process's parkings, and the alarm that holds them up. */
void parking_start(struct world *world, struct process *process, struct parking *parking);
void parking_finish(struct world *world, struct process *process, struct parking *parking);
void parking_hurry(struct world *world, struct process *process);
void alarm_update(struct world *world);
/* In the same way, ends the outage of the sick index. */
void sickness_update(struct world *world);

/* process.c: drives the window as the pipeline does. */
void process_handle(struct world *world, struct event event);
void process_end(struct world *world, struct process *process);

/* promises.c: what must hold of requests, acks, parkings and the index. */
void check_request(struct world *world, const struct process *process,
                   const struct request *request);
void check_lease(struct world *world, const struct process *process);
/* Whether it is stored, replaced or parked. */
bool is_settled(const struct world *world, const struct channel *channel,
                const struct letter *letter);
void check_ack(struct world *world, const struct channel *channel, const struct letter *letter);
void check_parking(struct world *world, const struct parking *parking);
/* After each reply, marks the changes that may be parked though they are good. */
void note_blame(struct world *world, struct process *process, const struct job *job);
void check_index(struct world *world);

/* versions.c: what must hold of a write that follows a lookup. */
void note_taken(struct world *world, struct change *change);
/* `deletes` if there is a delete among the changes that it stands for. */
void check_write(struct world *world, int document, const struct record *after, bool deletes);

/* markers.c: what must hold of the answer to a marker. */
void check_answer(struct world *world, struct channel *channel, const struct message *marker);
/* Of a letter that has just been acked. */
void check_marker_ack(struct world *world, const struct channel *channel, int number);

/* barriers.c: what must hold around a query. */
void check_barriers(struct world *world, const struct process *process,
                    const struct request *request);

/* turns.c: what must hold of the index after stateful changes. */
void check_turns(struct world *world);

/* returns.c: what must hold when messages go back to the queue. */
bool any_near_limit(const struct world *world);
void check_requeue(struct world *world, const struct process *process, const struct action *action);
void check_last_try(struct world *world, const struct process *process, int number);
void check_timeout(struct world *world, const struct process *process);

/* order.c: what must hold of the order of messages, and where that ends. */
/* Of a letter that has just been acked. */
void check_passing(struct world *world, const struct channel *channel, int number);
void check_disorder(struct world *world, const struct channel *channel);
/* At the end of a channel, adds to `disordered`. */
void excuse_disorder(struct world *world, const struct channel *channel);

static inline int letter_number(const struct world *world, const struct letter *letter)
{
    return (int)(letter - world->letters);
}

static inline int change_index(const struct change *change)
{
    return change->document != NO_DOCUMENT ? change->document % INDEXES : 0;
}

static inline bool change_is_bad(const struct change *change)
{
    return change->flaw >= FLAW_REFUSED;
}

static inline bool change_is_fetched(const struct change *change)
{
    return change->flaw >= FLAW_UNFETCHED;
}

static inline bool change_is_whole(const struct change *change)
{
    return change->kind == OPERATION_INDEX || change->kind == OPERATION_DELETE;
}

#endif
