#include "verify/fields.h"

#include <stdlib.h>

#include "common/base/arena.h"
#include "common/json/scan.h"

struct field {
    struct text name;
    struct digest digest;
};

struct gathering {
    struct digester *digester;
    struct buffer fields; /* Of struct field, from both documents. */
    struct buffer scratch;
    struct arena names;
};

static void gather(void *context, const struct json_step *path, size_t depth,
                   struct json_value value)
{
    struct gathering *gathering = context;
    if (depth == 0)
        return;
    struct field field = {.name = json_unquote(path[0].key, &gathering->scratch)};
    field.name.data = arena_string(&gathering->names, field.name);
    if (digest_take(gathering->digester, value.raw, &field.digest))
        buffer_append_item(&gathering->fields, &field, sizeof(field));
}

static int compare_names(const void *a, const void *b)
{
    return text_compare(((const struct field *)a)->name, ((const struct field *)b)->name);
}

void fields_compare(struct digester *digester, struct text a, struct text b, fields_visit_fn *visit,
                    void *context)
{
    struct gathering gathering = {.digester = digester};
    const struct json_scan scan = {.visit = gather, .context = &gathering, .depth = 1};
    json_scan(a, &scan, NULL);
    json_scan(b, &scan, NULL);

    struct field *fields = (struct field *)(void *)gathering.fields.data;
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
