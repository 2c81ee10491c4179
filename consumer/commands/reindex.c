#include "commands/options.h"
#include "common/json/write.h"
#include "common/os/progress.h"
#include "engine/differences.h"
#include "reindex/rebuild.h"
#include "reindex/totals.h"
#include "settings/declarations.h"

#define BEGIN_OPTIONS "definition no-live async-translog replace-index "
#define LOAD_OPTIONS                                                                               \
    "from from-config complete wait-timeout total idle header property routing-key envelope "      \
    "lines whole as-of allow-gaps "
#define FINISH_OPTIONS "replace-index max-parked max-shrink keep hold-timeout allow-gaps "

static const struct verb {
    const char *name;
    const char *options;
    enum goal goal;
    bool (*instead)(struct rebuild *, struct error *); /* For one that changes no run's state. */
} verbs[] = {
    {.name = "run",
     .options = BEGIN_OPTIONS LOAD_OPTIONS FINISH_OPTIONS "if-changed",
     .goal = GOAL_RUN},
    {.name = "begin", .options = BEGIN_OPTIONS, .goal = GOAL_BEGIN},
    {.name = "load", .options = LOAD_OPTIONS, .instead = rebuild_load},
    {.name = "finish", .options = FINISH_OPTIONS, .goal = GOAL_FINISH},
    {.name = "status", .options = "", .instead = rebuild_read},
    {.name = "abort", .options = "", .goal = GOAL_ABORT},
    {.name = "rollback",
     .options = "to force allow-gaps no-live max-parked hold-timeout",
     .goal = GOAL_ROLLBACK},
};

static const struct verb *find_verb(const struct invocation *invocation, struct error *error)
{
    for (size_t i = 0; invocation->operand_count > 0 && i < COUNT_OF(verbs); i++)
        if (strcmp(invocation->operands[0], verbs[i].name) == 0)
            return &verbs[i];
    error_set(error,
              "expected run, begin, load, finish, status, abort or rollback after 'reindex'");
    return NULL;
}

/* An option that did nothing would look as if it had been obeyed. */
static bool check_usage(const struct invocation *invocation, const struct verb *verb,
                        struct error *error)
{
    const bool loads = text_is_among(TEXT("from"), verb->options);
    for (const struct option_spec *spec = reindex_command.options; spec->name != NULL; spec++)
        if (invocation_option(invocation, spec->name) != NULL && strcmp(spec->name, "json") != 0 &&
            !text_is_among(text_of(spec->name), verb->options))
            return FAIL(error, "--%s is not for 'reindex %s'", spec->name, verb->name);
    if (loads && invocation_option(invocation, "from") == NULL)
        return FAIL(error, "say where from: --from " SOURCE_FORMS);
    return invocation->operand_count == 1 + (loads ? invocation->trailing_count : 0) ||
           FAIL(error, "too many arguments%s", loads ? "; a COMMAND goes after --" : "");
}

/* --definition takes the place of a declared file, and is then as complete as that. */
static bool choose_declaration(const struct invocation *invocation, struct rebuild_options *options,
                               struct error *error)
{
    const struct sink_settings *sink = &invocation->settings.sink;
    const struct index_declaration *declared =
        declarations_find(sink, text_of(options->shared.index));
    const char *path = invocation_option(invocation, "definition");
    options->if_changed = invocation_option(invocation, "if-changed") != NULL;
    if (declared == NULL && !options->if_changed)
        return true;
    if (declared == NULL && path == NULL)
        return FAIL(error, "--if-changed has nothing to compare %s with; set mapping.definition",
                    options->shared.index);
    if (path == NULL)
        options->definition = declared->definition;
    options->declaration = (struct index_declaration){.name = options->shared.index,
                                                      .is_fixed = true,
                                                      .path = path != NULL ? path : declared->path,
                                                      .definition = options->definition};
    return engine_of(sink->engine)->declared->check(options->definition, error) ||
           FAIL_IN(error, "--definition");
}

static bool read_options(struct invocation *invocation, const struct verb *verb,
                         struct rebuild_options *options, struct error *error)
{
    const bool begins = text_is_among(TEXT("definition"), verb->options);
    const char *path = invocation_option(invocation, "definition");
    options->shared.source.command =
        invocation->operand_count > 1 ? &invocation->operands[1] : NULL;
    options->definition = TEXT("");
    options->async_translog = invocation_option(invocation, "async-translog") != NULL;
    options->replace_index = invocation_option(invocation, "replace-index") != NULL;
    options->force = invocation_option(invocation, "force") != NULL;
    options->to = invocation_option(invocation, "to");
    if (!options_read_source(invocation, &options->shared, error) ||
        !invocation_number(invocation, "max-shrink", MAX_PERCENT, &options->max_shrink, error) ||
        !invocation_number(invocation, "keep", MAX_COUNT, &options->keep, error))
        return false;
    if (path != NULL &&
        !declarations_read_file(path, &invocation->arena, &options->definition, error))
        return FAIL_IN(error, "--definition");
    if (!options_load_settings(invocation, begins, &options->shared, error))
        return false;
    const struct engine *engine = engine_of(invocation->settings.sink.engine);
    if (options->async_translog && !engine->has_translog)
        return FAIL(error, "--async-translog is not for %s", engine->choice.title);
    return choose_declaration(invocation, options, error);
}

struct report {
    bool json;
    struct buffer out;
};

/* What is empty is unknown: null in JSON, and left out for people. */
static void add(struct report *report, const char *name, struct text value, bool is_number)
{
    if (report->json && (is_number || value.size == 0))
        json_write_raw_member(&report->out, name, value.size > 0 ? value : TEXT("null"));
    else if (report->json)
        json_write_string_member(&report->out, name, value);
    else if (value.size > 0)
        buffer_format(&report->out, "%-13s %.*s\n", name, (int)value.size, value.data);
}

