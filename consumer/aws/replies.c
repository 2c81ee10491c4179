#include "aws/replies.h"

#include "common/base/duration.h"
#include "common/base/instant.h"
#include "common/json/scan.h"
#include "common/net/secrets.h"

/* A shorter one is an emulator's, such as "test", which an error about any index may contain. */
#define SHORTEST_SECRET 8

void aws_append_secrets(struct buffer *secrets, const struct aws_key *key)
{
    const char *const parts[] = {key->id, key->secret, key->token};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (text_of(parts[i]).size >= SHORTEST_SECRET)
            buffer_format(secrets, "%s\n", parts[i]);
}

bool aws_fits_a_header(struct text value)
{
    for (size_t i = 0; i < value.size; i++)
        if (value.data[i] < ' ' || value.data[i] > '~')
            return false;
    return true;
}

/* No element that is read has attributes or children, or stands twice. */
static struct text find_element(struct text xml, const char *name)
{
    while (xml.size > 0) {
        struct text content = text_cut(&xml, '<');
        if (text_is(text_cut(&content, '>'), name))
            return content;
    }
    return TEXT("");
}

/* From XML or JSON. NULL if the field is missing or empty. */
static const char *find_field(struct text body, const char *name, struct arena *arena)
{
    struct buffer scratch = {0};
    struct text value = find_element(body, name);
    const struct json_value member = json_member(body, name);
    if (member.type == JSON_STRING)
        value = json_text(member, &scratch);
    value = text_trim(value);
    const char *found = value.size > 0 ? arena_string(arena, value) : NULL;
    buffer_free(&scratch);
    return found;
}

static const char *find_either(struct text body, const char *name, const char *other,
                               struct arena *arena)
{
    const char *found = find_field(body, name, arena);
    return found != NULL ? found : find_field(body, other, arena);
}

static bool tell_failure(const struct http_reply *reply, struct text secrets, struct arena *arena,
                         struct error *error)
{
    if (reply->status == 0)
        return FAIL(error, "%s", reply->error);
    const char *words[] = {find_either(reply->body, "Code", "code", arena),
                           find_either(reply->body, "Message", "message", arena)};
    error_set(error, "HTTP %d", reply->status);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i] != NULL && !secrets_are_quoted(secrets, text_of(words[i])))
            error_set(error, "%s: %.400s", error->text, words[i]);
    return false;
}

bool aws_read_grant(const struct http_reply *reply, struct text secrets, struct arena *arena,
                    struct aws_grant *grant, struct error *error)
{
    if (reply->status != 200)
        return tell_failure(reply, secrets, arena, error);
    const struct aws_key key = {.id = find_field(reply->body, "AccessKeyId", arena),
                                .secret = find_field(reply->body, "SecretAccessKey", arena),
                                .token = find_either(reply->body, "SessionToken", "Token", arena)};
    struct instant expires;
    if (key.id == NULL || key.secret == NULL || !aws_fits_a_header(text_of(key.id)) ||
        !aws_fits_a_header(text_of(key.secret)) || !aws_fits_a_header(text_of(key.token)))
        return FAIL(error, "the reply holds no usable key");
    if (!instant_parse(text_of(find_field(reply->body, "Expiration", arena)), &expires))
        return FAIL(error, "the reply does not say when its key expires");
    *grant = (struct aws_grant){.key = key, .expires = expires.seconds * SECOND};
    return true;
}

struct text aws_read_refusal(struct text body, struct text secrets, struct buffer *scratch)
{
    /* To explain a wrong signature, AWS quotes the whole request. */
    if (secrets_are_quoted(secrets, body))
        return TEXT("{\"error\":\"the reply is left out, as it quotes the credentials\"}");
    struct json_value message = json_member(body, "Message");
    if (message.type != JSON_STRING)
        message = json_member(body, "message");
    if (message.type != JSON_STRING || json_member(body, "code").type != JSON_ABSENT ||
        json_member(body, "error").type != JSON_ABSENT)
        return body;
    buffer_format(scratch, "{\"error\":%.*s}", (int)message.raw.size, message.raw.data);
    return buffer_text(scratch);
}

bool aws_blames_key(struct text body)
{
    return text_contains(body, TEXT("security token included in the request"));
}
