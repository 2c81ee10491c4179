#include "journal/writer.h"

#include <assert.h>
#include <stdlib.h>

#include "journal/state.h"

#define RECORD_BYTES ((size_t)256 << 10)
/* Of entries that wait for a journal that is down. */
#define MOST_KEPT ((size_t)2 << 20)

static void tell_of(struct journal_author *author)
{
    author->has_news = author->is_queue && author->began_at != 0;
    rounds_request(author->journal);
}

/* Returns when to look at the lanes again. */
static int64_t tend_lanes(struct journal *journal)
{
    int64_t interval = NEVER;
    LIST_EACH (link, &journal->authors) {
        struct journal_author *author = CONTAINER_OF(link, struct journal_author, link);
        if (!author->is_lane)
            continue;
        interval = SMALLER(interval, LARGER(lane_interval(&author->lane), SECOND));
        if (lane_has_news(&author->lane, author->cover.lane, journal_wall(journal)))
            tell_of(author);
    }
    return interval;
}

static void on_lanes_timer(void *context)
{
    struct journal *journal = context;
    journal_set_timer(journal, &journal->lanes, tend_lanes(journal));
}

struct journal *journal_create(const struct sink_settings *sink, struct outside *outside,
                               uint64_t name)
{
    struct journal *journal = memory_alloc(sizeof(*journal));
    *journal = (struct journal){.sink = sink,
                                .outside = outside,
                                .name = name,
                                .lanes = {.fire = on_lanes_timer, .context = journal}};
    list_init(&journal->authors);
    list_init(&journal->watchers);
    list_init(&journal->records);
    rounds_open(journal);
    return journal;
}

void journal_destroy(struct journal *journal)
{
    if (journal == NULL)
        return;
    journal_set_timer(journal, &journal->start, NEVER);
    journal_set_timer(journal, &journal->patience, NEVER);
    journal_set_timer(journal, &journal->lanes, NEVER);
    journal->outside->close(journal->outside);
    rounds_drop_records(journal);
    buffer_free(&journal->scratch);
    buffer_free(&journal->operations);
    arena_free(&journal->round);
    arena_free(&journal->arena);
    free(journal);
}

struct journal_view journal_look(const struct journal *journal)
{
    return (struct journal_view){
        .health = journal->health,
        .error = journal->error.text,
        .issued = journal->issued,
        .passed = journal->health == JOURNAL_UP ? journal->stored : journal->issued,
        .is_idle = !journal->is_busy && !journal->is_due,
    };
}

void journal_watch(struct journal *journal, struct journal_watcher *watcher)
{
    list_append(&journal->watchers, &watcher->link);
}

void journal_finish(struct journal *journal)
{
    if (journal->is_finishing)
        return;
    journal->is_finishing = true;
    journal_set_timer(journal, &journal->lanes, NEVER);
    if (journal->is_due) { /* Its pause is cut short. */
        journal->is_due = false;
        journal_set_timer(journal, &journal->start, NEVER);
        rounds_request(journal);
    }
}

struct journal_author *journal_join(struct journal *journal, const char *name,
                                    const struct queue_settings *queue)
{
    struct journal_author *author = arena_alloc(&journal->arena, 1, sizeof(*author));
    *author = (struct journal_author){
        .key = {.operation = journal_cover_key(journal->sink, name, &journal->arena),
                .author = author},
        .journal = journal,
        .name = name,
        .is_queue = queue != NULL,
        .is_lane = queue != NULL && queue->lane == LANE_BACKGROUND,
        .lane.idle = queue != NULL ? queue->lane_idle : 0,
    };
    list_append(&journal->authors, &author->link);
    if (author->is_lane)
        journal_set_timer(journal, &journal->lanes, 0);
    return author;
}

struct journal_author *journal_join_catchup(struct journal *journal, const char *name,
                                            const char *index)
{
    struct journal_author *author = journal_join(journal, name, NULL);
    author->copies_for = index;
    return author;
}

static struct journal_author *find_author(struct journal *journal, const char *name)
{
    struct journal_author *found = NULL;
    LIST_EACH (link, &journal->authors) {
        struct journal_author *author = CONTAINER_OF(link, struct journal_author, link);
        found = strcmp(author->name, name) == 0 ? author : found;
    }
    assert(found != NULL);
    return found;
}

