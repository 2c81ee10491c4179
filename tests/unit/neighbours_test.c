#include "common/os/clock.h"
#include "fixture.h"
#include "pipeline/neighbours.h"
#include "unit.h"

#define MAKES "op = \"index\";"
#define NEEDS "op = \"update\"; if_missing = \"skip\";"
#define QUEUE(name, index, writes, more)                                                           \
    "{ name = \"" name "\"; mapping = { index = \"" index "\"; " writes " }; " more " }"
#define STOCK QUEUE("stock", "things", NEEDS, "")
#define PRODUCTS QUEUE("products", "things", MAKES, "")

struct process {
    struct settings settings;
    struct neighbours *neighbours;
    int64_t now;
    char waiting[8];
};

static void start(struct process *process, const char *queues)
{
    struct buffer source = {0};
    struct error error;
    *process = (struct process){.now = SECOND};
    buffer_format(&source, "queues = (%s);", queues);
    if (!fixture_settings(&process->settings, buffer_text(&source), NULL, 0, &error))
        fail_msg("%s", error.text);
    process->neighbours = neighbours_create(&process->settings);
    buffer_free(&source);
}

static void stop(struct process *process)
{
    neighbours_destroy(process->neighbours);
    settings_free(&process->settings);
}

/* A letter a queue: it is in doubt, has old messages, is failing with those, has only new ones, or
 * has none. The answer has a w for each queue that must wait. */
static const char *note(struct process *process, const char *letters)
{
    process->now += MILLISECOND;
    for (size_t i = 0; letters[i] != '\0'; i++) {
        const struct neighbour_news news = {.in_doubt = letters[i] == 'd',
                                            .engine_failing = letters[i] == 'f',
                                            .oldest_at = letters[i] == '-'   ? NEVER
                                                         : letters[i] == 'n' ? process->now
                                                                             : SECOND};
        neighbours_note(process->neighbours, i, news, process->now);
    }
    for (size_t i = 0; i < SMALLER(process->settings.queue_count, sizeof(process->waiting)); i++)
        process->waiting[i] = neighbours_must_wait(process->neighbours, i) ? 'w' : '-';
    return process->waiting;
}

TEST(only_the_queues_of_its_index_wait_for_a_doubt)
{
    struct process process;
    start(&process, PRODUCTS "," QUEUE("b", "things", MAKES, "") "," QUEUE("c", "else", MAKES, ""));
    assert_string_equal(note(&process, "ooo"), "---");
    assert_string_equal(note(&process, "doo"), "-w-");
    assert_string_equal(note(&process, "ddo"), "ww-");
    assert_string_equal(note(&process, "odo"), "w--");
    assert_string_equal(note(&process, "ooo"), "---");
    stop(&process);
}

TEST(a_shard_does_not_wait_for_another)
{
    struct process process;
    start(&process, QUEUE("a", "things", MAKES, "shards = 2; exchange = \"e\";") "," PRODUCTS);
    assert_string_equal(note(&process, "doo"), "--w");
    stop(&process);
}

TEST(turns_count_only_after_a_pause)
{
    struct process process;
    start(&process, STOCK "," PRODUCTS);
    assert_string_equal(note(&process, "oo"), "--");
    assert_string_equal(note(&process, "do"), "ww");
    assert_string_equal(note(&process, "oo"), "w-");
    assert_string_equal(note(&process, "on"), "--");
    stop(&process);
}

TEST(a_queue_keeps_its_turn_after_its_own_doubt)
{
    struct process process;
    start(&process, STOCK "," PRODUCTS);
    assert_string_equal(note(&process, "od"), "w-");
    assert_string_equal(note(&process, "oo"), "w-");
    assert_string_equal(note(&process, "o-"), "--");
    stop(&process);
}

TEST(a_turn_ends_with_a_failure_or_after_the_timeout)
{
    struct process process;
    start(&process, STOCK "," PRODUCTS);
    note(&process, "od");
    assert_string_equal(note(&process, "of"), "--");
    note(&process, "od");
    process.now += process.settings.sink.timeout - 2 * MILLISECOND;
    assert_string_equal(note(&process, "oo"), "w-");
    assert_string_equal(note(&process, "oo"), "--");
    stop(&process);
}

TEST(nobody_waits_for_the_turn_of_a_background_lane)
{
    struct process process;
    start(&process, STOCK "," QUEUE("republished", "things", MAKES, "lane = \"background\";"));
    assert_string_equal(note(&process, "od"), "w-");
    assert_string_equal(note(&process, "oo"), "--");
    stop(&process);
}
