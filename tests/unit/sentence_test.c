#include "explain/facts.h"
#include "unit.h"

#define AT(second) " at 1970-01-01T00:00:0" #second "Z"
#define BY " by the queue q"

struct scene {
    struct facts facts;
    struct place places[2];
    struct journal_entry entries[4];
    struct queue_fact queue;
};

static void set_up(struct scene *scene, enum sighting sighting)
{
    *scene = (struct scene){.places = {{.index = TEXT("a"), .sighting = sighting}},
                            .queue = {.name = "q", .consumers = 1, .has_shown_parked = true}};
    scene->facts = (struct facts){.covered_from = SECOND,
                                  .places = scene->places,
                                  .place_count = 1,
                                  .entries = scene->entries,
                                  .queues = &scene->queue,
                                  .queue_count = 1};
}

/* The first is at second 1, and so on. */
static struct journal_entry *add(struct scene *scene, const char *op, const char *outcome,
                                 int64_t version)
{
    struct journal_entry *entry = &scene->entries[scene->facts.entry_count++];
    const int64_t time = (int64_t)scene->facts.entry_count * SECOND;
    *entry = (struct journal_entry){
        .by = TEXT("q"),
        .index = TEXT("a"),
        .op = text_of(op),
        .outcome = text_of(outcome),
        .reason = TEXT("refused"),
        .version = version,
        .time = time,
        .origin = {.arrival.at = time, .hash = (uint32_t)scene->facts.entry_count}};
    return entry;
}

static void expect(const struct scene *scene, const char *sentence)
{
    struct buffer out = {0};
    facts_append_sentence(&scene->facts, &out);
    assert_text(buffer_text(&out), sentence);
    buffer_free(&out);
}

TEST(never_came_is_said_only_of_a_covered_span_and_an_empty_queue)
{
    struct scene scene;
    set_up(&scene, SIGHTING_ABSENT);
    expect(&scene, "Not stored; no message for it has come since 1970-01-01T00:00:01Z.");
    scene.facts.since = 2 * SECOND;
    scene.queue.depth = -1;
    expect(&scene, "Not stored; no message for it has been settled since 1970-01-01T00:00:02Z.");
    scene.facts.covered_from = NEVER;
    expect(&scene, "Not stored; the journal cannot tell whether a message for it came.");
    scene.facts.may_be_elsewhere = true;
    expect(&scene, "Whether it is stored is unknown; the journal cannot tell whether a message "
                   "for it came.");
}

TEST(the_nearest_cause_of_a_wait_is_named)
{
#define WAITS "Not stored; a message for it may still wait, since the "
    struct scene scene;
    set_up(&scene, SIGHTING_ABSENT);
    scene.facts.task_backlog = 3;
    expect(&scene, WAITS "engine has 3 unfinished tasks.");
    scene.queue.depth = 2;
    expect(&scene, WAITS "queue q holds 2 messages.");
    scene.queue = (struct queue_fact){.name = "q", .depth = 1, .is_paused = true};
    expect(&scene, WAITS "queue q holds 1 message and is paused.");
    scene.facts.blocked_index = TEXT("a");
    expect(&scene, WAITS "index a takes no writes.");
    add(&scene, "delete", "missing", UNVERSIONED);
    expect(&scene, "Deleted from a" AT(1) BY "; a later message may still wait, since the index a "
                                             "takes no writes.");
}

TEST(the_index_is_believed_over_the_journal)
{
    struct scene scene;
    set_up(&scene, SIGHTING_ABSENT);
    add(&scene, "index", "stored", UNVERSIONED)->by = TEXT("verify");
    expect(&scene, "Stored in a" AT(1) " by verify, but it is not there now, so something that "
                                       "left no entry has removed it.");
    add(&scene, "delete", "stored", UNVERSIONED);
    scene.places[0].sighting = SIGHTING_STORED;
    expect(&scene, "Deleted from a" AT(2) BY ", but it is there now, so something that left no "
                                             "entry has written it.");
    scene.places[0].sighting = SIGHTING_UNKNOWN;
    expect(&scene, "Deleted from a" AT(2) BY ", but whether it is there now is unknown.");
}

TEST(only_a_message_after_the_last_change_is_news)
{
    struct scene scene;
    set_up(&scene, SIGHTING_STORED);
    add(&scene, "", "skipped", UNVERSIONED);
    const struct journal_entry *change = add(&scene, "index", "stored", 5);
    add(&scene, "index", "stale", 5)->origin.hash = change->origin.hash;
    expect(&scene, "Stored in a" AT(2) BY ".");
    /* It came later, but was noted first. */
    scene.entries[0].origin.arrival.at = 9 * SECOND;
    expect(&scene, "Stored in a" AT(2) BY "; a rule skipped a message for it" AT(1) ".");
    add(&scene, "update", "superseded", UNVERSIONED)->origin = (struct origin){.is_replayed = true};
    expect(&scene, "Stored in a" AT(2) BY "; a write" AT(4) " was dropped, since the document had "
                                                            "changed after that message's date.");
}

TEST(a_stale_version_is_held_against_one_of_its_own_kind)
{
    struct scene scene;
    struct tombstone_fact tombstone = {.index = TEXT("a"), .version = 6};
    set_up(&scene, SIGHTING_ABSENT);
    add(&scene, "index", "stale", 1);
    expect(&scene,
           "Not stored in a; a write" AT(1) " was dropped, since its version 1 is too low.");
    scene.facts.tombstones = &tombstone;
    scene.facts.tombstone_count = 1;
    expect(&scene, "Deleted from a with version 6; a write" AT(1) " was dropped, since its version "
                                                                  "1 is below 6.");
    tombstone.version_field = TEXT("other");
    expect(&scene, "Deleted from a with version 6; a write" AT(1) " was dropped, since its version "
                                                                  "1 is too low.");
}

TEST(a_parked_message_is_gone_only_if_its_queue_was_read)
{
#define PARKED "Not stored in a; a message for it was parked" AT(1) " as refused"
    struct scene scene;
    set_up(&scene, SIGHTING_ABSENT);
    add(&scene, "index", "parked", UNVERSIONED);
    expect(&scene, PARKED ", and has since left the dead-letter queue.");
    scene.queue.has_shown_parked = false;
    expect(&scene, PARKED ".");
}

TEST(a_move_to_another_routing_or_index_is_no_loss)
{
    struct scene scene;
    set_up(&scene, SIGHTING_STORED);
    scene.places[0].routing = add(&scene, "index", "stored", UNVERSIONED)->routing = TEXT("new");
    add(&scene, "delete", "stored", UNVERSIONED)->routing = TEXT("old");
    expect(&scene, "Stored in a" AT(1) BY ".");
    add(&scene, "delete", "stored", UNVERSIONED)->index = TEXT("b");
    expect(&scene, "Deleted from b" AT(3) BY "; the id is stored in a.");
}
