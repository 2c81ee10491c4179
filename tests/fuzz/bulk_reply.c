/* Any reply to _bulk gives a verdict on each operation, and only a sound one says "stored". */
#include "common/json/scan.h"
#include "engine/elasticsearch/bulk.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size};
    const uint8_t choice = fuzz_choice(&input);
    const struct operation first = {
        .kind = (enum operation_kind)(choice >> 1 & 3), .versioned = choice & 8, .id = TEXT("1")};
    const struct operation second = {.kind = OPERATION_INDEX, .id = TEXT("2")};
    const struct sink_job job = {.operations = (const struct operation *[]){&first, &second},
                                 .count = choice & 1 ? 1 : 2,
                                 .alone = choice & 1};
    struct arena arena = {0};
    const struct engine_reply reply = fuzz_reply(&input, &arena);
    struct verdict verdicts[2] = {{.kind = (enum verdict_kind) - 1},
                                  {.kind = (enum verdict_kind) - 1}};
    bulk_classify(&job, &reply, verdicts);
    for (size_t i = 0; i < job.count; i++) {
        REQUIRE((unsigned)verdicts[i].kind <= VERDICT_TOO_LARGE);
        fuzz_touch(verdicts[i].error);
        if (verdicts[i].kind == VERDICT_STORED || verdicts[i].kind == VERDICT_DROPPED)
            REQUIRE(reply.status / 100 == 2 && json_member(reply.body, "items").type >= JSON_ARRAY);
    }
    arena_free(&arena);
    return 0;
}
