#include "aws/sigv4.h"

#include <stdlib.h>

#include "common/base/digest.h"
#include "common/base/duration.h"
#include "common/base/instant.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DATE_SIZE 8

struct parameter {
    const char *name, *value;
};

/* What goes into a signature. */
struct parts {
    struct buffer query, time, scope;
    struct buffer headers; /* In order, and in lower case, as the signature wants them. */
    struct buffer body_hash;
    const char *names;
};

static const char *escape_afresh(struct text written, struct arena *arena)
{
    struct buffer plain = {0}, escaped = {0};
    url_append_unescaped(&plain, written);
    url_append_escaped(&escaped, buffer_text(&plain));
    buffer_free(&plain);
    return arena_take(arena, &escaped);
}

static int compare_parameters(const void *first, const void *second)
{
    const struct parameter *a = first, *b = second;
    const int order = strcmp(a->name, b->name);
    return order != 0 ? order : strcmp(a->value, b->value);
}

/* `size=1&filter_path=a.*,b` becomes `filter_path=a.%2A%2Cb&size=1`. */
static void append_query(struct buffer *out, struct text query)
{
    struct arena arena = {0};
    struct parameter *all = arena_alloc(&arena, query.size + 1, sizeof(*all));
    size_t count = 0;
    for (; query.size > 0; count++) {
        struct text value = text_cut(&query, '&');
        all[count].name = escape_afresh(text_cut(&value, '='), &arena);
        all[count].value = escape_afresh(value, &arena);
    }
    qsort(all, count, sizeof(*all), compare_parameters);
    for (size_t i = 0; i < count; i++)
        buffer_format(out, "%s%s=%s", i > 0 ? "&" : "", all[i].name, all[i].value);
    arena_free(&arena);
}

/* The path as sent is escaped once more: `/a%2Cb/_search` is signed as `/a%252Cb/_search`. */
static void append_segments(struct buffer *out, struct text path)
{
    while (path.size > 0) {
        const struct text segment = text_cut(&path, '/');
        if (segment.size > 0)
            buffer_append_byte(out, '/');
        url_append_escaped(out, segment);
    }
}

static void append_path(struct buffer *out, const struct url *server, struct text path)
{
    const size_t start = out->size;
    append_segments(out, text_of(server->path));
    append_segments(out, path);
    if (out->size == start || (path.size > 0 && path.data[path.size - 1] == '/'))
        buffer_append_byte(out, '/');
}

static void describe(const struct sigv4_request *request, const struct aws_key *key,
                     struct parts *parts)
{
    instant_append_formatted(&parts->time, (struct instant){.seconds = request->wall / SECOND},
                             "%Y%m%dT%H%M%SZ");
    buffer_format(&parts->scope, "%.*s/%s/%s/aws4_request", DATE_SIZE, parts->time.data,
                  request->region, request->service);
    digest_append_sha256(&parts->body_hash, request->body);
    buffer_format(&parts->headers, "x-amz-content-sha256:%s\nx-amz-date:%s\n",
                  buffer_string(&parts->body_hash), buffer_string(&parts->time));
    if (key->token != NULL)
        buffer_format(&parts->headers, "x-amz-security-token:%s\n", key->token);
    parts->names = key->token != NULL ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
                                      : "host;x-amz-content-sha256;x-amz-date";
}

static void append_request_hash(struct buffer *out, const struct sigv4_request *request,
                                struct text path, struct parts *parts)
{
    struct buffer canonical = {0};
    buffer_format(&canonical, "%s\n", request->method);
    append_path(&canonical, request->server, path);
    buffer_format(&canonical, "\n%s\nhost:", buffer_string(&parts->query));
    if (request->host != NULL)
        buffer_append(&canonical, text_trim(text_of(request->host)));
    else
        url_append_host(&canonical, request->server);
    buffer_format(&canonical, "\n%s\n%s\n%s", buffer_string(&parts->headers), parts->names,
                  buffer_string(&parts->body_hash));
    digest_append_sha256(out, buffer_text(&canonical));
    buffer_free(&canonical);
}

static struct digest sign_with(struct digest key, struct text text)
{
    return digest_authenticate((struct text){(const char *)key.bytes, sizeof(key.bytes)}, text);
}

/* Each part of the scope, signed, is the key for the next. The last is the key for the text. */
static struct digest sign(const char *secret, struct text scope, struct text text)
{
    struct buffer first = {0};
    buffer_format(&first, "AWS4%s", secret);
    struct digest key = digest_authenticate(buffer_text(&first), text_cut(&scope, '/'));
    while (scope.size > 0)
        key = sign_with(key, text_cut(&scope, '/'));
    buffer_free(&first);
    return sign_with(key, text);
}

void sigv4_sign(const struct sigv4_request *request, const struct aws_key *key, struct buffer *url,
                struct buffer *headers)
{
    struct parts parts = {0};
    struct buffer text = {0};
    struct text query = text_of(request->path);
    const struct text path = text_cut(&query, '?');
    append_query(&parts.query, query);
    describe(request, key, &parts);
    buffer_format(&text, ALGORITHM "\n%s\n%s\n", buffer_string(&parts.time),
                  buffer_string(&parts.scope));
    append_request_hash(&text, request, path, &parts);

    /* The query is sent as it was signed, so that no server can read it otherwise. */
    buffer_format(url, "%s%.*s%s%s", request->server->shown, (int)path.size, path.data,
                  parts.query.size > 0 ? "?" : "", buffer_string(&parts.query));
    buffer_format(headers,
                  "%sAuthorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
                  buffer_string(&parts.headers), key->id, buffer_string(&parts.scope), parts.names);
    digest_append_hex(headers, sign(key->secret, buffer_text(&parts.scope), buffer_text(&text)));
    buffer_append_byte(headers, '\n');

    struct buffer *used[] = {&parts.query,   &parts.time,      &parts.scope,
                             &parts.headers, &parts.body_hash, &text};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        buffer_free(used[i]);
}
