/* The facts, for a person and as JSON. */
#include <inttypes.h>

#include "common/json/write.h"
#include "common/os/clock.h"
#include "common/os/terminal.h"
#include "explain/facts.h"

/* Nothing, if the value is empty. */
static void show(struct buffer *out, const char *label, struct text value)
{
    if (value.size == 0)
        return;
    buffer_append(out, text_of(label));
    terminal_append_plain(out, value);
}

static void show_time(struct buffer *out, const char *label, int64_t wall)
{
    buffer_append(out, text_of(label));
    clock_append_iso8601(out, wall);
}

static void show_places(const struct facts *facts, struct buffer *out)
{
    static const char *const answers[] = {
        [SIGHTING_UNKNOWN] = "unknown", [SIGHTING_ABSENT] = "no", [SIGHTING_STORED] = "yes"};
    buffer_format(out, "Stored:    %s", answers[facts_sighting(facts, TEXT(""))]);
    for (const struct place *at = facts->places; at < facts->places + facts->place_count; at++) {
        if (at->sighting != SIGHTING_STORED)
            continue;
        show(out, ", in ", at->index);
        show(out, " under the routing ", at->routing);
    }
}

static void show_entry(const struct journal_entry *entry, struct buffer *out)
{
    show_time(out, "\nEntry:     ", entry->time);
    show(out, "  ", entry->op.size > 0 ? entry->op : TEXT("message"));
    show(out, " ", entry->outcome);
    show(out, " as ", entry->reason);
    if (entry->version != UNVERSIONED)
        buffer_format(out, ", version %" PRId64, entry->version);
    show(out, ", in ", entry->index);
    show(out, ", routing ", entry->routing);
    show(out, ", by ", entry->by);
    if (origin_is_dated(&entry->origin))
        show_time(out, entry->origin.as_of != 0 ? ", republished as of " : ", replayed from ",
                  origin_date(&entry->origin));
}

static void show_parked(const struct parked_fact *parked, struct buffer *out)
{
    buffer_append(out, TEXT("\nParked:    "));
    if (parked->time != 0)
        clock_append_iso8601(out, parked->time);
    show(out, parked->time != 0 ? "  " : "", parked->reason);
    show(out, ", from ", parked->queue);
    show(out, ": ", parked->error);
}

static void show_queue(const struct queue_fact *queue, struct buffer *out)
{
    show(out, "\nQueue:     ", text_of(queue->name));
    if (queue->depth >= 0)
        buffer_format(out, ": %" PRId64 " ready, %" PRId64 " consumer%s", queue->depth,
                      queue->consumers, queue->consumers == 1 ? "" : "s");
    else
        buffer_append(out, TEXT(": unknown"));
    buffer_append(out, queue->is_paused ? TEXT(", paused") : TEXT(""));
}

static void show_past(const struct facts *facts, struct buffer *out)
{
    if (facts->entries_left_out > 0)
        buffer_format(out, "\nEntry:     %zu earlier ones are left out", facts->entries_left_out);
    for (size_t i = 0; i < facts->entry_count; i++)
        show_entry(&facts->entries[i], out);
    for (size_t i = 0; i < facts->tombstone_count; i++) {
        buffer_format(out, "\nTombstone: version %" PRId64, facts->tombstones[i].version);
        show(out, " of ", facts->tombstones[i].version_field);
        show(out, ", in ", facts->tombstones[i].index);
    }
    if (facts->parked_left_out > 0)
        buffer_format(out, "\nParked:    %zu earlier ones are left out", facts->parked_left_out);
    for (size_t i = 0; i < facts->parked_count; i++)
        show_parked(&facts->parked[i], out);
}

void facts_write_text(const struct facts *facts, struct buffer *out)
{
    struct buffer sentence = {0};
    show_places(facts, out);
    show_past(facts, out);
    for (size_t i = 0; i < facts->queue_count; i++)
        show_queue(&facts->queues[i], out);
    show(out, "\nBlocked:   ", facts->blocked_index);
    show(out, ": ", facts->block);
    if (facts->task_backlog > 0)
        buffer_format(out, "\nEngine:    %" PRId64 " unfinished tasks", facts->task_backlog);
    if (facts->covered_from != NEVER)
        show_time(out, "\nCovered:   since ", facts->covered_from);
    else
        show(out, "\nCovered:   nothing: ", facts->cover_limit);
    for (struct text rest = buffer_text(&facts->unseen); rest.size > 0;)
        show(out, "\nNot seen:  ", text_cut(&rest, '\0'));
    facts_append_sentence(facts, &sentence);
    show(out, "\n\n", buffer_text(&sentence));
    buffer_append_byte(out, '\n');
    buffer_free(&sentence);
}

