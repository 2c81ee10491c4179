/* An index's settings for a load and after it, and its shards. */
#include <inttypes.h>

#include "common/json/write.h"
#include "engine/elasticsearch/definition.h"
#include "engine/elasticsearch/parts.h"

static struct sync_reply ask(struct catalog *catalog, const char *method, const char *form,
                             const char *name, struct text json, struct error *error)
{
    struct sync_client *client = catalog->client;
    return sync_client_call(client, method, sync_client_path(client, form, name), json, error);
}

#define DURABILITY "index.translog.durability"

/* Hosted engines refuse some settings, and those balanced over zones refuse 0 replicas. */
static enum change_result tune_one(struct catalog *catalog, const char *name, const char *setting,
                                   const char *value, struct error *error)
{
    const char *json = arena_format(&catalog->client->arena, "{\"%s\":\"%s\"}", setting, value);
    const struct sync_reply reply =
        ask(catalog, "PUT", "/{}/_settings", name, text_of(json), error);
    if (reply.ok || (reply.failure.status != 400 && !is_unavailable(&reply.failure)))
        return reply.ok ? CHANGE_ACCEPTED : CHANGE_UNKNOWN;
    LOG(catalog->log, LOG_INFO, "loading without a tuning that the engine refuses",
        FIELD_STRING("setting", setting), FIELD_STRING("error", error->text));
    return CHANGE_REFUSED;
}

/* Only null takes a setting away again, and it means the built-in default, not the last value. */
static bool tune(struct catalog *catalog, const char *name, bool *async_translog,
                 const char **usual, struct error *error)
{
    const char *const tuned[][2] = {
        {"index.refresh_interval", "-1"},
        {"index.auto_expand_replicas", "false"},
        {"index.number_of_replicas", "0"},
        {DURABILITY, *async_translog ? "async" : "request"},
    };
    struct index_look index;
    if (!catalog->calls->look(catalog, name, &index, error))
        return false;
    const struct text settings = json_member(index.description, "settings").raw;
    enum change_result result = CHANGE_ACCEPTED;
    struct buffer before = {0};
    buffer_append_byte(&before, '{');
    for (size_t i = 0; result != CHANGE_UNKNOWN && i < COUNT_OF(tuned); i++) {
        const struct json_value value = json_member(settings, tuned[i][0]);
        result = tune_one(catalog, name, tuned[i][0], tuned[i][1], error);
        if (result == CHANGE_ACCEPTED)
            json_write_raw_member(&before, tuned[i][0],
                                  value.type != JSON_ABSENT ? value.raw : TEXT("null"));
    }
    *usual = arena_format(&catalog->client->arena, "%s}", buffer_string(&before));
    *async_translog &= json_member(text_of(*usual), DURABILITY).type != JSON_ABSENT;
    buffer_free(&before);
    return result != CHANGE_UNKNOWN;
}

static bool restore(struct catalog *catalog, const char *name, const char *usual,
                    struct error *error)
{
    if (strcmp(usual, "{}") != 0 &&
        !ask(catalog, "PUT", "/{}/_settings", name, text_of(usual), error).ok)
        return false;
    const struct sync_reply reply = ask(catalog, "POST", "/{}/_flush", name, TEXT(""), error);
    if (!reply.ok) /* An engine that keeps its translog to itself needs no flush. */
        return is_unavailable(&reply.failure) &&
               json_member(text_of(usual), DURABILITY).type == JSON_ABSENT;
    return shards_succeeded(reply.body) ||
           FAIL(error, "some shards of %s could not be flushed", name);
}

static void add_start_time(void *sum, const struct json_step *path, size_t depth,
                           struct json_value shard)
{
    (void)path;
    if (depth == 3 && text_is(json_member(shard.raw, "primary").raw, "true"))
        *(uint64_t *)sum += text_hash(json_member(shard.raw, "start_time_in_millis").raw, 0);
}

static bool read_uptime(struct catalog *catalog, const char *name, const char **uptime,
                        struct error *error)
{
    uint64_t sum = 0;
    const struct sync_reply reply = ask(catalog, "GET", "/{}/_recovery", name, TEXT(""), error);
    if (!reply.ok)
        return false;
    json_scan(reply.body, &(struct json_scan){add_start_time, &sum, .depth = 3}, NULL);
    *uptime = arena_format(&catalog->client->arena, "%016" PRIx64, sum);
    return true;
}

struct copies {
    size_t fewest;   /* Started ones, of any shard. */
    size_t started;  /* Of the shard being read. */
    bool are_coming; /* One is being made. */
};

static void count_copy(void *context, const struct json_step *path, size_t depth,
                       struct json_value value)
{
    struct copies *copies = context;
    (void)path;
    if (depth == 2) {
        const struct text state = json_member(value.raw, "state").raw;
        copies->started += text_is_among(state, "\"STARTED\" \"RELOCATING\"");
        copies->are_coming |= text_is(state, "\"INITIALIZING\"");
    } else if (depth == 1) {
        copies->fewest = SMALLER(copies->fewest, copies->started);
        copies->started = 0;
    }
}

/* Unlike _cluster/health, this needs no cluster-wide right. An engine that hides its shards has
 * enough. */
static bool count_copies(struct catalog *catalog, const char *name, struct copies *copies,
                         struct error *error)
{
    *copies = (struct copies){.fewest = SIZE_MAX};
    const struct sync_reply reply =
        ask(catalog, "GET", "/{}/_search_shards", name, TEXT(""), error);
    if (!reply.ok)
        return is_unavailable(&reply.failure);
    json_scan(json_member(reply.body, "shards").raw,
              &(struct json_scan){count_copy, copies, .depth = 2}, NULL);
    return true;
}

static bool count_replicas(struct catalog *catalog, const char *name, int64_t *replicas,
                           struct error *error)
{
    struct text key, description;
    struct buffer scratch = {0};
    const struct sync_reply reply =
        ask(catalog, "GET", "/{}/_settings?flat_settings=true", name, TEXT(""), error);
    if (!reply.ok)
        return false;
    definition_unwrap(reply.body, &key, &description);
    const struct json_value value =
        json_member(json_member(description, "settings").raw, "index.number_of_replicas");
    if (!text_to_integer(json_text(value, &scratch), replicas))
        *replicas = 0;
    buffer_free(&scratch);
    return true;
}

static bool is_replicated(struct catalog *catalog, const char *name, const struct index_look *old,
                          bool *replicated, struct error *error)
{
    struct copies has, had = {.fewest = 1};
    int64_t replicas;
    if (!count_replicas(catalog, name, &replicas, error) ||
        !count_copies(catalog, name, &has, error) ||
        (old->exists && !count_copies(catalog, old->name, &had, error)))
        return false;
    *replicated =
        !has.are_coming && has.fewest >= SMALLER((size_t)replicas + 1, LARGER(had.fewest, 1));
    return true;
}

const struct tuning_calls elasticsearch_tuning = {tune, restore, read_uptime, is_replicated};
