/* What the files of the journal's writer share: writer.c calls rounds.c, and both call author.c. */
#ifndef JOURNAL_STATE_H
#define JOURNAL_STATE_H

#include "journal/cover.h"
#include "journal/record.h"
#include "journal/writer.h"

/* A record that has yet to be stored. Its number is the ticket of its entries. */
struct pending_record {
    struct list link;
    uint64_t number;
    bool is_sealed;
    int64_t delay; /* Unless 0, it was stored that late, and goes once more. */
    struct journal_record record;
};

/* So that a document that is found leads back to its author. */
struct author_key {
    struct operation operation;
    struct journal_author *author;
};

struct journal_author {
    struct author_key key; /* Of its document. */
    struct list link;
    struct journal *journal;
    const char *name;
    const char *copies_for; /* See journal_join_catchup; or NULL. */
    bool is_queue, is_lane;
    struct lane lane;

    int64_t began_at;           /* Since when it is known to have the queue; or 0. */
    bool has_news;              /* The next round is to look at its document. */
    bool is_in_round;           /* The round in progress does. */
    bool has_had_document;      /* So one that is missing was deleted. */
    struct journal_cover cover; /* As the latest look found it. */

    uint64_t ticket;              /* Of its latest change. */
    struct journal_gap unwritten; /* The times of its changes that may not be stored yet. */
    struct journal_gap gap;       /* Its latest; `to` is 0 if it has had none. */
};

struct journal {
    const struct sink_settings *sink;
    struct outside *outside;
    uint64_t name;
    struct list authors, watchers;
    struct list records; /* Oldest first. */
    uint64_t issued, stored;
    size_t bytes; /* Of those records. */
    struct buffer scratch;
    struct arena arena;

    enum journal_health health;
    struct error error;
    uint32_t failures;  /* Rounds in a row. */
    int64_t went_on_at; /* When a change was first stored while the journal was down; or 0. */
    bool is_finishing;  /* No failed round is tried again. */
    bool is_due;        /* The timer `start` is set. */
    bool is_ready;      /* The index is known to be there. */
    bool was_lost;      /* It may have been made anew by a write, and so lack its settings. */
    bool goes_singly;   /* A request with several records has been too large. */
    struct timer start, patience, lanes;

    /* Of the round in progress. */
    bool is_busy;
    bool is_missing;          /* A queue's document is. */
    int64_t began_at;         /* On the wall clock. */
    struct buffer operations; /* Pointers. */
    uint64_t last_sent;       /* The number of the last record among those. */
    struct index_declaration declaration;
    struct index_job creation;
    struct error unreadable;
    struct arena round;
};

static inline int64_t journal_wall(const struct journal *journal)
{
    return journal->outside->wall(journal->outside);
}

static inline void journal_set_timer(struct journal *journal, struct timer *timer, int64_t delay)
{
    journal->outside->set_timer(journal->outside, timer, delay);
}

static inline size_t pending_record_bytes(const struct pending_record *pending)
{
    return pending->record.entries.size + pending->record.keys.size;
}

/* author.c */
void author_on_change(struct journal_author *author, uint64_t ticket, int64_t wall);
/* Its changes that are not stored yet become a gap. */
void author_note_gap(struct journal_author *author);
void authors_note_gaps(struct journal *journal);
/* While the journal is down, a lane goes by the marks that it last read. */
void author_date_lane(struct journal_author *author);
/* Brings `cover` up to date, after a look. Returns whether its document is to be written. */
bool author_update_cover(struct journal_author *author, int64_t wall);

/* rounds.c */
void rounds_open(struct journal *journal);
/* Has a round begin soon, unless one is under way or due. */
void rounds_request(struct journal *journal);
void rounds_drop_records(struct journal *journal);

#endif
