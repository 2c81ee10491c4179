/* Meilisearch: two indexes trade names, and every change is a task. */
#include "engine/catalog.h"
#include "common/json/edit.h"
#include "common/json/scan.h"
#include "common/json/write.h"
#include "common/os/clock.h"
#include "common/os/loop.h"
#include "engine/engine_error.h"

#define SHORTEST_POLL (5 * MILLISECOND)
#define LONGEST_POLL (250 * MILLISECOND)
#define STOPPING_PATIENCE SECOND

static bool judge_task(const struct catalog *catalog, const char *harmless, struct error *error)
{
    struct arena arena = {0};
    const struct complaint complaint = complaint_parse(0, catalog_member(catalog, "error"), &arena);
    const struct text status = catalog_member(catalog, "status").raw;
    const bool good =
        text_is(status, "\"succeeded\"") || complaint_is(&complaint, harmless) ||
        FAIL(error, "%s",
             text_is(status, "\"canceled\"") ? "the task was cancelled"
                                             : complaint_describe(&complaint, &arena).data);
    arena_free(&arena);
    return good;
}

static bool pause_for_task(struct catalog *catalog, int64_t waited, struct error *error)
{
    if (catalog->stopping && waited >= STOPPING_PATIENCE)
        return FAIL(error, "stopped by a signal while the engine was busy; run this again");
    loop_pause(catalog->dialogue.loop, LARGER(SHORTEST_POLL, SMALLER(waited / 8, LONGEST_POLL)));
    return true;
}

/* Awaits the task that the last reply names. It may fail with the `harmless` code. */
static bool await_task(struct catalog *catalog, const char *harmless, struct error *error)
{
    struct buffer path = {0};
    buffer_format(&path, "/tasks/%.*s", TEXT_ARGS(catalog_member(catalog, "taskUid").raw));
    const int64_t began = clock_now();
    bool seen;
    do
        seen = catalog_ask(catalog, "GET", buffer_string(&path), TEXT(""), error);
    while (seen &&
           text_is_among(catalog_member(catalog, "status").raw, "\"enqueued\" \"processing\"") &&
           (seen = pause_for_task(catalog, clock_now() - began, error)));
    buffer_free(&path);
    return seen && judge_task(catalog, harmless, error);
}

static bool run_task(struct catalog *catalog, const char *method, const char *path,
                     struct text json, const char *harmless, struct error *error)
{
    return catalog_ask(catalog, method, path, json, error) && await_task(catalog, harmless, error);
}

static bool look(struct catalog *catalog, const char *name, struct index_look *found,
                 struct error *error)
{
    *found = (struct index_look){.name = name, .identity = "", .description = TEXT("")};
    if (!catalog_ask(catalog, "GET", catalog_path(catalog, "/indexes/", name, ""), TEXT(""), error))
        return catalog_was_refused(catalog, "index_not_found");
    found->exists = true;
    found->description = text_of(arena_string(&catalog->arena, catalog->dialogue.reply.body));
    found->identity = judge_member(found->description, "createdAt", &catalog->arena).data;
    return found->identity[0] != '\0' ||
           FAIL(error, "the engine does not say when %s was made", name);
}

static bool count(struct catalog *catalog, const char *name, int64_t *number, struct error *error)
{
    return catalog_ask(catalog, "GET",
                       catalog_path(catalog, "/indexes/", name, "/documents?limit=0"), TEXT(""),
                       error) &&
           (text_to_integer(catalog_member(catalog, "total").raw, number) ||
            FAIL(error, "the engine does not say how many documents %s has", name));
}

/* `key` is JSON. */
static bool create_empty(struct catalog *catalog, const char *name, struct text key,
                         struct error *error)
{
    struct buffer body = {0};
    buffer_append_byte(&body, '{');
    json_write_string_member(&body, "uid", text_of(name));
    json_write_raw_member(&body, "primaryKey", key.size > 0 ? key : TEXT("null"));
    buffer_append_byte(&body, '}');
    const bool good =
        run_task(catalog, "POST", "/indexes", buffer_text(&body), "index_already_exists", error);
    buffer_free(&body);
    return good;
}

