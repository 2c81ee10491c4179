#include "common/json/scan.h"

#include <assert.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "common/json/keys.h"

#define ALIGNMENT _Alignof(max_align_t)
/* Prose of twice this length is always found. Prose shorter than this never is. */
#define PROBE 64
#define BLOCK 32
static_assert(PROBE >= BLOCK, "is_plain needs a whole block");
/* How much of the text an error quotes. */
#define QUOTED 20

/* Memory for yajl's few short-lived blocks, which come from the stack while they fit. */
struct scratch {
    size_t used;
    _Alignas(max_align_t) char space[4096];
};

struct container {
    size_t start;
    size_t first_key; /* In `keys`. */
};

struct scanner {
    const struct json_scan *scan;
    struct text json;
    yajl_handle yajl;
    size_t piece;       /* Where the bytes that yajl is reading begin. */
    struct text spared; /* The last string of which yajl was shown only the quotes. */
    size_t token_start, token_end;
    bool finishing;
    size_t depth;
    struct json_step path[JSON_MAX_DEPTH];
    struct container open[JSON_MAX_DEPTH];
    struct json_keys keys;
    struct json_fault fault;
};

static bool contains(const struct scratch *scratch, const void *block)
{
    return (uintptr_t)block - (uintptr_t)scratch->space < sizeof(scratch->space);
}

static void *scratch_alloc(void *context, size_t size)
{
    struct scratch *scratch = context;
    if (size >= sizeof(scratch->space) - scratch->used)
        return memory_alloc(size);
    void *block = scratch->space + scratch->used;
    scratch->used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return block;
}

/* A block's size is not kept, so this copies up to the end of the used space, which is safe to
 * read. */
static void *scratch_resize(void *context, void *block, size_t size)
{
    struct scratch *scratch = context;
    if (block == NULL)
        return scratch_alloc(scratch, size);
    if (!contains(scratch, block))
        return memory_resize(block, size);
    const size_t most = (size_t)(scratch->space + scratch->used - (char *)block);
    return memcpy(memory_alloc(size), block, SMALLER(size, most));
}

static void scratch_free(void *scratch, void *block)
{
    if (!contains(scratch, block))
        free(block);
}

static int refuse(struct scanner *scanner, size_t offset, const char *cause)
{
    scanner->fault.offset = offset;
    error_set(&scanner->fault.cause, "%s", cause);
    return 0;
}

static struct text token_text(const struct scanner *scanner, size_t start)
{
    return (struct text){.data = scanner->json.data + start, .size = scanner->token_end - start};
}

/* yajl tells only where a token ends. The token starts after the separators that follow the
 * previous token. */
static inline int locate_token(struct scanner *scanner)
{
    const char *json = scanner->json.data;
    size_t at = scanner->token_end;
    for (; (uint8_t)json[at] <= ' ' || json[at] == ',' || json[at] == ':'; at++)
        if (json[at] == '\v' || json[at] == '\f')
            return refuse(scanner, at, "a control character between values");
    scanner->token_start = at;
    /* yajl reports a number at the very end only when it finishes, and then gives no place. */
    scanner->token_end = scanner->finishing
                             ? scanner->json.size
                             : scanner->piece + yajl_get_bytes_consumed(scanner->yajl);
    return 1;
}

static inline int end_value(struct scanner *scanner, enum json_type type, size_t start)
{
    const struct json_scan *scan = scanner->scan;
    if (scan->visit != NULL && scanner->depth <= scan->depth)
        scan->visit(scan->context, scanner->path, scanner->depth,
                    (struct json_value){.type = type, .raw = token_text(scanner, start)});
    if (scanner->depth > 0)
        scanner->path[scanner->depth - 1].index++;
    return 1;
}

static int on_scalar(struct scanner *scanner, enum json_type type)
{
    return locate_token(scanner) && end_value(scanner, type, scanner->token_start);
}

static int on_null(void *scanner)
{
    return on_scalar(scanner, JSON_NULL);
}

static int on_boolean(void *scanner, int value)
{
    (void)value;
    return on_scalar(scanner, JSON_BOOLEAN);
}

