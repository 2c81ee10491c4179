/* Whether a dated operation may be written, given the changes to its document. No I/O. */
#ifndef JOURNAL_JUDGE_H
#define JOURNAL_JUDGE_H

#include "journal/entry.h"

/* What the judge needs of an entry that is a change. It has no pointers, so it can go to a file. */
struct journal_change {
    struct origin origin;
    int64_t version;
    uint64_t version_kind; /* 0 without a version; else a hash of the field that has it. */
    uint64_t routing;      /* A hash; or 0 for none. */
    bool is_whole, is_delete;
};

/* A later one of these overrules an earlier one. */
enum judgement {
    JUDGED_WRITE,
    JUDGED_CONFLICT, /* It is the only copy of its change, and may be older than another. */
    JUDGED_SUPERSEDED,
};

struct journal_change journal_change_of(const struct journal_entry *entry);
/* The operation must have a dated origin. The changes may be in any order, and from any time. */
enum judgement journal_judge(const struct operation *operation,
                             const struct journal_change *changes, size_t count);
/* Whether `newer` stops every operation that `older` would, so that `older` can be forgotten. */
bool journal_change_covers(const struct journal_change *newer, const struct journal_change *older);

#endif
