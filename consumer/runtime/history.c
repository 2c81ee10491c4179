#include "runtime/history.h"

#include <assert.h>

#include "stages/adapter.h"

struct cover_key {
    struct operation operation; /* First, so that a key leads back here. */
    struct history *history;
    struct journal_cover *cover;
};

bool history_open(struct history *history, struct runtime *runtime, struct journal_search search,
                  struct error *error)
{
    const struct sink_settings *sink = &runtime->settings->sink;
    assert(sink->journal != NULL);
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
    return !history->has_failed ||
           FAIL_IN(error, "cannot read the journal %s", history->runtime->settings->sink.journal);
}

bool history_read(struct history *history, struct error *error)
{
    begin(history, error);
    journal_reader_read(history->reader, on_read, history);
    return await(history, error);
}

static void on_found(const struct operation *operation, const struct stored *stored)
{
    const struct cover_key *key = (const struct cover_key *)operation;
    key->history->has_failed =
        stored->revision.exists &&
        !journal_cover_read(stored->document, key->cover, key->history->error);
}

static void on_looked_up(void *history, const struct verdict *verdicts)
{
    on_read(history, verdicts[0]);
}

bool history_find_cover(struct history *history, const char *queue, struct journal_cover *cover,
                        struct error *error)
{
    struct runtime *runtime = history->runtime;
    const struct cover_key key = {
        .operation = journal_cover_key(&runtime->settings->sink, queue, &runtime->arena),
        .history = history,
        .cover = cover};
    const struct operation *const operations[] = {&key.operation};
    const struct sink_job job = {.operations = operations,
                                 .count = 1,
                                 .on_found = on_found,
                                 .done = on_looked_up,
                                 .context = history};
    *cover = (struct journal_cover){0};
    begin(history, error);
    history->outside->send(history->outside, &job);
    return await(history, error);
}

void history_close(struct history *history)
{
    if (history->outside != NULL)
        history->outside->close(history->outside);
    journal_reader_destroy(history->reader);
    *history = (struct history){0};
}
