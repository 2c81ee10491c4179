#include "engine/scratch.h"

#include "common/os/clock.h"
#include "common/os/loop.h"

#define POLL (200 * MILLISECOND)
/* A scratch index that stays unchanged for this long has lost its process. */
#define ABANDONED_AFTER (10 * SECOND)

/* The name falls under the templates and rights of the real index: products gives products-WORD,
 * and logs-* gives logs-WORD. */
static const char *make_name(const struct index_declaration *declaration, const char *word,
                             struct arena *arena)
{
    if (declaration->is_fixed)
        return arena_format(arena, "%s-%s", declaration->name, word);
    struct buffer name = {0};
    for (const char *at = declaration->name; *at != '\0'; at++)
        buffer_append(&name, *at == '*' ? text_of(word) : text_first(text_of(at), 1));
    return arena_take(arena, &name);
}

static bool await_name(const struct scratch *scratch, struct error *error)
{
    struct catalog *catalog = scratch->catalog;
    struct text description = TEXT("");
    for (int64_t changed_at = clock_now(); clock_now() - changed_at < ABANDONED_AFTER;) {
        struct index_look look;
        loop_pause(catalog->client->loop, POLL);
        if (!catalog->calls->look(catalog, scratch->name, &look, error))
            return false;
        if (!look.exists)
            return true;
        if (!text_equal(look.description, description))
            changed_at = clock_now();
        description = look.description;
    }
    return catalog->calls->drop(catalog, scratch->name, error);
}

enum scratch_result scratch_open(struct scratch *scratch,
                                 const struct index_declaration *declaration, struct error *error)
{
    struct catalog *catalog = scratch->catalog;
    struct arena *arena = &catalog->client->arena;
    scratch->name = make_name(declaration, "bulkhop-scratch", arena);
    /* Deleting an index that never exists tries the right, and disturbs no other process. */
    if (!catalog->client->engine->check_index(text_of(scratch->name), error) ||
        !catalog->calls->drop(catalog, make_name(declaration, "bulkhop-nothing", arena), error))
        return SCRATCH_UNTRIED;
    for (;;) {
        const enum scratch_result result =
            catalog->calls->create_scratch(catalog, scratch->name, declaration->definition, error);
        scratch->may_exist = result != SCRATCH_TAKEN;
        if (scratch->may_exist)
            return result;
        if (!await_name(scratch, error))
            return SCRATCH_UNTRIED;
    }
}

bool scratch_close(struct scratch *scratch, struct error *error)
{
    struct catalog *catalog = scratch->catalog;
    return !scratch->may_exist || catalog->calls->drop(catalog, scratch->name, error);
}
