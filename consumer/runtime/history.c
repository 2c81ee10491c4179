#include "runtime/history.h"

#include <assert.h>

#include "stages/adapter.h"

struct lookup_key {
    struct operation operation; /* First, so that a key leads back here. */
    history_found_fn *on_found;
    void *context;
};

struct cover_search {
    struct history *history;
    struct journal_cover *cover;
};

bool history_open(struct history *history, struct runtime *runtime, struct journal_search search,
                  struct error *error)
{
    const struct sink_settings *sink = &runtime->settings->sink;
    *history =
        (struct history){.runtime = runtime,
                         .outside = adapter_open(runtime->loop, NULL, sink, &runtime->log, error)};
    history->reader = journal_reader_create(history->outside, sink, search);
    return history->outside != NULL;
}

static void on_read(void *context, struct verdict verdict)
{
    struct history *history = context;
    history->is_waiting = false;
    if (verdict.kind == VERDICT_STORED)
        return;
    history->has_failed = true;
    history->is_forbidden = verdict.is_forbidden;
    error_set(history->error, "%.*s", (int)verdict.error.size, verdict.error.data);
}

static void begin(struct history *history, struct error *error)
{
    history->is_waiting = true;
    history->has_failed = history->is_forbidden = false;
    history->error = error;
}

/* What is in flight points into the caller's frame, so a signal abandons it. */
static bool await(struct history *history, struct error *error)
{
    while (history->is_waiting) {
        const int64_t left = history->deadline != 0 ? history->deadline - clock_now() : SECOND;
        if (left > 0 ? runtime_turn(history->runtime, SMALLER(left, SECOND), error)
                     : FAIL(error, "the journal takes too long to read"))
            continue;
        history->outside->close(history->outside);
        history->outside = NULL;
        return false;
    }
    return !history->has_failed;
}

static bool fail_reading(const struct history *history, struct error *error)
{
    return !history->runtime->interrupted &&
           FAIL_IN(error, "cannot read the journal %s", history->runtime->settings->sink.journal);
}

bool history_read(struct history *history, struct error *error)
{
    assert(history->runtime->settings->sink.journal != NULL);
    begin(history, error);
    journal_reader_read(history->reader, on_read, history);
    return await(history, error) || fail_reading(history, error);
}

static void on_found(const struct operation *operation, const struct stored *stored)
{
    const struct lookup_key *key = (const struct lookup_key *)operation;
    key->on_found(key->context, stored);
}

static void on_answered(void *history, const struct verdict *verdict)
{
    on_read(history, *verdict);
}

bool history_look_up(struct history *history, const struct operation *operation,
                     history_found_fn *found, void *context, struct error *error)
{
    const struct lookup_key key = {.operation = *operation, .on_found = found, .context = context};
    const struct operation *const operations[] = {&key.operation};
    const struct sink_job job = {.operations = operations,
                                 .count = 1,
                                 .on_found = on_found,
                                 .done = on_answered,
                                 .context = history};
    if (history->outside == NULL)
        return FAIL(error, "stopped by a signal");
    begin(history, error);
    history->outside->send(history->outside, &job);
    return await(history, error);
}

struct search {
    struct history *history;
    history_match_fn *on_match;
    void *context;
};

static void on_match(void *context, const struct match *match)
{
    const struct search *search = context;
    search->on_match(search->context, match);
}

static bool goes_on(void *search)
{
    return !((const struct search *)search)->history->runtime->interrupted;
}

static void on_searched(void *search, const struct verdict *verdict)
{
    on_read(((const struct search *)search)->history, *verdict);
}

bool history_search(struct history *history, const struct operation *operation,
                    history_match_fn *matched, void *context, struct error *error)
{
    struct search search = {.history = history, .on_match = matched, .context = context};
    const struct search_job job = {.operation = operation,
                                   .on_match = on_match,
                                   .goes_on = goes_on,
                                   .done = on_searched,
                                   .context = &search};
    begin(history, error);
    history->outside->search(history->outside, &job);
    return await(history, error);
}

static void on_cover(void *context, const struct stored *stored)
{
    const struct cover_search *search = context;
    search->history->has_failed =
        stored->revision.exists &&
        !journal_cover_read(stored->document, search->cover, search->history->error);
}

bool history_find_cover(struct history *history, const char *queue, struct journal_cover *cover,
                        struct error *error)
{
    struct runtime *runtime = history->runtime;
    const struct operation key =
        journal_cover_key(&runtime->settings->sink, queue, &runtime->arena);
    struct cover_search search = {.history = history, .cover = cover};
    *cover = (struct journal_cover){0};
    return history_look_up(history, &key, on_cover, &search, error) || fail_reading(history, error);
}

void history_close(struct history *history)
{
    if (history->outside != NULL)
        history->outside->close(history->outside);
    journal_reader_destroy(history->reader);
    *history = (struct history){0};
}
