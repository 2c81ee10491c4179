#include "verify/ignored.h"

#include "mapping/edits.h"

static bool compile_omission(struct strings ignored, struct arena *arena, struct edits *edits,
                             struct error *error)
{
    *edits = (struct edits){.drop_count = ignored.count};
    return edits_compile_paths(&ignored, arena, &edits->drop, error);
}

bool ignored_check(struct strings ignored, struct error *error)
{
    struct arena arena = {0};
    struct edits edits;
    const bool good = compile_omission(ignored, &arena, &edits, error);
    arena_free(&arena);
    return good;
}

struct text ignored_omit(struct text document, struct strings ignored, struct buffer *out)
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
