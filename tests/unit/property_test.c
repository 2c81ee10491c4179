/* For generated documents in generated spellings, what is sent is what was published. Both sides
 * are read by yajl's own tree parser, which the product does not use. */
#include <stdlib.h>
#include <yajl/yajl_tree.h>

#include "common/base/compress.h"
#include "common/base/random.h"
#include "engine/elasticsearch/bulk.h"
#include "engine/engine.h"
#include "engine/meilisearch/tasks.h"
#include "fixture.h"
#include "unit.h"

#define SEEDS 5000

/* Content and spelling draw on separate streams, so that one document can be written twice. */
struct writer {
    uint64_t content, spelling;
    bool plain;
    struct buffer out;
};

static const char *pick(uint64_t *random, const char *const *choices, size_t count)
{
    return choices[random_below(random, count)];
}

static void put(struct writer *writer, const char *token)
{
    static const char *const gaps[] = {"", "", " ", "\n  ", "\r\n\t", "\r"};
    if (!writer->plain)
        buffer_append(&writer->out, text_of(pick(&writer->spelling, gaps, COUNT_OF(gaps))));
    buffer_append(&writer->out, text_of(token));
}

static void put_character(struct writer *writer, const char *usual, const char *escaped)
{
    buffer_append(&writer->out,
                  text_of(writer->plain || random_below(&writer->spelling, 3) ? usual : escaped));
}

