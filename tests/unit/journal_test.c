/* The journal's records, and a queue's document. */
#include "common/base/random.h"
#include "journal/cover.h"
#include "journal/record.h"
#include "unit.h"

#define ENTRIES 20
#define NOW (1800000000 * SECOND)
#define HOUR (3600 * SECOND)

struct reading {
    const struct journal_entry *expected;
    size_t count;
};

static struct text invent_text(uint64_t *random)
{
    const struct text texts[] = {TEXT(""),       TEXT(""),       TEXT("stored"),   TEXT("=3 a b "),
                                 TEXT("\"\\\n"), TEXT("a\0b\0"), TEXT("größe 🙂"), TEXT("17")};
    return texts[random_below(random, COUNT_OF(texts))];
}

static int64_t invent_time(uint64_t *random)
{
    return NOW +
           (int64_t)random_below(random, 3) * (int64_t)random_below(random, 1000) * MILLISECOND;
}

static struct journal_entry invent_entry(uint64_t *random)
{
    const int64_t versions[] = {UNVERSIONED, 0, 7, INT64_MAX};
    const uint64_t receivers[] = {0, 1, UINT64_MAX};
    struct journal_entry entry = {.version = versions[random_below(random, COUNT_OF(versions))]};
    struct text *texts[] = {&entry.by,      &entry.index,  &entry.id,
                            &entry.routing, &entry.fields, &entry.op,
                            &entry.outcome, &entry.reason, &entry.version_field};
    struct arrival *arrival = &entry.origin.arrival;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = invent_text(random);
    entry.time = invent_time(random);
    arrival->at = invent_time(random) + 1;
    arrival->not_before =
        random_below(random, 3) ? arrival->at : NOW * (int64_t)random_below(random, 2);
    arrival->series = invent_time(random);
    arrival->receiver = receivers[random_below(random, COUNT_OF(receivers))];
    entry.origin.as_of = random_below(random, 2) ? invent_time(random) : 0;
    entry.origin.is_replayed = random_below(random, 2);
    entry.origin.hash = (uint32_t)random_below(random, 3) * INT32_MAX;
    return entry;
}

static void compare(void *context, const struct journal_entry *got)
{
    struct reading *reading = context;
    const struct journal_entry *put = &reading->expected[reading->count++];
    assert_true(text_equal(got->by, put->by) && text_equal(got->index, put->index) &&
                text_equal(got->id, put->id) && text_equal(got->routing, put->routing) &&
                text_equal(got->fields, put->fields) && text_equal(got->op, put->op) &&
                text_equal(got->outcome, put->outcome) && text_equal(got->reason, put->reason) &&
                text_equal(got->version_field, put->version_field));
    assert_int_equal(got->version, put->version);
    assert_int_equal(got->time, put->time);
    assert_memory_equal(&got->origin.arrival, &put->origin.arrival, sizeof(struct arrival));
    assert_int_equal(got->origin.as_of, put->origin.as_of);
    assert_int_equal(got->origin.is_replayed, put->origin.is_replayed);
    assert_int_equal(got->origin.hash, put->origin.hash);
}

TEST(a_record_gives_back_the_entries_that_were_put_in)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = random_mix(seed);
        struct journal_entry entries[ENTRIES];
        struct journal_record record = {0};
        struct buffer document = {0};
        struct reading reading = {.expected = entries};
        struct error error;
        const size_t count = 1 + random_below(&random, ENTRIES);
        for (size_t i = 0; i < count; i++) {
            entries[i] = invent_entry(&random);
            journal_record_add(&record, &entries[i]);
        }
        journal_record_write(&record, NOW, HOUR, seed % 2, &document);
        assert_true(journal_record_read(buffer_text(&document), compare, &reading, &error));
        assert_int_equal(reading.count, count);
        journal_record_free(&record);
        buffer_free(&document);
    }
}

