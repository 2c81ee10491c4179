#include <stdio.h>

#include "broker/consume/dead_letters.h"
#include "broker/publish/parked.h"
#include "commands/dead.h"
#include "common/os/printer.h"
#include "common/os/terminal.h"
#include "source/input.h"

#define BODY_PREVIEW 200

struct dead_job {
    struct dead_walk walk;
    struct dead_filter filter;
    struct census summary;
    struct dead_replay replay;
    bool json, is_replay;
    struct printer printer; /* The walk holds messages, and must keep up the heartbeats. */
    bool cannot_print;
    struct error print_error;
};

static bool choose(void *context, const struct message *message)
{
    struct dead_job *job = context;
    return dead_filter_chooses(&job->filter, message) && dead_replay_admits(&job->replay, message);
}

static const char *change_headers(void *job, const struct message *message, struct buffer *added)
{
    return dead_replay_change_headers(&((struct dead_job *)job)->replay, message, added);
}

static bool survey(void *job, const struct message *message)
{
    dead_replay_survey(&((struct dead_job *)job)->replay, message);
    return true;
}

static bool judge(void *job, const struct message *message)
{
    dead_replay_judge(&((struct dead_job *)job)->replay, message);
    return true;
}

static bool add_to_summary(void *job, const struct message *message)
{
    dead_summary_add(&((struct dead_job *)job)->summary, message);
    return true;
}

static bool print(struct dead_job *job, struct buffer *out)
{
    job->cannot_print = !printer_add(&job->printer, buffer_text(out), &job->print_error);
    buffer_free(out);
    return !job->cannot_print;
}

static bool print_json(void *job, const struct message *message)
{
    struct buffer out = {0};
    envelope_write_parked(&out, ((const struct dead_job *)job)->walk.queue->name, message);
    terminal_escape_json(&out);
    return print(job, &out);
}

static void append_field(struct buffer *out, const char *label, struct text value)
{
    buffer_append(out, text_of(label));
    terminal_append_plain(out, value);
}

static bool print_text(void *job, const struct message *message)
{
    struct buffer out = {0};
    const struct text index = message_header(message, PARKED_INDEX);
    const struct text id = message_header(message, PARKED_ID);
    struct text body = message_body(message);
    body.size = SMALLER(body.size, BODY_PREVIEW);
    append_field(&out, "", message_header(message, PARKED_TIME));
    buffer_format(&out, "  %s", ((const struct dead_job *)job)->walk.queue->name);
    append_field(&out, "  ", message_header(message, PARKED_REASON));
    append_field(&out, "\n  error: ", message_header(message, PARKED_ERROR));
    if (index.size > 0)
        append_field(&out, "\n  index: ", index);
    if (id.size > 0)
        append_field(&out, "\n  id:    ", id);
    append_field(&out, "\n  key:   ", message_route(message, "routing_key"));
    append_field(&out, "\n  body:  ", body);
    buffer_append(&out, body.size < message->body_size ? TEXT("...\n") : TEXT("\n"));
    return print(job, &out);
}

static bool ask_to_purge(const struct dead_job *job, struct error *error)
{
    const struct settings *settings = job->walk.settings;
    struct buffer question = {0};
    char answer[16] = "";
    buffer_append(&question, TEXT("Delete for good "));
    if (job->walk.limit != SIZE_MAX)
        buffer_format(&question, "up to %zu of ", job->walk.limit);
    buffer_append(&question, TEXT("the messages parked"));
    dead_filter_describe(&job->filter, &question);
    for (size_t i = 0; i < settings->queue_count; i++)
        buffer_format(&question, "%s %s", i > 0 ? "," : " in", settings->queues[i].dead_queue);
    fprintf(stderr, "%s? [y/N] ", buffer_string(&question));
    buffer_free(&question);
    if (fgets(answer, sizeof(answer), stdin) == NULL)
        fputc('\n', stderr);
    const struct text word = text_trim(text_of(answer));
    return text_is_any_case(word, "y") || text_is_any_case(word, "yes") ||
           FAIL(error, "nothing was purged; answer y, or give --yes");
}

static bool read_replay(struct invocation *invocation, struct dead_job *job, struct error *error)
{
    static const char *const options[] = {"allow-gaps", "force", "dry-run"};
    for (size_t i = 0; !job->is_replay && i < COUNT_OF(options); i++)
        if (invocation_option(invocation, options[i]) != NULL)
            return FAIL(error, "--%s is for 'dead replay'", options[i]);
    if (job->is_replay && !dead_replay_read(&job->replay, invocation, error))
        return false;
    if (job->replay.is_dry)
        job->walk.fate = DEAD_KEEP;
    return true;
}

static bool read_job(struct invocation *invocation, struct dead_job *job, struct error *error)
{
    struct dead_walk *walk = &job->walk;
    const struct text verb =
        text_of(invocation->operand_count > 0 ? invocation->operands[0] : NULL);
    job->json = invocation_option(invocation, "json") != NULL;
    job->is_replay = text_is(verb, "replay");
    *walk = (struct dead_walk){
        .settings = &invocation->settings,
        .limit = SIZE_MAX,
        .fate = job->is_replay           ? DEAD_REPLAY
                : text_is(verb, "purge") ? DEAD_PURGE
                                         : DEAD_KEEP,
        .chooses = choose,
        .change_headers = change_headers,
        .context = job,
    };
    if (text_is(verb, "list"))
        walk->visit = job->json ? print_json : print_text;
    else if (text_is(verb, "summary"))
        walk->visit = add_to_summary;
    else if (walk->fate == DEAD_KEEP)
        return FAIL(error, "expected 'dead list', 'dead summary', 'dead replay' or 'dead purge'");
    else if (job->json)
        return FAIL(error, "--json is for 'dead list' and 'dead summary'");
    return invocation_count(invocation, "limit", &walk->limit, error) &&
           dead_filter_read(&job->filter, invocation, walk->fate == DEAD_PURGE, error) &&
           read_replay(invocation, job, error);
}

