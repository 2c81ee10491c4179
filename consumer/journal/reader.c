/* A read lists the ids of the records in a span of time, and then looks those up, a few at a time.
 *
 * A record has the time at which it was sent, and may land much later. So each read lists the
 * recent past again, and passes over the records that it had the last time. What is older than that
 * no longer changes, and has a pass of its own: an engine may fail a long list that grows. */
#include "journal/reader.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/hashes.h"
#include "engine/matches.h"
#include "journal/record.h"

#define MOST_KEYS 50000 /* In a search. With more, every record is read. */
#define FIRST_LOOKUP 8
#define LARGEST_LOOKUP 128
#define LOOKUP_BYTES ((size_t)1 << 20)

struct journal_reader {
    struct outside *outside;
    const struct sink_settings *sink;
    struct journal_search search;
    struct buffer words; /* The keys, as a JSON array. */
    int64_t from;        /* Every record before this has been read. */
    struct buffer had;   /* The hashes of the ids that the last list had. */

    /* Of the read in progress. */
    journal_read_fn *done;
    void *context;
    int64_t settled_at;
    struct record_span span;
    struct query query;
    struct operation listing;
    struct matches ids;
    struct buffer listed; /* As `had`. */
    const struct operation *lookup[LARGEST_LOOKUP];
    size_t lookup_count, lookup_limit, found_bytes;
    struct arena arena;   /* Has the ids of the lookup. */
    struct error failure; /* Of anything but the engine. */
};

/* So that a found record leads back to its reader. */
struct record_key {
    struct operation operation;
    struct journal_reader *reader;
};

static void list_keys(struct journal_reader *reader)
{
    struct buffer *keys = &reader->search.keys;
    if (!reader->search.omits_where)
        hashes_add(keys, journal_key(TEXT("")));
    hashes_sort(keys);
    const uint64_t *all = (const void *)keys->data;
    if (keys->size / sizeof(*all) > MOST_KEYS)
        return;
    for (size_t i = 0; i < keys->size / sizeof(*all); i++) {
        buffer_append(&reader->words, i == 0 ? TEXT("[\"") : TEXT("\",\""));
        journal_append_key(&reader->words, all[i]);
    }
    buffer_append(&reader->words, TEXT("\"]"));
}

struct journal_reader *journal_reader_create(struct outside *outside,
                                             const struct sink_settings *sink,
                                             struct journal_search search)
{
    struct journal_reader *reader = memory_zeroed(1, sizeof(*reader));
    reader->outside = outside;
    reader->sink = sink;
    reader->search = search;
    reader->from = search.for_copies ? 0 : search.since - CLOCK_SKEW;
    reader->lookup_limit = FIRST_LOOKUP;
    if (search.keys.size > 0)
        list_keys(reader);
    return reader;
}

static void finish(struct journal_reader *reader, struct verdict verdict)
{
    journal_read_fn *done = reader->done;
    reader->done = NULL;
    matches_free(&reader->ids);
    done(reader->context, verdict);
}

static bool is_sound(void *context)
{
    return ((const struct journal_reader *)context)->failure.text[0] == '\0';
}

static void on_entry(void *context, const struct journal_entry *entry)
{
    const struct journal_search *search = &((const struct journal_reader *)context)->search;
    if (search->for_copies && journal_moment(&entry->origin) <= search->since)
        return;
    if (search->keys.size == 0 || hashes_have(&search->keys, journal_entry_key(entry)))
        search->visit(search->context, entry);
}

/* A record that has been swept away since it was listed is past the journal's lifetime. */
static void on_found(const struct operation *key, const struct stored *stored)
{
    struct journal_reader *reader = ((const struct record_key *)key)->reader;
    reader->found_bytes += stored->document.size;
    if (stored->revision.exists && is_sound(reader))
        journal_record_read(stored->document, on_entry, reader, &reader->failure);
}

static void advance(struct journal_reader *reader);

