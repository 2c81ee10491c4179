#include <stdio.h>

#include "broker/consume/dead_letters.h"
#include "broker/publish/parked.h"
#include "commands/command.h"
#include "commands/envelope.h"
#include "common/os/terminal.h"
#include "model/plan.h"

#define BODY_PREVIEW 200

static void print_json(void *walk, const struct message *message)
{
    struct buffer out = {0};
    envelope_write(&out, ((const struct dead_walk *)walk)->queue->name, message);
    command_print(&out);
}

static void append_attribute(struct buffer *out, const char *label, const struct message *message,
                             enum attribute_kind kind, const char *name)
{
    buffer_append(out, text_of(label));
    terminal_append_plain(out, message_attribute(message, kind, text_of(name)).value);
}

static void print_text(void *walk, const struct message *message)
{
    struct buffer out = {0};
    struct text body = message_body(message);
    body.size = SMALLER(body.size, BODY_PREVIEW);
    append_attribute(&out, "", message, ATTRIBUTE_HEADER, PARKED_TIME);
    buffer_format(&out, "  %s", ((const struct dead_walk *)walk)->queue->name);
    append_attribute(&out, "  ", message, ATTRIBUTE_HEADER, PARKED_REASON);
    append_attribute(&out, "\n  error: ", message, ATTRIBUTE_HEADER, PARKED_ERROR);
    append_attribute(&out, "\n  key:   ", message, ATTRIBUTE_ROUTE, "routing_key");
    buffer_append(&out, TEXT("\n  body:  "));
    terminal_append_plain(&out, body);
    buffer_append(&out, body.size < message->body_size ? TEXT("...\n") : TEXT("\n"));
    command_print(&out);
}

static bool ask_to_purge(const struct dead_walk *walk, struct error *error)
{
    char answer[16] = "";
    fputs("Delete for good ", stderr);
    if (walk->limit != SIZE_MAX)
        fprintf(stderr, "up to %zu of ", walk->limit);
    fprintf(stderr, "the messages parked%s%s in", walk->reason ? " as " : "",
            walk->reason ? walk->reason : "");
    for (size_t i = 0; i < walk->settings->queue_count; i++)
        fprintf(stderr, "%s %s", i > 0 ? "," : "", walk->settings->queues[i].dead_queue);
    fputs("? [y/N] ", stderr);
    if (fgets(answer, sizeof(answer), stdin) == NULL)
        fputc('\n', stderr);
    const struct text word = text_trim(text_of(answer));
    return text_is_any_case(word, "y") || text_is_any_case(word, "yes") ||
           FAIL(error, "nothing was purged; answer y, or give --yes");
}

/* A misspelt one would look like an empty queue. */
static bool check_reason(const char *given, struct error *error)
{
    if (given == NULL)
        return true;
    error_set(error, "--reason: expected one of");
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        if (strcmp(given, reason_name(reason)) == 0)
            return true;
        error_set(error, "%s %s", error->text, reason_name(reason));
    }
    return false;
}

static bool read_walk(struct invocation *invocation, struct dead_walk *walk, struct error *error)
{
    const struct text verb =
        text_of(invocation->operand_count > 0 ? invocation->operands[0] : NULL);
    const bool json = invocation_option(invocation, "json") != NULL;
    *walk = (struct dead_walk){
        .settings = &invocation->settings,
        .reason = invocation_option(invocation, "reason"),
        .limit = SIZE_MAX,
        .fate = text_is(verb, "replay")  ? DEAD_REPLAY
                : text_is(verb, "purge") ? DEAD_PURGE
                                         : DEAD_KEEP,
        .context = walk,
    };
    if (text_is(verb, "list"))
        walk->visit = json ? print_json : print_text;
    else if (walk->fate == DEAD_KEEP)
        return FAIL(error, "expected 'dead list', 'dead replay' or 'dead purge'");
    else if (json)
        return FAIL(error, "--json is for 'dead list'");
    return check_reason(walk->reason, error) &&
           invocation_count(invocation, "limit", &walk->limit, error) &&
           invocation_load(invocation, NEED_BROKER | NEED_QUEUE, error);
}

static enum exit_status run(struct invocation *invocation, struct error *error)
{
    struct dead_walk walk;
    if (!read_walk(invocation, &walk, error))
        return EXIT_USAGE;
    if (walk.fate == DEAD_PURGE && invocation_option(invocation, "yes") == NULL &&
        !ask_to_purge(&walk, error))
        return EXIT_FAILED;

    size_t total = 0;
    bool good = true;
    for (size_t i = 0; good && walk.limit > 0 && i < walk.settings->queue_count; i++) {
        size_t count;
        walk.queue = &walk.settings->queues[i];
        good = dead_letters_walk(&walk, &count, error);
        walk.limit -= count;
        total += count;
    }
    if (walk.fate != DEAD_KEEP)
        printf("%s %zu message%s\n", walk.fate == DEAD_REPLAY ? "replayed" : "purged", total,
               total == 1 ? "" : "s");
    else if (good && total == 0 && walk.visit == print_text)
        fputs("no parked messages\n", stderr);
    return good ? EXIT_DONE : EXIT_FAILED;
}

const struct command dead_command = {
    .name = "dead",
    .synopsis = "list|replay|purge [--reason CODE] [--limit N] [OPTIONS]",
    .summary = "list, replay or purge parked messages",
    .details = "list shows parked messages, oldest first, and leaves them as they are. replay "
               "sends them back\n"
               "to their own queue, where one can overwrite a newer document. purge deletes them.",
    .options =
        (const struct option_spec[]){
            {"reason", "CODE", "only those parked for this reason, such as refused", NULL},
            {"limit", "N", "at most this many", NULL},
            {"json", NULL, "list: a line of JSON for each, with its whole body", NULL},
            {"yes", NULL, "purge: do not ask", NULL},
            {0},
        },
    .max_operands = 1,
    .run = run,
};
