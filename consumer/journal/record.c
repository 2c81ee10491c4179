/* The entries are one string, which no engine looks into. It is a row of fields, each of which
 * stays in force until it is given again. A field is a letter, a number and a blank. After a
 * capital or an equals sign come that many bytes of text. The equals sign gives the id, and ends an
 * entry:
 *
 *   X8 productsO5 indexU6 storedh907 =2 17h415 =2 18O6 deleteh33 =2 17
 */
#include "journal/record.h"

#include "common/json/children.h"
#include "common/json/write.h"
#include "engine/job.h"

#define ID_TAG '='
#define NOT_REDELIVERED (-1)

static const char text_tags[] = "BXRWOUYF", number_tags[] = "vtansrdph";

/* In the order of text_tags. */
static const size_t text_offsets[JOURNAL_TEXTS] = {
    offsetof(struct journal_entry, by),      offsetof(struct journal_entry, index),
    offsetof(struct journal_entry, routing), offsetof(struct journal_entry, fields),
    offsetof(struct journal_entry, op),      offsetof(struct journal_entry, outcome),
    offsetof(struct journal_entry, reason),  offsetof(struct journal_entry, version_field),
};

/* In the order of number_tags. */
enum number {
    NUMBER_VERSION,
    NUMBER_TIME,
    NUMBER_STEP, /* From the last entry's arrival to this one's. */
    NUMBER_NOT_BEFORE,
    NUMBER_SERIES,
    NUMBER_RECEIVER,
    NUMBER_AS_OF,
    NUMBER_IS_REPLAYED,
    NUMBER_HASH,
};

static void append_field(struct buffer *out, char tag, int64_t number)
{
    buffer_append_byte(out, tag);
    buffer_append_integer(out, number);
    buffer_append_byte(out, ' ');
}

/* Bytes that are not UTF-8 would change their length in a JSON string. */
static void append_text(struct buffer *out, char tag, struct text text)
{
    text.size = text_utf8_prefix(text);
    append_field(out, tag, (int64_t)text.size);
    buffer_append(out, text);
}

static void add_texts(struct journal_record *record, const struct journal_entry *entry)
{
    for (size_t i = 0; i < JOURNAL_TEXTS; i++) {
        const struct text *text = (const void *)((const char *)entry + text_offsets[i]);
        if (text_equal(*text, buffer_text(&record->texts[i])))
            continue;
        append_text(&record->entries, text_tags[i], *text);
        record->texts[i].size = 0;
        buffer_append(&record->texts[i], *text);
    }
}

static void add_numbers(struct journal_record *record, const struct journal_entry *entry)
{
    const struct arrival *arrival = &entry->origin.arrival;
    const int64_t numbers[JOURNAL_NUMBERS] = {
        [NUMBER_VERSION] = entry->version,
        [NUMBER_TIME] = entry->time / MILLISECOND,
        [NUMBER_STEP] = arrival->at - record->last_arrival,
        [NUMBER_NOT_BEFORE] =
            arrival->not_before == arrival->at ? NOT_REDELIVERED : arrival->not_before,
        [NUMBER_SERIES] = arrival->series,
        [NUMBER_RECEIVER] = (int64_t)arrival->receiver,
        [NUMBER_AS_OF] = entry->origin.as_of,
        [NUMBER_IS_REPLAYED] = entry->origin.is_replayed,
        [NUMBER_HASH] = entry->origin.hash,
    };
    for (size_t i = 0; i < JOURNAL_NUMBERS; i++)
        if (numbers[i] != record->numbers[i])
            append_field(&record->entries, number_tags[i], record->numbers[i] = numbers[i]);
    record->last_arrival = arrival->at;
}

void journal_record_add(struct journal_record *record, const struct journal_entry *entry)
{
    add_texts(record, entry);
    add_numbers(record, entry);
    append_text(&record->entries, ID_TAG, entry->id);
    journal_append_key(&record->keys, journal_entry_key(entry));
    buffer_append_byte(&record->keys, ' ');
    if (journal_entry_is_change(entry))
        record->newest = LARGER(record->newest, journal_moment(&entry->origin));
}

