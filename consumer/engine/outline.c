#include "engine/outline.h"

#include <stdlib.h>

#define SHOWN_BYTES 120

static const char *format_scalar(struct arena *arena, struct json_value value)
{
    const struct text text = member_decode(value, arena);
    const bool is_bare = value.type != JSON_STRING || text_is_among(text, "true false") ||
                         (text.size > 0 && strspn(text.data, "-.0123456789") == text.size);
    return is_bare ? text.data : member_quote(text, arena);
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

void outline_add(struct outline *outline, const char *place, const char *value)
{
    const struct outline_entry entry = {.place = place, .value = value};
    buffer_append_item(&outline->added, &entry, sizeof(entry));
}

void outline_sort(struct outline *outline)
{
    outline->count = outline->added.size / sizeof(*outline->entries);
    outline->entries = arena_take(outline->arena, &outline->added);
    qsort(outline->entries, outline->count, sizeof(*outline->entries), compare_strings);
}

const char *outline_find(const struct outline *outline, const char *place)
{
    const struct outline_entry *entry = bsearch((const void *)&place, outline->entries,
                                                outline->count, sizeof(*entry), compare_strings);
    return entry != NULL ? entry->value : NULL;
}

bool outline_has_under(const struct outline *outline, const char *prefix)
{
    for (size_t i = 0; i < outline->count; i++)
        if (text_starts_with(text_of(outline->entries[i].place), prefix))
            return true;
    return false;
}

static void append_value(struct buffer *lines, const char *value)
{
    const struct text whole = text_of(value != NULL ? value : "not set");
    const size_t shown = text_utf8_prefix(text_first(whole, SMALLER(whole.size, SHOWN_BYTES)));
    buffer_format(lines, "%.*s%s", (int)shown, whole.data, shown < whole.size ? "..." : "");
}

void outline_compare(const struct outline *wanted, const struct outline *found,
                     outline_filter_fn *counts, const void *context, struct buffer *lines)
{
    const struct outline_entry *a = wanted->entries, *b = found->entries;
    for (size_t i = 0, j = 0; i < wanted->count || j < found->count;) {
        const int order = i == wanted->count  ? 1
                          : j == found->count ? -1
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
