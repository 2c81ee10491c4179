#include "journal/cover.h"

#include "common/base/digest.h"
#include "common/json/children.h"
#include "common/json/scan.h"
#include "common/json/write.h"
#include "journal/record.h"

static const struct {
    const char *name;
    size_t offset;
} members[] = {
    {"since", offsetof(struct journal_cover, since)},
    {"lifetime", offsetof(struct journal_cover, lifetime)},
    {"former_lifetime", offsetof(struct journal_cover, former_lifetime)},
    {"raised_at", offsetof(struct journal_cover, raised_at)},
    {"quiet_at", offsetof(struct journal_cover, lane.quiet_at)},
    {"busy_until", offsetof(struct journal_cover, lane.busy_until)},
};

/* The name is hashed, so that it fits any engine. */
struct operation journal_cover_key(const struct sink_settings *sink, const char *queue,
                                   struct arena *arena)
{
    struct buffer id = {0};
    buffer_append(&id, TEXT("queue-"));
    digest_append_sha256(&id, text_of(queue));
    return (struct operation){.kind = OPERATION_INDEX,
                              .index = text_of(sink->journal),
                              .id = text_of(arena_take(arena, &id))};
}

static int64_t read_time(struct text object, const char *name)
{
    int64_t time;
    const bool good = text_to_integer(json_member(object, name).raw, &time);
    return good && time > 0 ? SMALLER(time, NEVER / 4) : 0;
}

static void read_gap(void *cover, struct json_child gap)
{
    journal_cover_add_gap(cover, (struct journal_gap){.from = read_time(gap.value.raw, "from"),
                                                      .to = read_time(gap.value.raw, "to")});
}

bool journal_cover_read(struct text document, struct journal_cover *cover, struct error *error)
{
    *cover = (struct journal_cover){0};
    if (!journal_check_format(json_member(document, "format").raw, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        *(int64_t *)(void *)((char *)cover + members[i].offset) =
            read_time(document, members[i].name);
    json_each_child(json_member(document, "gaps").raw, read_gap, cover);
    return true;
}

void journal_cover_write(const struct journal_cover *cover, const char *queue, struct buffer *out)
{
    buffer_append_byte(out, '{');
    json_write_integer_member(out, "format", JOURNAL_FORMAT);
    json_write_string_member(out, "queue", text_of(queue));
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_write_integer_member(
            out, members[i].name,
            *(const int64_t *)(const void *)((const char *)cover + members[i].offset));
    json_write_raw_member(out, "gaps", TEXT("["));
    for (int64_t i = 0; i < cover->gap_count; i++) {
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_integer_member(out, "from", cover->gaps[i].from);
        json_write_integer_member(out, "to", cover->gaps[i].to);
        buffer_append_byte(out, '}');
    }
    buffer_append(out, TEXT("]}"));
}

void journal_cover_add_gap(struct journal_cover *cover, struct journal_gap gap)
{
    struct journal_gap *gaps = cover->gaps;
    for (int64_t i = 0; i < cover->gap_count; i++)
        if (gap.from >= gaps[i].from && gap.to <= gaps[i].to)
            return;
    if (cover->gap_count > 0 && gap.from <= gaps[cover->gap_count - 1].to) {
        gaps[cover->gap_count - 1].from = SMALLER(gaps[cover->gap_count - 1].from, gap.from);
        gaps[cover->gap_count - 1].to = LARGER(gaps[cover->gap_count - 1].to, gap.to);
        return;
    }
    if (cover->gap_count == MOST_GAPS) {
        gaps[1].from = gaps[0].from;
        memmove(gaps, gaps + 1, (size_t)--cover->gap_count * sizeof(*gaps));
    }
    gaps[cover->gap_count++] = gap;
}

/* Each record has its own expiry, so a longer lifetime does not lengthen the span at once. */
void journal_cover_set_lifetime(struct journal_cover *cover, int64_t lifetime, int64_t wall)
{
    if (cover->lifetime != 0 && lifetime > cover->lifetime) {
        const bool former_counts = cover->raised_at > wall - cover->lifetime;
        cover->former_lifetime =
            former_counts ? SMALLER(cover->former_lifetime, cover->lifetime) : cover->lifetime;
        cover->raised_at = wall;
    }
    cover->lifetime = lifetime;
}

struct cover_span journal_cover_span(const struct journal_cover *cover, int64_t wall)
{
    if (cover->since == 0)
        return (struct cover_span){.from = NEVER, .limit = COVER_NONE};
    const int64_t expired =
        LARGER(wall - cover->lifetime, SMALLER(cover->raised_at, wall - cover->former_lifetime));
    const int64_t gap_end = cover->gap_count > 0 ? cover->gaps[cover->gap_count - 1].to : 0;
    const int64_t from = LARGER(cover->since, LARGER(expired, gap_end));
    return (struct cover_span){.from = from,
                               .limit = from == gap_end   ? COVER_GAP
                                        : from == expired ? COVER_EXPIRED
                                                          : COVER_BEGAN};
}
