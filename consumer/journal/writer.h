/* Writes a process's entries to the journal, and keeps each queue's document up to date. It reaches
 * the engine only through an outside.
 *
 * An entry gets a ticket, and its message is acked once the journal has passed that. While the
 * journal is down, every ticket has passed: it never stops indexing. */
#ifndef JOURNAL_WRITER_H
#define JOURNAL_WRITER_H

#include "common/base/list.h"
#include "engine/outside.h"
#include "journal/cover.h"
#include "model/outcome.h"
#include "settings/settings.h"

enum journal_health {
    JOURNAL_UP,
    JOURNAL_AWAY,      /* The engine, or the journal's shard, does not answer. */
    JOURNAL_REFUSING,  /* The engine takes no record, as under a block. */
    JOURNAL_FORBIDDEN, /* The credentials may not even read it. */
};

struct journal_view {
    enum journal_health health;
    const char *error; /* Why it is not up. Good until the loop next runs. */
    uint64_t issued;   /* The latest ticket. */
    uint64_t passed;   /* Tickets up to this one need not be waited for. */
    bool is_idle;      /* There is nothing left that it could write now. */
};

/* Hears, from the loop, that the view or a lane may have changed. Its owner removes the link. */
struct journal_watcher {
    struct list link;
    void (*on_change)(void *context);
    void *context;
};

/* Takes `outside`. `sink` must have a journal, and outlive this. `name` tells this writer from any
 * other there ever is. */
struct journal *journal_create(const struct sink_settings *sink, struct outside *outside,
                               uint64_t name);
/* Abandons what is unwritten, without calling back. NULL is allowed. */
void journal_destroy(struct journal *journal);
struct journal_view journal_look(const struct journal *journal);
void journal_watch(struct journal *journal, struct journal_watcher *watcher);
/* Before the process ends: tries once more to write all that it has, and then is idle. */
void journal_finish(struct journal *journal);

/* Whose entries they are: a queue, or with a NULL `queue` the command `name`. Both must outlive the
 * journal, which owns the author. */
struct journal_author *journal_join(struct journal *journal, const char *name,
                                    const struct queue_settings *queue);
/* For a catch-up into that new index. None of its entries is a change. */
struct journal_author *journal_join_catchup(struct journal *journal, const char *name,
                                            const char *index);
/* At a reload, a queue's latest gap goes from one writer to the next, since it may not be noted
 * yet. What is unwritten becomes a part of it. The queue must have joined. */
struct journal_gap journal_hand_over_gap(struct journal *journal, const char *queue);
void journal_take_over_gap(struct journal *journal, const char *queue, struct journal_gap gap);
/* Returns the ticket that the message has to wait for; or 0. */
uint64_t journal_note(struct journal_author *author, const struct outcome *outcome);

/* The life of a queue's subscription. The flags are those of lane_on_subscribed. */
void journal_on_subscribed(struct journal_author *author, bool is_alone, bool was_empty);
void journal_on_unsubscribed(struct journal_author *author);
/* `wall` is no later than the message's arrival. A marker says nothing of a lane. */
void journal_on_delivery(struct journal_author *author, const struct message *message,
                         int64_t wall);
void journal_on_empty(struct journal_author *author);
/* The date for a message without one. It is 0 unless the queue is a background lane, and NEVER
 * while the message has to wait for it. */
int64_t journal_lane_date(const struct journal_author *author, int64_t wall);

#endif