/* Half a summary would pass for the whole, so a failure prints none. */
static void print_outcome(struct dead_job *job, size_t total, bool good)
{
    const struct dead_walk *walk = &job->walk;
    if (job->is_replay && (good || !job->replay.is_dry)) {
        dead_replay_print(&job->replay, total);
    } else if (walk->fate == DEAD_PURGE) {
        printf("purged %zu message%s\n", total, total == 1 ? "" : "s");
    } else if (good && walk->visit == add_to_summary) {
        struct buffer out = {0};
        dead_summary_write(&job->summary, job->json, &out);
        command_print(&out);
    }
    if (good && total == 0 && job->filter.passed_over > 0 && job->replay.stayed == 0 && !job->json)
        fprintf(stderr, "no parked messages fit; %zu do not\n", job->filter.passed_over);
    else if (good && total == 0 && walk->visit == print_text)
        fputs("no parked messages\n", stderr);
    if (job->filter.elsewhere > 0)
        LOG(&walk->settings->log, LOG_WARN, "left out the messages for other indexes than --index",
            FIELD_NUMBER("messages", job->filter.elsewhere));
    if (job->filter.spared > 0)
        LOG(&walk->settings->log, LOG_WARN,
            "kept the messages that name no index; to purge those, leave out --index",
            FIELD_NUMBER("messages", job->filter.spared));
    if (job->filter.nameless > 0)
        LOG(&walk->settings->log, LOG_WARN,
            "some messages name no id; to look into them, give the consumer's settings",
            FIELD_NUMBER("messages", job->filter.nameless));
}

/* A walk cannot wait for the journal, so a dry run reads that between two walks. What the first
 * has counted is forgotten. */
static bool prepare_replay(struct dead_job *job, struct error *error)
{
    struct dead_replay *replay = &job->replay;
    if (!dead_replay_use_queue(replay, job->walk.queue, error))
        return false;
    job->walk.visit = dead_replay_can_judge(replay) ? judge : NULL;
    if (job->walk.visit == NULL)
        return true;
    const struct dead_filter filter = job->filter;
    const size_t stayed = replay->stayed;
    struct dead_walk first = job->walk;
    first.visit = survey;
    const bool good =
        dead_letters_walk(&first, &(size_t){0}, error) && dead_replay_read_changes(replay, error);
    job->filter = filter;
    replay->stayed = stayed;
    return good;
}

static bool walk_queues(struct dead_job *job, struct error *error)
{
    struct dead_walk *walk = &job->walk;
    size_t total = 0;
    bool good = true;
    for (size_t i = 0; good && walk->limit > 0 && i < walk->settings->queue_count; i++) {
        size_t count = 0;
        walk->queue = &walk->settings->queues[i];
        good = dead_filter_use_queue(&job->filter, walk->settings, walk->queue, error) &&
               (!job->is_replay || prepare_replay(job, error)) &&
               dead_letters_walk(walk, &count, error) &&
               (!job->cannot_print || FAIL(error, "%s", job->print_error.text));
        walk->limit -= count;
        total += count;
    }
    good &= printer_finish(&job->printer, good ? error : &job->print_error);
    print_outcome(job, total, good);
    return good && dead_replay_conclude(&job->replay, error);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct dead_job job = {0};
    enum exit_status status = EXIT_USAGE;
    if (read_job(invocation, &job, error)) {
        const bool asks =
            job.walk.fate == DEAD_PURGE && invocation_option(invocation, "yes") == NULL;
        status = (!asks || ask_to_purge(&job, error)) && walk_queues(&job, error) ? EXIT_DONE
                                                                                  : EXIT_FAILED;
    }
    dead_filter_free(&job.filter);
    dead_replay_free(&job.replay);
    census_free(&job.summary);
    return status;
}

const struct command dead_command = {
    .name = "dead",
    .synopsis = "list|summary|replay|purge [OPTIONS]",
    .summary = "list, count, replay or purge parked messages",
    .details =
        "list shows parked messages, oldest first, and summary counts them by reason and kind\n"
        "of error. replay sends them back to their own queue, whose consumer drops those that a\n"
        "later change has replaced. If the journal may lack such a change, a message without a\n"
        "version stays, and replay exits 1. purge deletes them. Those that stay keep their order.\n"
        "--index chooses by index. All but purge also choose those that name none.",
    .options =
        (const struct option_spec[]){
            {"reason", "CODE", "only those parked for this reason, such as refused", NULL},
            {"error", "GLOB", "only those whose whole error fits; * stands for anything", NULL},
            {"id", "ID", "only those about this document; may be repeated", NULL},
            {"since", "TIME", "only those parked then or later: an ISO time, or an age like 2h",
             NULL},
            {"until", "TIME", "only those parked then or earlier", NULL},
            {"limit", "N", "at most this many", NULL},
            {"json", NULL, "list: a line of JSON for each, with its whole body; summary: one",
             NULL},
            {"dry-run", NULL, "replay: send nothing, and count what would happen", NULL},
            {"allow-gaps", NULL, "replay: send them even if the journal may lack a change", NULL},
            {"force", NULL, "replay: send them undated, to be written over any change", NULL},
            {"yes", NULL, "purge: do not ask", NULL},
            {0},
        },
    .max_operands = 1,
    .run = run,
};
