#include "mapping/shape.h"

#include "settings/writes.h"

struct compiler {
    struct mapping *mapping;
    struct error *error;
};

static bool compile(const struct compiler *compiler, struct template_source source,
                    struct text_template *form)
{
    struct mapping *mapping = compiler->mapping;
    return template_compile(text_of(source.text), &mapping->scopes, &mapping->arena, form,
                            compiler->error) ||
           FAIL_IN(compiler->error, "%s", source.origin);
}

/* Refuses a template without holes. The id `sku`, where {/sku} was meant, would put every message
 * in one document. */
static bool compile_varying(const struct compiler *compiler, struct template_source source,
                            struct text_template *form)
{
    if (!compile(compiler, source, form))
        return false;
    if (form->parts == NULL || form->parts->is_hole || form->parts->next != NULL)
        return true;
    return FAIL(compiler->error,
                "%s: \"%s\" is the same for every message; write {/%s} for a field, or {'%s'} if "
                "that is meant",
                source.origin, source.text, source.text + (source.text[0] == '/'), source.text);
}

/* What a template without holes comes to. */
static struct text constant(const struct compiler *compiler, const struct text_template *form)
{
    struct subject subject = {0};
    struct filling filling;
    const struct text text =
        template_evaluate(form, USE_TEXT, &subject, &filling, NULL) ? filling.text : TEXT("");
    const struct text kept = text_of(arena_string(&compiler->mapping->arena, text));
    subject_free(&subject);
    return kept;
}

static bool compile_document(const struct compiler *compiler, struct template_source written,
                             struct shape *shape)
{
    struct mapping *mapping = compiler->mapping;
    struct text_template form;
    if (!template_is_set(written) || strcmp(written.text, "{body}") == 0)
        written.text = shape->each != NULL ? "{item}" : "{body}";
    if (!compile(compiler, written, &form))
        return false;
    if (form.reads_fetched || (form.reads_item && (form.reads_json || shape->each == NULL)))
        return FAIL(compiler->error,
                    "%s: expected pointers into the body, or with mapping.each into the item",
                    written.origin);
    struct pointers *scope = form.reads_item ? &mapping->scopes.item : &mapping->scopes.body;
    shape->document_hole = form.written;
    shape->documents = arena_alloc(&mapping->arena, form.written.size, sizeof(struct pointer *));
    shape->stray_ids = arena_alloc(&mapping->arena, form.written.size, sizeof(struct pointer *));
    for (const struct source *source = form.parts->source; source != NULL;
         source = source->fallback) {
        if (form.parts->next != NULL || source->filters != NULL ||
            (source->kind != SOURCE_POINTER && source->kind != SOURCE_BODY))
            return FAIL(compiler->error, "%s: expected one hole of pointers, like {/after}",
                        written.origin);
        const struct pointer *pointer =
            source->kind == SOURCE_BODY ? mapping->root : source->pointer;
        const char *stray_id = arena_format(&mapping->arena, "%s/_id", pointer->written.data);
        const size_t at = shape->document_count++;
        shape->documents[at] = pointer;
        shape->stray_ids[at] =
            pointers_add(scope, text_of(stray_id), &mapping->arena, compiler->error);
        if (shape->stray_ids[at] == NULL)
            return FAIL_IN(compiler->error, "%s", written.origin);
    }
    return true;
}

/* Sets `is_second` to whether the setting is the second word. The first is the default. */
static bool compile_choice(const struct compiler *compiler, struct template_source source,
                           const char *first, const char *second, bool *is_second)
{
    const struct text word = text_trim(text_of(source.text));
    *is_second = text_is_any_case(word, second);
    return *is_second || word.size == 0 || text_is_any_case(word, first) ||
           FAIL(compiler->error, "%s: expected %s or %s", source.origin, first, second);
}

/* The pointer may also be written as a hole: /chunks or {/chunks}. */
static bool compile_each(const struct compiler *compiler, struct template_source source,
                         struct shape *shape)
{
    struct mapping *mapping = compiler->mapping;
    struct text written = text_trim(text_of(source.text));
    if (written.size == 0)
        return true;
    if (text_matches(written, TEXT("{*}")))
        written = (struct text){.data = written.data + 1, .size = written.size - 2};
    if (text_is(written, "body"))
        written = TEXT("");
    else if (!text_starts_with(written, "/"))
        return FAIL(compiler->error, "%s: expected a pointer to an array, such as /chunks",
                    source.origin);
    shape->each = pointers_add(&mapping->scopes.body, written, &mapping->arena, compiler->error);
    return shape->each != NULL || FAIL_IN(compiler->error, "%s", source.origin);
}

