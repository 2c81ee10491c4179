/* Sets what the live consumers have stored against what a catch-up has applied, and so finds the
 * documents that have to be carried over. It lies in temporary files, so their number costs no
 * memory. A zeroed ledger is empty. */
#ifndef REINDEX_LEDGER_H
#define REINDEX_LEDGER_H

#include "common/os/disk_map.h"
#include "common/os/spool.h"
#include "journal/entry.h"

struct ledger {
    /* An earlier process may have carried any document, over a copy that the catch-up had applied.
     * So a later copy no longer makes up for a missed change. */
    bool is_resumed;
    int64_t due_count;     /* Documents that wait for ledger_take. */
    int64_t taken_count;   /* Documents that it has given, once or more. */
    int64_t refused_count; /* Those of them whose latest write was refused. */
    int64_t lost_count;    /* Those of them that should be in the live index, and were not. */

    struct disk_map known, tallies, documents;
    struct spool fresh, due;
    uint32_t reads;
    struct buffer key, packed;
    void *popped;
    struct error failure; /* Empty unless a file has failed. All that follows then fails. */
};

struct due_document {
    struct text id, routing;
    int64_t version;   /* The engine's own, as a publisher last gave it; or UNVERSIONED. */
    bool should_exist; /* Its latest change is a write. */
};

/* Call it before each read of the journal. */
void ledger_begin_read(struct ledger *ledger);
/* An entry of the live index, or a copy's. They may come in any order, and twice. `is_news` says
 * that the index which is to go live did not have it at the start. */
void ledger_add(struct ledger *ledger, const struct journal_entry *entry, bool is_news);
/* Finds the documents that are due. The copies of the latest read's changes may have yet to be
 * applied, so those are left for the next call, unless `is_last`. */
bool ledger_settle(struct ledger *ledger, bool is_last, struct error *error);
/* One must be due. Its texts are good until the next call of this or of ledger_settle. */
bool ledger_take(struct ledger *ledger, struct due_document *document, struct error *error);
void ledger_note_write(struct ledger *ledger, struct text id, struct text routing, bool refused);
/* Until the document is taken again. */
void ledger_note_loss(struct ledger *ledger, struct text id, struct text routing);
void ledger_free(struct ledger *ledger);

#endif
