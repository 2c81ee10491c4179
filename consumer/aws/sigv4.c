#include "aws/sigv4.h"

#include <stdlib.h>

#include "common/base/digest.h"
#include "common/base/duration.h"
#include "common/base/instant.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define SIGNED_HEADERS "host;x-amz-content-sha256;x-amz-date"
#define DATE_SIZE 8

struct parameter {
    const char *name, *value;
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
static const char *order_query(struct text query, struct arena *arena)
{
    struct buffer out = {0};
    struct parameter *all = arena_alloc(arena, query.size + 1, sizeof(*all));
    size_t count = 0;
    for (; query.size > 0; count++) {
        struct text value = text_cut(&query, '&');
        all[count].name = escape_afresh(text_cut(&value, '='), arena);
        all[count].value = escape_afresh(value, arena);
    }
    qsort(all, count, sizeof(*all), compare_parameters);
    for (size_t i = 0; i < count; i++)
        buffer_format(&out, "%s%s=%s", i > 0 ? "&" : "", all[i].name, all[i].value);
    return arena_take(arena, &out);
}

/* The path as sent is escaped once more: `/a%2Cb/_search` is signed as `/a%252Cb/_search`. */
static const char *escape_path(const struct url *server, struct text path, struct arena *arena)
{
    struct buffer out = {0};
    const char *whole = arena_format(arena, "%s/%.*s", server->path, (int)path.size, path.data);
    for (struct text rest = text_of(whole); rest.size > 0;) {
        const struct text segment = text_cut(&rest, '/');
        if (segment.size > 0)
            buffer_append_byte(&out, '/');
        url_append_escaped(&out, segment);
    }
    if (out.size == 0 || (path.size > 0 && path.data[path.size - 1] == '/'))
        buffer_append_byte(&out, '/');
    return arena_take(arena, &out);
}

static const char *hash(struct text text, struct arena *arena)
{
    struct buffer digits = {0};
    digest_append_sha256(&digits, text);
    return arena_take(arena, &digits);
}

/* Each part of the scope, signed, is the key for the next. The last is the key for the text. */
static struct digest sign(const char *secret, const char *scope, const char *text,
                          struct arena *arena)
{
    struct text key = text_of(arena_format(arena, "AWS4%s", secret));
    for (struct text rest = text_of(scope); rest.size > 0;) {
        const struct digest next = digest_authenticate(key, text_cut(&rest, '/'));
        key.size = sizeof(next.bytes);
        key.data = memcpy(arena_alloc(arena, 1, key.size), next.bytes, key.size);
    }
    return digest_authenticate(key, text_of(text));
}

void sigv4_sign(const struct sigv4_request *request, const struct aws_key *key, struct buffer *url,
                struct buffer *headers)
{
    struct arena arena = {0};
    struct buffer part = {0};
    struct text rest = text_of(request->path);
    const struct text path = text_cut(&rest, '?');
    const char *query = order_query(rest, &arena);
    instant_append_formatted(&part, (struct instant){.seconds = request->wall / SECOND},
                             "%Y%m%dT%H%M%SZ");
    const char *time = arena_take(&arena, &part);
    const char *scope = arena_format(&arena, "%.*s/%s/%s/aws4_request", DATE_SIZE, time,
                                     request->region, request->service);
    const char *host = request->host != NULL
                           ? arena_string(&arena, text_trim(text_of(request->host)))
                           : request->server->authority;

    /* The headers are in order, and in lower case, as the signature wants them. */
    const char *body_hash = hash(request->body, &arena);
    buffer_format(&part, "x-amz-content-sha256:%s\nx-amz-date:%s\n", body_hash, time);
    if (key->token != NULL)
        buffer_format(&part, "x-amz-security-token:%s\n", key->token);
    const char *added = arena_take(&arena, &part);
    const char *names =
        key->token != NULL ? SIGNED_HEADERS ";x-amz-security-token" : SIGNED_HEADERS;
    const char *canonical = arena_format(&arena, "%s\n%s\n%s\nhost:%s\n%s\n%s\n%s", request->method,
                                         escape_path(request->server, path, &arena), query, host,
                                         added, names, body_hash);
    const char *text = arena_format(&arena, ALGORITHM "\n%s\n%s\n%s", time, scope,
                                    hash(text_of(canonical), &arena));

    /* The query is sent as it was signed, so that no server can read it otherwise. */
    buffer_format(url, "%s%.*s%s%s", request->server->shown, (int)path.size, path.data,
                  query[0] != '\0' ? "?" : "", query);
    buffer_format(headers,
                  "%sAuthorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
                  added, key->id, scope, names);
    digest_append_hex(headers, sign(key->secret, scope, text, &arena));
    buffer_append_byte(headers, '\n');
    arena_free(&arena);
}