static bool is_plain_name(const char *field)
{
    return strpbrk(field, "./{*,") == NULL && field[0] != '_';
}

static bool compile_version_field(const struct compiler *compiler,
                                  const struct shape_settings *settings, struct shape *shape)
{
    const struct template_source source = settings->version_field;
    const char **known = compiler->mapping->version_fields;
    if (!template_is_set(source))
        return true;
    if (!is_plain_name(source.text))
        return FAIL(compiler->error,
                    "%s: expected the plain name of a top-level field, such as stock_version",
                    source.origin);
    if (settings->where.count > 0 && shape->version.parts != NULL) {
        shape->group_field = source.text;
        return true;
    }
    while (known[shape->version_slot] != NULL &&
           strcmp(known[shape->version_slot], source.text) != 0)
        if (++shape->version_slot == MAX_VERSION_FIELDS)
            return FAIL(compiler->error, "%s: a mapping can have %d of these at most",
                        source.origin, MAX_VERSION_FIELDS);
    shape->version_field = known[shape->version_slot] = source.text;
    return true;
}

static bool check_tombstones(const struct compiler *compiler, const struct shape *shape)
{
    const struct mapping *mapping = compiler->mapping;
    const bool has_versions = shape->version_field != NULL || shape->group_field != NULL ||
                              (shape->version.parts != NULL && mapping->engine->has_versions);
    return !has_versions || !mapping->has_tombstones ||
           mapping->engine->check_index(text_of(mapping->sink->tombstones), compiler->error) ||
           FAIL_IN(compiler->error, "sink.tombstones");
}

static bool compile_changes(const struct compiler *compiler, const struct shape_settings *settings,
                            struct shape *shape)
{
    struct mapping *mapping = compiler->mapping;
    if (!compile_each(compiler, settings->each, shape) ||
        !compile_version_field(compiler, settings, shape) || !check_tombstones(compiler, shape) ||
        !compile_choice(compiler, settings->if_missing, "create", "skip", &shape->skips_missing) ||
        !compile_choice(compiler, settings->merge, "engine", "top", &shape->merges_top) ||
        !compile_choice(compiler, settings->element, "merge", "remove", &shape->removes_elements) ||
        !compile_document(compiler, settings->document, shape) ||
        !edits_compile(settings, shape->version_field, &mapping->scopes, &mapping->arena,
                       &shape->edits, compiler->error) ||
        !edits_compile_fields(&settings->where, &mapping->scopes, &mapping->arena, &shape->where,
                              compiler->error))
        return false;
    for (size_t i = 0; i < shape->edits.set.count; i++)
        shape->reads_fetched |= shape->edits.set.items[i].value.reads_fetched;
    return true;
}

static bool check_index(const struct compiler *compiler, const struct text_template *index)
{
    const struct mapping *mapping = compiler->mapping;
    const struct text name = index->is_constant ? constant(compiler, index) : TEXT("*");
    if (!text_has(name, '*'))
        return mapping->engine->check_index(name, compiler->error);
    if (!text_is(name, "*"))
        return strings_have(&mapping->sink->indexes, name) ||
               FAIL(compiler->error,
                    "a delete reaches a pattern only if sink.indexes lists it; add \"%s\" there",
                    name.data);
    return mapping->sink->indexes.count > 0 ||
           FAIL(compiler->error,
                "a message chooses the index, so sink.indexes must list what it may "
                "name; or give --index");
}

enum op_meaning shape_read_op(struct text op, enum operation_kind *kind)
{
    for (*kind = OPERATION_INDEX; *kind <= OPERATION_DELETE; (*kind)++)
        if (text_is_any_case(op, operation_name(*kind)))
            return OP_WRITE;
    return text_is_any_case(op, "skip")   ? OP_SKIP
           : text_is_any_case(op, "park") ? OP_PARK
                                          : OP_UNKNOWN;
}

