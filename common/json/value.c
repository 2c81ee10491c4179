#include "common/json/value.h"

#include <yajl/yajl_parse.h>

static int keep_string(void *buffer, const unsigned char *decoded, size_t size)
{
    buffer_append(buffer, (struct text){.data = (const char *)decoded, .size = size});
    return 1;
}

struct text json_unquote(struct text quoted, struct buffer *scratch)
{
    static const yajl_callbacks callbacks = {.yajl_string = keep_string};
    if (!text_has(quoted, '\\'))
        return (struct text){.data = quoted.data + 1, .size = quoted.size - 2};

    scratch->size = 0;
    yajl_handle yajl = memory_require(yajl_alloc(&callbacks, NULL, scratch));
    yajl_config(yajl, yajl_dont_validate_strings, 1);
    yajl_parse(yajl, (const unsigned char *)quoted.data, quoted.size);
    yajl_free(yajl);
    return buffer_text(scratch);
}

struct text json_text(struct json_value value, struct buffer *scratch)
{
    return value.type == JSON_STRING ? json_unquote(value.raw, scratch) : value.raw;
}

bool json_says_slowly(struct text quoted, struct text expected)
{
    struct buffer scratch = {0};
    const bool same = quoted.data[0] == '"' && text_equal(json_unquote(quoted, &scratch), expected);
    buffer_free(&scratch);
    return same;
}

const char *json_type_name(enum json_type type)
{
    static const char *const names[] = {
        [JSON_ABSENT] = "missing",   [JSON_NULL] = "null",       [JSON_BOOLEAN] = "a boolean",
        [JSON_NUMBER] = "a number",  [JSON_STRING] = "a string", [JSON_ARRAY] = "an array",
        [JSON_OBJECT] = "an object",
    };
    return names[type];
}
