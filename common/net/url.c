#include "common/net/url.h"

#include <curl/curl.h>
#include <stdlib.h>

static const char *get_part(CURLU *parsed, CURLUPart which, unsigned flags, struct arena *arena)
{
    char *part = NULL;
    if (curl_url_get(parsed, which, &part, flags) != CURLUE_OK)
        return NULL;
    const char *copy = arena_string(arena, text_of(part));
    curl_free(part);
    return copy;
}

static const char *show(const struct url *url, const char *port, struct arena *arena)
{
    struct text path = text_of(url->path);
    while (path.size > 0 && path.data[path.size - 1] == '/')
        path.size--;
    return arena_format(arena, "%s://%s%s%s%.*s", url->scheme, url->host, port ? ":" : "",
                        port ? port : "", (int)path.size, path.data);
}

static bool take_parts(CURLU *parsed, struct arena *arena, struct url *url, struct error *error)
{
    const char *port = get_part(parsed, CURLUPART_PORT, 0, arena);
    int64_t number = 0;
    text_to_integer(text_of(port), &number);
    *url = (struct url){
        .scheme = get_part(parsed, CURLUPART_SCHEME, 0, arena),
        .user = get_part(parsed, CURLUPART_USER, CURLU_URLDECODE, arena),
        .password = get_part(parsed, CURLUPART_PASSWORD, CURLU_URLDECODE, arena),
        .host = get_part(parsed, CURLUPART_HOST, 0, arena),
        .port = (uint16_t)number,
        .path = get_part(parsed, CURLUPART_PATH, 0, arena),
        .decoded_path = get_part(parsed, CURLUPART_PATH, CURLU_URLDECODE, arena),
        .query = get_part(parsed, CURLUPART_QUERY, 0, arena),
    };
    /* A raw / ? or # in a password makes its first half look like a host and port. */
    if (text_has(text_of(url->path), '@') || text_has(text_of(url->query), '@') ||
        get_part(parsed, CURLUPART_FRAGMENT, 0, arena) != NULL)
        return FAIL(error, "it has a stray @ or #");
    if (url->host == NULL || url->decoded_path == NULL)
        return FAIL(error, "its host or path cannot be used");
    const bool is_implied =
        number == 0 || number == (text_is(TEXT("https"), url->scheme) ? 443 : 80);
    url->authority = is_implied ? url->host : arena_format(arena, "%s:%d", url->host, url->port);
    url->shown = show(url, port, arena);
    return true;
}

bool url_parse(const char *written, const char *scheme, struct arena *arena, struct url *url,
               struct error *error)
{
    struct text rest = text_of(written);
    const struct text given = text_cut(&rest, ':');
    if ((!text_is_any_case(given, scheme) &&
         !text_is_any_case(given, arena_format(arena, "%ss", scheme))) ||
        !text_starts_with(rest, "//"))
        return FAIL(error, "the URL must begin with %s:// or %ss://", scheme, scheme);

    CURLU *parsed = memory_require(curl_url());
    const CURLUcode code = curl_url_set(parsed, CURLUPART_URL, written, CURLU_NON_SUPPORT_SCHEME);
    const bool good = code == CURLUE_OK ? take_parts(parsed, arena, url, error)
                                        : FAIL(error, "%s", curl_url_strerror(code));
    curl_url_cleanup(parsed);
    return good ||
           FAIL(error, "not a valid URL: %s%s", error->text,
                text_has(rest, '@') ? " (in a password, write @ / ? # as %40 %2F %3F %23)" : "");
}

void url_append_escaped(struct buffer *out, struct text text)
{
    if (text.size == 0)
        return;
    char *escaped = memory_require(curl_easy_escape(NULL, text.data, (int)text.size));
    buffer_append(out, text_of(escaped));
    curl_free(escaped);
}

void url_append_unescaped(struct buffer *out, struct text text)
{
    if (text.size == 0)
        return;
    int size;
    char *plain = memory_require(curl_easy_unescape(NULL, text.data, (int)text.size, &size));
    buffer_append(out, (struct text){.data = plain, .size = (size_t)size});
    curl_free(plain);
}

bool url_same_server(const struct url *a, const struct url *b)
{
    return strcmp(a->scheme, b->scheme) == 0 &&
           text_is_any_case(text_of(a->authority), b->authority);
}

/* The first of `names`, which end with NULL, that is set and not empty. */
static const char *find_variable(const char *const *names)
{
    while (*names != NULL && text_of(getenv(*names)).size == 0)
        names++;
    return *names;
}

/* libcurl ignores HTTP_PROXY, which a request's header can set for a CGI program. */
struct url_proxy url_find_proxy(const char *start)
{
    static const char *const plain[] = {"http_proxy", "all_proxy", "ALL_PROXY", NULL};
    static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY",
                                         NULL};
    static const char *const exceptions[] = {"no_proxy", "NO_PROXY", NULL};
    struct text rest = text_of(start);
    struct url_proxy proxy = {
        .variable = find_variable(text_is_any_case(text_cut(&rest, ':'), "https") ? secure : plain),
        .has_exceptions = find_variable(exceptions) != NULL};
    proxy.server = text_of(proxy.variable != NULL ? getenv(proxy.variable) : NULL);
    while (text_has(proxy.server, '@'))
        text_cut(&proxy.server, '@');
    return proxy;
}
