#include "settings/declarations.h"

#include "common/json/reader.h"
#include "model/message.h"
#include "settings/writes.h"

struct declaring {
    struct settings *settings;
    const char *file;
    struct buffer found; /* Of struct index_declaration. */
    struct error *error;
};

bool declarations_read_file(const char *path, struct arena *arena, struct text *definition,
                            struct error *error)
{
    struct json_reader *reader = json_reader_open(
        &(struct json_reader_options){.path = path, .limit = MESSAGE_MAX_BYTES}, error);
    struct text value;
    *definition = TEXT("");
    if (reader == NULL)
        return false;
    enum json_read outcome = json_reader_next(reader, &value, error);
    if (outcome == JSON_READ_VALUE) {
        *definition = text_of(arena_string(arena, value));
        outcome = json_reader_next(reader, &value, error);
    }
    json_reader_close(reader);
    return outcome != JSON_READ_FAILED &&
           ((outcome == JSON_READ_END && text_starts_with(*definition, "{")) ||
            FAIL(error, "%s must hold one JSON object", path));
}

const char *declarations_resolve_path(struct template_source source, const char *file,
                                      struct arena *arena)
{
    const char *slash = file != NULL ? strrchr(file, '/') : NULL;
    if (slash == NULL || source.text[0] == '/' ||
        !text_starts_with(text_of(source.origin), arena_format(arena, "%s:", file)))
        return source.text;
    return arena_format(arena, "%.*s/%s", (int)(slash - file), file, source.text);
}

/* logs-{/day} gives logs-*. */
static const char *make_pattern(struct text index, struct arena *arena)
{
    struct buffer pattern = {0};
    while (text_has(index, '{')) {
        buffer_append(&pattern, text_cut(&index, '{'));
        buffer_append_byte(&pattern, '*');
        text_cut(&index, '}');
    }
    buffer_append(&pattern, index);
    return arena_take(arena, &pattern);
}

static struct index_declaration *find_or_add(struct declaring *declaring, const char *name)
{
    struct index_declaration *all = (void *)declaring->found.data;
    const size_t count = declaring->found.size / sizeof(*all);
    for (size_t i = 0; i < count; i++)
        if (strcmp(all[i].name, name) == 0)
            return &all[i];
    const struct index_declaration added = {.name = name, .is_fixed = strchr(name, '*') == NULL};
    buffer_append_item(&declaring->found, &added, sizeof(added));
    return (struct index_declaration *)(void *)declaring->found.data + count;
}

/* An index without a definition is noted too, so that no wider pattern gives it one: logs-audit
 * must not get the definition of logs-*. */
static bool declare(struct declaring *declaring, const char *index, struct template_source source)
{
    struct index_declaration *declaration =
        find_or_add(declaring, make_pattern(text_of(index), &declaring->settings->arena));
    if (!template_is_set(source))
        return true;
    const char *path =
        declarations_resolve_path(source, declaring->file, &declaring->settings->arena);
    if (declaration->path != NULL)
        return strcmp(declaration->path, path) == 0 ||
               FAIL(declaring->error, "%s: %s is already declared by %s; give it one definition",
                    source.origin, declaration->name, declaration->path);
    declaration->path = path;
    return declarations_read_file(path, &declaring->settings->arena, &declaration->definition,
                                  declaring->error) ||
           FAIL_IN(declaring->error, "%s", source.origin);
}

static bool declare_queue(struct declaring *declaring, const struct queue_settings *queue)
{
    const struct shape_settings *usual = &queue->mapping.shape;
    struct shape_settings shape;
    /* A rule that only deletes, as in logs-*, makes no index. */
    for (size_t at = 0; writes_next_shape(queue, &at, &shape);)
        if ((strpbrk(shape.index.text, "{*") == NULL || !writes_only_deletes(&shape)) &&
            !declare(declaring, shape.index.text, shape.definition))
            return false;
    return queue->mapping.format != FORMAT_BULK || usual->index.text != NULL ||
           declare(declaring, "*", usual->definition);
}

bool declarations_load(struct settings *settings, const char *file, struct error *error)
{
    struct declaring declaring = {.settings = settings, .file = file, .error = error};
    bool good = true;
    for (size_t i = 0; good && settings_queue_at(settings, i) != NULL; i++)
        good = declare_queue(&declaring, settings_queue_at(settings, i));
    struct index_declarations *declared = &settings->sink.declared;
    declared->count = declaring.found.size / sizeof(*declared->items);
    declared->items = arena_take(&settings->arena, &declaring.found);
    for (size_t i = 0; i < declared->count; i++)
        declared->any |= declared->items[i].path != NULL;
    return good;
}

