/* Finding the first rule that matches. */
#include "common/json/children.h"
#include "mapping/work.h"

struct comparison {
    const struct rule_settings *rule;
    bool listed, barred;
    struct buffer scratch;
};

static void compare(struct comparison *comparison, struct text text)
{
    comparison->listed = comparison->listed || strings_match(&comparison->rule->is, text);
    comparison->barred = comparison->barred || strings_match(&comparison->rule->is_not, text);
}

static void compare_element(void *context, struct json_child child)
{
    struct comparison *comparison = context;
    if (child.value.type > JSON_NULL && child.value.type < JSON_ARRAY)
        compare(comparison, json_text(child.value, &comparison->scratch));
}

static bool matches(const struct rule *rule, struct subject *subject)
{
    struct comparison comparison = {.rule = rule->settings};
    struct filling filling;
    if (!template_evaluate(&rule->when, subject, &filling, NULL) || filling.type == JSON_NULL)
        return false;
    if (filling.type == JSON_OBJECT)
        return rule->settings->is.items == NULL && rule->settings->is_not.items == NULL;
    if (filling.type == JSON_ARRAY)
        json_each_child(filling.text, compare_element, &comparison);
    else
        compare(&comparison, filling.text);
    buffer_free(&comparison.scratch);
    return (comparison.listed || rule->settings->is.items == NULL) && !comparison.barred;
}

/* A damaged body must not pass for one that merely lacks a field, and be skipped. So a damaged body
 * matches no rule that reads JSON, and is parked if it then matches no rule at all. */
bool rules_choose(struct mapper *mapper)
{
    const struct mapping *mapping = &mapper->mapping;
    const bool damaged = !mapper->is_json && text_trim(mapper->subject.body).size > 0;
    bool passed_over = false;
    for (size_t i = 0; i < mapping->rule_count; i++) {
        mapper->rule = &mapping->rules[i];
        if (damaged && mapper->rule->when.reads_json)
            passed_over = true;
        else if (matches(mapper->rule, &mapper->subject))
            return true;
    }
    mapper->rule = NULL;
    return !passed_over || body_refuse(mapper);
}

void rules_explain(struct mapper *mapper, const char *op)
{
    const struct rule *rule = mapper->rule;
    struct filling filling;
    if (rule == NULL || !template_evaluate(&rule->when, &mapper->subject, &filling, NULL))
        error_set(&mapper->error, "its op is %s", op);
    else
        error_set(&mapper->error, "rule %td says %s, as %.*s is \"%.*s\"",
                  rule - mapper->mapping.rules + 1, op, TEXT_ARGS(rule->when.written),
                  TEXT_ARGS(filling.text));
}
