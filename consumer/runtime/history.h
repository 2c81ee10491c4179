/* The journal, for a command that is straight-line code. Reading it needs settings that have one.
 */
#ifndef RUNTIME_HISTORY_H
#define RUNTIME_HISTORY_H

#include "journal/cover.h"
#include "journal/reader.h"
#include "runtime/runtime.h"

/* A zeroed one can be closed. Keep it at one address. */
struct history {
    struct runtime *runtime;
    struct outside *outside;
    struct journal_reader *reader;
    int64_t deadline;  /* Optional: when to give up on the engine, as on a signal. */
    bool is_forbidden; /* The latest failure was for lack of a right. */

    bool is_waiting, has_failed;
    struct error *error;
};

/* Takes the search's keys, even if it fails. A search without `visit` serves only for covers. */
bool history_open(struct history *history, struct runtime *runtime, struct journal_search search,
                  struct error *error);
/* Visits the entries that have been stored since the last call. After a signal, only close it. */
bool history_read(struct history *history, struct error *error);
/* The cover is zeroed if the queue has no document. */
bool history_find_cover(struct history *history, const char *queue, struct journal_cover *cover,
                        struct error *error);

typedef void history_found_fn(void *context, const struct stored *stored);
typedef void history_match_fn(void *context, const struct match *match);

/* In any index: one document, and the matches of the operation's query. */
bool history_look_up(struct history *history, const struct operation *operation,
                     history_found_fn *found, void *context, struct error *error);
bool history_search(struct history *history, const struct operation *operation,
                    history_match_fn *matched, void *context, struct error *error);
void history_close(struct history *history);

#endif
