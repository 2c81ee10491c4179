#include "reindex/report.h"

#include "common/json/write.h"
#include "common/os/clock.h"
#include "common/os/progress.h"
#include "reindex/totals.h"

struct report {
    bool json;
    struct buffer *out;
};

/* What is empty is unknown: null in JSON, and left out for people. */
static void add(const struct report *report, const char *name, struct text value, bool is_number)
{
    if (report->json && (is_number || value.size == 0))
        json_write_raw_member(report->out, name, value.size > 0 ? value : TEXT("null"));
    else if (report->json)
        json_write_string_member(report->out, name, value);
    else if (value.size > 0)
        buffer_format(report->out, "%-13s %.*s\n", name, (int)value.size, value.data);
}

static void add_count(const struct report *report, const char *name, int64_t count)
{
    struct buffer value = {0};
    if (count >= 0)
        buffer_append_integer(&value, count);
    add(report, name, buffer_text(&value), true);
    buffer_free(&value);
}

static void add_time(const struct report *report, const char *name, int64_t wall)
{
    struct buffer value = {0};
    if (wall > 0)
        clock_append_iso8601(&value, wall);
    add(report, name, buffer_text(&value), false);
    buffer_free(&value);
}

void report_write(const struct record *record, const bool *rebuilt, bool json, struct buffer *out)
{
    const struct report report = {.json = json, .out = out};
    const struct totals totals = totals_loads(record);
    const bool any = record->state != RUN_NONE;
    buffer_append(out, json ? TEXT("{") : TEXT(""));
    add(&report, "index", text_of(record->index), false);
    if (rebuilt != NULL)
        add(&report, "rebuilt", *rebuilt ? TEXT("true") : TEXT("false"), true);
    add(&report, "id", text_of(record->id), false);
    add(&report, "state", text_of(run_state_name(record->state)), false);
    add(&report, "new_index", text_of(record->new_index), false);
    add_count(&report, "processed", any ? totals.processed : -1);
    add_count(&report, "parked", any ? totals.parked + record->parked_live : -1);
    add_count(&report, "total", totals.total > 0 ? totals.total : -1);
    add_count(&report, "rate",
              totals.loads > 0 ? progress_rate(totals.processed, totals.elapsed) : -1);
    add_count(&report, "seconds_left",
              record->state == RUN_LOADING
                  ? progress_seconds_left(totals.processed, totals.total, totals.elapsed)
                  : -1);
    add_time(&report, "began_at", record->began_at);
    add_time(&report, "ended_at", record->ended_at);
    add(&report, "error", text_of(record->error), false);
    if (json)
        strings_write_member(out, "kept", &record->kept);
    for (size_t i = 0; !json && i < record->kept.count; i++)
        add(&report, "kept", text_of(record->kept.items[i]), false);
    buffer_append(out, json ? TEXT("}\n") : TEXT(""));
}
