/* The date that a background lane gives to a message without one: the start of this republish,
 * which is the last moment at which the lane was empty, and had been for queue.lane_idle. An
 * earlier date is safe, since it only drops more copies. No I/O. Times are on the wall clock. */
#ifndef JOURNAL_LANE_H
#define JOURNAL_LANE_H

#include <stdbool.h>
#include <stdint.h>

/* What the lane's consumers tell each other, through the queue's document. */
struct lane_marks {
    int64_t quiet_at;   /* The latest such moment that any of them has seen. */
    int64_t busy_until; /* The lane has had no message after this. */
};

/* Set `idle`, and zero the rest. */
struct lane {
    int64_t idle;
    enum lane_state {
        LANE_UNDATED,
        LANE_DATING, /* A message waits for lane_merge. */
        LANE_DATED,
    } state;
    bool is_active;       /* It is known to be no standby. */
    bool is_busy;         /* It has messages. */
    int64_t watched_from; /* From then on, silence shows that the lane is empty. */
    int64_t heard_at;     /* When it last had a message. */
    /* Around the silence before the message that waits. The end is 0 if that proves nothing. */
    int64_t silent_from, silent_until;
    int64_t quiet_at;
};

/* `was_empty` says that the queue had neither a message nor another consumer. */
void lane_on_subscribed(struct lane *lane, bool is_alone, bool was_empty, int64_t wall);
/* `marks` are as they were last read. */
void lane_on_unsubscribed(struct lane *lane, struct lane_marks marks, int64_t wall);
void lane_on_delivery(struct lane *lane, bool redelivered, int64_t wall);
/* All that was delivered is acked. */
void lane_on_empty(struct lane *lane, int64_t wall);

/* Whether lane_merge would change the marks, as they were last read, or is needed for a date. */
bool lane_has_news(const struct lane *lane, struct lane_marks marks, int64_t wall);
/* Learns from the marks, which have just been read, and brings them up to date. */
void lane_merge(struct lane *lane, struct lane_marks *marks, int64_t wall);
/* Only while it is LANE_DATED. */
int64_t lane_date(const struct lane *lane, int64_t wall);

/* How stale the marks may be. */
static inline int64_t lane_interval(const struct lane *lane)
{
    return lane->idle / 10;
}

#endif
