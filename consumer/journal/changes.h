/* The changes that a reader has found, by document. They lie in temporary files, so their number
 * costs no memory. A zeroed set is empty. */
#ifndef JOURNAL_CHANGES_H
#define JOURNAL_CHANGES_H

#include "common/base/arena.h"
#include "common/os/disk_map.h"
#include "journal/judge.h"

struct journal_changes {
    struct disk_map map;
    /* The distinct indexes and fields of the queries among them, which are few. */
    struct buffer queries;
    struct arena arena; /* Owns their texts. */
    struct buffer key, found;
    struct error failure; /* Empty unless a file has failed. All that follows then fails. */
};

/* A journal_visit_fn. It leaves out an entry that is no change, and may be given one twice. */
void journal_changes_add(void *changes, const struct journal_entry *entry);
/* As journal_judge, with the changes to the operation's document, and the queries that its own
 * document would have matched. The query of a group is judged together with its elements. */
bool journal_changes_judge(struct journal_changes *changes, const struct operation *operation,
                           enum judgement *judgement, struct error *error);
void journal_changes_free(struct journal_changes *changes);

#endif
