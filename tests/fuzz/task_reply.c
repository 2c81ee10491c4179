/* Any reply from Meilisearch can be read, and only a task that succeeded says "stored". */
#include "common/json/scan.h"
#include "engine/meilisearch/tasks.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size};
    const struct operation operation = {.kind = OPERATION_INDEX, .id = TEXT("1")};
    const struct sink_job job = {.operations = (const struct operation *[]){&operation},
                                 .count = 1,
                                 .alone = fuzz_choice(&input) & 1};
    struct arena arena = {0};
    const struct engine_reply reply = fuzz_reply(&input, &arena);
    struct verdict verdict;
    struct task task;
    if (!tasks_read_receipt(&reply, &task, &arena)) {
        verdict = tasks_classify_reply(&job, &reply);
        REQUIRE(verdict.kind != VERDICT_STORED);
        fuzz_touch(verdict.error);
    }
    task = (struct task){.uid = 7, .enqueued_at = TEXT("t")};
    const struct task_news news = tasks_read_news(&task, &reply);
    if (news.state >= TASK_SUCCEEDED) {
        verdict = tasks_classify_end(&job, &news);
        fuzz_touch(verdict.error);
        REQUIRE(verdict.kind != VERDICT_STORED ||
                (reply.status == 200 &&
                 json_says(json_member(reply.body, "status").raw, TEXT("succeeded"))));
    }
    arena_free(&arena);
    return 0;
}
