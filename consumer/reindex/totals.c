#include "reindex/totals.h"

#include "common/base/duration.h"

/* A queue or standard input gives other messages each time; a file or a COMMAND, the same. */
static bool repeats_itself(const struct load_record *load)
{
    return load->command[0] != '\0' || (load->queue[0] == '\0' && strcmp(load->source, "-") != 0);
}

static struct text without_start(const char *source)
{
    const struct text whole = text_of(source);
    const char *at = text_starts_with(whole, "stream:") ? strrchr(source, '@') : NULL;
    return at != NULL ? text_first(whole, (size_t)(at - source)) : whole;
}

/* A load that failed may be tried again with a mended COMMAND, or from elsewhere in its stream. */
static bool redoes(const struct load_record *later, const struct load_record *load)
{
    if (later->began_at <= load->updated_at ||
        !text_equal(without_start(later->source), without_start(load->source)))
        return false;
    if (load->done)
        return repeats_itself(load) && strcmp(later->source, load->source) == 0 &&
               strcmp(later->command, load->command) == 0;
    return load->queue[0] == '\0' || (load->command[0] != '\0' && later->command[0] != '\0');
}

static bool is_superseded(const struct record *record, const struct load_record *load)
{
    for (size_t i = 0; i < record->load_count; i++)
        if (&record->loads[i] != load && redoes(&record->loads[i], load))
            return true;
    return load->began_at < record->loads_since;
}

/* A worker that dies leaves its messages in the queue, for any other to finish. */
static bool is_covered(const struct record *record, const struct load_record *load)
{
    if (load->queue[0] == '\0' || load->command[0] != '\0')
        return false;
    for (size_t i = 0; i < record->load_count; i++)
        if (record->loads[i].done && strcmp(record->loads[i].queue, load->queue) == 0)
            return true;
    return false;
}

struct totals totals_loads(const struct record *record)
{
    struct totals totals = {0};
    int64_t first = INT64_MAX, last = 0, shared_total = 0;
    for (const struct load_record *load = record->loads; load < record->loads + record->load_count;
         load++) {
        const bool from_queue = load->queue[0] != '\0';
        if (is_superseded(record, load))
            continue;
        totals.loads++;
        totals.processed += load->processed;
        totals.parked += load->parked;
        totals.left_in_place += from_queue ? 0 : load->parked;
        totals.total += from_queue ? 0 : load->total;
        shared_total = LARGER(shared_total, from_queue ? load->total : 0);
        first = SMALLER(first, load->began_at);
        last = LARGER(last, load->updated_at);
        if (!load->done && !is_covered(record, load))
            totals.unfinished = load;
    }
    totals.total += shared_total;
    totals.elapsed = totals.loads > 0 ? last - first : 0;
    return totals;
}

struct queue_totals totals_queue(const struct record *record, const char *queue)
{
    struct queue_totals totals = {0};
    int64_t total_at = 0;
    for (const struct load_record *load = record->loads; load < record->loads + record->load_count;
         load++) {
        if (strcmp(load->queue, queue) != 0 ||
            (repeats_itself(load) && is_superseded(record, load)))
            continue;
        totals.processed += load->processed;
        totals.current += is_superseded(record, load) ? 0 : load->processed;
        totals.parked += load->parked;
        totals.interrupted |= !load->done;
        if (load->total > 0 && load->began_at >= total_at) {
            totals.total = load->total;
            total_at = load->began_at;
        }
    }
    return totals;
}

bool totals_end_in_silence(const struct record *record)
{
    for (const struct load_record *load = record->loads; load < record->loads + record->load_count;
         load++)
        if (load->queue[0] != '\0' && totals_queue(record, load->queue).total == 0)
            return true;
    return false;
}

bool totals_have_lost(const struct record *record, const char *queue, bool exists)
{
    int64_t filled_at = 0, lost_at = -1;
    for (const struct load_record *load = record->loads; load < record->loads + record->load_count;
         load++) {
        const bool had_queue = !load->made_queue || load->processed > 0;
        if (strcmp(load->queue, queue) != 0)
            continue;
        if (load->command[0] != '\0')
            filled_at = LARGER(filled_at, load->began_at);
        if (load->lost_queue || (!exists && had_queue && !load->done))
            lost_at = LARGER(lost_at, load->updated_at);
    }
    return lost_at >= filled_at;
}

bool totals_may_write_late(const struct record *record, const char *queue)
{
    for (size_t i = 0; i < record->load_count; i++)
        if (!record->loads[i].done &&
            (queue[0] == '\0' || strcmp(record->loads[i].queue, queue) != 0))
            return true;
    return false;
}

int64_t totals_dead_before(const struct record *record, size_t load)
{
    int64_t before = INT64_MAX;
    for (size_t i = 0; i < record->load_count; i++) {
        if (strcmp(record->loads[i].dead_queue, record->loads[load].dead_queue) != 0)
            continue;
        if (i < load)
            return -1;
        before = SMALLER(before, record->loads[i].dead_before);
    }
    return before;
}

bool totals_has_shrunk(int64_t old_count, int64_t new_count, int64_t max_percent)
{
    return (old_count - new_count) * 100 > old_count * max_percent;
}

struct source_age totals_age(const struct record *record)
{
    struct source_age age = {.time = record->load_count > 0 ? NEVER : record->began_at};
    for (size_t i = 0; i < record->load_count; i++) {
        const struct load_record *load = &record->loads[i];
        age.time = SMALLER(age.time, load->source_time != 0 ? load->source_time : record->began_at);
        age.is_of_index |= text_starts_with(text_of(load->source), "index:");
        age.is_given |= load->has_as_of;
        age.needs_cover |= load->has_as_of && !load->allows_gaps;
    }
    return age;
}