struct journal_gap journal_hand_over_gap(struct journal *journal, const char *queue)
{
    struct journal_author *author = find_author(journal, queue);
    author_note_gap(author);
    return author->gap;
}

void journal_take_over_gap(struct journal *journal, const char *queue, struct journal_gap gap)
{
    struct journal_author *author = find_author(journal, queue);
    if (gap.to == 0)
        return;
    author->gap = gap;
    author->has_news = true;
    rounds_request(journal);
}

static void forget_records(struct journal *journal)
{
    authors_note_gaps(journal);
    rounds_drop_records(journal);
    journal->stored = journal->issued;
}

static struct pending_record *open_record(struct journal *journal)
{
    if (!list_is_empty(&journal->records)) {
        struct pending_record *last =
            CONTAINER_OF(journal->records.previous, struct pending_record, link);
        if (!last->is_sealed && pending_record_bytes(last) < RECORD_BYTES)
            return last;
    }
    if (journal->health != JOURNAL_UP && journal->bytes >= MOST_KEPT)
        forget_records(journal);
    struct pending_record *pending = memory_zeroed(1, sizeof(*pending));
    pending->number = ++journal->issued;
    list_append(&journal->records, &pending->link);
    return pending;
}

/* A marker has no entry. But once `wait` returns, the queue's journal must have begun. */
static uint64_t await_document(struct journal_author *author)
{
    if (!author->is_queue || author->has_had_document || author->journal->health != JOURNAL_UP)
        return 0;
    tell_of(author);
    return open_record(author->journal)->number;
}

uint64_t journal_note(struct journal_author *author, const struct outcome *outcome)
{
    struct journal *journal = author->journal;
    struct journal_entry entry;
    if (!journal_entry_make(outcome, &journal->scratch, &entry))
        return outcome->operation == NULL ? await_document(author) : 0;
    if (author->copies_for != NULL) {
        entry.index = text_of(author->copies_for);
        entry.outcome = TEXT(OUTCOME_COPIED);
    }
    entry.by = text_of(author->name);
    entry.time = journal_wall(journal);
    struct pending_record *pending = open_record(journal);
    journal->bytes -= pending_record_bytes(pending);
    journal_record_add(&pending->record, &entry);
    journal->bytes += pending_record_bytes(pending);
    if (journal_entry_is_change(&entry)) {
        author_on_change(author, pending->number, entry.time);
        if (journal->health != JOURNAL_UP && journal->went_on_at == 0)
            journal->went_on_at = entry.time;
    }
    tell_of(author);
    return pending->number;
}

static void begin(struct journal_author *author, int64_t wall)
{
    if (author->began_at != 0)
        return;
    author->began_at = wall;
    tell_of(author);
}

void journal_on_subscribed(struct journal_author *author, bool is_alone, bool was_empty)
{
    const int64_t wall = journal_wall(author->journal);
    lane_on_subscribed(&author->lane, is_alone, was_empty, wall);
    if (is_alone)
        begin(author, wall);
}

/* The lane's last quiet moment is for whoever finds a backlog in it next. */
void journal_on_unsubscribed(struct journal_author *author)
{
    const int64_t wall = journal_wall(author->journal);
    if (author->is_lane && lane_has_news(&author->lane, author->cover.lane, wall))
        tell_of(author);
    lane_on_unsubscribed(&author->lane, author->cover.lane, wall);
}

void journal_on_delivery(struct journal_author *author, const struct message *message, int64_t wall)
{
    begin(author, wall);
    if (!author->is_lane || message_header(message, MARKER_HEADER).size > 0)
        return;
    lane_on_delivery(&author->lane, message->redelivered, wall);
    if (author->lane.state != LANE_DATING)
        return;
    if (author->journal->health != JOURNAL_UP)
        author_date_lane(author);
    tell_of(author);
}

void journal_on_empty(struct journal_author *author)
{
    if (author->lane.is_busy)
        lane_on_empty(&author->lane, journal_wall(author->journal));
}

int64_t journal_lane_date(const struct journal_author *author, int64_t wall)
{
    if (!author->is_lane)
        return 0;
    return author->lane.state == LANE_DATING ? NEVER : lane_date(&author->lane, wall);
}
