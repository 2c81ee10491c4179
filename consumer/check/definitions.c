/* Where the live indexes differ from their declared definitions. */
#include "check/check.h"
#include "engine/differences.h"

static void check_declared_index(struct check *check, struct catalog *catalog, const char *index,
                                 const struct index_declaration *declaration)
{
    struct index_look live;
    struct text lines = TEXT("");
    struct error error;
    if (!catalog->calls->look(catalog, index, &live, &error) ||
        (live.exists && !differences_find(catalog, &live, declaration->definition, &lines, &error)))
        check_report(check, FINDING_WARNING, "index %s cannot be compared with %s: %s", index,
                     declaration->path, error.text);
    else if (live.exists && lines.size == 0)
        check_report(check, FINDING_FINE, "index %s matches %s", index, declaration->path);
    for (struct text rest = lines; rest.size > 0;) {
        const struct text line = text_cut(&rest, '\n');
        check_report(check, FINDING_WARNING, "index %s differs from %s: %.*s", index,
                     declaration->path, (int)line.size, line.data);
    }
    if (lines.size > 0)
        check_report(check, FINDING_WARNING,
                     "index %s stays as it is until it is rebuilt, as by 'bulkhop reindex run "
                     "--if-changed --from index:%s'",
                     index, index);
}

void check_declared(struct check *check, struct sync_client *client, const char *index)
{
    const struct index_declaration *declaration =
        declarations_find(&check->settings->sink, text_of(index));
    struct catalog catalog = {.calls = check->engine->catalog,
                              .client = client,
                              .records_index = check->settings->records_index,
                              .log = &check->settings->log};
    if (declaration != NULL && text_has(text_of(index), '*'))
        check_report(check, FINDING_FINE,
                     "each new index in %s is created from %s; to compare one, give --index", index,
                     declaration->path);
    else if (declaration != NULL)
        check_declared_index(check, &catalog, index, declaration);
}
