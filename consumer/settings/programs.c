/* The jq program of each queue, with its data. */
#include "common/json/scan.h"
#include "common/os/file.h"
#include "settings/declarations.h"
#include "settings/loading.h"

#define MAX_DATA_MIB 16

struct reading {
    struct settings *settings;
    const char *file;
    struct error *error;
};

/* libjq would put U+FFFD for each bad byte, and so into the documents. */
static bool check_source(struct text source, const char *path, struct error *error)
{
    const size_t good = text_utf8_prefix(source);
    size_t line = 1;
    for (size_t at = 0; at < good; at++)
        line += source.data[at] == '\n';
    if (good < source.size)
        return FAIL(error, "%s: line %zu is not UTF-8; save the file as that", path, line);
    return text_trim(source).size > 0 || FAIL(error, "%s is empty", path);
}

static bool read_source(const struct reading *reading, struct template_source setting,
                        struct jq_program *program)
{
    struct arena *arena = &reading->settings->arena;
    const char *path = declarations_resolve_path(setting, reading->file, arena);
    struct buffer text = {0};
    const bool good = file_read(path, &text, reading->error) &&
                      check_source(buffer_text(&text), path, reading->error);
    program->source = text_of(arena_take(arena, &text));
    program->origin = arena_format(arena, "%s: %s", setting.origin, path);
    return good || FAIL_IN(reading->error, "%s", setting.origin);
}

static bool check_data(struct text data, const char *path, struct error *error)
{
    struct json_fault fault;
    if (json_scan(data, &(struct json_scan){.strict = true}, &fault))
        return true;
    json_fault_describe(&fault, data, (struct json_place){.line = 1, .column = 1}, error);
    return FAIL_IN(error, "%s must hold one JSON value", path);
}

static bool read_data(const struct reading *reading, struct template_source setting,
                      struct text *data)
{
    struct arena *arena = &reading->settings->arena;
    const char *path = declarations_resolve_path(setting, reading->file, arena);
    struct buffer text = {0};
    const bool good = file_read_up_to(path, MAX_DATA_MIB, &text, reading->error) &&
                      check_data(buffer_text(&text), path, reading->error);
    *data = text_of(arena_take(arena, &text));
    return good || FAIL_IN(reading->error, "%s", setting.origin);
}

static bool read_program(const struct reading *reading, struct jq_settings *jq)
{
    if (template_is_set(jq->text) && template_is_set(jq->file))
        return FAIL(reading->error, "%s: mapping.jq is set too; set one of them to \"\"",
                    jq->file.origin);
    jq->program = arena_alloc(&reading->settings->arena, 1, sizeof(*jq->program));
    *jq->program = (struct jq_program){
        .source = text_of(jq->text.text), .data = TEXT(""), .origin = jq->text.origin};
    return (!template_is_set(jq->file) || read_source(reading, jq->file, jq->program)) &&
           (!template_is_set(jq->data) || read_data(reading, jq->data, &jq->program->data));
}

static bool are_same(struct template_source a, struct template_source b)
{
    return text_equal(text_of(a.text), text_of(b.text)) &&
           text_equal(text_of(a.origin), text_of(b.origin));
}

/* Of a queue before `end`, such as another shard; or NULL. */
static struct jq_program *find_program(const struct settings *settings, size_t end,
                                       const struct jq_settings *jq)
{
    for (size_t i = 0; i < end; i++) {
        const struct jq_settings *other = &settings->queues[i].mapping.jq;
        if (are_same(jq->text, other->text) && are_same(jq->file, other->file) &&
            are_same(jq->data, other->data))
            return other->program;
    }
    return NULL;
}

bool programs_load(struct settings *settings, const char *file, struct error *error)
{
    const struct reading reading = {.settings = settings, .file = file, .error = error};
    for (size_t i = 0; i <= settings->queue_count; i++) {
        struct queue_settings *queue =
            i < settings->queue_count ? &settings->queues[i] : &settings->defaults;
        struct jq_settings *jq = &queue->mapping.jq;
        if ((template_is_set(jq->text) || template_is_set(jq->file)) &&
            (jq->program = find_program(settings, i, jq)) == NULL && !read_program(&reading, jq))
            return false;
    }
    return true;
}
