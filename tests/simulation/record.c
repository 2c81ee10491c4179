/* Between the model's changes and records, and the JSON that the real fold works on. The members
 * are n (the change's number), a to c (fields), g (group), x and y (versions), w (whole), r (the
 * rival's count of writes), and q and z (the number, plus 1, of a change that is dropped, or bad).
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/json/scan.h"
#include "world.h"

const char *record_version_field(int slot)
{
    return slot == 0 ? "x" : "y";
}

/* Versions and numbers stay below 1000. */
static void add_member(char *object, size_t room, int name, int64_t value)
{
    char *end = object + strlen(object) - 1;
    if (value == 0)
        return;
    if (value >= 1000 || end + sizeof(",\"a\":999}") > object + room)
        abort();
    end = text_copy(end, TEXT(",\""));
    *end++ = (char)name;
    end = text_copy(end, TEXT("\":"));
    for (int64_t unit = 100; unit > 0; unit /= 10)
        if (value >= unit)
            *end++ = (char)('0' + value / unit % 10);
    memcpy(end, "}", 2);
}

void record_describe(struct change *change)
{
    char *body = change->body;
    snprintf(body, sizeof(change->body), NUMBER_PREFIX "%d}", change->number);
    add_member(body, sizeof(change->body), 'a' + change->field, change->number + 1);
    add_member(body, sizeof(change->body), 'g', change->group);
    add_member(body, sizeof(change->body), 'x' + change->slot, change->version);
    add_member(body, sizeof(change->body), 'w', !change->skips);
    add_member(body, sizeof(change->body), 'z', change_is_bad(change) ? change->number + 1 : 0);
    add_member(body, sizeof(change->body), 'q',
               change->flaw == FLAW_DROPPED ? change->number + 1 : 0);
    change->body_size = change->kind == OPERATION_DELETE ? 0 : strlen(body);
}

struct text record_print(const struct record *record, char *json, size_t room)
{
    snprintf(json, room, NUMBER_PREFIX "0}");
    for (int slot = 0; slot < SLOTS; slot++)
        add_member(json, room, 'x' + slot, record->versions[slot]);
    for (int field = 0; field < FIELDS; field++)
        add_member(json, room, 'a' + field, record->fields[field]);
    add_member(json, room, 'g', record->group);
    add_member(json, room, 'w', record->whole);
    add_member(json, room, 'r', record->rival);
    return text_of(json);
}

static void read_member(void *context, const struct json_step *path, size_t depth,
                        struct json_value value)
{
    struct record *record = context;
    if (depth != 1)
        return;
    const char name = path[0].key.data[1];
    const int number = (int)strtol(value.raw.data, NULL, 10);
    if (name < 'a' + FIELDS)
        record->fields[name - 'a'] = number;
    else if (name == 'r')
        record->rival = number;
    else if (name == 'g')
        record->group = number;
    else if (name == 'x' || name == 'y')
        record->versions[name - 'x'] = number;
    record->whole |= name == 'w';
}

void record_read(struct record *record, struct text json)
{
    if (!json_scan(json, &(struct json_scan){.visit = read_member, .context = record, .depth = 1},
                   NULL))
        abort();
    record->exists = true;
}

struct change *record_find_flawed(struct world *world, struct text json)
{
    const char *name = json.size > 0 ? memchr(json.data, 'q', json.size) : NULL;
    if (name == NULL && json.size > 0)
        name = memchr(json.data, 'z', json.size);
    if (name == NULL)
        return NULL;
    const long number = strtol(name + strlen("z\":"), NULL, 10) - 1;
    return &world->letters[number / MAX_CHANGES].changes[number % MAX_CHANGES];
}

bool record_is_same(const struct record *a, const struct record *b)
{
    return a->exists == b->exists && a->whole == b->whole && a->group == b->group &&
           memcmp(a->fields, b->fields, sizeof(a->fields)) == 0 &&
           memcmp(a->versions, b->versions, sizeof(a->versions)) == 0;
}
