#include "mapping/shape.h"

#include "common/net/url.h"
#include "mapping/names.h"
#include "settings/writes.h"

struct compiler {
    struct mapping *mapping;
    struct error *error;
};

static bool compile(const struct compiler *compiler, struct template_source template_source,
                    struct text_template *form)
{
    struct mapping *mapping = compiler->mapping;
    return template_compile(text_of(template_source.text), &mapping->pointers, &mapping->arena,
                            form, compiler->error) ||
           FAIL_IN(compiler->error, "%s", template_source.origin);
}

/* A field's name without its braces would, as an id, put every message in one document. */
static bool compile_varying(const struct compiler *compiler, struct template_source template_source,
                            struct text_template *form)
{
    if (!compile(compiler, template_source, form))
        return false;
    if (form->parts == NULL || form->parts->is_hole || form->parts->next != NULL)
        return true;
    return FAIL(compiler->error,
                "%s: \"%s\" is the same for every message; write {/%s} for a field, or {'%s'} if "
                "that is meant",
                template_source.origin, template_source.text,
                template_source.text + (template_source.text[0] == '/'), template_source.text);
}

/* What a template without holes comes to. */
static struct text constant(const struct compiler *compiler, const struct text_template *form)
{
    struct subject subject = {0};
    struct filling filling;
    const struct text text =
        template_evaluate(form, &subject, &filling, NULL) ? filling.text : TEXT("");
    const struct text kept = text_of(arena_string(&compiler->mapping->arena, text));
    subject_free(&subject);
    return kept;
}

static bool compile_document(const struct compiler *compiler,
                             struct template_source template_source, struct shape *shape)
{
    struct mapping *mapping = compiler->mapping;
    struct text_template form;
    if (text_of(template_source.text).size == 0)
        template_source.text = "{body}";
    if (!compile(compiler, template_source, &form))
        return false;
    shape->document_hole = form.written;
    shape->documents = arena_alloc(&mapping->arena, form.written.size, sizeof(struct pointer *));
    shape->stray_ids = arena_alloc(&mapping->arena, form.written.size, sizeof(struct pointer *));
    for (const struct source *source = form.parts->source; source != NULL;
         source = source->fallback) {
        if (form.parts->next != NULL || source->filters != NULL ||
            (source->kind != SOURCE_POINTER && source->kind != SOURCE_BODY))
            return FAIL(compiler->error, "%s: expected one hole of pointers, like {/after}",
                        template_source.origin);
        const struct pointer *pointer =
            source->kind == SOURCE_BODY ? mapping->root : source->pointer;
        const char *stray_id = arena_format(&mapping->arena, "%s/_id", pointer->written.data);
        const size_t at = shape->document_count++;
        shape->documents[at] = pointer;
        shape->stray_ids[at] =
            pointers_add(&mapping->pointers, text_of(stray_id), &mapping->arena, compiler->error);
        if (shape->stray_ids[at] == NULL)
            return FAIL_IN(compiler->error, "%s", template_source.origin);
    }
    return true;
}

static bool compile_fields(const struct compiler *compiler, const struct field_settings *settings,
                           struct shape *shape)
{
    shape->set = arena_alloc(&compiler->mapping->arena, settings->count, sizeof(*shape->set));
    for (; shape->set_count < settings->count; shape->set_count++) {
        const struct field_setting *setting = &settings->items[shape->set_count];
        struct field *field = &shape->set[shape->set_count];
        field->name = text_of(setting->name);
        for (const struct field *earlier = shape->set; earlier < field; earlier++)
            if (text_equal(earlier->name, field->name))
                return FAIL(compiler->error, "%s: the field %s is set twice", setting->value.origin,
                            setting->name);
        if (text_is(field->name, "_id"))
            return FAIL(compiler->error, "%s: a document cannot hold _id; use mapping.id",
                        setting->value.origin);
        if (setting->is_json)
            field->json = text_of(setting->value.text);
        else if (!compile(compiler, setting->value, &field->value))
            return false;
    }
    return true;
}

static bool check_index(const struct compiler *compiler, const struct text_template *index)
{
    const struct mapping *mapping = compiler->mapping;
    if (index->is_constant && !text_is(constant(compiler, index), "*"))
        return mapping->engine->check_index(constant(compiler, index), compiler->error);
    return mapping->sink->indexes.count > 0 ||
           FAIL(compiler->error,
                "a message chooses the index, so sink.indexes must list what it may "
                "name; or give --index");
}

