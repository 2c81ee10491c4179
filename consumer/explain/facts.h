/* What could be learned about one document. Its texts live in the arena of whoever gathered it. */
#ifndef EXPLAIN_FACTS_H
#define EXPLAIN_FACTS_H

#include "journal/entry.h"

enum sighting {
    SIGHTING_UNKNOWN,
    SIGHTING_ABSENT,
    SIGHTING_STORED,
};

/* Where the document might be. */
struct place {
    struct text index, routing;
    enum sighting sighting;
};

struct tombstone_fact {
    struct text index, version_field;
    int64_t version;
};

struct parked_fact {
    struct text queue, index, reason, error;
    int64_t time; /* 0 if the message does not say. */
};

struct queue_fact {
    const char *name;
    int64_t depth, consumers; /* -1 if unknown. */
    bool is_paused;
    bool has_shown_parked; /* All of its dead-letter queue was read. */
};

struct facts {
    struct text id;
    int64_t since;           /* Nothing earlier was asked for. */
    int64_t covered_from;    /* NEVER if the journal vouches for nothing. */
    struct text cover_limit; /* Why not earlier, as a clause. */

    struct place *places;
    size_t place_count;
    bool may_be_elsewhere; /* In an index, or under a routing, that could not be searched. */
    struct journal_entry *entries; /* Oldest first. */
    size_t entry_count, entries_left_out;
    struct tombstone_fact *tombstones;
    size_t tombstone_count;
    struct parked_fact *parked; /* In the order of their queues. */
    size_t parked_count, parked_left_out;
    struct queue_fact *queues; /* Those that feed its indexes. */
    size_t queue_count;

    struct text blocked_index, block; /* One that takes no writes, and the engine's words. */
    int64_t task_backlog;             /* -1 if there is no such thing, or it is unknown. */
    struct buffer unseen;             /* What could not be looked at, and why; a NUL after each. */
};

/* sentence.c, which does no I/O. */

/* Whether it is stored in `index`; or anywhere, if that is empty. */
enum sighting facts_sighting(const struct facts *facts, struct text index);
/* The answer, as one sentence. It has other people's text as it came. */
void facts_append_sentence(const struct facts *facts, struct buffer *out);

/* report.c */
void facts_write_text(const struct facts *facts, struct buffer *out);
void facts_write_json(const struct facts *facts, struct buffer *out);

#endif
