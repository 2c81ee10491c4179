#include <inttypes.h>

#include "commands/command.h"
#include "common/json/write.h"
#include "common/os/clock.h"
#include "common/os/terminal.h"
#include "engine/scan.h"
#include "verify/comparison.h"
#include "verify/fields.h"

#define DEFAULT_EXAMPLES 10
#define MAX_EXAMPLES 10000
#define MAX_SORTED ((size_t)12 << 20)
#define PATIENCE (30 * SECOND)

struct diff {
    struct scan a, b; /* It owns their clients. */
    const char *a_title;
    struct strings ignored;
    struct buffer trimmed; /* A document without those fields. */
    struct digester *digester;
    struct comparison comparison;
    struct progress progress;
    struct partitions *filling;
};

static const char *const difference_names[] = {
    [DIFFERENCE_MISSING] = "missing",
    [DIFFERENCE_EXTRA] = "extra",
    [DIFFERENCE_CHANGED] = "changed",
};

static bool add_document(void *context, const struct scanned *scanned, struct error *error)
{
    struct diff *diff = context;
    struct digest digest;
    progress_show(&diff->progress, diff->a.seen + diff->b.seen, diff->a.total + diff->b.total);
    return (digest_take(diff->digester,
                        fields_omit(scanned->document, diff->ignored, &diff->trimmed), &digest) ||
            FAIL(error, "a document is not JSON")) &&
           partitions_add(diff->filling, scanned->id, &digest, error);
}

static void forget_documents(void *diff)
{
    partitions_clear(((struct diff *)diff)->filling);
}

static bool read_index(struct diff *diff, struct scan *scan, struct partitions *into,
                       struct error *error)
{
    diff->filling = into;
    return scan_read(scan, &(struct scan_visitor){add_document, forget_documents, diff}, error);
}

static bool compare(struct diff *diff, const struct log *log, struct error *error)
{
    if (!scan_open(&diff->a, error) || !scan_open(&diff->b, error))
        return false;
    /* A wrong URL fails at once, but work that has begun is worth a wait. */
    sync_client_set_patience(diff->a.client, PATIENCE);
    sync_client_set_patience(diff->b.client, PATIENCE);
    progress_begin(&diff->progress, log, "reading");
    bool good = read_index(diff, &diff->a, &diff->comparison.a, error) &&
                read_index(diff, &diff->b, &diff->comparison.b, error);
    progress_end(&diff->progress);

    progress_begin(&diff->progress, log, "comparing");
    good = good &&
           comparison_run(&diff->comparison, &diff->progress, diff->a.seen + diff->b.seen, error);
    progress_end(&diff->progress);
    return good;
}

static struct text fetch(struct diff *diff, struct scan *scan, struct text id)
{
    const struct text document = scan_fetch(scan, id);
    return document.size > 0 ? fields_omit(document, diff->ignored, &diff->trimmed) : document;
}

/* Only digests were kept, so this fetches both documents again. It visits nothing if it cannot. */
static void visit_changed_fields(struct diff *diff, struct text id, fields_visit_fn *visit,
                                 struct buffer *out)
{
    struct buffer a = {0};
    buffer_append(&a, fetch(diff, &diff->a, id));
    const struct text b = a.size > 0 ? fetch(diff, &diff->b, id) : TEXT("");
    if (b.size > 0)
        fields_compare(diff->digester, buffer_text(&a), b, visit, out);
    buffer_free(&a);
}

static void write_json_field(void *out, struct text name)
{
    json_write_separator(out);
    json_write_string(out, name);
}

