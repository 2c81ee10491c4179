#include "jq/prelude.h"

#include <ctype.h>

/* A large result is refused when it is written. These can make a small one of a large number, whose
 * last digits are lost, so they refuse that. jq calls `_plus` for +, and the first four of BINARY
 * for - * / and %. Adding null computes nothing. `_plain` is the function as libjq has it. */
#define UNARY                                                                                      \
    "acosh asinh atan cbrt cos frexp j0 j1 log log10 log1p log2 logb significand sin sqrt tan y0 " \
    "y1"
#define BINARY                                                                                     \
    "_minus _multiply _divide _mod atan2 drem fdim fmod jn ldexp pow remainder scalb "             \
    "scalbln yn"

static void guard_arithmetic(struct buffer *out)
{
    buffer_append(out,
                  TEXT("def _is_large: type == \"number\" and fabs >= 9007199254740992; "
                       "def _exact: if _is_large then error(\"cannot compute with 2^53 or more\") "
                       "else . end; "
                       "def _plain(a; b): a + b; def _plus(a; b): b as $b | "
                       "if $b | type != \"number\" then _plain(a; $b) "
                       "else a | if . == null then $b else _plain(_exact; $b | _exact) end end; "
                       "def _plain: add; "
                       "def add: map(values) | if length > 1 then map(_exact) else . end | _plain; "
                       "def _plain(a; b; c): fma(a; b; c); "
                       "def fma(a; b; c): _plain(a | _exact; b | _exact; c | _exact); "));
    for (struct text names = TEXT(UNARY); names.size > 0;) {
        const struct text name = text_cut(&names, ' ');
        buffer_format(out, "def _plain: %.*s; def %.*s: _exact | _plain; ", (int)name.size,
                      name.data, (int)name.size, name.data);
    }
    for (struct text names = TEXT(BINARY); names.size > 0;) {
        const struct text name = text_cut(&names, ' ');
        buffer_format(
            out, "def _plain(a; b): %.*s(a; b); def %.*s(a; b): _plain(a | _exact; b | _exact); ",
            (int)name.size, name.data, (int)name.size, name.data);
    }
}

static const char *const prelude[] = {
    "def _ask($what): [$what, .] | debug | input;",
    "def _tostring: tostring; def _tonumber: tonumber; def _format($f): format($f);",
    "def _join($s): join($s); def _error: error;",

    /* Whatever turns numbers into text or back keeps their digits. jq calls `format` for "\(.a)"
     * and @csv. */
    "def fromjson: _ask(\"fromjson\"); def tojson: _ask(\"tojson\");",
    "def tostring: if type == \"string\" then .",
    "  elif type == \"number\" and (_is_large | not) then _tostring else tojson end;",
    "def _unpad: sub(\"^ *[+]?(?<sign>-?)0*(?=[0-9])\"; .sign);",
    "def tonumber: _tonumber as $n |",
    "  if $n | _is_large then tostring | _unpad | fromjson else $n end;",
    "def _spell: if _is_large then tojson else . end;",
    "def format($f): if $f == \"text\" then tostring elif $f == \"json\" then tojson",
    "  elif $f == \"csv\" or $f == \"tsv\" or $f == \"sh\"",
    "  then if type == \"array\" then map(_spell) else _spell end | _format($f)",
    "  else tostring | _format($f) end;",
    "def join($s): map(_spell) | _join($s);",
    "def INDEX(rows; f): reduce rows as $row ({}; .[$row | f | tostring] = $row);",
    "def INDEX(f): INDEX(.[]; f);",

    /* In libjq 1.6, an error of null is no error, and halt_error frees its value twice. */
    "def error: if . == null then \"null\" else . end | _error; def error(f): f | error;",
    "def halt_error: _ask(\"halt_error\") | halt; def halt_error($code): halt_error;",
    /* Its `try` also catches the errors of all that comes after it, so a message that fails would
     * be skipped. Here the inner one marks those, and the outer one lets them pass. */
    "def _try(f; handler): try (f | try . catch error({_later: .}))",
    "  catch (if type == \"object\" and has(\"_later\") then error(._later) else handler end);",

    "def input: error(\"there is no other input\"); def inputs: empty; def env: {}; {} as $ENV |",
    ".[1] as $headers | .[2] as $routing_key | .[3] as $properties | .[0] |",
};

/* The rest copies the user's program, with _try for `try` and `?`, and with large whole numbers
 * read as a message's are. It knows only where a term ends, and leaves all errors to libjq. */

/* Leaves out comments and carriage returns, which libjq 1.6 does not take. `out` may be NULL. */
static void copy_space(struct text *rest, struct buffer *out)
{
    while (rest->size > 0 && (text_is_space(rest->data[0]) || rest->data[0] == '#')) {
        const char first = text_take(rest, 1).data[0];
        if (first == '#')
            text_cut(rest, '\n');
        if (out != NULL)
            buffer_append_byte(out, first == '#' || first == '\n' ? '\n' : ' ');
    }
}

static bool is_name(struct text word)
{
    return word.size > 0 && (isalpha((unsigned char)word.data[0]) || word.data[0] == '_');
}

/* A name, a path of fields, a variable, a format or a number; or else one byte. Empty at the end.
 */
