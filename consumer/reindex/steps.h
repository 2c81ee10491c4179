/* What the steps of a rebuild share. Nothing outside reindex/ includes this. */
#ifndef REINDEX_STEPS_H
#define REINDEX_STEPS_H

#include "live/hold.h"
#include "reindex/rebuild.h"

#define ABORT_ADVICE "'bulkhop reindex abort' gives the rebuild up"
#define REPORT_INTERVAL SECOND

/* rebuild.c */
bool rebuild_save(struct rebuild *rebuild, enum run_state state, struct error *error);
/* Tries to record `error` for `status`. Always false. */
bool rebuild_fail(struct rebuild *rebuild, const struct error *error);

static inline struct live rebuild_live(const struct rebuild *rebuild)
{
    return (struct live){
        .runtime = rebuild->runtime, .names = rebuild->record.live, .id = rebuild->record.id};
}

/* catchup.c */
bool catchup_apply(struct rebuild *rebuild, const char *into, int64_t deadline,
                   struct error *error);
bool catchup_has_queues(struct rebuild *rebuild, bool *all, struct error *error);
bool catchup_count(struct rebuild *rebuild, int64_t *waiting, int64_t *parked, struct error *error);

/* owner.c: one process at a time may change a run. */

/* Into `arena`, and without touching the rebuild's own copy. */
bool owner_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                        struct revision *revision, struct error *error);
/* Becomes that process, and reads the record. */
bool owner_take_over(struct rebuild *rebuild, struct error *error);
/* Whether it still is. */
bool owner_confirm(struct rebuild *rebuild, struct error *error);
/* The same by the record alone, which needs no broker. */
bool owner_is_named(struct rebuild *rebuild, struct error *error);
/* Writes the record, if it still is. With `merge`, the loads' part stays as it is. */
bool owner_write_record(struct rebuild *rebuild, bool merge, struct error *error);

/* begin.c. It needs the lock. */
bool begin_run(struct rebuild *rebuild, bool whole, struct error *error);

/* if_changed.c */

/* Puts into the record what the new index, not yet tuned, was made from. */
bool declared_note(struct rebuild *rebuild, struct error *error);
/* Logs where the live index differs. One that is missing, and is its own source, is created. */
bool declared_is_changed(struct rebuild *rebuild, bool *changed, struct error *error);

/* load.c */

/* What can be known to be wrong with the source before any work is done. */
bool load_check_source(struct rebuild *rebuild, struct error *error);

/* checks.c: reasons not to swap. */
bool checks_allow_replacing(const struct rebuild *rebuild, const struct index_look *old,
                            struct error *error);
/* Someone may have pointed the alias at the new index by hand. */
bool checks_not_yet_live(const struct rebuild *rebuild, const struct index_look *live,
                         struct error *error);
/* Whether the loads from a queue have had as many messages as --total promised. */
bool checks_reach_total(struct rebuild *rebuild, const char *queue, struct error *error);
bool checks_pass_loads(struct rebuild *rebuild, struct error *error);
bool checks_pass_parked(struct rebuild *rebuild, struct error *error);
/* `to_come` changes are still to be applied to the new index. */
bool checks_pass_size(struct rebuild *rebuild, int64_t to_come, struct error *error);

/* swap.c */

/* Whether the hold has to be a write block. It fails if there is no way to hold the consumers. */
bool swap_choose_hold(struct rebuild *rebuild, bool *by_block, struct error *error);

/* Records which index is to go live, and where that leaves `old`. */
bool swap_intend(struct rebuild *rebuild, const struct index_look *old, const char *target,
                 enum run_state state, struct error *error);
/* Whether the intended swap has happened. */
bool swap_look(struct rebuild *rebuild, bool *swapped, struct error *error);
/* After a failure, `refused` says whether the swap will surely never happen. */
bool swap_now(struct rebuild *rebuild, const struct index_look *old, bool *refused,
              struct error *error);
/* From RUN_CATCHING_UP to RUN_CLEANING_UP, with the live consumers held. */
bool swap_under_hold(struct rebuild *rebuild, struct error *error);
/* Takes a run that died in RUN_SWAPPING forward or back, and lifts its hold. One that was taken
 * back goes forward after all if its swap has landed since. */
bool swap_recover(struct rebuild *rebuild, struct error *error);

/* undo.c. It never drops the live index. */
bool undo_drop_new_index(struct rebuild *rebuild, struct error *error);

#endif
