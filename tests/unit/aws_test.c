/* Nothing here connects, so this is where the default endpoints are tested. */
#include <stdlib.h>

#include "aws/source.h"
#include "common/base/duration.h"
#include "unit.h"

struct finding {
    bool good;
    struct aws_source source;
    struct error error;
};

static const char *const variables[] = {"AWS_ACCESS_KEY_ID",
                                        "AWS_SECRET_ACCESS_KEY",
                                        "AWS_SESSION_TOKEN",
                                        "AWS_WEB_IDENTITY_TOKEN_FILE",
                                        "AWS_ROLE_ARN",
                                        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                                        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                        "AWS_CONTAINER_AUTHORIZATION_TOKEN",
                                        "AWS_ENDPOINT_URL",
                                        "AWS_ENDPOINT_URL_STS"};

/* `environment` is "NAME=value", separated by blanks. */
static struct finding find(const char *region, const char *environment, struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    for (struct text rest = text_of(environment); rest.size > 0;) {
        struct text value = text_cut(&rest, ' ');
        const char *name = arena_string(arena, text_cut(&value, '='));
        setenv(name, arena_string(arena, value), 1);
    }
    struct finding found = {0};
    found.good = aws_source_find(&(struct aws_settings){.region = region}, arena, &found.source,
                                 &found.error);
    return found;
}

#define KEYS "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b "
#define IRSA "AWS_WEB_IDENTITY_TOKEN_FILE=/token AWS_ROLE_ARN=arn "
#define FULL "AWS_CONTAINER_CREDENTIALS_FULL_URI="
#define RELATIVE "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI="

TEST(sources_are_tried_in_the_order_of_the_sdks)
{
    struct arena arena = {0};
    assert_int_equal(find("r", KEYS IRSA RELATIVE "/x", &arena).source.kind,
                     AWS_SOURCE_ENVIRONMENT);
    assert_int_equal(find("r", "AWS_ACCESS_KEY_ID= " IRSA RELATIVE "/x", &arena).source.kind,
                     AWS_SOURCE_WEB_IDENTITY);
    const struct finding task = find("r", RELATIVE "/v2/credentials/1f", &arena);
    assert_string_equal(task.source.container_url, "http://169.254.170.2/v2/credentials/1f");
    assert_null(strstr(task.source.shown, "1f"));
    assert_string_equal(
        find("r", RELATIVE "/x " FULL "http://127.0.0.1:1/y", &arena).source.container_url,
        "http://169.254.170.2/x");
    arena_free(&arena);
}

TEST(sts_is_the_regions_unless_a_variable_names_another)
{
    static const char *const cases[][3] = {
        {"eu-west-1", IRSA, "https://sts.eu-west-1.amazonaws.com"},
        {"cn-north-1", IRSA, "https://sts.cn-north-1.amazonaws.com.cn"},
        {"eusc-de-east-1", IRSA, "https://sts.eusc-de-east-1.amazonaws.eu"},
        {"us-isob-east-1", IRSA, "https://sts.us-isob-east-1.sc2s.sgov.gov"},
        {"r", IRSA "AWS_ENDPOINT_URL=http://all/", "http://all"},
        {"r", IRSA "AWS_ENDPOINT_URL=http://all AWS_ENDPOINT_URL_STS=http://one", "http://one"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(find(cases[i][0], cases[i][1], &arena).source.sts.shown, cases[i][2]);
    arena_free(&arena);
}

TEST(a_source_that_is_incomplete_or_unsafe_is_refused)
{
    static const char *const cases[][2] = {
        {"", "names no credentials"},
        {"AWS_ACCESS_KEY_ID=a " IRSA, "set both"},
        {KEYS "AWS_SESSION_TOKEN=a\nb", "AWS_SESSION_TOKEN must be one line"},
        {"AWS_WEB_IDENTITY_TOKEN_FILE=/token", "AWS_ROLE_ARN is not"},
        {IRSA "AWS_ENDPOINT_URL_STS=sts", "AWS_ENDPOINT_URL_STS: "},
        {RELATIVE ".example/x", "must begin with /"},
        {FULL "http://169.254.169.254/latest", "needs https"},
        {FULL "http://127.0.0.1.example/", "needs https"},
    };
    static const char *const allowed[] = {
        FULL "https://agent.example/", FULL "http://169.254.170.23/v1/credentials",
        FULL "http://[fd00:ec2::23]/v1", FULL "http://[::1]:80/", FULL "http://127.0.0.2/"};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct finding found = find("r", cases[i][0], &arena);
        assert_false(found.good);
        assert_contains(found.error.text, cases[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        assert_true(find("r", allowed[i], &arena).good);
    arena_free(&arena);
}

/* The signature is botocore's. A port that the scheme implies is no part of the host. */
TEST(a_request_to_a_domain_is_signed_as_botocore_signs_it)
{
    struct arena arena = {0};
    struct url server;
    struct error error;
    struct buffer url = {0}, headers = {0};
    assert_true(url_parse("https://search.example:443/", "http", &arena, &server, &error));
    const struct sigv4_request request = {"eu-west-1",
                                          "es",
                                          "POST",
                                          &server,
                                          .path = "/a%2Cb/_search?z&a-b=*,%2f&a=2&a=1",
                                          TEXT("{}"),
                                          1767607200 * SECOND};
    sigv4_sign(&request, &(struct aws_key){"id", "secret", NULL}, &url, &headers);
    assert_text(buffer_text(&url),
                "https://search.example:443/a%2Cb/_search?a=1&a=2&a-b=%2A%2C%2F&z=");
    assert_contains(buffer_string(&headers),
                    "Signature=fa43f177a7616b2e7b3b66bec6cf930e911c6cbeb19f104a835215fd64fc2606\n");
    buffer_free(&url);
    buffer_free(&headers);
    arena_free(&arena);
}
