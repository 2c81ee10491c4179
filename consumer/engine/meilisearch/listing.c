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

struct json_scan listing_begin(struct listing *listing)
{
    listing->total = -1;
    listing->results.size = 0;
    return (struct json_scan){read_value, listing, .depth = 2};
}

bool listing_read(struct listing *listing, struct text reply)
{
    const struct json_scan scan = listing_begin(listing);
    return json_scan(reply, &scan, NULL) && listing->total >= 0;
}
