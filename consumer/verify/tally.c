#include "verify/tally.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/write.h"
#include "common/os/terminal.h"

/* How many examples sort before the id, or have it. Most ids sort after all. */
static size_t count_up_to(const struct tally *found, struct text id)
{
    size_t count = found->example_count;
    while (count > 0 && text_compare(id, buffer_text(&found->examples[count - 1].id)) < 0)
        count--;
    return count;
}

bool tally_has_example(const struct tally *found, struct text id)
{
    const size_t count = count_up_to(found, id);
    return count > 0 && text_equal(id, buffer_text(&found->examples[count - 1].id));
}

struct buffer *tally_add_example(struct tally *found, size_t limit, struct text id,
                                 struct text fields)
{
    assert(limit > 0 && found->example_count <= limit);
    if (found->examples == NULL)
        found->examples = memory_zeroed(limit, sizeof(*found->examples));
    struct differing *examples = found->examples;
    const size_t at = count_up_to(found, id);
    if (at == limit)
        return NULL;
    found->example_count += found->example_count < limit;
    struct differing spare = examples[found->example_count - 1];
    memmove(examples + at + 1, examples + at, (found->example_count - 1 - at) * sizeof(spare));
    spare.id.size = spare.fields.size = 0;
    buffer_append(&spare.id, id);
    buffer_append(&spare.fields, fields);
    examples[at] = spare;
    return &examples[at].fields;
}

void tally_free(struct tally *found)
{
    for (size_t i = 0; i < found->example_count; i++) {
        buffer_free(&found->examples[i].id);
        buffer_free(&found->examples[i].fields);
    }
    free(found->examples);
    *found = (struct tally){0};
}

static const char *difference_name(enum difference kind)
{
    static const char *const names[DIFFERENCE_COUNT] = {"same", "missing", "extra", "changed",
                                                        "newer"};
    return names[kind];
}

static void write_json_examples(const struct tally *found, enum difference kind, struct buffer *out)
{
    json_write_raw_member(out, difference_name(kind), TEXT("["));
    for (size_t i = 0; i < found->example_count; i++) {
        const struct text fields = buffer_text(&found->examples[i].fields);
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_string_member(out, "id", buffer_text(&found->examples[i].id));
        if (kind >= DIFFERENCE_CHANGED)
            json_write_raw_member(out, "fields", fields.size > 0 ? fields : TEXT("[]"));
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

void tally_write_json(const struct tally *all, enum difference last, struct buffer *out)
{
    for (enum difference kind = DIFFERENCE_MISSING; kind <= last; kind++)
        json_write_integer_member(out, difference_name(kind), all[kind].count);
    json_write_raw_member(out, "examples", TEXT("{"));
    for (enum difference kind = DIFFERENCE_MISSING; kind <= last; kind++)
        write_json_examples(&all[kind], kind, out);
    buffer_append_byte(out, '}');
}

static void write_text_example(const struct differing *example, struct buffer *out)
{
    const struct json_children fields = json_list_children(
        (struct json_value){.type = example->fields.size > 0 ? JSON_ARRAY : JSON_ABSENT,
                            .raw = buffer_text(&example->fields)});
    struct buffer scratch = {0};
    buffer_append(out, TEXT("  "));
    terminal_append_plain(out, buffer_text(&example->id));
    for (size_t i = 0; i < fields.count; i++) {
        buffer_append(out, i > 0 ? TEXT(", ") : TEXT("  ("));
        terminal_append_plain(out, json_text(fields.items[i].value, &scratch));
    }
    buffer_append(out, fields.count > 0 ? TEXT(")\n") : TEXT("\n"));
    buffer_free(&scratch);
    free(fields.items);
}

void tally_write_text(const struct tally *all, enum difference last, const char *a, const char *b,
                      struct buffer *out)
{
    for (enum difference kind = DIFFERENCE_MISSING; kind <= last; kind++) {
        const struct tally *found = &all[kind];
        buffer_format(out, "%s: %" PRId64, difference_name(kind), found->count);
        if (found->count > 0 && kind != DIFFERENCE_CHANGED)
            buffer_format(out, " (%s in %s)",
                          kind == DIFFERENCE_NEWER ? "a higher version" : "only",
                          kind == DIFFERENCE_MISSING ? a : b);
        buffer_append_byte(out, '\n');
        for (size_t i = 0; i < found->example_count; i++)
            write_text_example(&found->examples[i], out);
        if (found->count > (int64_t)found->example_count)
            buffer_format(out, "  and %" PRId64 " more\n",
                          found->count - (int64_t)found->example_count);
    }
}
