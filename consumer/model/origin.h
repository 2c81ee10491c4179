/* What is known of a message's age. Times are on the wall clock. */
#ifndef MODEL_ORIGIN_H
#define MODEL_ORIGIN_H

#include "common/base/buffer.h"
#include "common/base/duration.h"
#include "common/base/error.h"

/* Users have messages with these headers stored: never rename one. */
#define AS_OF_HEADER "bulkhop-as-of"
#define RECEIVED_HEADER "bulkhop-received"
#define ARRIVAL_HEADER "bulkhop-arrival" /* The rest of the arrival whose time that is. */

/* How far apart the clocks of two processes are allowed to be. */
#define CLOCK_SKEW (2 * SECOND)

/* That of a redelivered message which could not be mapped. Nobody knew its documents, so a later
 * write to one may have been acked before it came again. */
#define NO_SERIES 0

/* When a message came. A redelivered one may first have come as early as `not_before`. */
struct arrival {
    int64_t at, not_before;
    uint64_t receiver; /* One queue in one process, where `at` always rises. 0 if unknown. */
    /* The `at` that began a run of deliveries in queue order. Within a run, `at` gives the order of
     * redelivered messages too. */
    int64_t series;
};

struct origin {
    struct arrival arrival;
    int64_t as_of; /* Unless 0, it is republished: a copy of its source then, or later. */
    /* Unless 0, it is a catch-up's copy of a message that came at some unknown time after this. */
    int64_t copied_since;
    uint32_t hash;    /* Of its body, by which a copy in a catch-up queue is known again. */
    bool is_replayed; /* The arrival is from before it was parked. */
    bool is_guessed;  /* `as_of` is a background lane's, and not the publisher's. */
    bool is_shared;   /* It has several operations. */
};

struct message;

/* Whether it has either date, readable or not. */
bool origin_has_headers(const struct message *message);
/* Reads the dates from the headers. Without one, the arrival is left as it is. Fails if a date is
 * unreadable, or over a minute after `wall`. */
bool origin_read_headers(const struct message *message, int64_t wall, struct origin *origin,
                         struct error *error);
/* Adds the headers that keep the message's dates to a list of attributes, unless it has them. */
void origin_append_headers(const struct message *message, struct buffer *attributes);
void origin_append_date(struct buffer *attributes, const char *header, int64_t wall);

/* NULL is undated. */
static inline bool origin_is_dated(const struct origin *origin)
{
    return origin != NULL && (origin->as_of != 0 || origin->is_replayed);
}

/* Of a dated one. A message that is both republished and replayed counts as republished. */
static inline int64_t origin_date(const struct origin *origin)
{
    return origin->as_of != 0 ? origin->as_of : origin->arrival.at;
}

/* Of a dated one: the changes from then on bear on it. */
static inline int64_t origin_earliest(const struct origin *origin)
{
    return origin->as_of == 0 && origin->arrival.series == NO_SERIES ? origin->arrival.not_before
                                                                     : origin_date(origin);
}

/* Whether any change leads to the same judgement of both. */
static inline bool origin_is_alike(const struct origin *a, const struct origin *b)
{
    if (!origin_is_dated(a) || !origin_is_dated(b))
        return origin_is_dated(a) == origin_is_dated(b);
    return a == b || (a->as_of == b->as_of && !a->is_replayed && !b->is_replayed);
}

#endif
