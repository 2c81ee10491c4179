/* What the steps of a rebuild share. Only reindex/ and verify/ include this. */
#ifndef REINDEX_STEPS_H
#define REINDEX_STEPS_H

#include "broker/topology/topology.h"
#include "common/os/clock.h"
#include "pipeline/pipeline.h"
#include "reindex/rebuild.h"

#define ABORT_ADVICE "'bulkhop reindex abort' gives the rebuild up"

/* rebuild.c */
bool rebuild_save(struct rebuild *rebuild, enum run_state state, struct error *error);
/* Tries to record `error` for `status`. Always false. */
bool rebuild_fail(struct rebuild *rebuild, const struct error *error);
/* Says that the step cannot follow the present state. Always false. */
bool rebuild_refuse(const struct rebuild *rebuild, struct error *error);

/* servers.c */

/* Into `arena`, and without touching the rebuild's own copy. */
bool rebuild_fetch_record(struct rebuild *rebuild, struct arena *arena, struct record *record,
                          struct revision *revision, struct error *error);
/* Handles events, for at most `duration`. False after SIGTERM or SIGINT. */
bool rebuild_turn(struct rebuild *rebuild, int64_t duration, struct error *error);
bool rebuild_has_broker(const struct rebuild *rebuild);
/* Keeps up the heartbeats, and closes `publisher` if it is broken. Never waits. */
void rebuild_poll_broker(struct rebuild *rebuild);
/* Opens `publisher` unless it is open. */
bool rebuild_connect(struct rebuild *rebuild, struct error *error);
/* Its counts may be wrongly 0. Those of rebuild_count_queue are true, unless the queue is hidden.
 */
bool rebuild_look_at_queue(struct rebuild *rebuild, const char *name, struct queue_state *state,
                           struct error *error);
bool rebuild_count_queue(struct rebuild *rebuild, const char *name, struct queue_state *state,
                         struct error *error);
bool rebuild_look(struct rebuild *rebuild, const char *name, struct index_look *look,
                  struct error *error);
/* A pipeline that writes the index's operations to `into`, and logs only trouble. */
struct pipeline *rebuild_start_pipeline(struct rebuild *rebuild, struct pipeline_options options,
                                        const char *into, struct error *error);
void rebuild_end_pipeline(struct rebuild *rebuild, struct pipeline *pipeline);
/* The queue whose messages the source's look like: the chosen one, or the index's first live one.
 */
const struct queue_settings *rebuild_choose_model(const struct rebuild *rebuild);
/* A queue like `model`, under another name, that is used as it is found and settled item by item.
 */
struct queue_settings rebuild_make_queue(struct rebuild *rebuild,
                                         const struct queue_settings *model, const char *name);
const char *rebuild_digest(struct rebuild *rebuild, struct text text);

/* owner.c: one process at a time may change a run. */

/* Becomes that process, and reads the record. */
bool owner_take_over(struct rebuild *rebuild, struct error *error);
/* Whether it still is. */
bool owner_confirm(struct rebuild *rebuild, struct error *error);
/* The same by the record alone, which needs no broker. */
bool owner_is_named(struct rebuild *rebuild, struct error *error);
/* Writes the record, if it still is. With `merge`, the loads' part stays as it is. */
bool owner_write_record(struct rebuild *rebuild, bool merge, struct error *error);

/* lock.c: the broker's part in that. */
bool lock_take(struct rebuild *rebuild, struct error *error);
/* Takes it again if it was lost. */
bool lock_confirm(struct rebuild *rebuild, struct error *error);
/* Whether it was taken, and is known to be lost. */
bool lock_is_lost(const struct rebuild *rebuild);
/* Due every few seconds. Never waits. */
void lock_keep(struct rebuild *rebuild);
void lock_release(struct rebuild *rebuild);

/* begin.c. It needs the lock. */
bool begin_run(struct rebuild *rebuild, bool whole, struct error *error);

/* declared.c */

/* Puts into the record what the new index, not yet tuned, was made from. */
bool declared_note(struct rebuild *rebuild, struct error *error);
/* Logs where the live index differs. One that is missing, and is its own source, is created. */
bool declared_is_changed(struct rebuild *rebuild, bool *changed, struct error *error);

/* load.c */

/* What can be known to be wrong with the source before any work is done. */
bool load_check_source(struct rebuild *rebuild, struct error *error);
/* Whether some of it is there already, and so may lack the latest changes. */
bool load_is_old(struct rebuild *rebuild, bool *old, struct error *error);
/* Reads the source into `diversion`, and keeps no record. `entry` gets the counts either way. */
bool load_divert(struct rebuild *rebuild, const struct diversion *diversion,
                 struct load_record *entry, struct error *error);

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
