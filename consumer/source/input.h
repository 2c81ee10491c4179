/* A file of JSON as messages, with the headers and routing key that the options give them. */
#ifndef SOURCE_INPUT_H
#define SOURCE_INPUT_H

#include "common/json/reader.h"
#include "mapping/template.h"

/* The key points to the scopes, so keep an input at one address. */
struct input {
    bool envelopes, lines, whole;
    bool may_be_envelopes; /* The first value decides. */
    struct text given;     /* Attributes for every message. */
    bool has_key;
    struct text_template key;
    struct scopes scopes;
    struct json_reader *reader; /* Whoever has opened the input closes this. */
};

/* Fills in the `limit`, `lines`, `whole` and `raw` of `options` itself. */
bool input_open(struct input *input, struct json_reader_options options, struct error *error);
/* The caller owns the message. An error names the file and the line. */
enum json_read input_next(struct input *input, struct message **message, struct error *error);

/* Whether that file, or "-" for standard input, was last written before a time on the wall clock.
 * A pipe has no age. */
bool input_is_older(const char *path, int64_t wall);
/* Fails if the file's export must have begun before `date`. */
bool input_check_date(const char *path, int64_t date, struct error *error);

/* foreign.c: what a file that begins with `head` seems to be, and what to do; NULL if it may be
 * JSON. */
const char *foreign_describe(struct text head);

/* envelope.c */
void envelope_write(struct buffer *out, const struct message *message);
void envelope_write_parked(struct buffer *out, const char *queue, const struct message *message);
/* Whether a value is surely an envelope. Fails if it may as well be a body. */
bool envelope_recognise(struct text value, bool *is_envelope, struct error *error);
/* Appends the attributes and the body that `json` describes. */
bool envelope_read(struct text json, struct buffer *attributes, struct buffer *body,
                   struct error *error);

#endif