static struct text peek(struct text rest)
{
    size_t size = 0;
    copy_space(&rest, NULL);
    const struct text marks = is_name(rest) ? TEXT("_") : TEXT("_.$@");
    while (size < rest.size &&
           (isalnum((unsigned char)rest.data[size]) || text_has(marks, rest.data[size])))
        size++;
    return text_first(rest, LARGER(size, SMALLER(rest.size, 1)));
}

static struct text take(struct text *rest, struct buffer *out)
{
    copy_space(rest, out);
    return text_take(rest, peek(*rest).size);
}

static bool is_large(struct text word)
{
    const struct text least = TEXT("9007199254740992");
    for (size_t i = 0; i < word.size; i++)
        if (!isdigit((unsigned char)word.data[i]))
            return false;
    return word.size > least.size || (word.size == least.size && text_compare(word, least) >= 0);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the program, in a process that may crash.
static void copy_term(struct text *rest, struct buffer *out);

static void copy_through(struct text *rest, const char *last, struct buffer *out)
{
    while (rest->size > 0 && !text_is(peek(*rest), last))
        copy_term(rest, out);
    buffer_append(out, take(rest, out));
}

static void copy_string(struct text *rest, struct buffer *out)
{
    for (struct text piece = TEXT(""); rest->size > 0 && !text_is(piece, "\"");) {
        piece = text_take(rest, rest->data[0] == '\\' && rest->size > 1 ? 2 : 1);
        buffer_append(out, piece);
        if (text_is(piece, "\\("))
            copy_through(rest, ")", out);
    }
}

/* What is left of the piece that `first` has begun. */
static void copy_opened(struct text first, struct text *rest, struct buffer *out)
{
    if (text_is(first, "\""))
        copy_string(rest, out);
    else if (text_is_among(first, "( [ {"))
        copy_through(rest, first.data[0] == '(' ? ")" : first.data[0] == '[' ? "]" : "}", out);
}

static void copy_piece(struct text *rest, struct buffer *out)
{
    const struct text first = take(rest, out);
    buffer_append(out, first);
    copy_opened(first, rest, out);
}

/* Before `as`, a try reaches to the end, so nothing comes after it. */
static void copy_try(struct text *rest, struct buffer *out)
{
    struct buffer body = {0}, handler = {0};
    copy_term(rest, &body);
    const bool catches = text_is(peek(*rest), "catch");
    if (catches) {
        take(rest, &body);
        copy_term(rest, &handler);
    }
    if (text_is(peek(*rest), "as"))
        buffer_format(out, "try %s %s %s", buffer_string(&body), catches ? "catch" : "",
                      buffer_string(&handler));
    else
        buffer_format(out, "_try(%s; %s)", buffer_string(&body),
                      catches ? buffer_string(&handler) : "empty");
    buffer_free(&body);
    buffer_free(&handler);
}

/* A term without its suffixes. False for an operator or the like, which takes none. */
static bool copy_head(struct text word, struct text *rest, struct buffer *out)
{
    const bool is_key = text_is_among(peek(*rest), ": , }");
    if (is_large(word)) {
        buffer_format(out, "(\"%.*s\" | _ask(\"fromjson\"))", (int)word.size, word.data);
        return true;
    }
    if (text_is(word, "try") && !is_key) {
        copy_try(rest, out);
        return false;
    }
    buffer_append(out, word);
    if (word.size == 0 || text_is_among(word, "then elif else end as def label and or catch"))
        return false;
    if (text_is(word, "-")) {
        copy_term(rest, out);
    } else if (text_is(word, "if") && !is_key) {
        copy_through(rest, "end", out);
    } else if (text_is_among(word, "reduce foreach") && !is_key) {
        copy_through(rest, "as", out);
        copy_through(rest, "(", out);
        copy_through(rest, ")", out);
    } else if (is_name(word)) {
        if (text_is(peek(*rest), "("))
            copy_piece(rest, out);
    } else {
        copy_opened(word, rest, out);
    }
    return !text_has(TEXT("-+*/%|,;:=<>!?)]}"), word.data[0]);
}

/* After a field or an index, ? is no try, and needs no mending. ?// is an operator. */
static void copy_term(struct text *rest, struct buffer *out)
{
    struct buffer head = {0};
    const struct text word = take(rest, out);
    const bool takes_suffixes = copy_head(word, rest, &head);
    if (takes_suffixes && !text_has(word, '.') && text_is(peek(*rest), "?") &&
        !text_starts_with(text_trim(*rest), "?//")) {
        take(rest, &head);
        buffer_format(out, "_try(%s; empty)", buffer_string(&head));
    } else {
        buffer_append(out, buffer_text(&head));
    }
    buffer_free(&head);
    while (takes_suffixes && peek(*rest).size > 0 && text_has(TEXT(".[\"?"), peek(*rest).data[0]))
        copy_piece(rest, out);
}
// NOLINTEND(misc-no-recursion)

void prelude_wrap(struct text source, struct buffer *out)
{
    guard_arithmetic(out);
    for (size_t i = 0; i < COUNT_OF(prelude); i++)
        buffer_format(out, "%s ", prelude[i]);
    while (source.size > 0)
        copy_term(&source, out);
}
