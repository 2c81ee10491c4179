/* An entry of the journal: one operation on one document, and what became of it. No I/O. */
#ifndef JOURNAL_ENTRY_H
#define JOURNAL_ENTRY_H

#include "model/outcome.h"

#define UNVERSIONED (-1)
#define OUTCOME_COPIED "copied"

/* An entry borrows its texts. Its words are stored, so a later release may have more of them. */
struct journal_entry {
    struct text by;    /* The queue or the command. */
    struct text index; /* As the mapping named it. That of a query may be a pattern. */
    struct text id, routing;
    /* Of the entry for a `where` itself: its fields, each with a NUL after it. Its `id` is then a
     * hash of their values. */
    struct text fields;
    struct text op;            /* Empty if the message had none. */
    struct text outcome;       /* stored, skipped, parked, copied, or a drop's cause. */
    struct text reason;        /* Why it was parked. */
    struct text version_field; /* Empty if the version is the engine's own. */
    int64_t version;           /* Or UNVERSIONED. */
    int64_t time;              /* Of the outcome, in whole milliseconds on the wall clock. */
    struct origin origin;      /* Without `is_guessed` and `is_shared`. */
};

typedef void journal_visit_fn(void *context, const struct journal_entry *entry);

/* False if the outcome names no document, and is no `where`. The entry borrows from the outcome and
 * from `scratch`. Its `by` and `time` are left to the caller. */
bool journal_entry_make(const struct outcome *outcome, struct buffer *scratch,
                        struct journal_entry *entry);
/* Whether it only says that a catch-up has dealt with the copy of a message. Its `index` is then
 * the rebuild's new one. */
static inline bool journal_entry_is_copy(const struct journal_entry *entry)
{
    return text_equal(entry->outcome, TEXT(OUTCOME_COPIED));
}

/* Whether it says that the document has been changed, or would have been had it been there. */
bool journal_entry_is_change(const struct journal_entry *entry);
/* Whether that change leaves nothing of what was before. A create would have left it all. */
bool journal_entry_is_whole(const struct journal_entry *entry);

/* A short hash, by which the records with an id are found. Every `where` has that of "". */
uint64_t journal_key(struct text id);
void journal_append_key(struct buffer *out, uint64_t key);

static inline uint64_t journal_entry_key(const struct journal_entry *entry)
{
    return journal_key(entry->fields.size > 0 ? TEXT("") : entry->id);
}

/* A change supersedes the republished messages that are dated before this. */
static inline int64_t journal_moment(const struct origin *change)
{
    return change->as_of != 0 ? change->as_of : change->arrival.at + CLOCK_SKEW;
}

#endif