static bool check_op(const struct compiler *compiler, const struct text_template *op)
{
    enum operation_kind kind;
    return !op->is_constant || names_read_op(constant(compiler, op), &kind) != OP_UNKNOWN ||
           FAIL(compiler->error, "expected " OP_NAMES);
}

/* The host must be settled before the first hole. */
static bool check_fetch(const struct compiler *compiler, const struct text_template *fetch)
{
    struct url url;
    if (fetch->parts == NULL)
        return true;
    const struct text start = fetch->parts->is_hole ? TEXT("") : fetch->parts->written;
    if (fetch->parts->is_hole ||
        (fetch->parts->next != NULL && !text_matches(start, TEXT("*://*/*")) &&
         !text_matches(start, TEXT("*://*?*"))))
        return FAIL(compiler->error,
                    "a message cannot choose the host: begin like https://host/{/id}");
    struct arena *arena = &compiler->mapping->arena;
    return url_parse(arena_string(arena, start), "http", arena, &url, compiler->error);
}

static bool check_shape(const struct compiler *compiler, const struct shape_settings *settings,
                        const struct shape *shape)
{
    const struct mapping *mapping = compiler->mapping;
    struct error *error = compiler->error;
    if (settings->index.text != NULL && !check_index(compiler, &shape->index))
        return FAIL_IN(error, "%s", settings->index.origin);
    if (!check_op(compiler, &shape->op))
        return FAIL_IN(error, "%s", settings->op.origin);
    if (!check_fetch(compiler, &shape->fetch))
        return FAIL_IN(error, "%s", settings->fetch.origin);
    if (shape->id.parts != NULL || mapping->format == FORMAT_BULK)
        return true;
    if (!mapping->engine->assigns_ids)
        return FAIL(error, "%s: %s does not assign ids; set one, such as {body:sha256}",
                    settings->id.origin, mapping->engine->choice.title);
    return shape->version.parts == NULL ||
           FAIL(error, "%s: a version needs an id", settings->version.origin);
}

static bool compile_shape(const struct compiler *compiler, const struct shape_settings *settings,
                          struct shape *shape)
{
    *shape = (struct shape){
        .keep = settings->keep, .drop = settings->drop, .drop_values = settings->drop_values};
    return compile(compiler, settings->index, &shape->index) &&
           compile_varying(compiler, settings->id, &shape->id) &&
           compile_varying(compiler, settings->previous_id, &shape->previous_id) &&
           compile(compiler, settings->op, &shape->op) &&
           compile_varying(compiler, settings->version, &shape->version) &&
           compile(compiler, settings->routing, &shape->routing) &&
           compile(compiler, settings->pipeline, &shape->pipeline) &&
           compile(compiler, settings->fetch, &shape->fetch) &&
           compile_document(compiler, settings->document, shape) &&
           compile_fields(compiler, &settings->set, shape) &&
           check_shape(compiler, settings, shape);
}

bool mapping_compile(struct mapping *mapping, const struct mapping_settings *settings,
                     const struct sink_settings *sink, struct error *error)
{
    const struct compiler compiler = {mapping, error};
    *mapping = (struct mapping){
        .sink = sink, .engine = engine_of(sink->engine), .format = settings->format};
    mapping->root = pointers_add(&mapping->pointers, TEXT(""), &mapping->arena, error);
    mapping->rules = arena_alloc(&mapping->arena, settings->rules.count, sizeof(*mapping->rules));
    if (settings->format == FORMAT_BULK && settings->shape.index.text == NULL &&
        sink->indexes.count == 0)
        return FAIL(error,
                    "with mapping.format = bulk, sink.indexes must list what a message may name");
    if (!compile_shape(&compiler, &settings->shape, &mapping->usual))
        return false;
    for (; mapping->rule_count < settings->rules.count; mapping->rule_count++) {
        struct rule *rule = &mapping->rules[mapping->rule_count];
        rule->settings = &settings->rules.items[mapping->rule_count];
        const struct shape_settings shape =
            writes_overlay(&settings->shape, &rule->settings->shape);
        if (!compile_varying(&compiler, rule->settings->when, &rule->when) ||
            !compile_shape(&compiler, &shape, &rule->shape))
            return false;
    }
    return true;
}
