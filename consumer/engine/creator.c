#include "engine/creator.h"

#include <stdlib.h>

#include "common/base/backoff.h"
#include "common/os/clock.h"
#include "engine/declared.h"
#include "settings/declarations.h"

/* What is known of a declaration with a fixed name. */
struct knowledge {
    bool is_alias; /* So a write that requires the alias fails if it has gone, and needs no look. */
    bool reroutes; /* Its own pipeline names other indexes, so no write can require the alias. */
};

struct creator {
    struct sink *sink;
    struct list jobs;
    struct knowledge *known; /* One for each declaration. */
    struct event *timer;     /* This and the rest are for the fixed names. */
    struct backoff backoff;
    size_t next;
    bool any_failed;
};

/* A job whose indexes are being seen to, one after another. */
struct held_job {
    struct list link;
    struct sink *sink;
    struct sink_job job;
    struct verdict *verdicts; /* Unset for the operations that are to be sent. */
    size_t next;              /* The first operation that has not been looked at. */
    struct strings seen;
    struct arena arena;
};

static void free_job(struct held_job *held)
{
    list_remove(&held->link);
    arena_free(&held->arena);
    free(held);
}

/* NULL unless the index has a declaration to itself. */
static struct knowledge *find_knowledge(const struct sink *sink, struct text index)
{
    const struct index_declaration *declaration = declarations_find(sink->settings, index);
    return declaration != NULL && declaration->is_fixed
               ? &sink->creator->known[declaration - sink->settings->declared.items]
               : NULL;
}

/* The next try begins with a look. */
static void note_failure(const struct held_job *held, size_t position)
{
    struct knowledge *known = find_knowledge(held->sink, held->job.operations[position]->index);
    if (known != NULL)
        *known =
            (struct knowledge){.reroutes = known->reroutes || held->verdicts[position].rerouted};
}

static void on_written(void *context, void *token, const struct verdict *verdicts)
{
    struct held_job *held = context;
    const int64_t retry_after = verdicts != NULL ? verdicts->retry_after : 0;
    for (size_t i = 0; verdicts != NULL && i < held->job.count; i++)
        if (held->verdicts[i].kind == VERDICT_UNSET)
            held->verdicts[i] = *verdicts++;
    for (size_t i = 0; i < held->job.count; i++)
        if (held->verdicts[i].kind == VERDICT_INDEX_DOWN)
            note_failure(held, i);
    held->verdicts->retry_after = LARGER(held->verdicts->retry_after, retry_after);
    held->job.done(held->job.context, token, held->verdicts);
    free_job(held);
}

static struct strings list_aliases(struct held_job *held)
{
    const struct index_declarations *declared = &held->sink->settings->declared;
    struct strings aliases = {arena_alloc(&held->arena, declared->count, sizeof(char *)), 0};
    for (size_t i = 0; i < declared->count; i++)
        if (held->sink->creator->known[i].is_alias)
            aliases.items[aliases.count++] = declared->items[i].name;
    return aliases;
}

static void send_rest(struct held_job *held)
{
    const struct operation **operations = (const struct operation **)arena_alloc(
        &held->arena, held->job.count, sizeof(struct operation *));
    struct sink_job rest = held->job;
    rest.operations = operations;
    rest.count = 0;
    rest.aliases = list_aliases(held);
    rest.done = on_written;
    rest.context = held;
    for (size_t i = 0; i < held->job.count; i++)
        if (held->verdicts[i].kind == VERDICT_UNSET)
            operations[rest.count++] = held->job.operations[i];
    if (rest.count > 0)
        sink_write(held->sink, &rest);
    else
        on_written(held, rest.token, NULL);
}

static void advance(struct held_job *held);

/* An index that cannot be made holds up only its own operations. */
static void on_created(void *context, const struct creation *creation, struct verdict verdict)
{
    struct held_job *held = context;
    struct knowledge *known = find_knowledge(held->sink, text_of(creation->index));
    if (known != NULL)
        known->is_alias = creation->is_alias && !known->reroutes;
    verdict.error = text_of(arena_string(&held->arena, verdict.error));
    for (size_t i = 0; verdict.kind != VERDICT_STORED && i < held->job.count; i++)
        if (verdict.kind != VERDICT_INDEX_DOWN ||
            text_is(held->job.operations[i]->index, creation->index))
            held->verdicts[i] = verdict;
    advance(held);
}

