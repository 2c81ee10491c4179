#include "engine/matches.h"
#include "unit.h"

/* With ids of this size, a match takes 1 KiB, so 1,024 of them fill a block exactly. */
#define EVEN_ID (1024 - sizeof(struct match) - 2)

static void check_order(size_t count, size_t id_size)
{
    struct matches matches = {0};
    struct error error;
    char id[1024];
    for (size_t i = 0; i < count; i++) {
        memset(id, (int)('a' + i % 26), id_size);
        const struct match match = {.index = TEXT("i"),
                                    .id = {.data = id, .size = id_size},
                                    .routing = TEXT("r"),
                                    .version = (int64_t)i};
        assert_true(matches_add(&matches, &match, &error));
    }
    for (size_t i = 0; i < count; i++) {
        struct match match;
        memset(id, (int)('a' + i % 26), id_size);
        assert_true(matches_take(&matches, &match, &error));
        assert_int_equal(match.version, i);
        assert_true(text_equal(match.id, (struct text){.data = id, .size = id_size}));
        assert_true(text_is(match.index, "i") && text_is(match.routing, "r"));
    }
    assert_int_equal(matches.count, 0);
    matches_free(&matches);
}

TEST(matches_keep_their_order_across_blocks)
{
    check_order(1, EVEN_ID);
    check_order(2048, EVEN_ID);
    check_order(2049, EVEN_ID);
    check_order(3000, 777);
}
