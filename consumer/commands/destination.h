/* The queues to which a command sends dated messages, and whether the journal has all that their
 * consumers need to judge those. That depends on their neighbours too: the queues that may write
 * the same indexes.
 *
 * No call leaves a connection or a signal handler behind, so the command's own calls may block. */
#ifndef COMMANDS_DESTINATION_H
#define COMMANDS_DESTINATION_H

#include "commands/command.h"
#include "journal/reader.h"
#include "runtime/coverage.h"

/* A zeroed one can be freed. */
struct destination {
    struct settings settings; /* With every queue, and with the sink if it has one. */
    struct error no_sink;     /* Why it has none; or empty. */
    const struct queue_settings **queues;
    size_t count;
};

/* The options in `left_out` are as for invocation_load_into. No queue is chosen yet. */
bool destination_load(struct destination *destination, const struct invocation *invocation,
                      const char *left_out, struct error *error);
/* `queues` are of the invocation's settings. With none, the messages may go to any queue. */
void destination_choose(struct destination *destination, const struct queue_settings *const *queues,
                        size_t count);
void destination_free(struct destination *destination);

bool destination_has_journal(const struct destination *destination);
/* Whether the settings say that there is no journal, as opposed to saying nothing of the sink. */
bool destination_ignores_dates(const struct destination *destination);
/* Whether the settings leave room for an old message to land over a newer one. */
bool destination_needs_dates(const struct destination *destination);

/* What cannot be looked at is not covered, so this fails only for a signal or a wrong sink. */
bool destination_find_coverage(const struct destination *destination, struct coverage *coverage,
                               struct error *error);
/* As wait_for_date, for the live queues among the neighbours. */
bool destination_wait_for_date(const struct destination *destination, int64_t timeout,
                               int64_t *date, struct error *error);
/* Needs a journal. Takes the search's keys. */
bool destination_read_journal(const struct destination *destination, struct journal_search search,
                              struct error *error);

#endif