static int on_number(void *scanner, const char *digits, size_t size)
{
    (void)digits, (void)size;
    return on_scalar(scanner, JSON_NUMBER);
}

enum surrogate {
    NO_SURROGATE,
    HIGH_SURROGATE,
    LOW_SURROGATE,
};

/* `at` lies in a string that yajl accepted, so a \u has its four digits. */
static enum surrogate surrogate_at(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u' || (at[2] != 'd' && at[2] != 'D') || at[3] < '8')
        return NO_SURROGATE;
    return strchr("89abAB", at[3]) != NULL ? HIGH_SURROGATE : LOW_SURROGATE;
}

/* yajl decodes half a pair to something else, so that distinct strings would become equal. */
static int check_surrogates(struct scanner *scanner)
{
    const char *at = scanner->json.data + scanner->token_start;
    const char *end = scanner->json.data + scanner->token_end;
    while ((at = memchr(at, '\\', (size_t)(end - at))) != NULL) {
        const enum surrogate first = surrogate_at(at);
        if (first == NO_SURROGATE)
            at += 2;
        else if (first == HIGH_SURROGATE && surrogate_at(at + 6) == LOW_SURROGATE)
            at += 12;
        else
            return refuse(scanner, (size_t)(at - scanner->json.data),
                          "a \\u escape is half of a surrogate pair");
    }
    return 1;
}

static inline int locate_string(struct scanner *scanner, size_t decoded_size)
{
    if (!locate_token(scanner))
        return 0;
    const bool has_escapes = scanner->token_end - scanner->token_start != decoded_size + 2;
    return !has_escapes || decoded_size == 0 || !scanner->scan->strict || check_surrogates(scanner);
}

static int on_string(void *context, const unsigned char *decoded, size_t size)
{
    struct scanner *scanner = context;
    (void)decoded;
    return locate_string(scanner, size) && end_value(scanner, JSON_STRING, scanner->token_start);
}

static int on_key(void *context, const unsigned char *decoded, size_t size)
{
    struct scanner *scanner = context;
    if (!locate_string(scanner, size))
        return 0;
    const struct text key = token_text(scanner, scanner->token_start);
    scanner->path[scanner->depth - 1].key = key;
    if (scanner->scan->strict)
        json_keys_push(&scanner->keys, key,
                       scanner->spared.data == key.data + 1
                           ? scanner->spared
                           : (struct text){.data = (const char *)decoded, .size = size});
    return 1;
}

static int on_open(void *context)
{
    struct scanner *scanner = context;
    if (!locate_token(scanner))
        return 0;
    if (scanner->depth == JSON_MAX_DEPTH) {
        scanner->fault.too_deep = true;
        return refuse(scanner, scanner->token_start, "more than 100 levels of nesting");
    }
    scanner->open[scanner->depth] =
        (struct container){.start = scanner->token_start, .first_key = scanner->keys.count};
    scanner->path[scanner->depth++] = (struct json_step){0};
    return 1;
}

static int on_close(struct scanner *scanner, enum json_type type)
{
    return locate_token(scanner) && end_value(scanner, type, scanner->open[--scanner->depth].start);
}

static int on_close_array(void *scanner)
{
    return on_close(scanner, JSON_ARRAY);
}

static int on_close_object(void *context)
{
    struct scanner *scanner = context;
    const struct text repeated =
        json_keys_pop(&scanner->keys, scanner->open[scanner->depth - 1].first_key);
    if (repeated.size == 0)
        return on_close(scanner, JSON_OBJECT);
    struct error cause;
    error_set(&cause, "the key %.*s is repeated", TEXT_ARGS(repeated));
    return refuse(scanner, (size_t)(repeated.data - scanner->json.data), cause.text);
}

static struct text skip_space(struct text text)
{
    while (text.size > 0 && text_is_space(text.data[0]))
        text = text_after(text, 1);
    return text;
}

