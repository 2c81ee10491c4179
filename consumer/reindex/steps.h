/* What the files that take a rebuild's steps share. Nothing outside reindex/ includes this. */
#ifndef REINDEX_STEPS_H
#define REINDEX_STEPS_H

#include <assert.h>

#include "reindex/rebuild.h"

/* How often a load records its progress. */
#define REPORT_INTERVAL SECOND

/* Catching up is repeated until a round is this short, as the next one is under the hold. */
#define SHORT_ROUND SECOND
#define MAX_ROUNDS 10

static inline struct live rebuild_live(const struct rebuild *rebuild)
{
    return (struct live){.runtime = rebuild->runtime,
                         .names = rebuild->record.live,
                         .id = rebuild->record.id,
                         .is_watched = rebuild->record.watched};
}

/* Each takes the steps that enum step lists under its file's name. */
bool begin_take_step(struct rebuild *rebuild, enum step step, struct error *error);
bool finish_take_step(struct rebuild *rebuild, enum step step, struct error *error);
bool carry_take_step(struct rebuild *rebuild, enum step step, struct error *error);
bool swap_take_step(struct rebuild *rebuild, enum step step, struct error *error);
bool cleanup_take_step(struct rebuild *rebuild, enum step step, struct error *error);

/* owner.c: one process at a time, the owner, may change a run. */

/* Into `arena`, and without touching the rebuild's own copy. */
bool owner_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                        struct error *error);
/* Becomes the owner, and reads the record. */
bool owner_take_over(struct rebuild *rebuild, struct error *error);
/* Whether this process is still the owner, by the lock and the record. */
bool owner_confirm(struct rebuild *rebuild, struct error *error);
/* The same by the record alone, which needs no broker. */
bool owner_is_named(struct rebuild *rebuild, struct error *error);
/* The same by a record that is at hand. True for a `load`, which never owns a run. */
bool owner_is_named_in(const struct rebuild *rebuild, const struct record *stored,
                       struct error *error);
/* Sets one string in the stored record, whoever owns the run. */
bool owner_merge_member(struct runtime *runtime, const char *name, struct text value,
                        struct error *error);
/* Fails unless this process is still the owner. With `merge`, the loads' entries stay. */
bool owner_write_record(struct rebuild *rebuild, bool merge, struct error *error);
/* Writes the record of a run that nothing has stopped. */
bool owner_save(struct rebuild *rebuild, struct error *error);

/* load.c */
bool load_check_source(struct rebuild *rebuild, struct error *error);

/* catchup.c */

/* Writes to `into` every change that was published before this call. */
bool catchup_apply(struct rebuild *rebuild, const char *into, int64_t deadline,
                   struct error *error);
/* Whether every catch-up queue is still there, and still bound. */
bool catchup_has_queues(struct live live, bool *all, struct error *error);
/* How many changes wait, and how many the new index has refused. Fails if any are lost. */
bool catchup_count(struct live live, int64_t *waiting, int64_t *parked, struct error *error);

/* carry.c */

/* At most so many changes are to be carried over because of --as-of. */
bool carry_count_changes(struct rebuild *rebuild, int64_t *count, struct error *error);
/* Under the hold, and after the last catch-up. */
bool carry_last(struct rebuild *rebuild, int64_t deadline, struct error *error);
void carry_close(struct carry *carry);

/* transfer.c: makes each document that is due in the ledger the same in `into` as it is live. */
bool transfer_documents(struct rebuild *rebuild, const char *into, int64_t deadline,
                        struct error *error);

/* checks.c: reasons not to swap. */

/* Whether the new index is still the one that `begin` made. */
bool checks_pass_new_index(struct rebuild *rebuild, struct error *error);
/* Whether the messages that a source queue has yet to give are still there. */
bool checks_pass_queue(const struct record *record, const char *queue, bool exists,
                       struct error *error);
/* Whether the loads from a queue have had as many messages as --total promised. */
bool checks_reach_total(struct rebuild *rebuild, const char *queue, struct error *error);
bool checks_pass_loads(struct rebuild *rebuild, struct error *error);
bool checks_pass_parked(struct rebuild *rebuild, struct error *error);
/* The documents of the live index, even those that its alias hides. */
bool checks_count_live(struct runtime *runtime, int64_t *count, struct error *error);
/* `to_come` changes are still to be applied to the new index. */
bool checks_pass_size(struct rebuild *rebuild, int64_t old_count, int64_t to_come,
                      struct error *error);

#endif
