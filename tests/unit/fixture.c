#include "fixture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "engine/engine.h"
#include "unit.h"

static void hide_path(struct error *error, const char *path)
{
    const char *found = strstr(error->text, path);
    if (found != NULL)
        error_set(error, "%.*sFILE%s", (int)(found - error->text), error->text,
                  found + strlen(path));
}

bool fixture_settings(struct settings *settings, struct text source, const char *const *more,
                      unsigned needs, struct error *error)
{
    char path[] = "/tmp/bulkhop-unit-XXXXXX";
    const int fd = mkstemp(path);
    assert_int_equal(write(fd, source.data, source.size), source.size);
    close(fd);

    const char *environment[8] = {NULL};
    struct settings_flag flags[8];
    struct settings_sources sources = {path, environment, flags, 0, needs, engine_registry, false};
    for (size_t variables = 0; more != NULL && *more != NULL; more++) {
        struct text rest = text_of(*more);
        if (!text_is(text_cut(&rest, ' '), "--set")) {
            environment[variables++] = *more;
            continue;
        }
        const struct text name = text_cut(&rest, '=');
        flags[sources.flag_count++] = (struct settings_flag){"--set", name, rest.data};
    }
    error->text[0] = '\0';
    const bool good = settings_load(settings, &sources, error);
    hide_path(error, path);
    unlink(path);
    return good;
}

struct message *fixture_message(struct text body, const char *attributes)
{
    struct buffer list = {0}, value = {0};
    for (struct text rest = text_of(attributes); rest.size > 0;) {
        struct text written = text_cut(&rest, ' ');
        struct attribute attribute = {ATTRIBUTE_PROPERTY, text_cut(&written, '='),
                                      .type = JSON_STRING};
        if (text_starts_with(attribute.name, "header.")) {
            attribute.kind = ATTRIBUTE_HEADER;
            text_cut(&attribute.name, '.');
        } else if (text_is_among(attribute.name, "routing_key exchange")) {
            attribute.kind = ATTRIBUTE_ROUTE;
        }
        value.size = 0;
        for (size_t at = 0; at < written.size; at++)
            buffer_append_byte(&value, (char)(written.data[at] == '_' ? ' ' : written.data[at]));
        attribute.value = buffer_text(&value);
        attribute_append(&list, attribute);
    }
    struct message *message = message_create(buffer_text(&list), TEXT(""), body.size);
    text_copy(message_body_space(message), body);
    buffer_free(&list);
    buffer_free(&value);
    return message;
}

static void describe_text(struct buffer *out, const char *label, struct text text)
{
    if (text.size > 0) {
        buffer_append(out, text_of(label));
        buffer_append(out, text);
    }
}

static void describe_plan(const struct plan *plan, struct buffer *out)
{
    if (plan->reason != REASON_NONE)
        buffer_format(out, "park %s: %.*s", reason_name(plan->reason), (int)plan->error.size,
                      plan->error.data);
    else if (plan->count == 0)
        buffer_append(out, TEXT("skip"));
    for (size_t i = 0; i < plan->count; i++) {
        const struct operation *operation = &plan->operations[i];
        buffer_format(out, "%s%s", i > 0 ? " | " : "", operation_name(operation->kind));
        describe_text(out, " ", operation->index);
        describe_text(out, "/", operation->id);
        if (operation->versioned)
            buffer_format(out, " v%" PRId64, operation->version);
        describe_text(out, " routing=", operation->routing);
        describe_text(out, " pipeline=", operation->pipeline);
        if (operation->fetch != NULL)
            describe_text(out, " from ", operation->fetch->url);
        if (operation->version_field != NULL)
            buffer_format(out, " %s=%" PRId64, operation->version_field, operation->version);
        if (operation->group_field != NULL)
            buffer_format(out, " group %s=%" PRId64, operation->group_field, operation->version);
        if (operation->query != NULL) {
            describe_text(out, " where ", operation->query->fields);
            describe_text(out, " but ", operation->query->spared);
        }
        describe_text(out, " ", operation->document);
    }
}

const char *fixture_map(const char *source, struct text body, const char *attributes,
                        struct buffer *out)
{
    struct settings settings;
    struct error error;
    struct mapper *mapper = NULL;
    out->size = 0;
    if (fixture_settings(&settings, text_of(source), NULL, NEED_INDEX, &error))
        mapper = mapper_create(&settings.defaults.mapping, &settings.sink, &error);
    if (mapper != NULL) {
        struct message *message = fixture_message(body, attributes);
        struct plan *plan = mapper_map(mapper, message, 1767225600 * SECOND); /* 2026-01-01 */
        describe_plan(plan, out);
        free(plan);
        free(message);
        mapper_destroy(mapper);
    } else {
        buffer_format(out, "wrong settings: %s", error.text);
    }
    settings_free(&settings);
    return buffer_string(out);
}
