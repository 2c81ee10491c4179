/* Deletes the expired tombstones by a filter. The engine evaluates that in the task's turn, so a
 * tombstone that is raised meanwhile stays. The first sweep of an index makes the expiry
 * filterable. */
#include <inttypes.h>

#include "engine/meilisearch/parts.h"

struct sweep {
    const char *index;
    enum {
        DELETING,
        SETTING_UP,
        DELETING_AGAIN
    } step;
};

static void on_enqueued(struct call *call, const struct engine_reply *reply);

static void delete_expired(struct call *call)
{
    const struct sweep *sweep = call->state;
    struct engine_request request =
        request_make("POST", "/indexes/{}/documents/delete", sweep->index);
    buffer_format(&request.body, "{\"filter\":\"" EXPIRY_FIELD " < %" PRId64 "\"}",
                  call->search.operation->query->expired_at);
    call_send(call, request, on_enqueued);
}

static void make_filterable(struct call *call)
{
    struct sweep *sweep = call->state;
    const struct text settings = TEXT("{\"filterableAttributes\":[\"" EXPIRY_FIELD "\"]}");
    sweep->step = SETTING_UP;
    call_send(call, request_change_of_settings(sweep->index, settings), on_enqueued);
}

static bool on_news(void *context, const struct task_news *news)
{
    struct call *call = context;
    struct sweep *sweep = call->state;
    if (news->state == TASK_RUNNING)
        return true;
    if (news->state == TASK_SUCCEEDED && sweep->step == SETTING_UP) {
        sweep->step = DELETING_AGAIN;
        delete_expired(call);
    } else if (news->state == TASK_SUCCEEDED || engine_error_is(&news->failure, NO_SUCH_INDEX)) {
        call_end_search(call, classify_as(VERDICT_STORED, ""));
    } else if (sweep->step == DELETING &&
               engine_error_is(&news->failure, "invalid_document_filter")) {
        make_filterable(call);
    } else {
        call_end_search(call,
                        (struct verdict){.kind = news->state == TASK_FAILED ? VERDICT_INDEX_DOWN
                                                                            : VERDICT_RETRY,
                                         .error = news->failure.words});
    }
    return false;
}

static void on_enqueued(struct call *call, const struct engine_reply *reply)
{
    if (poller_start(call->sink->client, reply, &call->arena, on_news, call))
        return;
    struct verdict verdict = call_classify_read(call, reply);
    if (((const struct sweep *)call->state)->step == SETTING_UP && reply->status == 403)
        verdict.error = TEXT("the key needs the action settings.update on sink.tombstones");
    call_end_search(call, verdict);
}

void meilisearch_sweep(struct call *call)
{
    struct sweep *sweep = call->state = arena_alloc(&call->arena, 1, sizeof(*sweep));
    sweep->index = arena_string(&call->arena, call->search.operation->index);
    delete_expired(call);
}