/* A delete makes no index, unless it has a version to remember. */
static bool may_make_index(const struct held_job *held, const struct operation *operation)
{
    if (operation->kind == OPERATION_DELETE)
        return operation->versioned;
    const struct knowledge *known = find_knowledge(held->sink, operation->index);
    return known == NULL || !known->is_alias || !sink_can_require_alias(operation);
}

static bool needs_look(const struct held_job *held, size_t position)
{
    const struct operation *operation = held->job.operations[position];
    return held->verdicts[position].kind == VERDICT_UNSET &&
           !strings_have(&held->seen, operation->index) &&
           (held->job.probe || may_make_index(held, operation));
}

static void advance(struct held_job *held)
{
    for (; held->next < held->job.count; held->next++) {
        if (!needs_look(held, held->next))
            continue;
        const char *index = arena_string(&held->arena, held->job.operations[held->next]->index);
        const struct index_declaration *declaration =
            declarations_find(held->sink->settings, text_of(index));
        held->seen.items[held->seen.count++] = index;
        if (declaration != NULL) {
            creation_start(
                (struct creation){.sink = held->sink, declaration, index, on_created, held});
            return;
        }
    }
    send_rest(held);
}

void creator_start(struct creator *creator, const struct sink_job *job)
{
    struct held_job *held = memory_alloc(sizeof(*held));
    *held = (struct held_job){.sink = creator->sink, .job = *job};
    held->verdicts = arena_alloc(&held->arena, job->count, sizeof(*held->verdicts));
    held->seen.items = (const char **)arena_alloc(&held->arena, job->count, sizeof(char *));
    list_append(&creator->jobs, &held->link);
    advance(held);
}

static void create_next(struct creator *creator);

static void on_fixed_created(void *context, const struct creation *creation, struct verdict verdict)
{
    struct creator *creator = context;
    if (verdict.kind != VERDICT_STORED) {
        creator->any_failed = true;
        LOG(creator->sink->log, verdict.kind == VERDICT_INDEX_DOWN ? LOG_ERROR : LOG_WARN,
            "waiting for a declared index", FIELD_STRING("name", creation->index),
            FIELD_TEXT("error", verdict.error));
    }
    create_next(creator);
}

static void create_next(struct creator *creator)
{
    const struct index_declarations *declared = &creator->sink->settings->declared;
    while (creator->next < declared->count) {
        const struct index_declaration *at = &declared->items[creator->next++];
        if (at->is_fixed && at->path != NULL) {
            creation_start(
                (struct creation){.sink = creator->sink, at, at->name, on_fixed_created, creator});
            return;
        }
    }
    const struct timeval delay = clock_timeval(backoff_next(&creator->backoff));
    if (creator->any_failed)
        evtimer_add(creator->timer, &delay);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct creator *creator = context;
    (void)fd, (void)what;
    creator->next = 0;
    creator->any_failed = false;
    create_next(creator);
}

void creator_attach(struct sink *sink, bool at_once)
{
    struct creator *creator = sink->creator = memory_alloc(sizeof(*creator));
    *creator = (struct creator){
        .sink = sink,
        .known = memory_zeroed(sink->settings->declared.count, sizeof(struct knowledge)),
        .timer = memory_require(evtimer_new(sink->loop, on_timer, creator)),
        .backoff = {SECOND / 2, 30 * SECOND, .random = (uint64_t)clock_now()},
    };
    list_init(&creator->jobs);
    if (at_once)
        event_active(creator->timer, EV_TIMEOUT, 0);
}

void creator_destroy(struct creator *creator)
{
    if (creator == NULL)
        return;
    for (struct list *link; (link = list_take(&creator->jobs)) != NULL;)
        free_job(CONTAINER_OF(link, struct held_job, link));
    event_free(creator->timer);
    free(creator->known);
    free(creator);
}
