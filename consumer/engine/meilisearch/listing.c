#include "engine/meilisearch/listing.h"

#include "common/json/children.h"
#include "engine/meilisearch/requests.h"

struct reading {
    struct listing *listing;
    struct buffer results;
    struct json_child failure; /* One of `remoteErrors`: {"REMOTE": {"message": "..."}}. */
};

static void read_value(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct reading *reading = context;
    const struct listed result = {.document = value.raw};
    if (depth == 2 && value.type == JSON_OBJECT && json_says(path[0].key, TEXT("results")))
        buffer_append_item(&reading->results, &result, sizeof(result));
    else if (depth == 1 && json_says(path[0].key, TEXT("total")))
        text_to_integer(value.raw, &reading->listing->total);
    else if (depth == 2 && json_says(path[0].key, TEXT("remoteErrors")))
        reading->failure = (struct json_child){.key = path[1].key, .value = value};
}

/* A dot in a primary key may be part of a name, or lead into an object. */
static struct json_value find_id(struct text document, struct text key)
{
    struct json_value id = json_find_member(document, key);
    while (id.type == JSON_ABSENT && text_has(key, '.')) {
        document = json_find_member(document, text_cut(&key, '.')).raw;
        id = json_find_member(document, key);
    }
    return id.type == JSON_STRING || id.type == JSON_NUMBER ? id : (struct json_value){0};
}

bool listing_read(struct listing *listing, const struct engine_reply *reply, const char *key,
                  struct error *error)
{
    struct reading reading = {.listing = listing};
    const struct json_scan how = {.visit = read_value, .context = &reading, .depth = 2};
    listing->total = -1;
    const bool good = reply_scan(reply, &how, error);
    listing->count = reading.results.size / sizeof(*listing->results);
    listing->results = arena_take(reply->arena, &reading.results);
    for (struct listed *at = listing->results; at < listing->results + listing->count; at++) {
        const struct json_value id = find_id(at->document, text_of(key));
        at->id = member_decode(id, reply->arena);
        at->id_type = id.type;
    }
    listing->lacks_shards = good && reading.failure.value.type != JSON_ABSENT;
    if (listing->lacks_shards)
        return FAIL(error, REMOTE_FAILED, TEXT_ARGS(reading.failure.key),
                    engine_error_parse(0, reading.failure.value.raw, reply->arena).words.data);
    return good && (listing->total >= 0 || FAIL(error, "the reply has no count of documents"));
}

const struct listed *listing_find(const struct listing *listing, struct text id)
{
    for (size_t i = 0; i < listing->count; i++)
        if (text_equal(listing->results[i].id, id))
            return &listing->results[i];
    return NULL;
}