/* Or null, if it is empty. */
static void write_text(struct buffer *out, const char *name, struct text value)
{
    if (value.size > 0)
        json_write_string_member(out, name, value);
    else
        json_write_raw_member(out, name, TEXT("null"));
}

static void write_time(struct buffer *out, const char *name, int64_t wall)
{
    struct buffer time = {0};
    if (wall != 0 && wall != NEVER)
        clock_append_iso8601(&time, wall);
    write_text(out, name, buffer_text(&time));
    buffer_free(&time);
}

static void begin_object(struct buffer *out)
{
    json_write_separator(out);
    buffer_append_byte(out, '{');
}

static void write_places(const struct facts *facts, struct buffer *out)
{
    static const char *const answers[] = {
        [SIGHTING_UNKNOWN] = "null", [SIGHTING_ABSENT] = "false", [SIGHTING_STORED] = "true"};
    json_write_raw_member(out, "stored", text_of(answers[facts_sighting(facts, TEXT(""))]));
    json_write_raw_member(out, "stored_in", TEXT("["));
    for (const struct place *at = facts->places; at < facts->places + facts->place_count; at++) {
        if (at->sighting != SIGHTING_STORED)
            continue;
        begin_object(out);
        write_text(out, "index", at->index);
        write_text(out, "routing", at->routing);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_history(const struct facts *facts, struct buffer *out)
{
    json_write_raw_member(out, "history", TEXT("["));
    for (size_t i = 0; i < facts->entry_count; i++) {
        const struct journal_entry *entry = &facts->entries[i];
        begin_object(out);
        write_time(out, "time", entry->time);
        write_text(out, "index", entry->index);
        write_text(out, "op", entry->op);
        write_text(out, "outcome", entry->outcome);
        json_write_count_member(out, "version", entry->version);
        write_text(out, "by", entry->by);
        json_write_optional_member(out, "reason", entry->reason);
        json_write_optional_member(out, "routing", entry->routing);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
    json_write_integer_member(out, "history_left_out", (int64_t)facts->entries_left_out);
}

static void write_tombstones(const struct facts *facts, struct buffer *out)
{
    json_write_raw_member(out, "tombstones", TEXT("["));
    for (size_t i = 0; i < facts->tombstone_count; i++) {
        begin_object(out);
        write_text(out, "index", facts->tombstones[i].index);
        write_text(out, "version_field", facts->tombstones[i].version_field);
        json_write_integer_member(out, "version", facts->tombstones[i].version);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_parked(const struct facts *facts, struct buffer *out)
{
    json_write_raw_member(out, "parked", TEXT("["));
    for (size_t i = 0; i < facts->parked_count; i++) {
        const struct parked_fact *parked = &facts->parked[i];
        begin_object(out);
        write_time(out, "time", parked->time);
        write_text(out, "queue", parked->queue);
        write_text(out, "index", parked->index);
        write_text(out, "reason", parked->reason);
        write_text(out, "error", parked->error);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
    json_write_integer_member(out, "parked_left_out", (int64_t)facts->parked_left_out);
}

static void write_queues(const struct facts *facts, struct buffer *out)
{
    json_write_raw_member(out, "queues", TEXT("["));
    for (size_t i = 0; i < facts->queue_count; i++) {
        const struct queue_fact *queue = &facts->queues[i];
        begin_object(out);
        write_text(out, "name", text_of(queue->name));
        json_write_count_member(out, "depth", queue->depth);
        json_write_count_member(out, "consumers", queue->consumers);
        json_write_boolean_member(out, "paused", queue->is_paused);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

void facts_write_json(const struct facts *facts, struct buffer *out)
{
    struct buffer sentence = {0};
    buffer_append_byte(out, '{');
    write_text(out, "id", facts->id);
    write_places(facts, out);
    write_history(facts, out);
    write_tombstones(facts, out);
    write_parked(facts, out);
    write_queues(facts, out);
    write_text(out, "blocked", facts->blocked_index);
    json_write_count_member(out, "task_backlog", facts->task_backlog);
    write_time(out, "covered_since", facts->covered_from);
    json_write_raw_member(out, "not_seen", TEXT("["));
    for (struct text rest = buffer_text(&facts->unseen); rest.size > 0;) {
        json_write_separator(out);
        json_write_string(out, text_cut(&rest, '\0'));
    }
    buffer_append_byte(out, ']');
    facts_append_sentence(facts, &sentence);
    write_text(out, "summary", buffer_text(&sentence));
    buffer_append(out, TEXT("}\n"));
    buffer_free(&sentence);
}
