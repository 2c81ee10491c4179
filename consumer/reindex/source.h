/* Where a load's documents come from. */
#ifndef REINDEX_SOURCE_H
#define REINDEX_SOURCE_H

#include "common/json/reader.h"
#include "model/message.h"
#include "settings/settings.h"

#define SOURCE_FORMS "FILE, -, queue:NAME, stream:NAME[@OFFSET|@TIME] or index:NAME"

enum load_kind {
    FROM_FILE,
    FROM_STDIN,
    FROM_QUEUE,
    FROM_STREAM,
    FROM_INDEX,
};

/* Whoever knows the command line turns a file's values into messages. */
struct feed {
    /* The reader stays the feed's. NULL on failure. */
    struct json_reader *(*open)(void *context, struct json_reader_options options, struct error *);
    /* The caller owns the message. */
    enum json_read (*next)(void *context, struct message **, struct error *);
    void *context;
};

struct load_source {
    enum load_kind kind;
    const char *written, *name;
    struct stream_start start;
    struct feed feed;
    const struct sink_settings *sink; /* Where an index is. */
};

/* FILE, -, queue:NAME, stream:NAME[@OFFSET|@TIME] or index:NAME. It borrows `written`, and leaves
 * `feed` and `sink`. */
bool source_parse(const char *written, struct arena *arena, struct load_source *source,
                  struct error *error);

static inline bool source_needs_broker(const struct load_source *source)
{
    return source->kind == FROM_QUEUE || source->kind == FROM_STREAM;
}

#endif
