/* The window beside a journal. */
#include "story.h"

#define TIMEOUT (100 * SECOND)

struct notes {
    uint64_t count;
    struct arrival last;
};

static uint64_t note(void *context, const struct outcome *outcome)
{
    struct notes *notes = context;
    notes->last = outcome->origin->arrival;
    return ++notes->count;
}

static struct story begin_with_journal(struct notes *notes)
{
    struct window_options options = options_for(1, REQUEUE_ONCE);
    options.journal = (struct outcome_listener){.on_outcome = note, .context = notes};
    options.consumer_timeout = TIMEOUT;
    options.request_timeout = TIMEOUT / 5;
    return begin(options, 0);
}

/* The write ends just after the time for a requeue. */
static void store_late(struct story *story)
{
    deliver(story, "a1");
    expect(story, "send a1");
    expect_after(story, TIMEOUT * 3 / 4, "");
    reply(story, 0, "s");
    expect(story, "");
}

TEST(a_stored_message_waits_for_its_record_and_is_not_given_back)
{
    struct notes notes = {0};
    struct story story = begin_with_journal(&notes);
    store_late(&story);
    window_on_recorded(story.window, notes.count);
    expect(&story, "ack 1");
    end(&story);
}

TEST(a_record_is_not_awaited_into_the_consumer_timeout)
{
    struct notes notes = {0};
    struct story story = begin_with_journal(&notes);
    const int64_t last_moment = story.now + TIMEOUT * 9 / 10;
    store_late(&story);
    assert_int_equal(window_deadline(story.window, story.now), last_moment);
    expect_after(&story, last_moment - story.now, "ack 1");
    end(&story);
}

TEST(a_redelivery_that_cannot_be_mapped_has_no_series)
{
    for (uint32_t returns = 0; returns < 2; returns++) {
        struct notes notes = {0};
        struct story story = begin_with_journal(&notes);
        story.returns = returns;
        admit(&story, plan_park(REASON_INVALID_JSON, TEXT("no JSON"), (struct document_name){0}));
        expect_after(&story, GATHERING, "park 1 as invalid_json");
        assert_int_equal(notes.count, 1);
        assert_int_equal(notes.last.series == NO_SERIES, returns > 0);
        confirm_parking(&story, true);
        end(&story);
    }
}
