/* One run of the simulation: the real batch core, and a model of everything around it. All of it
 * follows from one seed. */
#ifndef TESTS_WORLD_H
#define TESTS_WORLD_H

#include "batch/window.h"
#include "common/clock.h"

#define MAX_LETTERS 60
#define MAX_CHANGES 3 /* In a letter. */
#define MAX_IN_FLIGHT 4
#define INDEXES 2
#define MAX_IDS 8
#define DOCUMENTS (INDEXES * MAX_IDS)
#define NO_DOCUMENT (-1) /* The engine assigns the id. */
#define FIELDS 3
#define OUTAGES 2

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
    char body[64]; /* Begins with `number`. */
    size_t body_size;
    int flukes; /* Unclear verdicts that it did not deserve. */
    bool taken; /* The engine has stored it, dropped it, or found it outdated. */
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
    bool unmappable;
    enum place place;
    int rank;     /* The lowest ready one is delivered next. */
    uint64_t tag; /* Of its latest delivery. */
    uint32_t returns;
    bool parked;
    bool doubtful; /* It left the queue in a way that may leave it written or not. */
};

struct record {
    bool exists;
    int fields[FIELDS];
    int64_t version; /* Outlives a delete. */
};

struct outage {
    int64_t from, until;
    int index; /* INDEXES for all. */
    enum verdict_kind verdict;
};

struct scenario {
    struct window_options options;
    bool versioned;
    int ids;
    size_t prefetch, request_limit;
    uint32_t delivery_limit;
    int fault_percent;
    int64_t slowest;   /* The longest delay of a reply. */
    int64_t calm_at;   /* Nothing fails by chance from then on. */
    int64_t mended_at; /* The engine takes bad changes from then on; or NEVER. */
    struct outage outages[OUTAGES];
};

struct broker {
    bool open;
    uint64_t first_tag, last_tag; /* Of this channel. Unlike AMQP's, tags are never used again. */
    int last_rank;
};

struct delivery {
    const struct letter *letter;
    uint64_t tag;
    uint32_t returns;
};

/* The part of bulkhop that drives the window. */
struct process {
    struct window *window; /* NULL while it is down. */
    bool subscribed, stopping;
    struct delivery backlog[MAX_LETTERS];
    size_t backlog_count;
    uint64_t admitted_tag;
    const struct request *requests[MAX_IN_FLIGHT];
    size_t in_flight;
};

enum event_kind {
    EVENT_PUBLISH,
    EVENT_START,
    EVENT_CRASH,
    EVENT_STOP,
    EVENT_CUT, /* The broker drops the channel. The process learns of it with EVENT_LOST. */
    EVENT_LOST,
    EVENT_SUBSCRIBED,
    EVENT_DELIVER,
    EVENT_REPLY,
    EVENT_PARKED,
    EVENT_TIMER,
};

struct event {
    int64_t at;
    enum event_kind kind;
    void *subject;
};

struct world {
    uint64_t random;
    int64_t now;
    bool tracing;
    char failure[200]; /* The first broken promise. */
    struct event agenda[3 * MAX_LETTERS];
    size_t agenda_count;

    struct scenario scenario;
    struct letter letters[MAX_LETTERS];
    size_t letter_count;
    struct broker broker;
    struct record records[DOCUMENTS];
    struct process process;
};

/* world.c: chance, time and reporting. */
int world_roll(struct world *world, int bound);
bool world_chance(struct world *world, int percent);
/* Whether something fails by chance now. */
bool world_fault(struct world *world);
int64_t world_delay(struct world *world);
void world_schedule(struct world *world, int64_t delay, enum event_kind kind, void *subject);
/* Takes any one such event off the agenda. False if there is none. */
bool world_cancel(struct world *world, enum event_kind kind, struct event *event);
bool world_expects(const struct world *world, enum event_kind kind);
/* Moves time on to the next event. False if there is none. */
bool world_next(struct world *world, struct event *event);
void world_trace(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
void world_require(struct world *world, bool holds, const char *format, ...) PRINTF_LIKE(3, 4);

/* scenario.c: the settings, the messages, and when things go wrong. */
void scenario_invent(struct world *world);

/* letter.c: between the model's messages and the window's. */
struct message *letter_message(const struct world *world, const struct delivery *delivery);
struct plan *letter_plan(const struct world *world, const struct letter *letter);
struct letter *letter_of(struct world *world, const struct message *message);
struct change *change_of(struct world *world, const struct operation *operation);
int index_of(const struct operation *operation);

/* broker.c: one queue, with one consumer. */
void broker_open(struct world *world);
void broker_close(struct world *world);
/* NULL if the queue has nothing for the consumer now. */
struct letter *broker_peek(struct world *world);
struct letter *broker_deliver(struct world *world);
void broker_settle(struct world *world, const struct action *action);
bool broker_is_drained(const struct world *world);

/* engine.c: the search engine. */
void engine_write(struct record *record, const struct change *change, bool versioned);
void engine_answer(struct world *world, const struct request *request, struct verdict *verdicts);

/* process.c: drives the window as the pipeline does. */
void process_handle(struct world *world, struct event event);
void process_end(struct world *world);

/* promises.c: what must hold. */
void check_request(struct world *world, const struct request *request);
void check_ack(struct world *world, const struct letter *letter);
void check_parking(struct world *world, const struct parking *parking);
void check_requeue(struct world *world, const struct action *action);
void check_index(struct world *world);

static inline int letter_number(const struct world *world, const struct letter *letter)
{
    return (int)(letter - world->letters);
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
