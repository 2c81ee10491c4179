/* Stores any setting. Those that are lists of groups are taken apart here: mapping.set,
 * mapping.where and mapping.rules. */
#include <assert.h>

#include "settings/loading.h"

// NOLINTBEGIN(misc-no-recursion): a rule may have `set` and `where`, but no rules of its own.

struct record {
    const struct setting *setting;
    const struct value *group;
    struct arena *arena;
    struct error *error;
};

static bool refuse(const struct record *record, const struct value *at, const char *words)
{
    return FAIL(record->error, "%s: %s: %s", at->origin, record->setting->name, words);
}

static bool store_member(const struct record *record, const struct value *member,
                         enum setting_type type, void *field)
{
    const struct setting setting = {
        .name = arena_format(record->arena, "%s: %s", record->setting->name, member->name),
        .type = type};
    return value_store_plain(&setting, member, field, record->arena, record->error);
}

static bool store_field(const struct record *record, struct field_setting *field)
{
    for (size_t i = 0; i < record->group->count; i++) {
        struct value member = record->group->items[i];
        const bool is_name = strcmp(member.name, "field") == 0;
        if (strcmp(member.name, "optional") == 0) {
            if (!store_member(record, &member, SETTING_BOOLEAN, &field->optional))
                return false;
            continue;
        }
        if (!is_name && strcmp(member.name, "value") != 0)
            return refuse(
                record, &member,
                arena_format(record->arena, "expected field or value, not %s", member.name));
        if (!is_name && (member.type == JSON_NUMBER || member.type == JSON_BOOLEAN)) {
            field->is_json = true;
            member.type = JSON_STRING;
        }
        if (!store_member(record, &member, is_name ? SETTING_STRING : SETTING_TEMPLATE,
                          is_name ? (void *)&field->name : (void *)&field->value))
            return false;
    }
    return (field->name != NULL && field->value.text != NULL) ||
           refuse(record, record->group, "each needs a field and a value");
}

static const char *nearer(struct text name, const char *best, const char *other)
{
    return text_distance(name, text_of(other)) < text_distance(name, text_of(best)) ? other : best;
}

static const char *nearest_rule_key(struct text name)
{
    const char *nearest = "when";
    for (size_t i = 0; i < setting_count; i++)
        if (setting_table[i].in_rules)
            nearest = nearer(name, nearest, strchr(setting_table[i].name, '.') + 1);
    return nearer(name, nearer(name, nearest, "is"), "is_not");
}

static bool store_rule_member(const struct record *record, const struct value *member,
                              struct rule_settings *rule)
{
    const struct text name = text_of(member->name);
    if (text_is(name, "when"))
        return store_member(record, member, SETTING_TEMPLATE, &rule->when);
    if (text_is_among(name, "is is_not"))
        return store_member(record, member, SETTING_VALUES,
                            text_is(name, "is") ? &rule->is : &rule->is_not);
    const struct setting *setting =
        setting_find(text_of(arena_format(record->arena, "mapping.%s", member->name)));
    if (setting == NULL || !setting->in_rules)
        return refuse(record, member,
                      arena_format(record->arena, "a rule has no %s; the nearest is %s",
                                   member->name, nearest_rule_key(name)));
    assert(setting->per_queue && setting->type != SETTING_RULES);
    const size_t offset = setting->offset - offsetof(struct queue_settings, mapping.shape);
    return value_store(setting, member, (char *)&rule->shape + offset, record->arena,
                       record->error);
}

static bool store_rule(const struct record *record, struct rule_settings *rule)
{
    for (size_t i = 0; i < record->group->count; i++)
        if (!store_rule_member(record, &record->group->items[i], rule))
            return false;
    return rule->when.text != NULL || refuse(record, record->group, "each needs a when");
}

static bool store_groups(const struct setting *setting, const struct value *value, void *field,
                         struct arena *arena, struct error *error)
{
    const bool are_rules = setting->type == SETTING_RULES;
    const struct value *groups = value->type == JSON_ARRAY ? value->items : value;
    const size_t count = value->type == JSON_ARRAY ? value->count : 1;
    struct rules *rules = field;
    struct field_settings *fields = field;
    if (are_rules)
        *rules = (struct rules){.items = arena_alloc(arena, count, sizeof(*rules->items)),
                                .count = count};
    else
        *fields = (struct field_settings){
            .items = arena_alloc(arena, count, sizeof(*fields->items)), .count = count};

    for (size_t i = 0; i < count; i++) {
        const struct record record = {
            .setting = setting, .group = &groups[i], .arena = arena, .error = error};
        if (groups[i].type != JSON_OBJECT)
            return refuse(&record, &groups[i],
                          "expected a list of groups, like ( { ... }, { ... } )");
        if (are_rules ? !store_rule(&record, &rules->items[i])
                      : !store_field(&record, &fields->items[i]))
            return false;
    }
    return true;
}

bool value_store(const struct setting *setting, const struct value *value, void *field,
                 struct arena *arena, struct error *error)
{
    struct value given = *value;
    const bool structured = setting->type >= SETTING_STRINGS && setting->type <= SETTING_PAIRS;
    if (structured && given.type == JSON_ABSENT && text_has(TEXT("[({"), given.text[0]) &&
        !value_parse_inline(arena, &given, error))
        return false;
    return setting->type == SETTING_FIELDS || setting->type == SETTING_RULES
               ? store_groups(setting, &given, field, arena, error)
               : value_store_plain(setting, &given, field, arena, error);
}
// NOLINTEND(misc-no-recursion)
