#include "commands/destination.h"

#include "live/wait.h"
#include "settings/writes.h"

bool destination_load(struct destination *destination, const struct invocation *invocation,
                      const char *left_out, struct error *error)
{
    const unsigned needs = NEED_BROKER | NEED_MAPPING | NEED_OTHER_QUEUES;
    struct settings *settings = &destination->settings;
    *destination = (struct destination){0};
    if (!invocation_load_into(invocation, left_out, needs | NEED_SINK, settings, error)) {
        destination->no_sink = *error;
        settings_free(settings);
        if (!invocation_load_into(invocation, left_out, needs, settings, error))
            return false;
    }
    destination->queues =
        arena_alloc(&settings->arena, settings->queue_count, sizeof(struct queue_settings *));
    return true;
}

void destination_choose(struct destination *destination, const struct queue_settings *const *queues,
                        size_t count)
{
    const struct settings *settings = &destination->settings;
    destination->count = 0;
    for (size_t i = 0; i < settings->queue_count; i++) {
        bool is_chosen = count == 0;
        for (size_t j = 0; j < count; j++)
            is_chosen |= strcmp(queues[j]->name, settings->queues[i].name) == 0;
        if (is_chosen)
            destination->queues[destination->count++] = &settings->queues[i];
    }
}

void destination_free(struct destination *destination)
{
    settings_free(&destination->settings);
    *destination = (struct destination){0};
}

static bool has_sink(const struct destination *destination)
{
    return destination->no_sink.text[0] == '\0';
}

bool destination_has_journal(const struct destination *destination)
{
    return has_sink(destination) && destination->settings.sink.journal != NULL;
}

bool destination_ignores_dates(const struct destination *destination)
{
    return has_sink(destination) && destination->settings.sink.journal == NULL;
}

bool destination_needs_dates(const struct destination *destination)
{
    bool needs = destination->count == 0;
    for (size_t i = 0; i < destination->count; i++)
        needs |=
            !writes_name_index(destination->queues[i]) || writes_may_undo(destination->queues[i]);
    return needs;
}

static bool is_neighbour(const void *context, const struct queue_settings *queue)
{
    const struct destination *destination = context;
    for (size_t i = 0; i < destination->count; i++)
        if (destination->queues[i] == queue ||
            writes_may_share_index(destination->queues[i], queue))
            return true;
    return false;
}

/* One that cannot be waited for risks nothing: its late changes only supersede more copies. */
static bool is_awaited(const void *destination, const struct queue_settings *queue)
{
    return queue->lane == LANE_LIVE && queue->ordered && is_neighbour(destination, queue);
}

static bool open_runtime(const struct destination *destination, struct runtime *runtime,
                         struct error *error)
{
    *runtime =
        (struct runtime){.settings = &destination->settings, .connection_name = "bulkhop publish"};
    return runtime_open(runtime, error);
}

bool destination_find_coverage(const struct destination *destination, struct coverage *coverage,
                               struct error *error)
{
    struct runtime runtime;
    *coverage = (struct coverage){.from = NEVER};
    if (!has_sink(destination) || destination->count == 0) {
        error_set(&coverage->why, "looking at the journal takes the consumer's settings (%s)",
                  has_sink(destination) ? "these name no queue" : destination->no_sink.text);
        return true;
    }
    if (!open_runtime(destination, &runtime, error))
        return false;
    if (!coverage_find(&runtime, is_neighbour, destination, coverage, error))
        *coverage = (struct coverage){.from = NEVER, .why = *error};
    coverage_confirm(&runtime, coverage);
    const bool good = runtime_turn(&runtime, 0, error);
    runtime_close(&runtime);
    return good;
}

bool destination_wait_for_date(const struct destination *destination, int64_t timeout,
                               int64_t *date, struct error *error)
{
    struct runtime runtime;
    *date = clock_wall();
    if (!destination_has_journal(destination))
        return true;
    if (!open_runtime(destination, &runtime, error))
        return false;
    const bool good = wait_for_date(&runtime, is_awaited, destination, timeout, date, error);
    runtime_close(&runtime);
    return good;
}

bool destination_read_journal(const struct destination *destination, struct journal_search search,
                              struct error *error)
{
    struct runtime runtime;
    struct history history;
    if (!open_runtime(destination, &runtime, error)) {
        buffer_free(&search.keys);
        return false;
    }
    const bool good =
        history_open(&history, &runtime, search, error) && history_read(&history, error);
    history_close(&history);
    runtime_close(&runtime);
    return good;
}
