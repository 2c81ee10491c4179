#include "engine/catalog.h"

#include "common/json/scan.h"
#include "common/net/url.h"
#include "engine/engine_error.h"

bool catalog_open(struct catalog *catalog, struct event_base *loop, const struct settings *settings,
                  struct error *error)
{
    *catalog = (struct catalog){
        settings->sink.engine == ENGINE_MEILISEARCH ? &meilisearch_catalog : &elasticsearch_catalog,
        settings, .dialogue = {loop, client_create(loop, &settings->sink, error), .patience = 0}};
    return catalog->dialogue.client != NULL;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog->dialogue.client != NULL)
        client_destroy(catalog->dialogue.client);
    dialogue_free(&catalog->dialogue);
    buffer_free(&catalog->path);
    arena_free(&catalog->arena);
}

const char *catalog_path(struct catalog *catalog, const char *before, const char *name,
                         const char *after)
{
    catalog->path.size = 0;
    buffer_append(&catalog->path, text_of(before));
    url_append_escaped(&catalog->path, text_of(name));
    buffer_append(&catalog->path, text_of(after));
    return buffer_string(&catalog->path);
}

bool catalog_ask(struct catalog *catalog, const char *method, const char *path, struct text json,
                 struct error *error)
{
    dialogue_insist(&catalog->dialogue, method, path, json);
    const struct text body = catalog->dialogue.reply.body;
    return (dialogue_succeeded(&catalog->dialogue, error) &&
            (json_scan(body, &(struct json_scan){0}, NULL) ||
             FAIL(error, "the reply is not JSON; check sink.url"))) ||
           FAIL_IN(error, "%s %s", method, path);
}

bool catalog_was_refused(const struct catalog *catalog, const char *codes)
{
    struct arena arena = {0};
    const struct complaint complaint = complaint_read(&catalog->dialogue.reply, &arena);
    const bool refused = complaint.status >= 400 && complaint_is(&complaint, codes);
    arena_free(&arena);
    return refused;
}

struct json_value catalog_member(const struct catalog *catalog, const char *name)
{
    return json_member(catalog->dialogue.reply.body, name);
}