static bool is_setting(const void *context, struct text key, struct json_value value)
{
    (void)context, (void)value;
    return !json_says(key, TEXT("primaryKey"));
}

static bool patch_settings(struct catalog *catalog, const char *name, struct text settings,
                           struct error *error)
{
    struct buffer body = {0};
    buffer_append_byte(&body, '{');
    json_copy_members(&body, settings, is_setting, NULL);
    buffer_append_byte(&body, '}');
    const bool good =
        run_task(catalog, "PATCH", catalog_path(catalog, "/indexes/", name, "/settings"),
                 buffer_text(&body), "", error);
    buffer_free(&body);
    return good;
}

static bool copy_settings(struct catalog *catalog, const char *from, const char *to,
                          struct error *error)
{
    return catalog_ask(catalog, "GET", catalog_path(catalog, "/indexes/", from, "/settings"),
                       TEXT(""), error) &&
           patch_settings(catalog, to, catalog->dialogue.reply.body, error);
}

static bool create(struct catalog *catalog, const char *name, const struct index_look *old,
                   struct text definition, struct error *error)
{
    const struct text key = json_member(definition, "primaryKey").raw;
    const struct json_value wrapped = json_member(definition, "settings");
    return create_empty(catalog, name,
                        key.size > 0 ? key : json_member(old->description, "primaryKey").raw,
                        error) &&
           (!old->exists || copy_settings(catalog, old->name, name, error)) &&
           (definition.size == 0 ||
            patch_settings(catalog, name, wrapped.type == JSON_OBJECT ? wrapped.raw : definition,
                           error));
}

static const char *retired_name(const struct index_look *old, const char *target)
{
    (void)old;
    return target;
}

/* Swapping twice undoes it, so this is never resent. A key that is limited to some indexes cannot
 * see the task; but tasks run in order, so the next record is written after it. */
static bool swap(struct catalog *catalog, const struct index_look *old, const char *target,
                 struct error *error)
{
    if (!old->exists && !create_empty(catalog, old->name, TEXT(""), error))
        return false;
    const char *body =
        arena_format(&catalog->arena, "[{\"indexes\":[\"%s\",\"%s\"]}]", old->name, target);
    dialogue_ask(&catalog->dialogue, "POST", "/swap-indexes", text_of(body));
    return (dialogue_succeeded(&catalog->dialogue, error) && await_task(catalog, "", error)) ||
           FAIL_IN(error, "POST /swap-indexes");
}

static bool drop(struct catalog *catalog, const char *name, struct error *error)
{
    return run_task(catalog, "DELETE", catalog_path(catalog, "/indexes/", name, ""), TEXT(""),
                    "index_not_found", error);
}

static bool read_record(struct catalog *catalog, const char *id, struct text *json,
                        struct record_revision *revision, struct error *error)
{
    struct buffer rest = {0};
    buffer_format(&rest, "/documents/%s", id); /* An index's name needs no escaping. */
    const char *path =
        catalog_path(catalog, "/indexes/", catalog->settings->records_index, buffer_string(&rest));
    const bool found = catalog_ask(catalog, "GET", path, TEXT(""), error);
    buffer_free(&rest);
    *revision = (struct record_revision){.exists = found};
    *json = found ? catalog->dialogue.reply.body : TEXT("");
    return found || catalog_was_refused(catalog, "index_not_found document_not_found");
}

/* The id is the record's member "index". No write here can have a condition. */
static bool write_record(struct catalog *catalog, const char *id, struct record_change *change,
                         struct error *error)
{
    (void)id;
    return run_task(catalog, change->merge ? "PUT" : "POST",
                    catalog_path(catalog, "/indexes/", catalog->settings->records_index,
                                 "/documents?primaryKey=index"),
                    change->json, "", error);
}

const struct catalog_calls meilisearch_catalog = {
    look, count, create, swap, retired_name, drop, read_record, write_record, .tuning = NULL,
};
