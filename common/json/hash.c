/* A container's hash is made from the sum of its children's, each of which is mixed with its key or
 * position first. So one pass does it, and no keys are sorted. */
#include "common/json/hash.h"

#include "common/base/random.h"
#include "common/json/number.h"
#include "common/json/scan.h"

struct hasher {
    const struct text *except;
    size_t count;
    struct buffer scratch;
    uint64_t sums[JSON_MAX_DEPTH + 2]; /* By depth: of the children so far. */
};

static uint64_t hash_value(struct hasher *hasher, size_t depth, struct json_value value)
{
    const uint64_t children = hasher->sums[depth + 1];
    hasher->sums[depth + 1] = 0;
    if (value.type == JSON_ARRAY || value.type == JSON_OBJECT)
        return random_mix(children ^ random_mix(value.type));
    return text_hash_words(value.type == JSON_NUMBER
                               ? json_number_reduce(value.raw, &hasher->scratch)
                               : json_text(value, &hasher->scratch),
                           value.type);
}

static void add_value(void *context, const struct json_step *path, size_t depth,
                      struct json_value value)
{
    struct hasher *hasher = context;
    const uint64_t hash = hash_value(hasher, depth, value);
    const struct json_step step = depth > 0 ? path[depth - 1] : (struct json_step){0};
    if (step.key.size == 0) {
        hasher->sums[depth] += random_mix(random_mix(hash) + step.index);
        return;
    }
    const struct text name = json_unquote(step.key, &hasher->scratch);
    for (size_t i = 0; depth == 1 && i < hasher->count; i++)
        if (hasher->except[i].size > 0 && text_equal(name, hasher->except[i]))
            return;
    hasher->sums[depth] += text_hash_words(name, hash);
}

uint64_t json_hash(struct text json, const struct text *except, size_t count)
{
    struct hasher hasher = {.except = except, .count = count};
    json_scan(json,
              &(struct json_scan){.visit = add_value, .context = &hasher, .depth = JSON_MAX_DEPTH},
              NULL);
    buffer_free(&hasher.scratch);
    return hasher.sums[0];
}
