#include "journal/judge.h"

#include "common/base/random.h"
#include "unit.h"

/* Seconds. Two receivers, such as two processes. */
#define AT(seconds) ((1000 + (seconds)) * SECOND)
#define HERE 1
#define THERE 2

static struct origin fresh(uint64_t receiver, int at)
{
    return (struct origin){
        .arrival = {.at = AT(at), .not_before = AT(at), .receiver = receiver, .series = AT(0)}};
}

/* In a run of deliveries that began at `series`. It first came no earlier than `floor`. */
static struct origin redelivered(int at, int series, int floor)
{
    return (struct origin){
        .arrival = {.at = AT(at), .not_before = AT(floor), .receiver = HERE, .series = AT(series)}};
}

static struct origin replayed(struct origin origin)
{
    origin.is_replayed = true;
    return origin;
}

static struct origin copy(int as_of, int at)
{
    struct origin origin = fresh(HERE, at);
    origin.as_of = AT(as_of);
    return origin;
}

static struct journal_change change(const char *op, struct origin origin)
{
    return journal_change_of(
        &(struct journal_entry){.op = text_of(op), .version = UNVERSIONED, .origin = origin});
}

static enum judgement judge(struct origin origin, struct journal_change one)
{
    return journal_judge(&(struct operation){.origin = &origin}, &one, 1);
}