/* What an error quotes of `rest`. It ends before any string, which may be personal or a secret. */
static struct text excerpt(struct text rest)
{
    size_t size = 0;
    for (; size < SMALLER(rest.size, QUOTED); size++) {
        const char byte = rest.data[size];
        if ((uint8_t)byte < ' ' || byte == '"' || (size > 0 && text_has(TEXT(",:]}"), byte)))
            break;
    }
    return text_trim(text_first(rest, text_utf8_prefix(text_first(rest, size))));
}

/* Names what people write that JSON does not have. False if the fault is of another kind. */
static bool explain_stray_text(struct scanner *scanner)
{
    const struct text json = scanner->json, gap = skip_space(text_after(json, scanner->token_end));
    struct text rest = gap;
    if (scanner->depth > 0 && text_skip(&rest, ",:"))
        rest = skip_space(rest);
    const struct text found = excerpt(rest);
    if (found.size == 0)
        return false;
    scanner->fault.offset = (size_t)(found.data - json.data);
    if (text_starts_with(found, "\u00A0") || text_starts_with(found, TEXT_BOM))
        error_set(&scanner->fault.cause, "unexpected no-break space or byte-order mark");
    else if (gap.data[0] == ',' && text_has(TEXT("]}"), found.data[0]))
        error_set(&scanner->fault.cause, "JSON allows no comma before \"%c\"", found.data[0]);
    else
        error_set(&scanner->fault.cause, "%s \"%.*s\"",
                  text_has(TEXT("/#"), found.data[0]) ? "JSON allows no comment, such as"
                  : scanner->depth == 0 && scanner->token_end > 0 ? "trailing garbage"
                                                                  : "unexpected",
                  TEXT_ARGS(found));
    return true;
}

static void explain_syntax_error(struct scanner *scanner)
{
    if (explain_stray_text(scanner))
        return;
    const size_t consumed = scanner->piece + yajl_get_bytes_consumed(scanner->yajl);
    unsigned char *words = yajl_get_error(scanner->yajl, 0, NULL, 0);
    struct text cause = text_of((const char *)words);
    text_cut(&cause, ':'); /* Drops "lexical error" or "parse error". */
    cause = text_trim(cause);
    if (cause.size > 0 && cause.data[cause.size - 1] == '.')
        cause.size--;
    error_set(&scanner->fault.cause, "%.*s", TEXT_ARGS(cause));
    scanner->fault.offset = consumed - (consumed > 0);
    yajl_free_error(scanner->yajl, words);
}

/* Blocks of a fixed length, and no early exit, let the compiler use vector instructions. */
static bool is_plain(struct text stretch)
{
    uint8_t special[BLOCK] = {0};
    for (size_t at = 0; at < stretch.size; at += BLOCK) {
        const char *bytes = stretch.data + SMALLER(at, stretch.size - BLOCK);
        for (size_t i = 0; i < BLOCK; i++)
            special[i] |= (uint8_t)(((uint8_t)bytes[i] < ' ') | (bytes[i] == '\\'));
    }
    return memchr(special, 1, BLOCK) == NULL;
}

/* yajl reads a string a byte at a time, and most of a search document is prose. This finds the next
 * long stretch, from `at` on, that lies between two unescaped quotes and contains no quote,
 * backslash or control character, and so needs no lexing. Empty if there is none. */
static struct text find_prose(struct text json, size_t at)
{
    const size_t first = at;
    while (at + PROBE < json.size) {
        const char *end = memchr(json.data + at, '"', json.size - at);
        if (end == NULL)
            break;
        if (end < json.data + at + PROBE) {
            at += PROBE;
            continue;
        }
        while (at > first && json.data[at - 1] != '"')
            at--;
        const struct text stretch = {.data = json.data + at,
                                     .size = (size_t)(end - json.data) - at};
        if (at > first && (at < 2 || json.data[at - 2] != '\\') && is_plain(stretch))
            return stretch;
        at += stretch.size;
    }
    return TEXT("");
}

static yajl_status feed_piece(struct scanner *scanner, size_t from, size_t to)
{
    scanner->piece = from;
    return yajl_parse(scanner->yajl, (const unsigned char *)scanner->json.data + from, to - from);
}

/* Feeds yajl all but the insides of long plain strings. A stretch between two quotes is such a
 * string only if the first quote ended no token; otherwise it lies between two strings. */
