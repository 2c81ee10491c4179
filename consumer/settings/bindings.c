#include "settings/bindings.h"

#define MATCH "x-match"

static enum json_type guess_type(struct text value)
{
    int64_t number;
    return text_to_integer(value, &number)      ? JSON_NUMBER
           : text_is_among(value, "true false") ? JSON_BOOLEAN
                                                : JSON_STRING;
}

static struct condition *find_condition(struct conditions *conditions, struct text name)
{
    for (size_t i = 0; i < conditions->count; i++)
        if (text_equal(conditions->items[i].name, name))
            return &conditions->items[i];
    return NULL;
}

/* The broker passes over the names that begin with "x-", unless x-match asks for them. */
static void include_x_names(struct conditions *conditions)
{
    struct condition *match = find_condition(conditions, TEXT(MATCH));
    if (match == NULL)
        match = &conditions->items[conditions->count++];
    *match = (struct condition){.name = TEXT(MATCH),
                                .value = text_starts_with(match->value, "any") ? TEXT("any-with-x")
                                                                               : TEXT("all-with-x"),
                                .type = JSON_STRING};
}

struct conditions bindings_read_conditions(const char *key)
{
    struct conditions conditions = {0};
    bool has_x_name = false;
    for (struct text rest = text_of(key); rest.size > 0;) {
        struct text value = text_cut(&rest, '&');
        const bool is_pair = text_has(value, '=');
        const struct text name = text_trim(text_cut(&value, '='));
        if (!is_pair || name.size == 0 || conditions.count == MAX_PAIRS ||
            find_condition(&conditions, name) != NULL)
            return (struct conditions){0};
        value = text_trim(value);
        conditions.items[conditions.count++] =
            (struct condition){.name = name, .value = value, .type = guess_type(value)};
        has_x_name |= text_starts_with(name, "x-") && !text_is(name, MATCH);
    }
    if (has_x_name)
        include_x_names(&conditions);
    return conditions;
}

bool bindings_check(const char *exchange, const char *type, struct strings keys,
                    struct error *error)
{
    if (strcmp(type, "direct") == 0 && keys.count == 0)
        return FAIL(error,
                    "%s is a direct exchange, where no key matches every message; list the routing "
                    "keys in queue.bindings",
                    exchange);
    for (size_t i = 0; strcmp(type, "headers") == 0 && i < keys.count; i++)
        if (strcmp(keys.items[i], BINDING_OF_ALL) != 0 &&
            bindings_read_conditions(keys.items[i]).count == 0)
            return FAIL(error,
                        "%s is a headers exchange, where \"%s\" would match every message; in "
                        "queue.bindings, write NAME=VALUE, or up to %d such pairs with different "
                        "names, joined by &",
                        exchange, keys.items[i], MAX_PAIRS);
    return true;
}
