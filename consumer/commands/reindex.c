#include <string.h>

#include "commands/command.h"
#include "commands/input.h"
#include "commands/source_options.h"
#include "engine/declared.h"
#include "reindex/rebuild.h"
#include "reindex/report.h"
#include "settings/declarations.h"

#define BEGIN_OPTIONS "definition no-live async-translog replace-index "
#define LOAD_OPTIONS                                                                               \
    "from from-config wait-timeout total idle header property routing-key envelope lines whole "
#define FINISH_OPTIONS "replace-index max-parked max-shrink keep hold-timeout "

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
    {.name = "rollback", .options = "to", .goal = GOAL_ROLLBACK},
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

static bool read_definition(struct invocation *invocation, struct text *definition,
                            struct error *error)
{
    const char *path = invocation_option(invocation, "definition");
    *definition = TEXT("");
    return path == NULL || declarations_read_file(path, &invocation->arena, definition, error) ||
           FAIL_IN(error, "--definition");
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

static bool check_engine(const struct invocation *invocation, const struct rebuild_options *options,
                         struct error *error)
{
    const struct engine *engine = engine_of(invocation->settings.sink.engine);
    return !options->async_translog || engine->has_translog ||
           FAIL(error, "--async-translog is not for %s", engine->choice.title);
}

static bool read_options(struct invocation *invocation, const struct verb *verb,
                         struct rebuild_options *options, struct error *error)
{
    const bool begins = text_is_among(TEXT("no-live"), verb->options);
    options->shared.source.command =
        invocation->operand_count > 1 ? &invocation->operands[1] : NULL;
    options->async_translog = invocation_option(invocation, "async-translog") != NULL;
    options->replace_index = invocation_option(invocation, "replace-index") != NULL;
    options->to = invocation_option(invocation, "to");
    options->max_shrink = 10;
    options->keep = 2;
    return source_options_read(invocation, &options->shared, error) &&
           source_options_read_number(invocation, "max-shrink", MAX_PERCENT, &options->max_shrink,
                                      error) &&
           source_options_read_number(invocation, "keep", MAX_COUNT, &options->keep, error) &&
           read_definition(invocation, &options->definition, error) &&
           source_options_load_settings(invocation, begins, &options->shared, error) &&
           check_engine(invocation, options, error) &&
           choose_declaration(invocation, options, error);
}

static enum exit_status perform(const struct invocation *invocation, const struct verb *verb,
                                const struct rebuild_options *options, struct error *error)
{
    struct runtime runtime = source_options_make_runtime(invocation, &options->shared);
    struct rebuild rebuild = {.runtime = &runtime, .options = options, .lock.runtime = &runtime};
    struct buffer out = {0};
    enum exit_status status = EXIT_USAGE;
    if (runtime_open(&runtime, error)) {
        const bool good = verb->instead != NULL ? verb->instead(&rebuild, error)
                                                : rebuild_pursue(&rebuild, verb->goal, error);
        status = good ? EXIT_DONE : EXIT_FAILED;
    }
    if (status == EXIT_DONE)
        report_write(&rebuild.record,
                     options->if_changed ? &(bool){!rebuild.course.unchanged} : NULL,
                     invocation_option(invocation, "json") != NULL, &out);
    command_print(&out);
    lock_release(&rebuild.lock);
    runtime_close(&runtime);
    return status;
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    const struct verb *verb = find_verb(invocation, error);
    struct input input = {0};
    struct rebuild_options options = {.shared.source.feed = input_make_feed(&input)};
    enum exit_status status = EXIT_USAGE;
    if (verb != NULL && check_usage(invocation, verb, error) &&
        input_prepare(&input, invocation, error) && read_options(invocation, verb, &options, error))
        status = perform(invocation, verb, &options, error);
    input_close(&input);
    return status;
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
        "abort gives a rebuild up, and rollback brings the old index back.\n"
        "The new index is like the live one, or as mapping.definition declares it.\n"
        "Give it the settings that 'bulkhop run' has, and --index if they name several.",
    .options =
        (const struct option_spec[]){
            {"definition", "FILE", "begin: the new index's settings and mappings, as JSON", NULL},
            {"if-changed", NULL, "run: do nothing if the live index matches its definition", NULL},
            {"no-live", NULL, "begin: nothing writes to the index meanwhile", NULL},
            {"async-translog", NULL, "begin: load faster; a shard's restart fails the run", NULL},
            {"from", "SOURCE", "load: " SOURCE_FORMS, NULL},
            {"from-config", "FILE", "load: read index:NAME from the sink of these settings", NULL},
            {"wait-timeout", "DURATION",
             "load: how long index:NAME may take to get what is queued (10m)", NULL},
            {"total", "N", "load: fail unless at least this many messages come", NULL},
            {"idle", "DURATION", "load: a queue or stream has ended after this silence (5s)", NULL},
            INPUT_OPTIONS,
            {"replace-index", NULL, "finish: delete a concrete index, to make its name an alias",
             NULL},
            {"max-parked", "N", "finish: swap despite this many parked messages (0)", NULL},
            {"max-shrink", "PERCENT", "finish: swap despite this many fewer documents (10)", NULL},
            {"hold-timeout", "DURATION", "finish: hold the live consumers at most this long (30s)",
             NULL},
            {"keep", "N", "finish: keep this many old indexes (2)", NULL},
            {"to", "INDEX", "rollback: this old index, not the latest", NULL},
            {"json", NULL, "print the run's state as one JSON object", NULL},
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