static void put_string(struct writer *writer, const char *start, bool simple)
{
    static const char *const characters[][2] = {
        {"a", "\\u0061"},
        {"-", "\\u002D"},
        {"7", "\\u0037"},
        {"\\\"", "\\u0022"},
        {"\\\\", "\\u005c"},
        {"/", "\\/"},
        {"\\n", "\\u000a"},
        {"}", "\\u007d"},
        {" ", "\\u0020"},
        {"\xC3\xA9", "\\u00e9"},
        {"\xE2\x80\xA8", "\\u2028"},
        {"\xF0\x9F\x98\x80", "\\uD83D\\ude00"},
    };
    put(writer, "\"");
    buffer_append(&writer->out, text_of(start));
    for (uint64_t left = random_below(&writer->content, 8); left > 0; left--) {
        const char *const *character =
            characters[random_below(&writer->content, simple ? 3 : COUNT_OF(characters))];
        put_character(writer, character[0], character[1]);
    }
    buffer_append_byte(&writer->out, '"');
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`.
static void put_value(struct writer *writer, int depth)
{
    static const char *const scalars[] = {"null",
                                          "true",
                                          "false",
                                          "0",
                                          "-0",
                                          "1.50",
                                          "1E+2",
                                          "9007199254740993",
                                          "123456789012345678901234567890",
                                          "0.1000000000000000055"};
    const uint64_t kind = random_below(&writer->content, depth > 0 ? 5 : 2);
    if (kind == 0) {
        put(writer, pick(&writer->content, scalars, COUNT_OF(scalars)));
    } else if (kind == 1) {
        put_string(writer, "", false);
    } else {
        put(writer, kind == 2 ? "[" : "{");
        for (uint64_t left = random_below(&writer->content, 5); left > 0; left--) {
            if (kind != 2) { /* Nested look-alikes of the id must be left alone. */
                if (left <= 2)
                    put(writer, left == 1 ? "\"id\"" : "\"_id\"");
                else
                    put_string(writer, left == 3 ? "p" : "q", false);
                put(writer, ":");
            }
            put_value(writer, depth - 1);
            put(writer, left > 1 ? "," : "");
        }
        put(writer, kind == 2 ? "]" : "}");
    }
}

static void put_document(struct writer *writer, bool simple_id)
{
    put(writer, "{");
    put_string(writer, "p", false);
    put(writer, ":");
    put_value(writer, 3);
    put(writer, writer->plain || random_below(&writer->spelling, 4) ? "," : ",\"_id\":[1],");
    put(writer, "\"");
    put_character(writer, "id\"", "\\u0069d\"");
    put(writer, ":");
    put_string(writer, "x", simple_id);
    put(writer, "}");
    put(writer, "");
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the generated document.
static bool same(yajl_val a, yajl_val b)
{
    if (a == NULL || b == NULL || a->type != b->type)
        return false;
    if (a->type == yajl_t_string || a->type == yajl_t_number)
        return strcmp(YAJL_IS_STRING(a) ? a->u.string : a->u.number.r,
                      YAJL_IS_STRING(b) ? b->u.string : b->u.number.r) == 0;
    bool equal = true;
    if (a->type == yajl_t_array) {
        equal = a->u.array.len == b->u.array.len;
        for (size_t i = 0; equal && i < a->u.array.len; i++)
            equal = same(a->u.array.values[i], b->u.array.values[i]);
    } else if (a->type == yajl_t_object) {
        equal = a->u.object.len == b->u.object.len;
        for (size_t i = 0; equal && i < a->u.object.len; i++)
            equal = strcmp(a->u.object.keys[i], b->u.object.keys[i]) == 0 &&
                    same(a->u.object.values[i], b->u.object.values[i]);
    }
    return equal;
}

static yajl_val parse_line(struct text *rest)
{
    struct buffer line = {0};
    buffer_append(&line, text_cut(rest, '\n'));
    yajl_val value =
        text_has(buffer_text(&line), '\r') ? NULL : yajl_tree_parse(buffer_string(&line), NULL, 0);
    buffer_free(&line);
    return value;
}

static struct message *spell_message(uint64_t seed, bool simple_id)
{
    struct writer writer = {.content = seed, .spelling = ~seed};
    struct buffer packed = {0};
    if (random_below(&writer.spelling, 4) == 0)
        buffer_append(&writer.out, TEXT("\xEF\xBB\xBF"));
    put_document(&writer, simple_id);
    const bool packs = random_below(&writer.spelling, 4) == 0;
    if (packs)
        compress_gzip(buffer_text(&writer.out), &packed);
    struct message *message =
        fixture_message(buffer_text(packs ? &packed : &writer.out),
                        packs ? "content_encoding=gzip,_UTF-8" : "content_encoding=utf-8");
    buffer_free(&writer.out);
    buffer_free(&packed);
    return message;
}

static void check_seed(struct mapper *mapper, bool meilisearch, uint64_t seed)
{
    struct writer clean = {.content = seed, .plain = true};
    put_document(&clean, meilisearch);
    struct text rest = buffer_text(&clean.out);
    yajl_val published = parse_line(&rest);

    struct message *message = spell_message(seed, meilisearch);
    struct plan *plan = mapper_map(mapper, message, 0);
    if (plan->count != 1)
        fail_msg("seed %d: %.*s", (int)seed, TEXT_ARGS(plan->error));
    struct buffer request = {0};
    if (meilisearch)
        tasks_encode_document(plan->operations, "id", &request);
    else
        bulk_encode(&(struct sink_job){(const struct operation *[]){plan->operations}, .count = 1},
                    &request);

    rest = buffer_text(&request);
    yajl_val action = meilisearch ? NULL : parse_line(&rest);
    yajl_val sent = parse_line(&rest);
    if (rest.size > 0 || !same(sent, published) ||
        (!meilisearch &&
         !same(yajl_tree_get(action, (const char *[]){"index", "_id", NULL}, yajl_t_any),
               yajl_tree_get(published, (const char *[]){"id", NULL}, yajl_t_any))))
        fail_msg("seed %d: published %s\nsent %s", (int)seed, buffer_string(&clean.out),
                 buffer_string(&request));
    yajl_tree_free(action);
    yajl_tree_free(sent);
    yajl_tree_free(published);
    buffer_free(&request);
    buffer_free(&clean.out);
    free(plan);
    free(message);
}

static void check_engine(const char *flag)
{
    struct settings settings;
    struct error error;
    assert_true(fixture_settings(&settings, TEXT("mapping = {index = \"i\"};"),
                                 (const char *[]){flag, NULL}, NEED_INDEX, &error));
    struct mapper *mapper = mapper_create(&settings.defaults.mapping, &settings.sink, &error);
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        check_seed(mapper, !engine_of(settings.sink.engine)->has_versions, seed);
    mapper_destroy(mapper);
    settings_free(&settings);
}

TEST(opensearch_is_sent_what_was_published)
{
    check_engine("--set sink.engine=opensearch");
}

TEST(meilisearch_is_sent_what_was_published)
{
    check_engine("--set sink.engine=meilisearch");
}
