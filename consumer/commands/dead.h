/* What the files of the `dead` command share. */
#ifndef COMMANDS_DEAD_H
#define COMMANDS_DEAD_H

#include "commands/destination.h"
#include "journal/changes.h"
#include "mapping/mapper.h"
#include "model/census.h"

/* Which parked messages the command is about. A message must fit all that is given. The strings are
 * the invocation's. */
struct dead_filter {
    struct strings reasons, errors, ids; /* Any of each. */
    struct strings indexes;              /* Likewise. See `is_purge`. */
    int64_t since, until;                /* As clock_wall; INT64_MIN and NEVER if not given. */
    struct mapper *mapper; /* The current queue's, if that has a mapping and ids are given. */
    size_t passed_over;    /* Messages that did not fit. */
    size_t nameless;       /* Of those: their ids could not be told without a mapping. */
    size_t elsewhere;      /* Of those: they are for another index. */
    size_t spared;         /* Of those: they name no index. */
    bool is_purge;         /* Otherwise a message that names no index fits any. */
};

/* Also loads the settings. Call dead_filter_free either way. */
bool dead_filter_read(struct dead_filter *filter, struct invocation *invocation, bool is_purge,
                      struct error *error);
/* Before the messages of each queue. */
bool dead_filter_use_queue(struct dead_filter *filter, const struct settings *settings,
                           const struct queue_settings *queue, struct error *error);
bool dead_filter_chooses(struct dead_filter *filter, const struct message *message);
/* Appends such as " as refused with the id 7"; nothing if the filter chooses every message. */
void dead_filter_describe(const struct dead_filter *filter, struct buffer *out);
void dead_filter_free(struct dead_filter *filter);

/* The reason of a message that something else dead-lettered, such as the broker. */
#define UNKNOWN_REASON "unknown"

/* When the message was parked, as clock_wall; NEVER if its headers do not say. */
int64_t dead_filter_time(const struct message *message);

void dead_summary_add(struct census *summary, const struct message *message);
/* Appends the summary, the commonest kind first. */
void dead_summary_write(struct census *summary, bool json, struct buffer *out);

/* What a dry run expects of a message. */
enum prospect {
    PROSPECT_WRITTEN,
    PROSPECT_SUPERSEDED,
    PROSPECT_CONFLICT,
    PROSPECT_PARKED,
    PROSPECT_SKIPPED,
    PROSPECT_COUNT,
};

/* Keeps back the messages that the consumer could not judge. A zeroed one admits every message. */
struct dead_replay {
    bool allows_gaps, is_forced, is_dry;
    struct destination destination;
    size_t stayed;
    struct error why; /* The first of those stayed. */
    size_t prospects[PROSPECT_COUNT];
    struct error failure; /* Empty unless `changes` has failed. */

    /* Of the current queue. */
    struct mapper *mapper;
    bool checks_coverage;
    bool is_assumed; /* The settings have no sink, so `coverage` is only what is usual. */
    struct coverage coverage;
    int64_t earliest; /* Of the surveyed dates. */
    struct buffer keys;
    struct journal_changes changes;
};

/* Call dead_replay_free either way. */
bool dead_replay_read(struct dead_replay *replay, const struct invocation *invocation,
                      struct error *error);
/* Before the messages of each queue. It may wait for the engine. */
bool dead_replay_use_queue(struct dead_replay *replay, const struct queue_settings *queue,
                           struct error *error);
bool dead_replay_admits(struct dead_replay *replay, const struct message *message);
/* As the member of struct dead_walk. */
const char *dead_replay_change_headers(const struct dead_replay *replay,
                                       const struct message *message, struct buffer *added);
/* If it can judge, a dry run surveys a queue's messages, reads the changes, and judges each. */
bool dead_replay_can_judge(const struct dead_replay *replay);
void dead_replay_survey(struct dead_replay *replay, const struct message *message);
bool dead_replay_read_changes(struct dead_replay *replay, struct error *error);
void dead_replay_judge(struct dead_replay *replay, const struct message *message);
void dead_replay_print(const struct dead_replay *replay, size_t total);
/* Fails if any message has stayed. */
bool dead_replay_conclude(const struct dead_replay *replay, struct error *error);
void dead_replay_free(struct dead_replay *replay);

#endif
