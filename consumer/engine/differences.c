#include "engine/differences.h"

#include "common/base/digest.h"

struct comparison {
    struct text lines;
    struct text lines_digest;
    struct text file_digest; /* The same however the file is laid out. */
};

static bool compare(struct catalog *catalog, const struct index_look *index, struct text definition,
                    struct comparison *comparison, struct error *error)
{
    const struct declared_calls *calls = catalog->client->engine->declared;
    struct arena *arena = &catalog->client->arena;
    struct outline outline = {.arena = arena};
    struct buffer out = {0};
    calls->outline(definition, &outline);
    const bool good = calls->compare(catalog, index, &outline, &out, error);
    comparison->lines = text_of(arena_take(arena, &out));
    digest_append_sha256(&out, comparison->lines);
    comparison->lines_digest = text_of(arena_take(arena, &out));
    for (size_t i = 0; i < outline.count; i++)
        buffer_format(&out, "%s\n%s\n", outline.entries[i].place, outline.entries[i].value);
    digest_append_sha256(&out, text_of(arena_take(arena, &out)));
    comparison->file_digest = text_of(arena_take(arena, &out));
    return good;
}

bool differences_note(struct catalog *catalog, const struct index_look *made,
                      struct text definition, const char **note, struct error *error)
{
    struct comparison fresh;
    if (!compare(catalog, made, definition, &fresh, error))
        return false;
    *note = arena_format(&catalog->client->arena, "%s %s %s", fresh.file_digest.data,
                         fresh.lines_digest.data, made->identity);
    return true;
}

/* A note is "FILE_DIGEST LINES_DIGEST IDENTITY". */
static struct text read_note(struct catalog *catalog, const char *index)
{
    struct text record;
    struct revision revision;
    struct error ignored;
    return catalog->calls->read_record(catalog, index, &record, &revision, &ignored)
               ? member_text(record, "declared", &catalog->client->arena)
               : TEXT("");
}

bool differences_find(struct catalog *catalog, const struct index_look *live,
                      struct text definition, struct text *lines, struct error *error)
{
    struct comparison now;
    if (!compare(catalog, live, definition, &now, error))
        return false;
    struct text note = read_note(catalog, live->name);
    const bool same_file = text_equal(text_cut(&note, ' '), now.file_digest);
    const bool same_lines = text_equal(text_cut(&note, ' '), now.lines_digest);
    *lines = now.lines;
    if (same_file && same_lines)
        *lines = TEXT("");
    else if (!same_file && now.lines.size == 0 && text_is(note, live->identity))
        *lines = TEXT("the file has changed since the index was made");
    return true;
}
