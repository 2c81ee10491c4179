/* The steps that delete queues and indexes. */
#include "reindex/steps.h"

/* The messages that a source queue still has would be stale by the next run. */
static bool delete_source_queues(struct runtime *runtime, const struct record *record,
                                 struct error *error)
{
    struct link *link = &runtime->publisher.link;
    for (size_t i = 0; i < record->load_count; i++) {
        const struct load_record *load = &record->loads[i];
        struct queue_state dead;
        if (!load->made_queue)
            continue;
        if (!runtime_look_at_queue(runtime, load->dead_queue, &dead, error) ||
            !topology_delete(link, load->queue, error))
            return false;
        if (load->dead_before == 0 && !dead.hidden &&
            !topology_delete(link, load->dead_queue, error))
            return false;
    }
    return true;
}

bool cleanup_take_step(struct rebuild *rebuild, enum step step, struct error *error)
{
    struct catalog *catalog = &rebuild->runtime->catalog;
    const struct record *record = &rebuild->record;
    switch (step) {
    case STEP_STOP_COPYING:
    case STEP_DISCARD_COPIES:
        return live_stop_copying(rebuild_live(rebuild), step == STEP_STOP_COPYING, error);
    case STEP_DELETE_SOURCE_QUEUES:
        return delete_source_queues(rebuild->runtime, record, error);
    case STEP_DROP_NEW:
        return catalog->calls->drop(catalog, record->new_index, error);
    case STEP_DROP_CLONE:
        return catalog->calls->drop(
            catalog,
            catalog->calls->retired_name(catalog, &rebuild->course.seen.live, record->new_index),
            error);
    default:
        assert(step == STEP_DROP_OLDEST && record->kept.count > 0);
        if (!catalog->calls->drop(catalog, record->kept.items[0], error))
            return false;
        LOG(catalog->log, LOG_INFO, "old index deleted",
            FIELD_STRING("name", record->kept.items[0]));
        return true;
    }
}
