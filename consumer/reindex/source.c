#include "reindex/source.h"

#include <string.h>

#include "common/base/instant.h"

/* Leaves room for the name of its dead-letter queue. */
#define MAX_NAME 250

static bool parse_start(struct text written, struct stream_start *start, struct error *error)
{
    struct instant instant;
    if (text_to_integer(written, &start->value) && start->value >= 0)
        return true;
    if (text_starts_with(written, "-") || !instant_parse(written, &instant) || instant.seconds < 0)
        return FAIL(
            error,
            "expected an offset or a time such as 2026-01-05T10:00:00Z after the @, not \"%.*s\"",
            TEXT_ARGS(written));
    *start = (struct stream_start){STREAM_AT_TIME, instant.seconds};
    return true;
}

bool source_parse(const char *written, struct arena *arena, struct load_source *source,
                  struct error *error)
{
    struct text name = text_of(written);
    source->written = source->name = written;
    source->kind = text_is(name, "-")                  ? FROM_STDIN
                   : text_starts_with(name, "queue:")  ? FROM_QUEUE
                   : text_starts_with(name, "stream:") ? FROM_STREAM
                   : text_starts_with(name, "index:")  ? FROM_INDEX
                                                       : FROM_FILE;
    if (source->kind == FROM_FILE || source->kind == FROM_STDIN)
        return name.size > 0 ||
               FAIL(error, "expected FILE, -, queue:NAME, stream:NAME or index:NAME");
    text_cut(&name, ':');
    const char *at = source->kind == FROM_STREAM ? strrchr(written, '@') : NULL;
    if (at != NULL)
        name.size = (size_t)(at - name.data);
    source->name = arena_string(arena, name);
    if (name.size == 0 || (name.size > MAX_NAME && source->kind != FROM_INDEX))
        return FAIL(error, "expected a name of 1 to %d bytes after the colon", MAX_NAME);
    return at == NULL || parse_start(text_of(at + 1), &source->start, error);
}
