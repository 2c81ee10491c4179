/* Any template is compiled or refused, and one that is compiled can be filled. */
#include "mapping/template.h"
#include "fuzz.h"

static void fill(const struct text_template *form, struct pointers *pointers, struct text body)
{
    struct buffer attributes = {0}, out = {0};
    struct error error;
    struct filling filling;
    attribute_append(&attributes, (struct attribute){.kind = ATTRIBUTE_ROUTE,
                                                     .name = TEXT("routing_key"),
                                                     .type = JSON_STRING,
                                                     .value = TEXT("a..b")});
    attribute_append(&attributes, (struct attribute){.kind = ATTRIBUTE_HEADER,
                                                     .name = TEXT("h"),
                                                     .type = JSON_STRING,
                                                     .value = body});
    struct message *message = message_create(buffer_text(&attributes), TEXT(""), 0);
    struct subject subject = {.message = message, .body = body};
    pointers_scan(pointers, body, NULL);
    template_render(form, &subject, &out, &error);
    template_render_url(form, &subject, &out, &error);
    if (template_evaluate(form, USE_VALUE, &subject, &filling, &error))
        fuzz_touch(filling.text);
    subject_free(&subject);
    free(message);
    buffer_free(&attributes);
    buffer_free(&out);
}

/* The first line is the template, and the rest the body. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {.data = (const char *)data, .size = size};
    struct arena arena = {0};
    struct scopes scopes = {0};
    struct text_template form;
    struct error error = {.text = ""};
    struct text written = text_cut(&input, '\n');
    written.size = SMALLER(written.size, 120); /* Each base64url makes a value a third longer. */
    if (template_compile(written, &scopes, &arena, &form, &error))
        fill(&form, &scopes.body, input);
    else
        REQUIRE(error.text[0] != '\0');
    arena_free(&arena);
    return 0;
}