static void write_json_examples(struct diff *diff, enum difference kind, struct buffer *out)
{
    const struct differences *found = &diff->comparison.differences[kind];
    json_write_raw_member(out, difference_names[kind], TEXT("["));
    for (size_t i = 0; i < found->example_count; i++) {
        const struct text id = buffer_text(&found->examples[i]);
        json_write_separator(out);
        buffer_append_byte(out, '{');
        json_write_string_member(out, "id", id);
        if (kind == DIFFERENCE_CHANGED) {
            json_write_raw_member(out, "fields", TEXT("["));
            visit_changed_fields(diff, id, write_json_field, out);
            buffer_append_byte(out, ']');
        }
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

static void write_json_index(const char *name, const struct scan *scan, struct buffer *out)
{
    json_write_raw_member(out, name, TEXT("{"));
    json_write_string_member(out, "index", text_of(scan->index));
    json_write_integer_member(out, "documents", scan->seen);
    buffer_append_byte(out, '}');
}

static void write_json(struct diff *diff, struct buffer *out)
{
    buffer_append_byte(out, '{');
    write_json_index("a", &diff->a, out);
    write_json_index("b", &diff->b, out);
    json_write_integer_member(out, "same", diff->comparison.same);
    for (enum difference kind = 0; kind < DIFFERENCE_COUNT; kind++)
        json_write_integer_member(out, difference_names[kind],
                                  diff->comparison.differences[kind].count);
    json_write_raw_member(out, "examples", TEXT("{"));
    for (enum difference kind = 0; kind < DIFFERENCE_COUNT; kind++)
        write_json_examples(diff, kind, out);
    buffer_append(out, TEXT("}}\n"));
}

static void write_text_field(void *context, struct text name)
{
    struct buffer *list = context;
    buffer_append(list, list->size > 0 ? TEXT(", ") : TEXT("  ("));
    terminal_append_plain(list, name);
}

static void write_text_examples(struct diff *diff, enum difference kind, struct buffer *out)
{
    const struct differences *found = &diff->comparison.differences[kind];
    for (size_t i = 0; i < found->example_count; i++) {
        const struct text id = buffer_text(&found->examples[i]);
        struct buffer fields = {0};
        if (kind == DIFFERENCE_CHANGED)
            visit_changed_fields(diff, id, write_text_field, &fields);
        buffer_append(out, TEXT("  "));
        terminal_append_plain(out, id);
        buffer_format(out, "%s%s\n", buffer_string(&fields), fields.size > 0 ? ")" : "");
        buffer_free(&fields);
    }
    if (found->count > (int64_t)found->example_count)
        buffer_format(out, "  and %" PRId64 " more\n",
                      found->count - (int64_t)found->example_count);
}

static void write_text(struct diff *diff, struct buffer *out)
{
    buffer_format(out, "documents: %" PRId64 " in %s, %" PRId64 " in %s\nsame: %" PRId64 "\n",
                  diff->a.seen, diff->a_title, diff->b.seen, diff->b.index, diff->comparison.same);
    for (enum difference kind = 0; kind < DIFFERENCE_COUNT; kind++) {
        const int64_t count = diff->comparison.differences[kind].count;
        buffer_format(out, "%s: %" PRId64, difference_names[kind], count);
        if (count > 0 && kind != DIFFERENCE_CHANGED)
            buffer_format(out, " (only in %s)",
                          kind == DIFFERENCE_MISSING ? diff->a_title : diff->b.index);
        buffer_append_byte(out, '\n');
        write_text_examples(diff, kind, out);
    }
}

/* In a URL these would lead elsewhere than to an index. */
static bool check_name(const char *name, struct error *error)
{
    return (name[0] != '\0' && !text_is_among(text_of(name), ". ..")) ||
           FAIL(error, "\"%s\" is not the name of an index", name);
}

static bool read_arguments(struct invocation *invocation, struct diff *diff, struct error *error)
{
    size_t *examples = &diff->comparison.max_examples;
    diff->ignored = invocation_values(invocation, "ignore");
    if (invocation->operand_count < 2)
        return FAIL(error, "expected two indexes: 'diff INDEX_A INDEX_B'");
    return check_name(invocation->operands[0], error) &&
           check_name(invocation->operands[1], error) &&
           invocation_count(invocation, "examples", examples, error) &&
           (*examples <= MAX_EXAMPLES || FAIL(error, "--examples: at most %d", MAX_EXAMPLES)) &&
           (fields_check_ignored(diff->ignored, error) || FAIL_IN(error, "--ignore")) &&
           invocation_load(invocation, NEED_SINK, error);
}

static enum exit_status report(struct diff *diff, bool as_json)
{
    struct buffer out = {0};
    (as_json ? write_json : write_text)(diff, &out);
    command_print(&out);
    return comparison_count_differences(&diff->comparison) == 0 ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_with(struct diff *diff, const struct invocation *invocation,
                                 struct error *error)
{
    const struct settings *settings = &invocation->settings;
    diff->digester = digester_create();

    enum exit_status status = EXIT_FAILED;
    if (compare(diff, &settings->log, error)) {
        error->text[0] = '\0'; /* A page that was tried again may have left words there. */
        status = report(diff, invocation_option(invocation, "json") != NULL);
    }
    comparison_free(&diff->comparison);
    buffer_free(&diff->trimmed);
    digester_destroy(diff->digester);
    return status;
}

static bool prepare_scans(struct invocation *invocation, struct diff *diff, struct error *error)
{
    const char *file = invocation_option(invocation, "from-config");
    const struct sink_settings *source = invocation_load_source(invocation, error);
    diff->a = (struct scan){.index = invocation->operands[0], .log = &invocation->settings.log};
    diff->b = (struct scan){.index = invocation->operands[1], .log = &invocation->settings.log};
    /* The two may well have the same name. */
    diff->a_title = file != NULL ? arena_format(&invocation->arena, "%s of %s", diff->a.index, file)
                                 : diff->a.index;
    return source != NULL &&
           (diff->b.client = sync_client_create(NULL, &invocation->settings.sink, error)) != NULL &&
           ((diff->a.client = sync_client_create(NULL, source, error)) != NULL ||
            FAIL_IN(error, "--from-config"));
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct diff diff = {.comparison = {.max_examples = DEFAULT_EXAMPLES, .max_sorted = MAX_SORTED}};
    if (!read_arguments(invocation, &diff, error))
        return EXIT_USAGE;
    const enum exit_status status =
        prepare_scans(invocation, &diff, error) ? run_with(&diff, invocation, error) : EXIT_USAGE;
    sync_client_destroy(diff.a.client);
    sync_client_destroy(diff.b.client);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .synopsis = "INDEX_A INDEX_B [--json] [--examples N] [OPTIONS]",
    .summary = "compare the documents of two indexes",
    .details = "Counts the documents that are missing (only in INDEX_A), extra (only in INDEX_B) "
               "or changed, and\n"
               "exits with 1 if there are any. Key order, white space and escapes do not count, "
               "and 1 equals 1.0.",
    .options =
        (const struct option_spec[]){
            {"json", NULL, "print one JSON object", NULL},
            {"examples", "N", "show this many ids of each kind (default 10)", NULL},
            {"ignore", "FIELD", "leave out a field, a glob or a /pointer; may be repeated", NULL},
            {"from-config", "FILE", "read INDEX_A from the sink of these settings", NULL},
            {0},
        },
    .max_operands = 2,
    .run = run,
};
