/* What a run's loads add up to, and whether its index may go live. No I/O. */
#ifndef REINDEX_TOTALS_H
#define REINDEX_TOTALS_H

#include "reindex/record.h"

struct totals {
    size_t loads;
    int64_t processed, parked;
    int64_t left_in_place; /* Those of `parked` that no dead-letter queue has. */
    int64_t total;         /* 0 if it is unknown. */
    int64_t elapsed;
    const struct load_record *unfinished; /* A load that still has to be done; or NULL. */
};

/* A load does not count once another has done the same work again. */
struct totals totals_loads(const struct record *record);

/* How old what was loaded is. */
struct source_age {
    int64_t time;     /* The earliest of the sources' times. */
    bool is_of_index; /* A source is an index. */
    bool is_given;    /* One has --as-of, */
    bool needs_cover; /* and no --allow-gaps. */
};

/* Every load counts, since its documents stay even if another does its work again. */
struct source_age totals_age(const struct record *record);

/* What all the workers on one queue add up to. */
struct queue_totals {
    int64_t processed, parked;
    int64_t current;  /* The part of `processed` that totals_loads counts too. */
    int64_t total;    /* The latest that was given; or 0. */
    bool interrupted; /* One of the workers is not done. */
};

/* What a queue has given stays given, until a COMMAND republishes it. */
struct queue_totals totals_queue(const struct record *record, const char *queue);

/* Whether a queue was loaded without --total, so that only silence showed its end. */
bool totals_end_in_silence(const struct record *record);

/* Whether the queue was deleted before it was read to its end, and no COMMAND has filled it since.
 * `exists` is whether it is there now. */
bool totals_have_lost(const struct record *record, const char *queue, bool exists);

/* Whether a load may have left a write on its way, which a load of `queue`, or "", would not know
 * of. The workers on one queue learn of it from the messages that come again. */
bool totals_may_write_late(const struct record *record, const char *queue);

/* What the load's dead-letter queue had before the run; -1 if an earlier entry stands for it. */
int64_t totals_dead_before(const struct record *record, size_t load);

bool totals_has_shrunk(int64_t old_count, int64_t new_count, int64_t max_percent);

#endif
