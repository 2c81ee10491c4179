/* A template's source to its parts. */
#include "mapping/template.h"

struct parser {
    struct text rest;
    struct scopes *scopes;
    struct arena *arena;
    struct text_template *form;
    struct error *error;
};

static void skip_blanks(struct parser *parser)
{
    while (text_skip(&parser->rest, " "))
        continue;
}

static struct text take_until(struct parser *parser, struct text stops)
{
    size_t size = 0;
    while (size < parser->rest.size && !text_has(stops, parser->rest.data[size]))
        size++;
    return text_take(&parser->rest, size);
}

static bool name_attribute(struct source *source, enum attribute_kind kind, struct text name)
{
    source->kind = SOURCE_ATTRIBUTE;
    source->attribute = kind;
    source->text = name;
    return true;
}

static bool name_pointer(struct parser *parser, struct pointers *scope, bool *is_read,
                         struct text pointer, struct source *source)
{
    *is_read = true;
    source->kind = SOURCE_POINTER;
    source->pointer = pointers_add(scope, pointer, parser->arena, parser->error);
    return source->pointer != NULL;
}

static bool read_name(struct parser *parser, struct text name, struct source *source)
{
    struct text detail = name;
    const struct text first = text_cut(&detail, '.');
    int64_t word;
    struct text pointer = name;
    const struct text scope = text_cut(&pointer, '/');
    pointer = text_after(name, scope.size);
    if (text_starts_with(name, "/"))
        return name_pointer(parser, &parser->scopes->body, &parser->form->reads_json, pointer,
                            source);
    source->reads_item = text_is(scope, "item") || text_is(name, "position");
    if (text_is(scope, "item"))
        return name_pointer(parser, &parser->scopes->item, &parser->form->reads_item, pointer,
                            source);
    if (text_is(scope, "fetched"))
        return name_pointer(parser, &parser->scopes->fetched, &parser->form->reads_fetched, pointer,
                            source);
    if (text_is(name, "position")) {
        source->kind = SOURCE_POSITION;
        parser->form->reads_item = true;
        return true;
    }
    if (text_is_among(name, "body now")) {
        source->kind = text_is(name, "body") ? SOURCE_BODY : SOURCE_NOW;
        return true;
    }
    if (text_is(first, "header") && detail.size > 0)
        return name_attribute(source, ATTRIBUTE_HEADER, detail);
    if (text_is(name, "routing_key") || text_is(name, "exchange"))
        return name_attribute(source, ATTRIBUTE_ROUTE, name);
    if (text_is_among(name, MESSAGE_PROPERTIES))
        return name_attribute(source, ATTRIBUTE_PROPERTY, name);
    if (text_is(first, "routing_key") && text_to_integer(detail, &word) && word > 0) {
        source->kind = SOURCE_ROUTING_WORD;
        source->word = (size_t)word;
        return true;
    }
    if (text_is(name, "ids"))
        return FAIL(parser->error, "{ids} goes only in mapping.fetch, once, and as it is");
    return FAIL(parser->error,
                "a hole cannot hold \"%.*s\": write /field, header.NAME, routing_key, a property "
                "such as message_id, body, now, item, position, fetched/field or a 'literal'",
                TEXT_ARGS(name));
}

static struct text nearest_filter(struct text name)
{
    struct text names = TEXT(FILTER_NAMES), nearest = text_cut(&names, '|');
    while (names.size > 0) {
        const struct text other = text_cut(&names, '|');
        if (text_distance(name, other) < text_distance(name, nearest))
            nearest = other;
    }
    return nearest;
}

/* A header's name may have a colon, as in cloudEvents:subject, unless a filter's name follows. */
static bool colon_is_in_name(const struct parser *parser, struct text name)
{
    struct parser ahead = *parser;
    if (!text_starts_with(name, "header.") || !text_skip(&ahead.rest, ":"))
        return false;
    const struct text word = text_trim(take_until(&ahead, TEXT(":|({}")));
    return text_distance(word, nearest_filter(word)) > 1;
}

