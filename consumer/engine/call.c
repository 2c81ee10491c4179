#include "engine/call.h"

#include <assert.h>
#include <stdlib.h>

#include "aws/replies.h"

/* A request that keeps timing out may do better in halves, as one that is throttled does. */
static void end_in_doubt(struct call *call, const struct engine_reply *reply)
{
    const struct doubt_listener *doubts = &call->job.doubts;
    if (doubts->on_unanswered != NULL)
        doubts->on_unanswered(doubts->context);
    call_end_as(call, (struct verdict){.kind = reply->timed_out ? VERDICT_THROTTLED : VERDICT_RETRY,
                                       .error = reply->failure.words});
}

static void on_overdue(void *context)
{
    const struct doubt_listener *doubts = &((const struct call *)context)->job.doubts;
    doubts->on_overdue(doubts->context);
}

static void on_reply(void *context, const struct engine_reply *reply)
{
    struct call *call = context;
    call_step_fn *step = call->next_step;
    const bool is_doubtful = call->is_writing && reply->in_doubt;
    call->next_step = NULL;
    call->is_writing = false;
    call->retry_after = reply->retry_after;
    if (reply->withheld)
        call_end_as(call, classify_as(VERDICT_UNSENT, "the lease ran out"));
    else if (is_doubtful)
        end_in_doubt(call, reply);
    else
        step(call, reply);
}

void call_send(struct call *call, struct engine_request request, call_step_fn *next_step)
{
    assert(call->next_step == NULL);
    call->next_step = next_step;
    client_send(call->sink->client, request, on_reply, call);
}

void call_send_guarded(struct call *call, struct engine_request request, call_step_fn *next_step)
{
    assert(call->verdicts != NULL && request.body.size > 0); /* A guard stops only a body. */
    request.guard =
        (struct http_guard){.allows = call->job.guard.allows, .context = call->job.guard.context};
    request.on_overdue = call->job.doubts.on_overdue != NULL ? on_overdue : NULL;
    call->is_writing = true;
    call_send(call, request, next_step);
}

/* Reading is never a message's fault, unless the message's document is too large for a reply. */
struct verdict call_classify_read(struct call *call, const struct engine_reply *reply)
{
    const int status = reply->status;
    if (reply->ok)
        return classify_as(VERDICT_RETRY, "the engine's reply is incomplete");
    /* A key that AWS no longer takes lacks no right, and is about to be replaced. */
    const bool is_forbidden = status == 403 && !aws_blames_key(reply->body);
    return (struct verdict){.kind = reply->too_large || status == 413   ? VERDICT_TOO_LARGE
                                    : status == 429 || reply->timed_out ? VERDICT_THROTTLED
                                    : status == 400 || is_forbidden     ? VERDICT_INDEX_DOWN
                                                                        : VERDICT_RETRY,
                            .error = text_of(arena_string(&call->arena, reply->failure.words)),
                            .is_forbidden = is_forbidden,
                            .retry_after = reply->retry_after};
}

void call_report(struct call *call, size_t position, const struct stored *stored)
{
    assert(position < call->job.count && call->verdicts[position].kind == VERDICT_UNSET);
    call->verdicts[position] = classify_as(VERDICT_STORED, "");
    call->job.on_found(call->job.operations[position], stored);
}

void call_free(struct call *call)
{
    list_remove(&call->link);
    arena_free(&call->arena);
    free(call);
}

void call_end(struct call *call)
{
    if (call->job.on_found == NULL) /* Each failure of a lookup has its own. */
        call->verdicts[0].retry_after = call->retry_after;
    call->job.done(call->job.context, call->verdicts);
    call_free(call);
}

void call_end_as(struct call *call, struct verdict verdict)
{
    for (size_t i = 0; i < LARGER(call->job.count, 1); i++)
        if (call->verdicts[i].kind == VERDICT_UNSET)
            call->verdicts[i] = verdict;
    call_end(call);
}

void call_end_search(struct call *call, struct verdict verdict)
{
    call->search.done(call->search.context, &verdict);
    call_free(call);
}

void call_end_creation(struct call *call, bool made, bool is_alias)
{
    const struct index_job *job = &call->creation;
    if (made)
        LOG(call->sink->log, LOG_INFO, "index created", FIELD_STRING("name", job->index),
            FIELD_STRING("definition", job->declaration->path));
    job->done(job->context, classify_as(VERDICT_STORED, ""),
              (struct index_sight){.was_missing = made, .is_alias = is_alias});
    call_free(call);
}

/* Credentials may allow writes and no more, so only an engine that is away fails the look. */
void call_end_look(struct call *call, const struct engine_reply *reply, struct index_sight sight)
{
    if ((engine_error_is_transient(&reply->failure) && !reply->too_large) || reply->status == 401) {
        call_fail_creation(call, VERDICT_RETRY, reply->failure.words);
        return;
    }
    sight.is_hidden |= !reply->ok && !sight.was_missing;
    call->creation.done(call->creation.context, classify_as(VERDICT_STORED, ""), sight);
    call_free(call);
}

void call_fail_creation(struct call *call, enum verdict_kind kind, struct text words)
{
    const struct index_job *job = &call->creation;
    assert(verdict_is_retry(kind)); /* A missing index is never a message's fault. */
    if (kind == VERDICT_INDEX_DOWN)
        words = text_of(arena_format(&call->arena, "cannot create %s from %s: %.*s", job->index,
                                     job->declaration->path, (int)words.size, words.data));
    job->done(job->context,
              (struct verdict){.kind = kind, .error = words, .retry_after = call->retry_after},
              (struct index_sight){0});
    call_free(call);
}

void call_fail_creation_by(struct call *call, const struct engine_reply *reply)
{
    const int status = reply->status;
    const bool is_about_index = status == 400 || status == 403 || status == 413 || status == 500;
    call_fail_creation(call, is_about_index ? VERDICT_INDEX_DOWN : VERDICT_RETRY,
                       reply->ok ? TEXT("the engine's reply is not the one asked for")
                                 : reply->failure.words);
}
