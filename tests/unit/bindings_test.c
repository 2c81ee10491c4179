#include "common/base/buffer.h"
#include "settings/bindings.h"
#include "unit.h"

/* A value that may have a type is followed by a question mark. */
static void assert_conditions(const char *key, const char *expected)
{
    const struct conditions conditions = bindings_read_conditions(key);
    struct buffer found = {0};
    for (size_t i = 0; i < conditions.count; i++) {
        const struct condition *at = &conditions.items[i];
        buffer_format(&found, "[%.*s:%.*s%s]", TEXT_ARGS(at->name), TEXT_ARGS(at->value),
                      at->type != JSON_STRING ? "?" : "");
    }
    assert_string_equal(buffer_string(&found), expected);
    buffer_free(&found);
}

static bool suits(const char *type, const char *key)
{
    struct error error;
    return bindings_check("shop", type, (struct strings){&key, key != NULL}, &error);
}

TEST(pairs_in_a_binding_key_are_its_conditions)
{
    assert_conditions("kind=item", "[kind:item]");
    assert_conditions("shop = 7 & live=true&sum=a=b&none=",
                      "[shop:7?][live:true?][sum:a=b][none:]");
    assert_conditions("x-match=any&a=b", "[x-match:any][a:b]");
    assert_conditions("x-shop=a", "[x-shop:a][x-match:all-with-x]");
    assert_conditions("x-match=any&x-shop=a", "[x-match:any-with-x][x-shop:a]");
}

TEST(bindings_that_would_match_nothing_or_everything_are_refused)
{
    assert_false(suits("direct", NULL));
    assert_true(suits("direct", "created") && suits("topic", NULL) && suits("topic", "a=b&c"));
    assert_true(suits("headers", NULL) && suits("headers", "#") && suits("headers", "a=b"));
    const char *const wrong[] = {"item", "=item", "a=b&c", "a=b&a=c", "a=&b=&c=&d=&e=&f=&g=&h=&i="};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(suits("headers", wrong[i]));
}
