/* What the libFuzzer targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdlib.h>

#include "engine/reply.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* Takes the first byte, which picks a variant of the test. */
static inline uint8_t fuzz_choice(struct text *input)
{
    if (input->size == 0)
        return 0;
    const uint8_t choice = (uint8_t)input->data[0];
    *input = text_after(*input, 1);
    return choice;
}

static inline struct engine_reply fuzz_reply(struct text *input, struct arena *arena)
{
    static const int statuses[] = {200, 202, 400, 404, 413, 429, 500, 0};
    const int status = statuses[fuzz_choice(input) % COUNT_OF(statuses)];
    return reply_read(&(struct http_reply){.status = status, .error = "no reply", .body = *input},
                      arena);
}

/* Reads every byte, so that the sanitizer sees a text that dangles. */
static inline void fuzz_touch(struct text text)
{
    volatile uint64_t hash = text_hash(text, 0);
    (void)hash;
}

#endif
