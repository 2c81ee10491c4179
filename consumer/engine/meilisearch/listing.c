#include "engine/meilisearch/listing.h"

static void read_value(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct listing *listing = context;
    if (depth == 2 && value.type == JSON_OBJECT && json_says(path[0].key, TEXT("results")))
        buffer_append_item(&listing->results, &value.raw, sizeof(value.raw));
    else if (depth == 1 && json_says(path[0].key, TEXT("total")))
        text_to_integer(value.raw, &listing->total);
}

bool listing_read(struct listing *listing, const struct engine_reply *reply, struct error *error)
{
    const struct json_scan how = {.visit = read_value, .context = listing, .depth = 2};
    listing->total = -1;
    listing->results.size = 0;
    return reply_scan(reply, &how, error) &&
           (listing->total >= 0 || FAIL(error, "the reply has no count of documents"));
}
