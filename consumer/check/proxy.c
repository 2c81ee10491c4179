/* The proxies that the environment names, which no setting shows. */
#include "check/check.h"
#include "common/net/url.h"

/* `reported` is the variable of the last report of this traffic, which is not made again. */
static void report(struct check *check, const char *traffic, const char *url, const char **reported)
{
    const struct url_proxy proxy = url_find_proxy(url);
    if (proxy.variable == NULL || text_is(text_of(*reported), proxy.variable))
        return;
    *reported = proxy.variable;
    check_report(check, FINDING_FINE, "%s go through the proxy %.*s, from %s%s", traffic,
                 TEXT_ARGS(proxy.server), proxy.variable,
                 proxy.has_exceptions ? ", unless no_proxy names the host" : "");
}

void check_proxies(struct check *check)
{
    const struct strings *urls = &check->settings->sink.urls;
    const char *for_engine = NULL, *for_fetches = NULL;
    for (size_t i = 0; i < urls->count; i++)
        report(check, "requests to the engine", urls->items[i], &for_engine);
    for (size_t i = 0; i < check->use_count; i++)
        if (template_is_set(check->uses[i].shape.fetch))
            report(check, "fetches", check->uses[i].shape.fetch.text, &for_fetches);
}
