#include "engine/outline.h"

#include <stdlib.h>

#include "common/base/digest.h"
#include "common/json/write.h"

#define SHOWN_BYTES 120

static const char *format_scalar(struct arena *arena, struct json_value value)
{
    struct buffer quoted = {0};
    const struct text text = member_decode(value, arena);
    const bool is_bare = value.type != JSON_STRING || text_is_among(text, "true false") ||
                         (text.size > 0 && strspn(text.data, "-.0123456789") == text.size);
    if (is_bare)
        return text.data;
    json_write_string(&quoted, text);
    return arena_take(arena, &quoted);
}

/* For qsort, over strings or over structs whose first member is one. */
static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_MAX_DEPTH.
const char *outline_format(struct arena *arena, struct json_value value, bool is_set)
{
    const bool is_object = value.type == JSON_OBJECT;
    if (value.type < JSON_ARRAY)
        return format_scalar(arena, value);
    const struct member *members = members_list(arena, value.raw);
    const size_t count = members_count(members);
    const char **parts = (const char **)arena_alloc(arena, count + 1, sizeof(*parts));
    for (size_t i = 0; i < count; i++) {
        parts[i] = outline_format(arena, members[i].value, false);
        if (is_object)
            parts[i] = arena_format(arena, "\"%s\":%s", members[i].name, parts[i]);
    }
    if (is_object || is_set)
        qsort((void *)parts, count, sizeof(*parts), compare_strings);
    struct buffer joined = {0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !is_set || strcmp(parts[i - 1], parts[i]) != 0)
            buffer_format(&joined, i > 0 ? ",%s" : "%s", parts[i]);
    return arena_format(arena, is_object ? "{%s}" : "[%s]",
                        (const char *)arena_take(arena, &joined));
}

static const struct outline_entry *entries_of(const struct outline *outline)
{
    return (const void *)outline->entries.data;
}

static size_t count_of(const struct outline *outline)
{
    return outline->entries.size / sizeof(struct outline_entry);
}

void outline_add(struct outline *outline, const char *place, const char *value)
{
    const struct outline_entry entry = {.place = place, .value = value};
    buffer_append_item(&outline->entries, &entry, sizeof(entry));
}

void outline_sort(struct outline *outline)
{
    if (count_of(outline) > 0)
        qsort(outline->entries.data, count_of(outline), sizeof(struct outline_entry),
              compare_strings);
}

const char *outline_find(const struct outline *outline, const char *place)
{
    const struct outline_entry *entry =
        count_of(outline) == 0 ? NULL
                               : bsearch((const void *)&place, entries_of(outline),
                                         count_of(outline), sizeof(*entry), compare_strings);
    return entry != NULL ? entry->value : NULL;
}

bool outline_has_under(const struct outline *outline, const char *prefix)
{
    for (size_t i = 0; i < count_of(outline); i++)
        if (text_starts_with(text_of(entries_of(outline)[i].place), prefix))
            return true;
    return false;
}

void outline_append_digest(const struct outline *outline, struct buffer *out)
{
    struct buffer all = {0};
    for (size_t i = 0; i < count_of(outline); i++)
        buffer_format(&all, "%s\n%s\n", entries_of(outline)[i].place, entries_of(outline)[i].value);
    digest_append_sha256(out, buffer_text(&all));
    buffer_free(&all);
}

void outline_free(struct outline *outline)
{
    buffer_free(&outline->entries);
}

static void append_value(struct buffer *lines, const char *value)
{
    const struct text whole = text_of(value != NULL ? value : "not set");
    const size_t shown =
        text_utf8_prefix((struct text){whole.data, SMALLER(whole.size, SHOWN_BYTES)});
    buffer_format(lines, "%.*s%s", (int)shown, whole.data, shown < whole.size ? "..." : "");
}

void outline_compare(const struct outline *wanted, const struct outline *found,
                     outline_filter_fn *counts, const void *context, struct buffer *lines)
{
    const struct outline_entry *a = entries_of(wanted), *b = entries_of(found);
    for (size_t i = 0, j = 0; i < count_of(wanted) || j < count_of(found);) {
        const int order = i == count_of(wanted)  ? 1
                          : j == count_of(found) ? -1
                                                 : strcmp(a[i].place, b[j].place);
        struct outline_difference difference = {.place = order <= 0 ? a[i].place : b[j].place};
        difference.wanted = order <= 0 ? a[i++].value : NULL;
        difference.found = order >= 0 ? b[j++].value : NULL;
        if ((order == 0 && strcmp(difference.wanted, difference.found) == 0) ||
            (counts != NULL && !counts(context, &difference)))
            continue;
        buffer_format(lines, "%s is ", difference.place);
        append_value(lines, difference.wanted);
        buffer_append(lines, TEXT(" in the file, and "));
        append_value(lines, difference.found);
        buffer_append(lines, TEXT(" in the index\n"));
    }
}

bool outline_is_among(const char *text, const char *patterns)
{
    for (struct text rest = text_of(patterns); rest.size > 0;)
        if (text_matches(text_of(text), text_cut(&rest, ' ')))
            return true;
    return false;
}