static void on_looked_up(void *context, const struct verdict *verdicts)
{
    struct journal_reader *reader = context;
    assert(reader->lookup_count > 0);
    for (size_t i = 0; i < reader->lookup_count; i++) {
        if (verdicts[i].kind != VERDICT_STORED) {
            reader->lookup_limit = 1;
            finish(reader, verdicts[i]);
            return;
        }
    }
    const size_t fitting = 1 + LOOKUP_BYTES / (1 + reader->found_bytes / reader->lookup_count);
    reader->lookup_limit = SMALLER(SMALLER(fitting, 2 * reader->lookup_limit), LARGEST_LOOKUP);
    advance(reader);
}

static void choose_records(struct journal_reader *reader)
{
    struct match match;
    arena_free(&reader->arena);
    reader->lookup_count = reader->found_bytes = 0;
    while (reader->lookup_count < reader->lookup_limit && reader->ids.count > 0 &&
           matches_take(&reader->ids, &match, &reader->failure)) {
        struct record_key *key = arena_alloc(&reader->arena, 1, sizeof(*key));
        *key = (struct record_key){
            .operation = {.index = reader->listing.index,
                          .id = text_of(arena_string(&reader->arena, match.id))},
            .reader = reader};
        reader->lookup[reader->lookup_count++] = &key->operation;
    }
}

static void on_match(void *context, const struct match *match)
{
    struct journal_reader *reader = context;
    const uint64_t hash = text_hash(match->id, 0);
    if (reader->span.to == NEVER)
        hashes_add(&reader->listed, hash);
    if (!hashes_have(&reader->had, hash) && is_sound(reader))
        matches_add(&reader->ids, match, &reader->failure);
}

static void on_listed(void *context, const struct verdict *verdict)
{
    if (verdict->kind == VERDICT_STORED || !is_sound(context))
        advance(context);
    else
        finish(context, *verdict);
}

static void list_records(struct journal_reader *reader, int64_t to)
{
    const struct search_job job = {.operation = &reader->listing,
                                   .on_match = on_match,
                                   .goes_on = is_sound,
                                   .done = on_listed,
                                   .context = reader};
    reader->span =
        (struct record_span){.from = reader->from,
                             .to = to,
                             .newer_than = reader->search.for_copies ? reader->search.since : -1,
                             .keys = buffer_text(&reader->words)};
    reader->query = (struct query){.records = &reader->span};
    reader->listing =
        (struct operation){.index = text_of(reader->sink->journal), .query = &reader->query};
    reader->listed.size = 0;
    matches_free(&reader->ids);
    reader->outside->search(reader->outside, &job);
}

static void end_pass(struct journal_reader *reader)
{
    reader->from = LARGER(reader->from, reader->settled_at);
    if (reader->span.to != NEVER) {
        list_records(reader, NEVER);
        return;
    }
    const struct buffer spare = reader->had;
    reader->had = reader->listed;
    reader->listed = spare;
    hashes_sort(&reader->had);
    finish(reader, (struct verdict){.kind = VERDICT_STORED});
}

static void advance(struct journal_reader *reader)
{
    if (is_sound(reader))
        choose_records(reader);
    const struct sink_job job = {.operations = reader->lookup,
                                 .count = reader->lookup_count,
                                 .on_found = on_found,
                                 .done = on_looked_up,
                                 .context = reader};
    if (!is_sound(reader))
        finish(reader, (struct verdict){.kind = VERDICT_INDEX_DOWN,
                                        .error = text_of(reader->failure.text)});
    else if (job.count > 0)
        reader->outside->send(reader->outside, &job);
    else
        end_pass(reader);
}

void journal_reader_read(struct journal_reader *reader, journal_read_fn *done, void *context)
{
    const int64_t longest_delay = reader->sink->timeout + CLOCK_SKEW;
    assert(reader->done == NULL);
    reader->done = done;
    reader->context = context;
    reader->failure.text[0] = '\0';
    reader->settled_at = reader->outside->wall(reader->outside) - longest_delay;
    list_records(reader,
                 reader->from < reader->settled_at - longest_delay ? reader->settled_at : NEVER);
}

void journal_reader_destroy(struct journal_reader *reader)
{
    if (reader == NULL)
        return;
    matches_free(&reader->ids);
    buffer_free(&reader->search.keys);
    buffer_free(&reader->words);
    buffer_free(&reader->had);
    buffer_free(&reader->listed);
    arena_free(&reader->arena);
    free(reader);
}
