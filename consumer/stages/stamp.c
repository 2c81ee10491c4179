#include "stages/stamp.h"

#include "common/json/hash.h"
#include "common/json/merge.h"
#include "common/json/write.h"
#include "model/fingerprint.h"
#include "settings/declarations.h"

/* The ignored fields count by their names, or one that is ignored no longer could stay stale. */
void stamper_open(struct stamper *stamper, const struct sink_settings *sink,
                  const struct fingerprint_settings *settings)
{
    struct error ignored;
    *stamper = (struct stamper){.sink = sink};
    if (settings == NULL || text_of(settings->field).size == 0)
        return;
    stamper->field = settings->field;
    stamper->seed = text_hash_words(text_of(settings->salt), 1);
    for (size_t i = 0; i < settings->ignore.count; i++)
        stamper->seed += text_hash_words(text_of(settings->ignore.items[i]), 2);
    edits_compile_paths(&settings->ignore, &stamper->arena, &stamper->ignored, &ignored);
    stamper->definitions = arena_alloc(&stamper->arena, sink->declared.count, sizeof(uint64_t));
    for (size_t i = 0; i < sink->declared.count; i++)
        if (sink->declared.items[i].path != NULL)
            stamper->definitions[i] = json_hash(sink->declared.items[i].definition, NULL, 0);
}

/* The version does not count, so that a higher one can be recorded without the pipeline. */
static int64_t make_fingerprint(struct stamper *stamper, const struct operation *source)
{
    const struct index_declaration *declared =
        declarations_find(stamper->sink, operation_mapped_index(source));
    const struct text except[] = {text_of(stamper->field), text_of(source->version_field)};
    const struct text parts[] = {source->id, source->routing, source->pipeline, except[1]};
    const struct text heeded = edits_omit(source->document, stamper->ignored, &stamper->heeded);
    uint64_t hash = stamper->seed;
    if (declared != NULL)
        hash ^= stamper->definitions[declared - stamper->sink->declared.items];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = text_hash_words(parts[i], hash);
    hash = (hash ^ json_hash(heeded, except, COUNT_OF(except))) >> 1;
    return LARGER((int64_t)hash, 1);
}

/* Most documents can be seen to lack the field without a scan. */
static bool has_field(struct text document, const char *field)
{
    return (text_contains(document, text_of(field)) || text_has(document, '\\')) &&
           json_member(document, field).type != JSON_ABSENT;
}

static void put_field(struct stamper *stamper, struct operation *write, const char *field,
                      int64_t fingerprint, struct arena *arena)
{
    struct buffer *patch = &stamper->patch, *out = &stamper->stamped;
    const struct text members = text_trim(text_after(text_trim(write->document), 1));
    patch->size = out->size = 0;
    buffer_append_byte(patch, '{');
    json_write_count_member(patch, field, fingerprint != NO_FINGERPRINT ? fingerprint : -1);
    if (has_field(write->document, field)) {
        buffer_append_byte(patch, '}');
        json_merge(out, write->document, buffer_text(patch), false);
    } else {
        buffer_append(out, buffer_text(patch));
        buffer_append(out, members.size > 1 ? TEXT(",") : TEXT(""));
        buffer_append(out, members);
    }
    write->document = arena_text(arena, buffer_text(out));
}

/* An update leaves the stored field as it is, unless it says null. */
static void clear(struct stamper *stamper, struct operation *write, const char *field,
                  struct arena *arena)
{
    if (write->kind == OPERATION_UPDATE || has_field(write->document, field))
        put_field(stamper, write, field, NO_FINGERPRINT, arena);
}

struct operation stamper_stamp(struct stamper *stamper, const struct operation *write,
                               struct arena *arena)
{
    const struct operation *source = stamp_source(write);
    struct operation stamped = *write;
    if (write->kind == OPERATION_DELETE || write->id.size == 0 ||
        text_is(write->index, stamper->sink->tombstones))
        return stamped;
    const char *field;
    for (size_t at = 0; (field = declarations_next_fingerprint_field(
                             stamper->sink, operation_mapped_index(source), &at)) != NULL;)
        if (!text_is(text_of(field), stamper->field))
            clear(stamper, &stamped, field, arena);
    if (stamper->field != NULL && source->kind == OPERATION_UPDATE) {
        clear(stamper, &stamped, stamper->field, arena);
    } else if (stamper->field != NULL) {
        stamped.fingerprint = make_fingerprint(stamper, source);
        put_field(stamper, &stamped, stamper->field, stamped.fingerprint, arena);
    }
    return stamped;
}

void stamper_close(struct stamper *stamper)
{
    buffer_free(&stamper->heeded);
    buffer_free(&stamper->patch);
    buffer_free(&stamper->stamped);
    arena_free(&stamper->arena);
}