static bool check_op(const struct compiler *compiler, const struct text_template *op)
{
    enum operation_kind kind;
    return !op->is_constant || shape_read_op(constant(compiler, op), &kind) != OP_UNKNOWN ||
           FAIL(compiler->error, "expected " OP_NAMES);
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
    if (!shape_check_combination(mapping, settings, shape, error))
        return false;
    if (shape->id.parts != NULL || mapping->format == FORMAT_BULK || shape->where.count > 0)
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
    *shape = (struct shape){0};
    return compile(compiler, settings->index, &shape->index) &&
           compile_varying(compiler, settings->id, &shape->id) &&
           compile_varying(compiler, settings->previous_id, &shape->previous_id) &&
           compile(compiler, settings->op, &shape->op) &&
           compile_varying(compiler, settings->version, &shape->version) &&
           compile(compiler, settings->routing, &shape->routing) &&
           compile(compiler, settings->previous_routing, &shape->previous_routing) &&
           compile(compiler, settings->pipeline, &shape->pipeline) &&
           shape_compile_url(compiler->mapping, settings->fetch, shape, compiler->error) &&
           compile_changes(compiler, settings, shape) && check_shape(compiler, settings, shape);
}

static bool compile_time(const struct compiler *compiler, struct template_source source)
{
    struct text_template *time = &compiler->mapping->time;
    return compile_varying(compiler, source, time) &&
           (!(time->reads_item || time->reads_fetched) ||
            FAIL(compiler->error,
                 "%s: the time is read from the message alone, as in {/updated_at}",
                 source.origin));
}

static bool check_fingerprint(const struct compiler *compiler,
                              const struct fingerprint_settings *settings)
{
    struct mapping *mapping = compiler->mapping;
    const struct text field = text_of(settings->field);
    if (!is_plain_name(field.data))
        return FAIL(compiler->error, "mapping.fingerprint_field: expected the plain name of a "
                                     "top-level field, such as fingerprint");
    for (size_t i = 0; i < mapping->sink->version_fields.count; i++)
        if (text_is(field, mapping->sink->version_fields.items[i].name))
            return FAIL(compiler->error,
                        "mapping.fingerprint_field: %s is a version_field; choose another name",
                        field.data);
    return edits_compile_paths(&settings->ignore, &mapping->arena, &(struct field_paths){0},
                               compiler->error) ||
           FAIL_IN(compiler->error, "mapping.fingerprint_ignore");
}

bool mapping_compile(struct mapping *mapping, const struct mapping_settings *settings,
                     const struct sink_settings *sink, struct error *error)
{
    const struct compiler compiler = {.mapping = mapping, .error = error};
    *mapping = (struct mapping){.sink = sink,
                                .engine = engine_of(sink->engine),
                                .format = settings->format,
                                .has_tombstones = sink->tombstones != NULL && !settings->copies};
    mapping->root = pointers_add(&mapping->scopes.body, TEXT(""), &mapping->arena, error);
    mapping->rules = arena_alloc(&mapping->arena, settings->rules.count, sizeof(*mapping->rules));
    if (settings->format == FORMAT_BULK && settings->shape.index.text == NULL &&
        sink->indexes.count == 0)
        return FAIL(error,
                    "with mapping.format = bulk, sink.indexes must list what a message may name");
    if (!compile_shape(&compiler, &settings->shape, &mapping->usual) ||
        !compile_time(&compiler, settings->time) ||
        !check_fingerprint(&compiler, &settings->fingerprint))
        return false;
    for (; mapping->rule_count < settings->rules.count; mapping->rule_count++) {
        struct rule *rule = &mapping->rules[mapping->rule_count];
        rule->settings = &settings->rules.items[mapping->rule_count];
        const struct shape_settings shape =
            writes_overlay(&settings->shape, &rule->settings->shape);
        if (!compile_varying(&compiler, rule->settings->when, &rule->when) ||
            !compile_shape(&compiler, &shape, &rule->shape))
            return false;
        if (rule->when.reads_item)
            return FAIL(error, "%s: a rule is chosen by the whole message, and not by {item}",
                        rule->settings->when.origin);
    }
    return shape_compile_fetching(mapping, &settings->fetch, error);
}
