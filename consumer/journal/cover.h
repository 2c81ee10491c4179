/* A queue's own document in the journal, which never expires. It says since when every change that
 * came through the queue has an entry. No I/O. */
#ifndef JOURNAL_COVER_H
#define JOURNAL_COVER_H

#include "common/base/arena.h"
#include "journal/lane.h"
#include "model/operation.h"
#include "settings/sink.h"

#define MOST_GAPS 16

/* A time in which changes may have been acked without an entry. */
struct journal_gap {
    int64_t from, to;
};

/* A zeroed one is that of a queue with no document. Times are on the wall clock. */
struct journal_cover {
    int64_t since;
    int64_t lifetime; /* Of the records that are written now. */
    /* Those from before `raised_at` may have only the former one. */
    int64_t former_lifetime, raised_at;
    struct lane_marks lane;
    struct journal_gap gaps[MOST_GAPS]; /* Oldest first. */
    int64_t gap_count;
};

/* Why nothing earlier is covered. */
enum cover_limit {
    COVER_NONE, /* The queue has no journal, so `from` is NEVER. */
    COVER_BEGAN,
    COVER_EXPIRED,
    COVER_GAP,
};

struct cover_span {
    int64_t from; /* The span ends now. */
    enum cover_limit limit;
};

/* For looking the queue's document up, or writing it. The texts live in `arena`. */
struct operation journal_cover_key(const struct sink_settings *sink, const char *queue,
                                   struct arena *arena);
bool journal_cover_read(struct text document, struct journal_cover *cover, struct error *error);
void journal_cover_write(const struct journal_cover *cover, const char *queue, struct buffer *out);

/* A new gap that begins before the last has ended extends that. Past MOST_GAPS, the oldest two
 * become one. */
void journal_cover_add_gap(struct journal_cover *cover, struct journal_gap gap);
void journal_cover_set_lifetime(struct journal_cover *cover, int64_t lifetime, int64_t wall);
struct cover_span journal_cover_span(const struct journal_cover *cover, int64_t wall);

#endif
