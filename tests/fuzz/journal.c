/* Any document of the journal can be read, as a record and as a queue's. What is read can be judged
 * by, and is written again as something that can be read. */
#include "fuzz.h"
#include "journal/cover.h"
#include "journal/judge.h"
#include "journal/record.h"

#define NOW (1800000000 * SECOND)

static void on_entry(void *record, const struct journal_entry *entry)
{
    const struct journal_change change = journal_change_of(entry);
    struct origin origin = entry->origin;
    origin.is_replayed = true;
    REQUIRE(journal_change_covers(&change, &change));
    REQUIRE(journal_judge(&(struct operation){.origin = &origin}, &change, 1) != JUDGED_CONFLICT);
    journal_record_add(record, entry);
}

static void read_record(struct text input)
{
    struct journal_record first = {0}, second = {0};
    struct buffer document = {0};
    struct error error;
    journal_record_read(input, on_entry, &first, &error);
    journal_record_write(&first, NOW, SECOND, true, &document);
    REQUIRE(journal_record_read(buffer_text(&document), on_entry, &second, &error));
    REQUIRE(first.keys.size == second.keys.size);
    journal_record_free(&first);
    journal_record_free(&second);
    buffer_free(&document);
}

static void read_cover(struct text input)
{
    struct journal_cover first, second;
    struct buffer document = {0};
    struct error error;
    if (!journal_cover_read(input, &first, &error))
        return;
    journal_cover_set_lifetime(&first, 3600 * SECOND, NOW);
    journal_cover_write(&first, "queue", &document);
    REQUIRE(journal_cover_read(buffer_text(&document), &second, &error));
    REQUIRE(journal_cover_span(&first, NOW).from == journal_cover_span(&second, NOW).from);
    for (int64_t i = 0; i < first.gap_count; i++)
        REQUIRE(journal_cover_span(&first, NOW).from >= first.gaps[i].to);
    buffer_free(&document);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct text input = {(const char *)data, size};
    read_record(input);
    read_cover(input);
    return 0;
}