static yajl_status feed(struct scanner *scanner)
{
    size_t fed = 0;
    for (struct text prose; (prose = find_prose(scanner->json, fed)).size > 0;) {
        const size_t start = (size_t)(prose.data - scanner->json.data);
        const yajl_status status = feed_piece(scanner, fed, start);
        if (status != yajl_status_ok)
            return status;
        const bool is_string = scanner->token_end != start;
        if (is_string)
            scanner->spared = prose;
        fed = is_string ? start + prose.size : start;
    }
    return feed_piece(scanner, fed, scanner->json.size);
}

static bool parse(struct scanner *scanner)
{
    const struct text json = scanner->json;
    if (text_trim(json).size == 0)
        return refuse(scanner, json.size, "it is empty");

    yajl_status status = feed(scanner);
    if (status == yajl_status_error)
        explain_syntax_error(scanner);
    if (status != yajl_status_ok)
        return false;

    scanner->finishing = true;
    status = yajl_complete_parse(scanner->yajl);
    if (status == yajl_status_error)
        return refuse(scanner, json.size, "it ends too early");
    /* yajl overlooks an unfinished string after the value. */
    const struct text rest = text_trim(text_after(json, scanner->token_end));
    if (status == yajl_status_ok && rest.size > 0)
        return refuse(scanner, (size_t)(rest.data - json.data), "trailing garbage");
    return status == yajl_status_ok;
}

static bool check_utf8(struct scanner *scanner)
{
    const size_t good = text_utf8_prefix(scanner->json);
    if (good == scanner->json.size)
        return true;
    scanner->fault.offset = good;
    error_set(&scanner->fault.cause, "the byte %02X is not valid UTF-8",
              (uint8_t)scanner->json.data[good]);
    return false;
}

bool json_scan(struct text json, const struct json_scan *scan, struct json_fault *fault)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_open,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close_object,
        .yajl_start_array = on_open,
        .yajl_end_array = on_close_array,
    };
    struct scanner scanner; /* Not zeroed: its stacks are large, and filled as they are used. */
    scanner.scan = scan;
    scanner.json = json;
    scanner.token_end = scanner.depth = 0;
    scanner.finishing = false;
    scanner.spared = (struct text){0};
    scanner.fault.too_deep = false;
    json_keys_init(&scanner.keys);
    struct scratch scratch;
    scratch.used = 0;
    yajl_alloc_funcs allocator = {
        .malloc = scratch_alloc, .realloc = scratch_resize, .free = scratch_free, .ctx = &scratch};
    scanner.yajl = memory_require(yajl_alloc(&callbacks, &allocator, &scanner));
    /* yajl's own check of UTF-8 lets overlong forms and surrogates through. */
    yajl_config(scanner.yajl, yajl_dont_validate_strings, 1);

    const bool valid = (!scan->strict || check_utf8(&scanner)) && parse(&scanner);
    if (!valid && fault != NULL)
        *fault = scanner.fault;
    yajl_free(scanner.yajl);
    json_keys_free(&scanner.keys);
    return valid;
}

void json_fault_describe(const struct json_fault *fault, struct text json, struct json_place start,
                         struct error *error)
{
    size_t line = start.line, column = start.column;
    assert(fault->offset <= json.size);
    for (size_t at = 0; at < fault->offset; at++) {
        line += json.data[at] == '\n';
        column = json.data[at] == '\n' ? 1 : column + 1;
    }
    error_set(error, "line %zu, column %zu: %s", line, column, fault->cause.text);
}

struct lookup {
    struct text name;
    struct json_value found;
};

static void keep_if_named(void *context, const struct json_step *path, size_t depth,
                          struct json_value value)
{
    struct lookup *lookup = context;
    if (depth == 1 && json_says(path[0].key, lookup->name))
        lookup->found = value;
}

struct json_value json_find_member(struct text object, struct text name)
{
    struct lookup lookup = {.name = name};
    const struct json_scan scan = {.visit = keep_if_named, .context = &lookup, .depth = 1};
    return json_scan(object, &scan, NULL) ? lookup.found : (struct json_value){0};
}
