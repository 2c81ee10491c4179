#include "mapping/names.h"

static bool check_text(const char *what, struct text text, size_t limit, struct error *error)
{
    if (text.size == 0)
        return FAIL(error, "the %s is empty", what);
    if (text.size > limit)
        return FAIL(error, "the %s has %zu bytes; the limit is %zu", what, text.size, limit);
    return text_utf8_prefix(text) == text.size || FAIL(error, "the %s is not valid UTF-8", what);
}

static bool check_meilisearch(const char *what, struct text text, size_t limit, struct error *error)
{
    if (!check_text(what, text, limit, error))
        return false;
    for (size_t at = 0; at < text.size; at++) {
        const char c = text.data[at];
        if (!(c >= '0' && c <= '9') && !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') &&
            c != '_' && c != '-')
            return FAIL(error,
                        "the %s \"%.*s\" may hold only A-Z, a-z, 0-9, _ and - on Meilisearch", what,
                        TEXT_ARGS(text));
    }
    return true;
}

bool names_check_id(enum engine engine, struct text id, struct error *error)
{
    return engine == ENGINE_MEILISEARCH ? check_meilisearch("id", id, 511, error)
                                        : check_text("id", id, 512, error);
}

/* Without < and >, a message cannot bring in date math either. */
static bool check_elasticsearch_index(struct text index, struct error *error)
{
    if (text_has(TEXT("_-+"), index.data[0]) || text_is(index, ".") || text_is(index, ".."))
        return FAIL(error, "must not begin with _, - or +, or be . or ..");
    for (size_t at = 0; at < index.size; at++) {
        const char c = index.data[at];
        if (c >= 'A' && c <= 'Z')
            return FAIL(error, "must be in lower case");
        if ((uint8_t)c <= ' ' || text_has(TEXT("\\/*?\"<>|,#:"), c))
            return FAIL(error, "must not hold white space or any of \\ / * ? \" < > | , # :");
    }
    return true;
}

bool names_check_index(enum engine engine, struct text index, struct error *error)
{
    if (engine == ENGINE_MEILISEARCH)
        return check_meilisearch("index name", index, 400, error);
    return check_text("index name", index, 255, error) &&
           (check_elasticsearch_index(index, error) ||
            FAIL(error, "the index name \"%.*s\" %s", TEXT_ARGS(index), error->text));
}

enum op_meaning names_read_op(struct text op, enum operation_kind *kind)
{
    for (*kind = OPERATION_INDEX; *kind <= OPERATION_DELETE; (*kind)++)
        if (text_is_any_case(op, operation_name(*kind)))
            return OP_WRITE;
    return text_is_any_case(op, "skip")   ? OP_SKIP
           : text_is_any_case(op, "park") ? OP_PARK
                                          : OP_UNKNOWN;
}
