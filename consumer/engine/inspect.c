#include "engine/inspect.h"

#include "engine/call.h"

bool inspect_advise(const struct engine_reply *reply, const char *advice, struct error *error)
{
    return FAIL(error, "%s; %s", reply->failure.words.data,
                reply->advice != NULL ? reply->advice : advice);
}

bool inspect_is_forbidden(const struct sync_client *client, const struct error *error)
{
    return strstr(error->text, client->engine->inspect->forbidden_code) != NULL;
}

static bool is_another_engine(struct sync_client *client, struct error *error)
{
    for (const struct engine_choice *const *at = engine_registry; *at != NULL; at++) {
        const struct inspect_calls *other = engine_of(*at)->inspect;
        struct product_facts found;
        struct error ignored;
        if (other == client->engine->inspect ||
            other->recognise(client, &found, &ignored) != RECOGNISED)
            continue;
        error_set(error, "this is %s, not %s; set sink.engine to %s, or correct sink.url",
                  found.title, client->engine->choice.title, found.name);
        return true;
    }
    return false;
}

bool inspect_identify(struct sync_client *client, const char **description, struct error *error)
{
    const struct inspect_calls *calls = client->engine->inspect;
    struct product_facts found = {.title = "an engine that does not show its version"};
    const enum recognition result = calls->recognise(client, &found, error);
    if (result == NOT_REACHED)
        return false;
    const bool good = result == RECOGNISED
                          ? calls->try_credentials == NULL || calls->try_credentials(client, error)
                          : !is_another_engine(client, error) && result == RECOGNISED_VAGUELY;
    const char *url = client_url(client->client);
    *description = arena_format(&client->arena, "%s%s%s at %s", found.title,
                                found.version ? " " : "", found.version ? found.version : "", url);
    return good || FAIL_IN(error, "%s", url);
}

bool inspect_backlog(struct sync_client *client, int64_t *tasks, struct error *error)
{
    const struct engine *engine = client->engine;
    const char *description;
    *tasks = -1;
    if (engine->inspect->count_tasks != NULL)
        return engine->inspect->count_tasks(client, tasks, error);
    /* A proxy may pass on only the indexes' paths. */
    return inspect_identify(client, &description, error) ||
           sync_client_send(client, request_make("GET", engine->jobs->ping_path)).status == 404;
}