void journal_record_write(const struct journal_record *record, int64_t at, int64_t lifetime,
                          bool with_keys, struct buffer *out)
{
    buffer_append_byte(out, '{');
    json_write_integer_member(out, "format", JOURNAL_FORMAT);
    json_write_integer_member(out, RECORD_TIME, at);
    json_write_integer_member(out, RECORD_NEWEST, record->newest);
    json_write_integer_member(out, EXPIRY_FIELD, at / MILLISECOND + lifetime / MILLISECOND);
    if (with_keys)
        json_write_string_member(out, RECORD_KEYS, buffer_text(&record->keys));
    json_write_string_member(out, "entries", buffer_text(&record->entries));
    buffer_append_byte(out, '}');
}

void journal_record_free(struct journal_record *record)
{
    buffer_free(&record->entries);
    buffer_free(&record->keys);
    for (size_t i = 0; i < JOURNAL_TEXTS; i++)
        buffer_free(&record->texts[i]);
}

static bool take_numbers(struct journal_entry *entry, const int64_t numbers[JOURNAL_NUMBERS])
{
    struct arrival *arrival = &entry->origin.arrival;
    if (__builtin_add_overflow(arrival->at, numbers[NUMBER_STEP], &arrival->at) ||
        __builtin_mul_overflow(numbers[NUMBER_TIME], MILLISECOND, &entry->time))
        return false;
    entry->version = numbers[NUMBER_VERSION];
    arrival->not_before =
        numbers[NUMBER_NOT_BEFORE] == NOT_REDELIVERED ? arrival->at : numbers[NUMBER_NOT_BEFORE];
    arrival->series = numbers[NUMBER_SERIES];
    arrival->receiver = (uint64_t)numbers[NUMBER_RECEIVER];
    entry->origin.as_of = numbers[NUMBER_AS_OF];
    entry->origin.is_replayed = numbers[NUMBER_IS_REPLAYED] != 0;
    entry->origin.hash = (uint32_t)numbers[NUMBER_HASH];
    return arrival->at >= 0 && arrival->at < NEVER / 2;
}

static bool read_entries(struct text rest, journal_visit_fn *visit, void *context)
{
    struct journal_entry entry = {0};
    int64_t numbers[JOURNAL_NUMBERS] = {0}, number;
    while (rest.size > 0) {
        const char tag = text_take(&rest, 1).data[0];
        const char *as_number = strchr(number_tags, tag);
        const char *as_text = strchr(text_tags, tag);
        if (tag == '\0' || !text_to_integer(text_cut(&rest, ' '), &number) ||
            (as_number == NULL && (number < 0 || (uint64_t)number > rest.size)))
            return false;
        if (as_number != NULL) {
            numbers[as_number - number_tags] = number;
        } else if (as_text != NULL) {
            *(struct text *)(void *)((char *)&entry + text_offsets[as_text - text_tags]) =
                text_take(&rest, (size_t)number);
        } else if (tag == ID_TAG && take_numbers(&entry, numbers)) {
            entry.id = text_take(&rest, (size_t)number);
            visit(context, &entry);
        } else {
            return false;
        }
    }
    return true;
}

bool journal_check_format(struct text format, struct error *error)
{
    int64_t number;
    if (!text_to_integer(format, &number))
        return FAIL(error, "a document in the journal has no format number");
    return number == JOURNAL_FORMAT ||
           FAIL(error, "the journal has the format %.*s, which only a later release can read",
                TEXT_ARGS(format));
}

struct members {
    struct json_value format, entries;
};

static void note_member(void *context, struct json_child child)
{
    struct members *members = context;
    if (json_says(child.key, TEXT("format")))
        members->format = child.value;
    else if (json_says(child.key, TEXT("entries")))
        members->entries = child.value;
}

bool journal_record_read(struct text document, journal_visit_fn *visit, void *context,
                         struct error *error)
{
    struct members members = {0};
    struct buffer scratch = {0};
    json_each_child(document, note_member, &members);
    const bool good = journal_check_format(members.format.raw, error) &&
                      ((members.entries.type == JSON_STRING &&
                        read_entries(json_text(members.entries, &scratch), visit, context)) ||
                       FAIL(error, "a record of the journal is damaged"));
    buffer_free(&scratch);
    return good;
}
