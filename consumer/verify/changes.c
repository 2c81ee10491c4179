#include "verify/changes.h"

#include <stdlib.h>

#include "mapping/mapper.h"
#include "reindex/live.h"

/* How long a catch-up queue outlives a killed process, in milliseconds. */
#define EXPIRY "60000"

struct copy_reader {
    struct changes *changes;
    struct mapper *mapper;
    struct passive_consumer consumer;
    const char *markers[2]; /* Those that have yet to come. */
};

static bool note(struct changes *changes, const struct operation *operation)
{
    struct disk_entry entry;
    if (operation->query != NULL)
        return queries_add(&changes->queries, operation->query, 1, &changes->failure);
    return disk_map_find(&changes->ids, operation->id, &entry, &changes->failure) &&
           (entry.slot.used || disk_map_mark(&changes->ids, &entry, 0, &changes->failure));
}

static void read_message(void *context, const struct message *message)
{
    struct copy_reader *reader = context;
    const struct text index = text_of(reader->changes->rebuild->options->index);
    const struct text marker = message_header(message, MARKER_HEADER);
    for (size_t i = 0; i < COUNT_OF(reader->markers); i++)
        if (text_is(marker, reader->markers[i]))
            reader->markers[i] = NULL;
    struct plan *plan = mapper_map(reader->mapper, message, clock_wall());
    if (plan->reason != REASON_NONE && !reason_is_unreadable(plan->reason) &&
        reader->changes->unmapped++ == 0)
        LOG(&reader->changes->rebuild->log, LOG_WARN, "a live change cannot be mapped",
            FIELD_STRING("reason", reason_name(plan->reason)), FIELD_TEXT("error", plan->error));
    plan_redirect(plan, index, index, TEXT(""));
    for (size_t i = 0; i < plan->count && note(reader->changes, &plan->operations[i]); i++)
        continue;
    free(plan);
}

static bool open_reader(struct changes *changes, const char *name, struct error *error)
{
    struct rebuild *rebuild = changes->rebuild;
    const struct queue_settings *live = live_settings(rebuild, name, error);
    struct copy_reader *reader = &changes->readers[changes->count++];
    reader->changes = changes;
    if (live == NULL ||
        (reader->mapper = mapper_create(&live->mapping, &rebuild->settings->sink, error)) == NULL)
        return false;
    const struct queue_settings copy = live_describe_copy(rebuild, live);
    reader->consumer.reader = (struct message_reader){read_message, reader};
    return passive_consumer_open(&reader->consumer, rebuild->loop, rebuild->settings, &copy, error);
}

bool changes_open(struct changes *changes, struct rebuild *rebuild, struct error *error)
{
    const struct strings *live = &rebuild->record.live;
    struct pair expiry = {"x-expires", EXPIRY, JSON_NUMBER};
    *changes = (struct changes){rebuild, memory_zeroed(live->count + 1, sizeof(struct copy_reader)),
                                .queries.any_case = true};
    bool good = live_stop_copying(rebuild, false, error) &&
                live_copy(rebuild, (struct pairs){&expiry, 1}, error);
    for (size_t i = 0; good && i < live->count; i++)
        good = open_reader(changes, live->items[i], error);
    return good;
}

bool changes_check(const struct changes *changes, struct error *error)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct passive_consumer *consumer = &changes->readers[i].consumer;
        if (consumer->lost)
            return FAIL(error, "lost track of the live changes in %s: %s; run this again",
                        consumer->queue.name, consumer->fault.text);
    }
    return changes->failure.text[0] == '\0' || FAIL(error, "%s", changes->failure.text);
}

bool changes_catch_up(struct changes *changes, int64_t deadline, struct error *error)
{
    struct copy_reader *end = changes->readers + changes->count;
    for (struct copy_reader *reader = changes->readers; reader < end; reader++)
        if (!live_mark_end(changes->rebuild, reader->consumer.queue.name, deadline, reader->markers,
                           error))
            return false;
    for (const struct copy_reader *reader = changes->readers; reader < end; reader++) {
        while (reader->markers[0] != NULL || reader->markers[1] != NULL) {
            if (clock_now() >= deadline)
                return FAIL(error, "the live changes in %s took too long to read",
                            reader->consumer.queue.name);
            if (!rebuild_turn(changes->rebuild, SECOND / 10, error) ||
                !changes_check(changes, error))
                return false;
        }
    }
    return changes_check(changes, error);
}

/* A part of a document that is gone does not show whether a `where` has deleted it. */
bool changes_include(struct changes *changes, const struct operation *wanted, struct text stored,
                     bool *included, struct error *error)
{
    struct disk_entry entry;
    if (!disk_map_find(&changes->ids, wanted->id, &entry, error))
        return false;
    *included = entry.slot.used || (wanted->kind == OPERATION_UPDATE && stored.size == 0 &&
                                    changes->queries.map.count > 0);
    return queries_match(&changes->queries, wanted->id, wanted->document, 0, included, error) &&
           queries_match(&changes->queries, wanted->id, stored, 0, included, error);
}

bool changes_close(struct changes *changes, struct error *error)
{
    for (struct copy_reader *reader = changes->readers; changes->count > 0;
         changes->count--, reader++) {
        passive_consumer_close(&reader->consumer);
        if (reader->mapper != NULL)
            mapper_destroy(reader->mapper);
    }
    free(changes->readers);
    disk_map_clear(&changes->ids);
    queries_free(&changes->queries);
    /* Without the lock, the queues of these names may be another process's. */
    return changes->rebuild == NULL || changes->rebuild->record.live.count == 0 ||
           (lock_confirm(changes->rebuild, error) &&
            live_stop_copying(changes->rebuild, false, error));
}
