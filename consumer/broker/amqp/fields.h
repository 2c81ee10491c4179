/* AMQP's typed field values, to and from attributes. */
#ifndef BROKER_AMQP_FIELDS_H
#define BROKER_AMQP_FIELDS_H

#include "broker/amqp/link.h"
#include "model/message.h"

/* Appends the properties that templates can name, and all headers. */
void fields_to_attributes(const amqp_basic_properties_t *properties, struct buffer *attributes);
/* Sets one of those properties; any other name is ignored. `properties` then borrows its value. */
void fields_set_property(amqp_basic_properties_t *properties, struct attribute attribute);
/* The value of that name, if it has that AMQP_FIELD_KIND; or else NULL. */
const amqp_field_value_t *fields_find(amqp_table_t table, struct text name, uint8_t kind);
/* The same for a string; its `data` is NULL if there is none. */
struct text fields_find_string(amqp_table_t table, struct text name);
/* An integer or a boolean keeps its type. Anything else is a string, which borrows `value`. */
amqp_field_value_t fields_value(enum json_type type, struct text value);
/* An entry of a table, with such a value. It borrows both strings. */
amqp_table_entry_t fields_entry(const char *name, enum json_type type, const char *value);
/* The argument that ranks a consumer among those of its queue. */
amqp_table_entry_t fields_priority(int32_t priority);
#define SPARE_PRIORITY (-1000000) /* Below any real consumer. */

#endif
