#include "engine/members.h"

#include "common/json/children.h"
#include "common/json/write.h"

#define WORDS_LIMIT 600

static void add_member(void *list, struct json_child child)
{
    buffer_append_item(list, &(struct member){.key = child.key, .value = child.value},
                       sizeof(struct member));
}

const struct member *members_list(struct arena *arena, struct text json)
{
    struct buffer list = {0};
    if (!json_each_child(json, add_member, &list))
        list.size = 0;
    buffer_append_item(&list, &(struct member){0}, sizeof(struct member));
    struct member *members = arena_take(arena, &list);
    for (struct member *at = members; at->value.type != JSON_ABSENT; at++) {
        const struct json_value key = {.type = JSON_STRING, .raw = at->key};
        at->decoded = at->key.size > 0 ? member_decode(key, arena) : TEXT("");
        const char *quoted = member_quote(at->decoded, arena);
        at->name = arena_string(arena, text_first(text_of(quoted + 1), strlen(quoted) - 2));
    }
    return members;
}

size_t members_count(const struct member *members)
{
    size_t count = 0;
    while (members[count].name != NULL)
        count++;
    return count;
}

struct json_value member_along(struct text json, const char *path, char separator)
{
    struct json_value value = {.raw = json};
    for (struct text rest = text_of(path); rest.size > 0;)
        value = json_find_member(value.raw, text_cut(&rest, separator));
    return value;
}

static struct text copy_text(struct json_value value, size_t limit, struct arena *arena)
{
    struct buffer scratch = {0};
    struct text text = json_text(value, &scratch);
    text.size = SMALLER(text.size, limit);
    text.data = arena_string(arena, text);
    buffer_free(&scratch);
    return text;
}

struct text member_text(struct text json, const char *path, struct arena *arena)
{
    const struct json_value value = member_at(json, path);
    return value.type > JSON_NULL ? copy_text(value, WORDS_LIMIT, arena) : TEXT("");
}

struct text member_decode(struct json_value value, struct arena *arena)
{
    return copy_text(value, SIZE_MAX, arena);
}

const char *member_quote(struct text text, struct arena *arena)
{
    struct buffer quoted = {0};
    json_write_string(&quoted, text);
    return arena_take(arena, &quoted);
}

static bool is_other_than(const void *name, struct text key, struct json_value value)
{
    (void)value;
    return name == NULL || !json_says(key, text_of(name));
}

void members_copy_except(struct buffer *out, struct text object, const char *name)
{
    json_copy_members(out, object, is_other_than, name);
}