#define assert_judged(origin, change, expected)                                                    \
    assert_int_equal(judge(origin, change), JUDGED_##expected)

TEST(a_republished_message_gives_way_to_any_change_since_its_date)
{
    const struct origin message = copy(10, 30);
    assert_int_equal(journal_judge(&(struct operation){.origin = &message}, NULL, 0), JUDGED_WRITE);
    assert_judged(message, change("index", fresh(HERE, 7)), WRITE);
    assert_judged(message, change("index", fresh(HERE, 9)), SUPERSEDED); /* Clocks differ. */
    assert_judged(message, change("index", fresh(THERE, 15)), SUPERSEDED);
    assert_judged(message, change("delete", fresh(HERE, 15)), SUPERSEDED);
    assert_judged(message, change("update", fresh(HERE, 15)), SUPERSEDED);
}

TEST(a_replayed_message_is_dropped_only_for_a_whole_change_that_is_surely_later)
{
    const struct origin message = replayed(fresh(HERE, 10));
    assert_judged(message, change("index", fresh(HERE, 9)), WRITE);
    assert_judged(message, change("index", fresh(HERE, 11)), SUPERSEDED);
    assert_judged(message, change("delete", fresh(HERE, 11)), SUPERSEDED);
    assert_judged(message, change("update", fresh(HERE, 11)), CONFLICT);
    assert_judged(message, change("create", fresh(HERE, 11)), CONFLICT);
    assert_judged(message, change("index", fresh(THERE, 7)), WRITE);
    assert_judged(message, change("index", fresh(THERE, 8)), CONFLICT);
    assert_judged(message, change("index", fresh(THERE, 12)), CONFLICT);
    assert_judged(message, change("index", fresh(THERE, 13)), SUPERSEDED);
}

TEST(what_a_catchup_has_parked_is_never_proved_older_than_a_change)
{
    struct origin message = replayed(fresh(0, 10)), twin = fresh(HERE, 20);
    message.copied_since = AT(10);
    message.hash = twin.hash = 7;
    assert_judged(message, change("index", fresh(HERE, 7)), WRITE);
    assert_judged(message, change("index", fresh(HERE, 20)), CONFLICT);
    assert_judged(message, change("index", twin), WRITE);
    assert_judged(message, change("delete", twin), CONFLICT);
}

TEST(a_whole_change_overrules_a_partial_one_in_either_order)
{
    const struct origin message = replayed(fresh(HERE, 10));
    const struct journal_change changes[] = {change("update", fresh(HERE, 11)),
                                             change("index", fresh(HERE, 12)),
                                             change("update", fresh(HERE, 13))};
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(journal_judge(&(struct operation){.origin = &message}, changes + i, 2),
                         JUDGED_SUPERSEDED);
}

TEST(a_redelivered_write_does_not_supersede_what_may_have_come_after_it)
{
    const struct origin second = replayed(fresh(HERE, 10));
    assert_judged(second, change("index", redelivered(20, 20, 9)), CONFLICT);
    assert_judged(second, change("index", redelivered(20, 20, 11)), SUPERSEDED);
}

TEST(redeliveries_of_one_run_keep_their_order)
{
    const struct origin message = replayed(redelivered(21, 20, 0));
    assert_judged(message, change("index", redelivered(20, 20, 0)), WRITE);
    assert_judged(message, change("index", redelivered(22, 20, 0)), SUPERSEDED);
}

TEST(a_write_may_have_overtaken_a_message_that_could_not_be_mapped)
{
    struct origin message = replayed(redelivered(20, 20, 5));
    assert_judged(message, change("index", fresh(HERE, 10)), WRITE);
    message.arrival.series = NO_SERIES;
    assert_judged(message, change("index", fresh(HERE, 10)), CONFLICT);
    assert_judged(message, change("index", fresh(HERE, 4)), WRITE);
    assert_judged(message, change("index", fresh(HERE, 21)), SUPERSEDED);
    struct origin another = replayed(redelivered(21, 20, 5));
    another.arrival.series = NO_SERIES;
    assert_judged(message, change("index", another), CONFLICT);
}

TEST(a_copy_is_unclear_against_a_message_between_its_date_and_its_arrival)
{
    const struct journal_change written = change("index", copy(10, 30));
    assert_judged(replayed(fresh(HERE, 5)), written, SUPERSEDED);
    assert_judged(replayed(fresh(HERE, 20)), written, CONFLICT);
    assert_judged(replayed(fresh(HERE, 31)), written, WRITE);
}

TEST(of_two_copies_the_later_date_wins_and_then_the_order_in_the_queue)
{
    const struct journal_change written = change("index", copy(10, 30));
    assert_judged(copy(9, 40), written, SUPERSEDED);
    assert_judged(copy(11, 40), written, WRITE);
    assert_judged(copy(10, 40), written, WRITE);
    assert_judged(replayed(copy(10, 20)), written, SUPERSEDED);
    assert_judged(replayed(copy(10, 40)), written, WRITE);
}

TEST(a_replay_that_is_stored_already_is_no_conflict)
{
    struct origin message = replayed(fresh(HERE, 10));
    const struct operation operation = {.origin = &message};
    const struct journal_change changes[] = {change("index", message),
                                             change("update", fresh(HERE, 20))};
    assert_int_equal(journal_judge(&operation, changes, 1), JUDGED_WRITE);
    assert_int_equal(journal_judge(&operation, changes, 2), JUDGED_SUPERSEDED);
    message.is_shared = true;
    assert_int_equal(journal_judge(&operation, changes, 2), JUDGED_CONFLICT);
}

TEST(versions_decide_if_both_have_one_under_the_same_field)
{
    const struct origin message = replayed(fresh(HERE, 10));
    const struct journal_change later = journal_change_of(&(struct journal_entry){
        .op = TEXT("index"), .version = 5, .version_field = TEXT("v"), .origin = fresh(HERE, 20)});
    struct operation operation = {.origin = &message, .version_field = "v", .version = 4};
    assert_int_equal(journal_judge(&operation, &later, 1), JUDGED_SUPERSEDED);
    operation.version = 6;
    assert_int_equal(journal_judge(&operation, &later, 1), JUDGED_WRITE);
    operation = (struct operation){.origin = &message, .version_field = "w", .version = 4};
    assert_int_equal(journal_judge(&operation, &later, 1), JUDGED_WRITE);
    operation.version_field = NULL;
    assert_int_equal(journal_judge(&operation, &later, 1), JUDGED_SUPERSEDED);
}

TEST(another_routing_is_another_document)
{
    const struct origin message = copy(10, 30);
    const struct journal_change later = journal_change_of(&(struct journal_entry){
        .routing = TEXT("a"), .version = UNVERSIONED, .origin = fresh(HERE, 20)});
    struct operation operation = {.origin = &message, .routing = TEXT("b")};
    assert_int_equal(journal_judge(&operation, &later, 1), JUDGED_WRITE);
    operation.routing = TEXT("a");
    assert_int_equal(journal_judge(&operation, &later, 1), JUDGED_SUPERSEDED);
}

#define ARRIVALS 12

static int roll(uint64_t *random, int bound)
{
    return (int)random_below(random, (uint64_t)bound);
}

/* As windows give them: a run begins with its redeliveries, and their floor only rises. */
static void invent_origins(uint64_t *random, struct origin *origins)
{
    struct arrival last[2] = {{.receiver = HERE}, {.receiver = THERE}};
    int64_t floors[2] = {0}, now = AT(0);
    for (struct origin *origin = origins; origin < origins + ARRIVALS; origin++) {
        const int side = roll(random, 2);
        struct arrival *arrival = &last[side];
        const bool begins = roll(random, 4) == 0;
        const bool is_again = begins || (arrival->not_before < arrival->at && roll(random, 2));
        if (begins && roll(random, 2))
            floors[side] = arrival->not_before;
        arrival->at = now += 1 + roll(random, 3) * SECOND;
        arrival->not_before = is_again ? floors[side] : now;
        if (begins || arrival->series == 0)
            arrival->series = now;
        *origin = (struct origin){.arrival = *arrival, .is_replayed = roll(random, 2)};
        if (is_again && origin->is_replayed && roll(random, 3) == 0)
            origin->arrival.series = NO_SERIES;
        if (roll(random, 3) == 0)
            origin->as_of = AT(3 * roll(random, 1 + (int)((now - AT(0)) / (3 * SECOND))));
    }
}

static struct journal_change invent_change(uint64_t *random, struct origin origin)
{
    return journal_change_of(
        &(struct journal_entry){.op = roll(random, 2) ? TEXT("index") : TEXT("update"),
                                .routing = roll(random, 8) ? TEXT("") : TEXT("a"),
                                .version = roll(random, 4) ? UNVERSIONED : roll(random, 3),
                                .origin = origin});
}

TEST(forgetting_a_covered_change_never_turns_a_stop_into_a_write)
{
    size_t stops = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        uint64_t random = random_mix(seed);
        struct origin origins[ARRIVALS];
        invent_origins(&random, origins);
        for (int pair = 0; pair < 30; pair++) {
            const struct journal_change newer =
                invent_change(&random, origins[roll(&random, ARRIVALS)]);
            const struct journal_change older =
                invent_change(&random, origins[roll(&random, ARRIVALS)]);
            for (size_t i = 0; i < ARRIVALS && journal_change_covers(&newer, &older); i++) {
                const struct operation operation = {.origin = &origins[i],
                                                    .routing = i % 5 ? TEXT("") : TEXT("b"),
                                                    .versioned = i % 3 == 0,
                                                    .version = 1};
                if (!origin_is_dated(&origins[i]) ||
                    journal_judge(&operation, &older, 1) == JUDGED_WRITE)
                    continue;
                stops++;
                if (journal_judge(&operation, &newer, 1) == JUDGED_WRITE)
                    fail_msg("seed %d, pair %d, message %zu", (int)seed, pair, i);
            }
        }
    }
    assert_true(stops > 10000);
}