/* A backslash makes the next character part of the name. */
static struct text take_name(struct parser *parser)
{
    struct buffer name = {0};
    for (;;) {
        buffer_append(&name, take_until(parser, TEXT(":|{}\\")));
        const bool escaped = parser->rest.size > 1 && text_skip(&parser->rest, "\\");
        if (!escaped && !colon_is_in_name(parser, buffer_text(&name)))
            break;
        buffer_append(&name, text_take(&parser->rest, 1));
    }
    return text_trim(text_of(arena_take(parser->arena, &name)));
}

static bool parse_filter(struct parser *parser, struct filter *filter)
{
    const struct text name = text_trim(take_until(parser, TEXT(":|({}")));
    const struct text nearest = nearest_filter(name);
    if (!text_equal(name, nearest))
        return FAIL(
            parser->error,
            "there is no filter \"%.*s\"; the nearest is %.*s (in a name, write a colon as \\:)",
            TEXT_ARGS(name), TEXT_ARGS(nearest));
    filter->kind = (enum filter_kind)text_find_choice(name, FILTER_NAMES);
    if (filter->kind != FILTER_DATE)
        return true;
    const struct text format =
        text_skip(&parser->rest, "(") ? take_until(parser, TEXT(")")) : TEXT("");
    filter->format = arena_string(parser->arena, format);
    if (!filter_check_date_format(format, parser->error))
        return false;
    if (!text_skip(&parser->rest, ")"))
        return FAIL(parser->error, "the format of a date is not closed with )");
    skip_blanks(parser);
    return true;
}

static bool parse_source(struct parser *parser, struct source *source)
{
    skip_blanks(parser);
    if (text_skip(&parser->rest, "'")) {
        source->text = take_until(parser, TEXT("'"));
        if (!text_skip(&parser->rest, "'"))
            return FAIL(parser->error, "a 'literal' is not closed");
        parser->form->allows_empty |= source->text.size == 0;
        skip_blanks(parser);
    } else {
        parser->form->is_constant = false;
        if (!read_name(parser, take_name(parser), source))
            return false;
    }
    for (struct filter **end = &source->filters; text_skip(&parser->rest, ":");
         end = &(*end)->next) {
        *end = arena_alloc(parser->arena, 1, sizeof(**end));
        if (!parse_filter(parser, *end))
            return false;
    }
    return true;
}

/* The last source's filters also serve the earlier sources that have none: {/a|/b:lower} lowers
 * both. */
static bool parse_hole(struct parser *parser, struct source *first)
{
    struct source *last = first;
    for (;;) {
        if (!parse_source(parser, last))
            return false;
        if (!text_skip(&parser->rest, "|"))
            break;
        last = last->fallback = arena_alloc(parser->arena, 1, sizeof(*last));
    }
    for (struct source *source = first; source != last; source = source->fallback)
        if (source->filters == NULL)
            source->filters = last->filters;
    return text_skip(&parser->rest, "}") || FAIL(parser->error, "a hole is not closed with }");
}

static bool parse_part(struct parser *parser, struct template_part *part)
{
    part->written = parser->rest;
    part->source = arena_alloc(parser->arena, 1, sizeof(*part->source));
    if (text_skip(&parser->rest, "}"))
        return FAIL(parser->error, "a } closes no hole; write {'}'} for the character");
    part->is_hole = text_skip(&parser->rest, "{");
    if (!part->is_hole)
        part->source->text = take_until(parser, TEXT("{}"));
    else if (!parse_hole(parser, part->source))
        return false;
    part->written.size -= parser->rest.size;
    return true;
}

bool template_compile(struct text written, struct scopes *scopes, struct arena *arena,
                      struct text_template *form, struct error *error)
{
    const struct text own = arena_text(arena, written);
    struct parser parser = {
        .rest = own, .scopes = scopes, .arena = arena, .form = form, .error = error};
    *form = (struct text_template){.written = own, .is_constant = true};
    for (struct template_part **end = &form->parts; parser.rest.size > 0; end = &(*end)->next) {
        *end = arena_alloc(arena, 1, sizeof(**end));
        if (!parse_part(&parser, *end))
            return false;
    }
    return true;
}
