#include "verify/fields.h"

#include <stdlib.h>

#include "common/base/arena.h"
#include "common/json/scan.h"
#include "mapping/edits.h"

struct member {
    struct text name;
    struct digest digest;
};

struct gathering {
    struct digester *digester;
    struct buffer fields; /* Of struct member, from both documents. */
    struct buffer scratch;
    struct arena names;
};

static void gather(void *context, const struct json_step *path, size_t depth,
                   struct json_value value)
{
    struct gathering *gathering = context;
    if (depth == 0)
        return;
    struct member field = {.name = json_unquote(path[0].key, &gathering->scratch)};
    field.name.data = arena_string(&gathering->names, field.name);
    if (digest_take(gathering->digester, value.raw, &field.digest))
        buffer_append_item(&gathering->fields, &field, sizeof(field));
}

static int compare_names(const void *a, const void *b)
{
    return text_compare(((const struct member *)a)->name, ((const struct member *)b)->name);
}

void fields_compare(struct digester *digester, struct text a, struct text b, fields_visit_fn *visit,
                    void *context)
{
    struct gathering gathering = {.digester = digester};
    const struct json_scan scan = {.visit = gather, .context = &gathering, .depth = 1};
    json_scan(a, &scan, NULL);
    json_scan(b, &scan, NULL);

    struct member *fields = (struct member *)(void *)gathering.fields.data;
    const size_t count = gathering.fields.size / sizeof(*fields);
    if (count > 1)
        qsort(fields, count, sizeof(*fields), compare_names);
    for (size_t i = 0; i < count;) {
        const bool paired = i + 1 < count && text_equal(fields[i].name, fields[i + 1].name);
        if (!paired || digest_compare(&fields[i].digest, &fields[i + 1].digest) != 0)
            visit(context, fields[i].name);
        i += paired ? 2 : 1;
    }
    buffer_free(&gathering.fields);
    buffer_free(&gathering.scratch);
    arena_free(&gathering.names);
}

static bool compile_omission(struct strings ignored, struct arena *arena, struct edits *edits,
                             struct error *error)
{
    *edits = (struct edits){.drop_count = ignored.count};
    return edits_compile_paths(&ignored, arena, &edits->drop, error);
}

bool fields_check_ignored(struct strings ignored, struct error *error)
{
    struct arena arena = {0};
    struct edits edits;
    const bool good = compile_omission(ignored, &arena, &edits, error);
    arena_free(&arena);
    return good;
}

struct text fields_omit(struct text document, struct strings ignored, struct buffer *out)
{
    if (ignored.count == 0)
        return document;
    struct arena arena = {0};
    struct edits edits;
    struct error error;
    out->size = 0;
    const bool good = compile_omission(ignored, &arena, &edits, &error) &&
                      edits_apply(&edits, document, NULL, out, &error);
    arena_free(&arena);
    return good ? buffer_text(out) : document;
}
