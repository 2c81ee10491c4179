#include "stages/tombstone.h"

#include "common/base/digest.h"
#include "common/base/duration.h"
#include "common/json/scan.h"
#include "common/json/write.h"
#include "engine/engine.h"
#include "engine/job.h"
#include "stages/fold.h"

/* The id is hashed, so that it fits any engine, and so that no deleted id is kept. A rebuild writes
 * to another index, but goes by the name that the mapping gave, so tombstones outlive a rebuild. */
struct operation tombstone_key(const struct sink_settings *sink, const struct operation *operation,
                               struct arena *arena)
{
    struct buffer name = {0}, id = {0};
    buffer_append(&name, operation->first_index != NULL ? text_of(operation->first_index)
                                                        : operation->index);
    buffer_append_byte(&name, '\0');
    buffer_append(&name, text_of(operation->version_field));
    buffer_append_byte(&name, '\0');
    buffer_append(&name, operation->id);
    digest_append_sha256(&id, buffer_text(&name));
    buffer_free(&name);
    return (struct operation){.kind = OPERATION_INDEX,
                              .index = text_of(sink->tombstones),
                              .id = text_of(arena_take(arena, &id))};
}

struct operation tombstone_write(const struct sink_settings *sink,
                                 const struct operation *operation, int64_t version, int64_t wall,
                                 struct arena *arena)
{
    struct operation write = tombstone_key(sink, operation, arena);
    struct buffer document = {0};
    buffer_append_byte(&document, '{');
    json_write_integer_member(&document, "version", version);
    json_write_integer_member(&document, EXPIRY_FIELD,
                              wall / MILLISECOND + sink->tombstones_for / MILLISECOND);
    buffer_append_byte(&document, '}');
    write.document = text_of(arena_take(arena, &document));
    write.versioned = engine_of(sink->engine)->has_versions;
    write.version = version;
    return write;
}

int64_t tombstone_read_version(struct text document)
{
    int64_t version;
    return text_to_integer(json_member(document, "version").raw, &version) ? version : NO_VERSION;
}