TEST(a_record_that_is_damaged_or_of_a_later_format_is_an_error)
{
    static const char *const cases[][2] = {
        {"{\"format\":2,\"entries\":\"\"}", "only a later release"},
        {"{\"entries\":\"\"}", "no format number"},
        {"{\"format\":1}", "damaged"},
        {"{\"format\":1,\"entries\":\"=3 ab\"}", "damaged"},
        {"{\"format\":1,\"entries\":\"Z1 a\"}", "damaged"},
        {"{\"format\":1,\"entries\":\"a-1 =1 a\"}", "damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_false(journal_record_read(text_of(cases[i][0]), NULL, NULL, &error));
        assert_contains(error.text, cases[i][1]);
    }
}

static void assert_span(const struct journal_cover *cover, int64_t wall, int64_t from,
                        enum cover_limit limit)
{
    const struct cover_span span = journal_cover_span(cover, wall);
    assert_int_equal(span.from, from);
    assert_int_equal(span.limit, limit);
}

TEST(a_span_is_covered_from_the_latest_of_the_start_the_expiry_and_a_gap)
{
    struct journal_cover cover = {0};
    assert_span(&cover, NOW, NEVER, COVER_NONE);
    cover = (struct journal_cover){.since = NOW, .lifetime = 10 * HOUR};
    assert_span(&cover, NOW + HOUR, NOW, COVER_BEGAN);
    journal_cover_add_gap(&cover, (struct journal_gap){NOW + HOUR, NOW + 2 * HOUR});
    assert_span(&cover, NOW + 3 * HOUR, NOW + 2 * HOUR, COVER_GAP);
    assert_span(&cover, NOW + 13 * HOUR, NOW + 3 * HOUR, COVER_EXPIRED);
}

TEST(a_longer_lifetime_does_not_bring_back_what_expires_by_the_old_one)
{
    struct journal_cover cover = {.since = NOW - 100 * HOUR, .lifetime = HOUR};
    journal_cover_set_lifetime(&cover, 10 * HOUR, NOW);
    assert_span(&cover, NOW, NOW - HOUR, COVER_EXPIRED);
    assert_span(&cover, NOW + 5 * HOUR, NOW, COVER_EXPIRED);
    assert_span(&cover, NOW + 12 * HOUR, NOW + 2 * HOUR, COVER_EXPIRED);
    journal_cover_set_lifetime(&cover, HOUR, NOW + 12 * HOUR);
    assert_span(&cover, NOW + 12 * HOUR, NOW + 11 * HOUR, COVER_EXPIRED);
}

TEST(gaps_are_merged_and_none_is_lost)
{
    struct journal_cover cover = {0};
    journal_cover_add_gap(&cover, (struct journal_gap){10, 14});
    journal_cover_add_gap(&cover, (struct journal_gap){12, 13});
    journal_cover_add_gap(&cover, (struct journal_gap){8, 15});
    assert_int_equal(cover.gap_count, 1);
    assert_int_equal(cover.gaps[0].from, 8);
    assert_int_equal(cover.gaps[0].to, 15);
    for (int64_t i = 2; i <= MOST_GAPS + 1; i++)
        journal_cover_add_gap(&cover, (struct journal_gap){10 * i, 10 * i + 5});
    assert_int_equal(cover.gap_count, MOST_GAPS);
    assert_int_equal(cover.gaps[0].from, 8);
    assert_int_equal(cover.gaps[0].to, 25);
    assert_int_equal(cover.gaps[MOST_GAPS - 1].to, 10 * (MOST_GAPS + 1) + 5);
}

TEST(a_queues_document_is_read_as_it_was_written)
{
    const struct journal_cover written = {.since = 1,
                                          .lifetime = 2,
                                          .former_lifetime = 3,
                                          .raised_at = 4,
                                          .lane = {.quiet_at = 5, .busy_until = 6},
                                          .gaps = {{7, 8}, {NOW, NOW + 1}},
                                          .gap_count = 2};
    struct journal_cover read;
    struct buffer document = {0};
    struct error error;
    journal_cover_write(&written, "a \"queue\"", &document);
    assert_true(journal_cover_read(buffer_text(&document), &read, &error));
    assert_memory_equal(&read, &written, sizeof(read));
    assert_false(journal_cover_read(TEXT("{\"format\":2}"), &read, &error));
    buffer_free(&document);
}