static void list_versioned(const struct queue_settings *queue, struct arena *arena,
                           struct buffer *patterns, struct buffer *fields)
{
    struct shape_settings shape;
    for (size_t at = 0; writes_next_shape(queue, &at, &shape);) {
        if (!template_is_set(shape.version) || shape.where.count > 0)
            continue;
        const char *pattern = make_pattern(text_of(shape.index.text), arena);
        const struct pair field = {.name = shape.version_field.text, .value = pattern};
        if (text_of(field.name).size > 0)
            buffer_append_item(fields, &field, sizeof(field));
        else
            buffer_append_item(patterns, &pattern, sizeof(pattern));
    }
}

void declarations_list_versioned(struct settings *settings)
{
    struct buffer patterns = {0}, fields = {0};
    for (size_t i = 0; i < settings->queue_count; i++)
        list_versioned(&settings->queues[i], &settings->arena, &patterns, &fields);
    if (settings->queue_count == 0 || settings->defaults.name != NULL)
        list_versioned(&settings->defaults, &settings->arena, &patterns, &fields);
    settings->sink.versioned.count = patterns.size / sizeof(char *);
    settings->sink.versioned.items = arena_take(&settings->arena, &patterns);
    settings->sink.version_fields.count = fields.size / sizeof(struct pair);
    settings->sink.version_fields.items = arena_take(&settings->arena, &fields);
}

static void add_pair(struct buffer *pairs, struct pair pair)
{
    const struct pair *all = (const void *)pairs->data;
    for (size_t i = 0; i < pairs->size / sizeof(pair); i++)
        if (strcmp(all[i].name, pair.name) == 0 && strcmp(all[i].value, pair.value) == 0)
            return;
    buffer_append_item(pairs, &pair, sizeof(pair));
}

static void list_fingerprints(const struct queue_settings *queue, struct arena *arena,
                              struct buffer *fields)
{
    const char *field = queue->mapping.fingerprint.field;
    struct shape_settings shape;
    if (text_of(field).size == 0)
        return;
    add_pair(fields, (struct pair){.name = field,
                                   .value = queue->mapping.format == FORMAT_BULK ? "*" : ""});
    for (size_t at = 0; writes_next_shape(queue, &at, &shape);)
        if (!writes_only_deletes(&shape))
            add_pair(fields,
                     (struct pair){.name = field,
                                   .value = make_pattern(text_of(shape.index.text), arena)});
}

void declarations_list_fingerprints(struct settings *settings)
{
    struct buffer fields = {0};
    for (size_t i = 0; i < settings->queue_count; i++)
        list_fingerprints(&settings->queues[i], &settings->arena, &fields);
    if (settings->queue_count == 0 || settings->defaults.name != NULL)
        list_fingerprints(&settings->defaults, &settings->arena, &fields);
    settings->sink.fingerprint_fields.count = fields.size / sizeof(struct pair);
    settings->sink.fingerprint_fields.items = arena_take(&settings->arena, &fields);
}

/* A strict index refuses even a null in a field that it lacks, so a pattern counts only for the
 * names that a message may choose. */
const char *declarations_next_fingerprint_field(const struct sink_settings *sink, struct text index,
                                                size_t *at)
{
    while (*at < sink->fingerprint_fields.count) {
        const struct pair *field = &sink->fingerprint_fields.items[(*at)++];
        if (text_is(index, field->value) ||
            (text_matches(index, text_of(field->value)) &&
             (sink->indexes.count == 0 || strings_match(&sink->indexes, index))))
            return field->name;
    }
    return NULL;
}

static bool overlap(const char *pattern, struct text index)
{
    return text_matches(index, text_of(pattern)) || text_matches(text_of(pattern), index);
}

bool declarations_have_versions(const struct sink_settings *sink, struct text index)
{
    for (size_t i = 0; i < sink->versioned.count; i++)
        if (overlap(sink->versioned.items[i], index))
            return true;
    return false;
}

const char *declarations_next_version_field(const struct sink_settings *sink, struct text index,
                                            size_t *at)
{
    while (*at < sink->version_fields.count) {
        const struct pair *field = &sink->version_fields.items[(*at)++];
        if (overlap(field->value, index))
            return field->name;
    }
    return NULL;
}

const struct index_declaration *declarations_find(const struct sink_settings *sink,
                                                  struct text index)
{
    const struct index_declaration *best = NULL;
    for (size_t i = 0; i < sink->declared.count; i++) {
        const struct index_declaration *at = &sink->declared.items[i];
        if (at->is_fixed && text_is(index, at->name))
            return at->path != NULL ? at : NULL;
        if (!at->is_fixed && text_matches(index, text_of(at->name)) &&
            (best == NULL || strlen(at->name) > strlen(best->name)))
            best = at;
    }
    return best != NULL && best->path != NULL && strings_match(&sink->indexes, index) &&
                   !text_is(index, sink->tombstones) && !text_is(index, sink->journal)
               ? best
               : NULL;
}
