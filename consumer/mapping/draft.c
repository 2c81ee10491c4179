#include "mapping/draft.h"

/* One huge message should not set the size of the buffers for good. */
#define KEPT_BYTES ((size_t)1 << 20)

static struct text place(const char *texts, struct span span)
{
    if (span.size == 0)
        return TEXT("");
    return (struct text){span.outside != NULL ? span.outside : texts + span.at, span.size};
}

struct text draft_text(const struct draft *draft, struct span span)
{
    return place(draft->texts.data, span);
}

size_t draft_count(const struct draft *draft)
{
    return draft->sketches.size / sizeof(struct draft_operation);
}

void draft_add(struct draft *draft, const struct draft_operation *pending)
{
    buffer_append_item(&draft->sketches, pending, sizeof(*pending));
}

struct plan *draft_to_plan(const struct draft *draft)
{
    const struct draft_operation *sketches = (const void *)draft->sketches.data;
    const size_t count = draft_count(draft);
    const size_t size = sizeof(struct plan) + count * sizeof(struct operation) + draft->texts.size;
    struct plan *plan = memory_alloc(size);
    *plan = (struct plan){.size = size, .count = count};
    char *texts = (char *)(plan->operations + count);
    text_copy(texts, buffer_text(&draft->texts));
    for (size_t i = 0; i < count; i++) {
        plan->operations[i] = (struct operation){
            .kind = sketches[i].kind,
            .versioned = sketches[i].versioned,
            .version = sketches[i].version,
            .index = place(texts, sketches[i].index),
            .id = place(texts, sketches[i].id),
            .routing = place(texts, sketches[i].routing),
            .pipeline = place(texts, sketches[i].pipeline),
            .document = place(texts, sketches[i].document),
            .fetch_url = place(texts, sketches[i].fetch_url),
            .fetch_shape = sketches[i].fetch_shape,
        };
    }
    return plan;
}

void draft_reset(struct draft *draft)
{
    if (draft->texts.capacity + draft->sketches.capacity > KEPT_BYTES)
        draft_free(draft);
    draft->texts.size = 0;
    draft->sketches.size = 0;
}

void draft_free(struct draft *draft)
{
    buffer_free(&draft->texts);
    buffer_free(&draft->sketches);
}