static void add_count(struct report *report, const char *name, int64_t count)
{
    struct buffer value = {0};
    if (count >= 0)
        buffer_append_integer(&value, count);
    add(report, name, buffer_text(&value), true);
    buffer_free(&value);
}

static void add_time(struct report *report, const char *name, int64_t wall)
{
    struct buffer value = {0};
    if (wall > 0)
        clock_append_iso8601(&value, wall);
    add(report, name, buffer_text(&value), false);
    buffer_free(&value);
}

static void print_report(const struct rebuild *rebuild, bool json)
{
    const struct record *record = &rebuild->record;
    struct report report = {.json = json};
    const struct totals totals = totals_loads(record);
    const bool any = record->state != RUN_NONE;
    buffer_append(&report.out, json ? TEXT("{") : TEXT(""));
    add(&report, "index", text_of(record->index), false);
    if (rebuild->options->if_changed)
        add(&report, "rebuilt", rebuild->course.unchanged ? TEXT("false") : TEXT("true"), true);
    add(&report, "id", text_of(record->id), false);
    add(&report, "state", text_of(run_state_name(record->state)), false);
    add(&report, "new_index", text_of(record->new_index), false);
    add_count(&report, "processed", any ? totals.processed : -1);
    add_count(&report, "parked",
              any ? totals.parked + record->parked_live + record->refused_carried : -1);
    add_count(&report, "carried", any ? record->carried : -1);
    add_count(&report, "total", totals.total > 0 ? totals.total : -1);
    add_count(&report, "rate",
              totals.loads > 0 ? progress_rate(totals.processed, totals.elapsed) : -1);
    add_count(&report, "seconds_left",
              record->state == RUN_LOADING
                  ? progress_seconds_left(totals.processed, totals.total, totals.elapsed)
                  : -1);
    add_time(&report, "began_at", record->began_at);
    add_time(&report, "ended_at", record->ended_at);
    add(&report, "error", text_of(record->error), false);
    if (json)
        strings_write_member(&report.out, "kept", &record->kept);
    for (size_t i = 0; !json && i < record->kept.count; i++)
        add(&report, "kept", text_of(record->kept.items[i]), false);
    buffer_append(&report.out, json ? TEXT("}\n") : TEXT(""));
    command_print(&report.out);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct verb *verb = find_verb(invocation, error);
    struct rebuild_options options = {.max_shrink = NOT_GIVEN, .keep = 2};
    struct runtime runtime;
    if (verb == NULL || !check_usage(invocation, verb, error) ||
        !read_options(invocation, verb, &options, error) ||
        !options_open_runtime(invocation, &options.shared, &runtime, error))
        return EXIT_USAGE;
    struct rebuild rebuild = {.runtime = &runtime, .options = &options, .lock.runtime = &runtime};
    const bool good = verb->instead != NULL ? verb->instead(&rebuild, error)
                                            : rebuild_pursue(&rebuild, verb->goal, error);
    if (good)
        print_report(&rebuild, invocation_option(invocation, "json") != NULL);
    lock_release(&rebuild.lock);
    runtime_close(&runtime);
    return good ? EXIT_DONE : EXIT_FAILED;
}

const struct command reindex_command = {
    .name = "reindex",
    .synopsis = "run|begin|load|finish|status|abort|rollback [OPTIONS] [-- COMMAND]",
    .summary = "rebuild an index beside the live one, and swap them",
    .details =
        "begin makes a new index, and has the broker copy every live change. load writes the\n"
        "republished documents to it, after starting COMMAND. finish applies the changes, checks "
        "the\n"
        "result, and swaps it in. run does all three. Any of them can be killed and run again.\n"
        "abort gives a rebuild up, and rollback brings the old index back, with the changes "
        "since.\n"
        "The new index is like the live one, or as mapping.definition declares it.\n"
        "Give it the settings that 'bulkhop run' has, and --index if they name several.",
    .options =
        (const struct option_spec[]){
            {"definition", "FILE", "begin: the new index's settings and mappings, as JSON", NULL},
            {"if-changed", NULL, "run: do nothing if the live index matches its definition", NULL},
            {"no-live", NULL, "begin, rollback: nothing writes to the index meanwhile", NULL},
            {"async-translog", NULL, "begin: load faster; a shard's restart fails the run", NULL},
            {"from", "SOURCE", "load: " SOURCE_FORMS, NULL},
            {"from-config", "FILE", "load: read index:NAME from the sink of these settings", NULL},
            {"as-of", "TIME", "load: when the export began; a change since then is kept", NULL},
            {"allow-gaps", NULL, "go on although the journal may lack some changes", NULL},
            {"wait-timeout", "DURATION", "load: wait at most this long for the live queues (10m)",
             NULL},
            {"complete", NULL, "load: the source has all of an index that others share", NULL},
            {"total", "N", "load: fail unless at least this many messages come", NULL},
            {"idle", "DURATION", "load: a queue or stream has ended after this silence (5s)", NULL},
            INPUT_OPTIONS,
            {"replace-index", NULL, "finish: delete a concrete index, to make its name an alias",
             NULL},
            {"max-parked", "N", "finish, rollback: swap despite this many parked (0)", NULL},
            {"max-shrink", "PERCENT", "finish: swap despite this many fewer documents (10)", NULL},
            {"hold-timeout", "DURATION",
             "finish, rollback: hold the consumers at most this long (30s)", NULL},
            {"keep", "N", "finish: keep this many old indexes (2)", NULL},
            {"to", "INDEX", "rollback: this old index, not the latest", NULL},
            {"force", NULL, "rollback: bring it back as it was, without the changes since", NULL},
            {"json", NULL, "print the run's state as one JSON object", NULL},
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
