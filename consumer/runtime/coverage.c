#include "runtime/coverage.h"

#include "engine/inspect.h"

static void explain(struct cover_span span, const char *queue, struct error *why)
{
    struct buffer time = {0};
    if (span.limit == COVER_NONE) {
        error_set(why, "the queue %s has no journal yet", queue);
        return;
    }
    clock_append_iso8601(&time, span.from);
    error_set(why, "the journal of the queue %s %s %s", queue,
              span.limit == COVER_GAP       ? "has a gap until"
              : span.limit == COVER_EXPIRED ? "has expired before"
                                            : "begins at",
              buffer_string(&time));
    buffer_free(&time);
}

static bool narrow(struct history *history, const char *queue, struct coverage *coverage,
                   struct error *error)
{
    struct journal_cover cover;
    if (!history_find_cover(history, queue, &cover, error)) {
        *coverage = (struct coverage){.from = NEVER, .why = *error};
        return history->is_forbidden;
    }
    const struct cover_span span = journal_cover_span(&cover, clock_wall());
    if (span.from > coverage->from) {
        coverage->from = span.from;
        explain(span, queue, &coverage->why);
    }
    return true;
}

bool coverage_find(struct runtime *runtime, queue_filter_fn *filter, const void *context,
                   struct coverage *coverage, struct error *error)
{
    const struct settings *settings = runtime->settings;
    struct history history;
    *coverage = (struct coverage){.from = settings->sink.journal != NULL ? 0 : NEVER};
    if (settings->sink.journal == NULL) {
        error_set(&coverage->why, "sink.journal is empty");
        return true;
    }
    bool good = history_open(&history, runtime, (struct journal_search){0}, error);
    for (size_t i = 0; good && coverage->from != NEVER && i < settings->queue_count; i++) {
        const struct queue_settings *queue = &settings->queues[i];
        if (filter != NULL ? filter(context, queue) : runtime_is_fed_by(runtime, queue))
            good = narrow(&history, queue->name, coverage, error);
    }
    history_close(&history);
    return good;
}

/* Where no queue counts, the journal need not exist. */
void coverage_confirm(struct runtime *runtime, struct coverage *coverage)
{
    const char *journal = runtime->settings->sink.journal;
    struct error why;
    if (coverage->from == NEVER || coverage->from == 0 ||
        runtime->engine->inspect->try_index(runtime->catalog.client, journal, &why))
        return;
    coverage->from = NEVER;
    error_set(&coverage->why, "the journal %s takes no entries now: %s", journal, why.text);
}
