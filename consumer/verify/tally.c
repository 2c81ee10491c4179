#include "verify/tally.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/json/children.h"
#include "common/json/write.h"
#include "common/os/terminal.h"

static const char *const names[DIFFERENCE_COUNT] = {"same", "missing", "extra", "changed", "newer"};

struct buffer *tally_add(struct tally *tally, enum difference kind, struct text id, bool once)
{
    struct tally_row *row = &tally->rows[kind];
    assert(tally->max_examples > 0);
    if (row->count++ == 0)
        row->examples = memory_zeroed(tally->max_examples, sizeof(*row->examples));
    struct differing *examples = row->examples;
    size_t at = row->example_count; /* Most ids sort after all the examples. */
    while (at > 0 && text_compare(id, buffer_text(&examples[at - 1].id)) < 0)
        at--;
    if (at == tally->max_examples ||
        (once && at > 0 && text_equal(id, buffer_text(&examples[at - 1].id))))
        return NULL;
    row->example_count += row->example_count < tally->max_examples;
    struct differing spare = examples[row->example_count - 1];
    memmove(examples + at + 1, examples + at, (row->example_count - 1 - at) * sizeof(spare));
    spare.id.size = spare.fields.size = 0;
    buffer_append(&spare.id, id);
    examples[at] = spare;
    return &examples[at].fields;
}

int64_t tally_sum(const struct tally *tally)
{
    int64_t sum = 0;
    for (size_t kind = 0; kind < DIFFERENCE_COUNT; kind++)
        sum += tally->rows[kind].count;
    return sum;
}

void tally_clear(struct tally *tally)
{
    for (struct tally_row *row = tally->rows; row < tally->rows + DIFFERENCE_COUNT; row++) {
        for (size_t i = 0; i < row->example_count; i++) {
            buffer_free(&row->examples[i].id);
            buffer_free(&row->examples[i].fields);
        }
        free(row->examples);
        *row = (struct tally_row){0};
    }
}

static void write_json_examples(const struct tally_row *row, enum difference kind,
                                struct buffer *out)
{
    json_write_raw_member(out, names[kind], TEXT("["));
    for (size_t i = 0; i < row->example_count; i++) {
        const struct text fields = buffer_text(&row->examples[i].fields);
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_string_member(out, "id", buffer_text(&row->examples[i].id));
        if (kind >= DIFFERENCE_CHANGED)
            json_write_raw_member(out, "fields", fields.size > 0 ? fields : TEXT("[]"));
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

void tally_write_json(const struct tally *tally, enum difference last, struct buffer *out)
{
    for (enum difference kind = DIFFERENCE_MISSING; kind <= last; kind++)
        json_write_integer_member(out, names[kind], tally->rows[kind].count);
    json_write_raw_member(out, "examples", TEXT("{"));
    for (enum difference kind = DIFFERENCE_MISSING; kind <= last; kind++)
        write_json_examples(&tally->rows[kind], kind, out);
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

void tally_write_text(const struct tally *tally, enum difference last, const char *a, const char *b,
                      struct buffer *out)
{
    for (enum difference kind = DIFFERENCE_MISSING; kind <= last; kind++) {
        const struct tally_row *row = &tally->rows[kind];
        buffer_format(out, "%s: %" PRId64, names[kind], row->count);
        if (row->count > 0 && kind != DIFFERENCE_CHANGED)
            buffer_format(out, " (%s in %s)",
                          kind == DIFFERENCE_NEWER ? "a later change or version" : "only",
                          kind == DIFFERENCE_MISSING ? a : b);
        buffer_append_byte(out, '\n');
        for (size_t i = 0; i < row->example_count; i++)
            write_text_example(&row->examples[i], out);
        if (row->count > (int64_t)row->example_count)
            buffer_format(out, "  and %" PRId64 " more\n",
                          row->count - (int64_t)row->example_count);
    }
}
