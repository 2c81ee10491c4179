/* What a writer has to say in a queue's document. Replicas may write that at the same moment, so
 * each adds what it knows whenever a look finds that missing. */
#include "journal/state.h"

void author_on_change(struct journal_author *author, uint64_t ticket, int64_t wall)
{
    if (author->ticket <= author->journal->stored)
        author->unwritten.from = wall;
    author->unwritten.to = wall;
    author->ticket = ticket;
}

void author_note_gap(struct journal_author *author)
{
    if (!author->is_queue || author->ticket <= author->journal->stored)
        return;
    const struct journal_cover *cover = &author->cover;
    const bool is_noted =
        cover->gap_count > 0 && cover->gaps[cover->gap_count - 1].to >= author->gap.to;
    if (author->gap.to == 0 || is_noted)
        author->gap.from = author->unwritten.from;
    author->gap.to = author->unwritten.to;
    author->has_news = true;
}

void authors_note_gaps(struct journal *journal)
{
    LIST_EACH (link, &journal->authors)
        author_note_gap(CONTAINER_OF(link, struct journal_author, link));
}

void author_date_lane(struct journal_author *author)
{
    struct lane_marks last_known = author->cover.lane;
    if (author->is_lane)
        lane_merge(&author->lane, &last_known, journal_wall(author->journal));
}

/* If the document has been deleted, the records have probably gone with it. */
bool author_update_cover(struct journal_author *author, int64_t wall)
{
    struct journal_cover *cover = &author->cover;
    const struct journal_cover before = *cover;
    if (cover->since == 0 && author->has_had_document)
        author->began_at = wall;
    if (cover->since == 0)
        cover->since = author->began_at;
    journal_cover_set_lifetime(cover, author->journal->sink->journal_for, wall);
    if (author->gap.to != 0)
        journal_cover_add_gap(cover, author->gap);
    if (author->is_lane)
        lane_merge(&author->lane, &cover->lane, wall);
    return memcmp(&before, cover, sizeof(before)) != 0;
}
