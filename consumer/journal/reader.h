/* The one reader of what the journal has had since some time. Each read goes on from the last, and
 * memory stays bounded. It reaches the engine only through an outside. */
#ifndef JOURNAL_READER_H
#define JOURNAL_READER_H

#include "common/base/hashes.h"
#include "engine/outside.h"
#include "journal/entry.h"

/* Which entries are wanted. Others may come too, any may come twice, and they come in no order. */
struct journal_search {
    int64_t since;
    /* Only the changes that could supersede a republished message of that date. This leaves out the
     * republish's own writes, but will not do for a replayed message. */
    bool for_copies;
    /* Optional: by hashes_add, the journal_key of each id that is wanted. Every `where` comes
     * too. The reader takes the buffer. */
    struct buffer keys;
    bool omits_where; /* With keys: only the entries of those ids. */
    journal_visit_fn *visit;
    void *context;
};

/* `verdict` is VERDICT_STORED if nothing was left out. Its words are good during the call. */
typedef void journal_read_fn(void *context, struct verdict verdict);

/* Both pointers must outlive the reader. */
struct journal_reader *journal_reader_create(struct outside *outside,
                                             const struct sink_settings *sink,
                                             struct journal_search search);
/* Visits all that was stored before this call, and has not been visited. `done` is called once,
 * from the loop. One read may run at a time. A missing journal has no entries. */
void journal_reader_read(struct journal_reader *reader, journal_read_fn *done, void *context);
/* During a read, the outside must never call back again. */
void journal_reader_destroy(struct journal_reader *reader);

#endif
