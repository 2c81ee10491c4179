#include "verify/changes.h"

#include <stdlib.h>

#include "live/markers.h"
#include "mapping/mapper.h"
#include "model/error_kind.h"

/* How long a catch-up queue outlives a killed process, in milliseconds. */
#define EXPIRY "60000"

struct copy_reader {
    struct changes *changes;
    struct mapper *mapper;
    struct passive_consumer consumer;
    struct end_markers awaited; /* Each is NULL once it has come. */
};

static bool note(struct changes *changes, const struct operation *operation)
{
    struct disk_entry entry;
    /* The ids that a query spares are written by the same message, and so are touched too. */
    if (operation->query != NULL)
        return queries_add(&changes->queries, &(struct query){.fields = operation->query->fields},
                           1, &changes->failure);
    return disk_map_find(&changes->ids, operation->id, &entry, &changes->failure) &&
           (entry.slot.used || disk_map_tick(&changes->ids, &entry, &changes->failure));
}

static void read_message(struct passive_consumer *consumer, const struct message *message)
{
    struct copy_reader *reader = CONTAINER_OF(consumer, struct copy_reader, consumer);
    const struct runtime *runtime = reader->changes->live.runtime;
    const struct text marker = message_header(message, MARKER_HEADER);
    if (text_is(marker, reader->awaited.high))
        reader->awaited.high = NULL;
    if (text_is(marker, reader->awaited.low))
        reader->awaited.low = NULL;
    struct plan *plan = mapper_map(reader->mapper, message, clock_wall());
    if (plan->reason != REASON_NONE && !reason_is_unreadable(plan->reason) &&
        reader->changes->unmapped++ == 0) {
        const struct error kind = error_kind_of_refusal(plan->error);
        LOG(&runtime->log, LOG_WARN, "a live change cannot be mapped",
            FIELD_STRING("reason", reason_name(plan->reason)), FIELD_STRING("error", kind.text));
    }
    plan_redirect(plan, runtime->names, text_of(runtime->index));
    for (size_t i = 0; i < plan->count && note(reader->changes, &plan->operations[i]); i++)
        continue;
    free(plan);
}

static bool open_reader(struct changes *changes, const char *name, struct error *error)
{
    struct runtime *runtime = changes->live.runtime;
    const struct queue_settings *live = live_settings(runtime, name, error);
    struct copy_reader *reader = &changes->readers[changes->count++];
    reader->changes = changes;
    if (live == NULL ||
        (reader->mapper = mapper_create(&live->mapping, &runtime->settings->sink, error)) == NULL)
        return false;
    const struct subscription_terms copy = live_copy_terms(changes->live, live);
    reader->consumer.read = read_message;
    return passive_consumer_open(&reader->consumer, runtime, &copy, error);
}

bool changes_open(struct changes *changes, struct live live, struct error *error)
{
    struct pair expiry = {.name = "x-expires", .value = EXPIRY, .type = JSON_NUMBER};
    *changes =
        (struct changes){.live = live,
                         .readers = memory_zeroed(live.names.count + 1, sizeof(struct copy_reader)),
                         .queries.any_case = true};
    bool good = live_stop_copying(live, false, error) &&
                live_copy(live, (struct pairs){.items = &expiry, .count = 1}, error);
    for (size_t i = 0; good && i < live.names.count; i++)
        good = open_reader(changes, live.names.items[i], error);
    return good;
}

bool changes_check(const struct changes *changes, struct error *error)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct passive_consumer *consumer = &changes->readers[i].consumer;
        if (consumer->lost)
            return FAIL(error, "lost track of the live changes in %s: %s; run this again",
                        consumer->queue, consumer->fault.text);
    }
    return changes->failure.text[0] == '\0' || FAIL(error, "%s", changes->failure.text);
}

bool changes_catch_up(struct changes *changes, int64_t deadline, struct error *error)
{
    struct copy_reader *end = changes->readers + changes->count;
    for (struct copy_reader *reader = changes->readers; reader < end; reader++)
        if (!markers_mark_end(changes->live.runtime, reader->consumer.queue, deadline,
                              &reader->awaited, error))
            return false;
    for (const struct copy_reader *reader = changes->readers; reader < end; reader++) {
        while (reader->awaited.high != NULL || reader->awaited.low != NULL) {
            if (clock_now() >= deadline)
                return FAIL(error, "the live changes in %s took too long to read",
                            reader->consumer.queue);
            if (!runtime_turn(changes->live.runtime, SECOND / 10, error) ||
                !changes_check(changes, error))
                return false;
        }
    }
    return changes_check(changes, error) &&
           live_check_bound(changes->live, "run this again", error);
}

/* If the source has only an update of a missing document, the update may lack the fields that a
 * `where` matched to delete it. So any `where` counts as touching that document. */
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

bool changes_close(struct changes *changes, struct lock *lock, struct error *error)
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
    return changes->live.names.count == 0 ||
           (lock_confirm(lock, error) && live_stop_copying(changes->live, false, error));
}
