/* Settings of a shape that cannot go together. */
#include "mapping/shape.h"
#include "settings/writes.h"

static bool check_holes(const struct shape_settings *settings, const struct shape *shape,
                        struct error *error)
{
    const struct text_template *const forms[] = {&shape->index,       &shape->id,
                                                 &shape->previous_id, &shape->version,
                                                 &shape->routing,     &shape->previous_routing,
                                                 &shape->pipeline,    &shape->fetch,
                                                 &shape->op,          &shape->fetch_end};
    const bool deletes = writes_only_deletes(settings);
    bool reads_item = false;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (forms[i]->reads_fetched)
            return FAIL(error, "%s: only mapping.set and a rule's when can read what is fetched",
                        forms[i]->written.data);
        reads_item |=
            forms[i]->reads_item && (shape->where.count == 0 || forms[i] == &shape->index);
    }
    for (size_t i = 0; !deletes && i < shape->edits.set.count; i++)
        reads_item |= shape->edits.set.items[i].value.reads_item;
    if (shape->op.reads_item || (reads_item && shape->each == NULL))
        return FAIL(error, "{item} and {position} need mapping.each, and cannot choose the op");
    return !shape->reads_fetched || deletes || shape->fetch.parts != NULL ||
           FAIL(error, "{fetched} needs mapping.fetch");
}

static bool check_each(const struct mapping *mapping, const struct shape_settings *settings,
                       const struct shape *shape, struct error *error)
{
    if (mapping->format == FORMAT_BULK || shape->fetch.parts != NULL)
        return FAIL(error, "it cannot go with fetch, or the format bulk; remove one of them");
    if (shape->id.parts != NULL ? !shape->id.reads_item : shape->where.count > 0)
        return FAIL(error,
                    "each element needs an id of its own, such as {/id}-{position} or {item/id}");
    if (shape->where.count > 0 && shape->index.reads_item)
        return FAIL(error, "with where, all elements must go to one index; take {item} out of %s",
                    settings->index.text);
    return true;
}

static bool check_group_version(const struct mapping *mapping,
                                const struct shape_settings *settings, const struct shape *shape,
                                struct error *error)
{
    if (shape->each == NULL && !writes_only_deletes(settings))
        return FAIL(error, "it goes with a version only under mapping.each, or the op delete; "
                           "set version = \"\" beside it");
    if (shape->group_field == NULL)
        return FAIL(error, "a group's version needs mapping.version_field; set that, or "
                           "version = \"\" beside it");
    if (shape->version.reads_item)
        return FAIL(error, "a group has one version; take {item} out of %s",
                    settings->version.text);
    return mapping->has_tombstones || FAIL(error, "a group's version needs sink.tombstones");
}

static bool check_where(const struct mapping *mapping, const struct shape_settings *settings,
                        const struct shape *shape, struct error *error)
{
    if (shape->version.parts != NULL && !check_group_version(mapping, settings, shape, error))
        return false;
    if (mapping->format == FORMAT_BULK || shape->fetch.parts != NULL)
        return FAIL(error, "it cannot go with fetch, or the format bulk; remove one of them");
    if (shape->removes_elements && writes_only_deletes(settings))
        return FAIL(error, "with the op delete it removes whole documents, whatever "
                           "mapping.element says; use the op update");
    if (shape->each == NULL &&
        (writes_name(settings->op, "index") || writes_name(settings->op, "create")))
        return FAIL(error,
                    "it needs the op update or delete, or else mapping.each; set mapping.op");
    for (const struct field *field = shape->where.items;
         field < shape->where.items + shape->where.count; field++) {
        if (field->optional || field->value.reads_item || field->value.reads_fetched)
            return FAIL(error, "the value of %s must come from the message, and cannot be optional",
                        field->name.data);
        if (field->name.data[0] == '/' || strpbrk(field->name.data, "\"'\\*,") != NULL)
            return FAIL(error, "write the field %s as a search would, such as seller.id",
                        field->name.data);
    }
    return true;
}

bool shape_check_combination(const struct mapping *mapping, const struct shape_settings *settings,
                             const struct shape *shape, struct error *error)
{
    if (writes_nothing(settings))
        return true;
    if (shape->version_field != NULL && settings->version.text == NULL && shape->where.count == 0 &&
        mapping->format != FORMAT_BULK)
        return FAIL(error, "%s: it needs mapping.version, such as {/updated_at:epoch_us}",
                    settings->version_field.origin);
    if (shape->previous_routing.parts != NULL && shape->routing.parts == NULL)
        return FAIL(error, "%s: it needs mapping.routing", settings->previous_routing.origin);
    if (shape->index.is_constant && text_has(shape->index.written, '*') &&
        shape->index.written.size > 1 && !writes_name(settings->op, "delete"))
        return FAIL(error, "%s: only a delete can go to a pattern; set the op, or name one index",
                    settings->index.origin);
    if (shape->removes_elements && (shape->where.count == 0 || shape->each != NULL) &&
        writes_name(settings->op, "update"))
        return FAIL(error, "%s: remove needs mapping.where, and no each; set it on that rule",
                    settings->element.origin);
    if (shape->each != NULL && !check_each(mapping, settings, shape, error))
        return FAIL_IN(error, "%s", settings->each.origin);
    if (shape->where.count > 0 && !check_where(mapping, settings, shape, error))
        return FAIL_IN(error, "%s", settings->where.items[0].value.origin);
    return check_holes(settings, shape, error);
}
