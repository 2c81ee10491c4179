/* Between the model's changes and records, and the JSON that the real fold works on. The members
 * are n (the change's number), a to c (fields), g (group), x and y (versions), w (whole) and
 * z (what the engine refuses). */
#include <stdio.h>
#include <stdlib.h>

#include "common/json/scan.h"
#include "world.h"

const char *record_version_field(int slot)
{
    return slot == 0 ? "x" : "y";
}

static void add_member(char *object, size_t room, int name, int64_t value)
{
    const size_t size = strlen(object);
    if (value > 0)
        snprintf(object + size - 1, room - size + 1, ",\"%c\":%d}", name, (int)value);
}

void record_describe(struct change *change)
{
    char *body = change->body;
    snprintf(body, sizeof(change->body), NUMBER_PREFIX "%d}", change->number);
    add_member(body, sizeof(change->body), 'a' + change->field, change->number + 1);
    add_member(body, sizeof(change->body), 'g', change->group);
    add_member(body, sizeof(change->body), 'x' + change->slot, change->version);
    add_member(body, sizeof(change->body), 'w', !change->skips);
    add_member(body, sizeof(change->body), 'z', change_is_bad(change));
    change->body_size = change->kind == OPERATION_DELETE ? 0 : strlen(body);
}

struct text record_print(const struct record *record, bool only_versions, char *json, size_t room)
{
    snprintf(json, room, NUMBER_PREFIX "0}");
    for (int slot = 0; slot < SLOTS; slot++)
        add_member(json, room, 'x' + slot, record->versions[slot]);
    if (only_versions)
        return text_of(json);
    for (int field = 0; field < FIELDS; field++)
        add_member(json, room, 'a' + field, record->fields[field]);
    add_member(json, room, 'g', record->group);
    add_member(json, room, 'w', record->whole);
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
    else if (name == 'g')
        record->group = number;
    else if (name == 'x' || name == 'y')
        record->versions[name - 'x'] = number;
    record->whole |= name == 'w';
}

bool record_read(struct record *record, struct text json)
{
    if (!json_scan(json, &(struct json_scan){read_member, record, .depth = 1}, NULL))
        abort();
    record->exists = true;
    return !text_has(json, 'z');
}
