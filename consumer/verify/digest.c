#include "verify/digest.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "common/json/scan.h"

#define MAX_EXPONENT INT32_MAX

/* A value that has ended leaves an entry at its depth: its key, its type and what it says. A
 * container says the digest of its children's entries, which are sorted if it is an object. */
struct digester {
    EVP_MD *sha256;
    EVP_MD_CTX *hash;
    bool decode;
    struct buffer entries[JSON_MAX_DEPTH + 2];
    struct buffer members; /* Of struct text. */
    struct buffer scratch;
};

struct digester *digester_create(void)
{
    struct digester *digester = memory_zeroed(1, sizeof(*digester));
    digester->sha256 = memory_require(EVP_MD_fetch(NULL, "SHA256", NULL));
    digester->hash = memory_require(EVP_MD_CTX_new());
    return digester;
}

void digester_destroy(struct digester *digester)
{
    for (size_t depth = 0; depth < COUNT_OF(digester->entries); depth++)
        buffer_free(&digester->entries[depth]);
    buffer_free(&digester->members);
    buffer_free(&digester->scratch);
    EVP_MD_CTX_free(digester->hash);
    EVP_MD_free(digester->sha256);
    free(digester);
}

static void append_sized(struct buffer *out, struct text text)
{
    const uint32_t size = (uint32_t)text.size;
    buffer_append_item(out, &size, sizeof(size));
    buffer_append(out, text);
}

static struct text skip_sized(struct text text)
{
    uint32_t size;
    memcpy(&size, text.data, sizeof(size));
    return text_after(text, sizeof(size) + size);
}

static int compare_members(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static void hash_sorted(struct digester *digester, struct text entries)
{
    digester->members.size = 0;
    while (entries.size > 0) {
        const struct text rest = skip_sized(text_after(skip_sized(entries), 1));
        const struct text member = {entries.data, entries.size - rest.size};
        buffer_append_item(&digester->members, &member, sizeof(member));
        entries = rest;
    }
    struct text *members = (struct text *)(void *)digester->members.data;
    const size_t count = digester->members.size / sizeof(*members);
    if (count > 1)
        qsort(members, count, sizeof(*members), compare_members);
    for (size_t i = 0; i < count; i++)
        EVP_DigestUpdate(digester->hash, members[i].data, members[i].size);
}

/* Empties `entries`. */
static struct digest hash_entries(struct digester *digester, struct buffer *entries, bool sorted)
{
    uint8_t whole[EVP_MAX_MD_SIZE];
    if (!EVP_DigestInit_ex(digester->hash, digester->sha256, NULL))
        memory_exhausted();
    if (sorted)
        hash_sorted(digester, buffer_text(entries));
    else
        EVP_DigestUpdate(digester->hash, entries->data, entries->size);
    EVP_DigestFinal_ex(digester->hash, whole, NULL);
    entries->size = 0;

    struct digest digest;
    memcpy(digest.bytes, whole, sizeof(digest.bytes));
    return digest;
}

/* Takes the exponent off `number`. False if it is too large to reckon with. */
static bool cut_exponent(struct text *number, int64_t *exponent)
{
    struct text rest = *number;
    *number = text_cut(&rest, text_has(rest, 'E') ? 'E' : 'e');
    *exponent = 0;
    return rest.size == 0 || (text_to_integer(text_after(rest, rest.data[0] == '+'), exponent) &&
                              *exponent >= -MAX_EXPONENT && *exponent <= MAX_EXPONENT);
}

/* Digits with no zero at either end, a sign and a power of ten. Zero is the empty text. */
static struct text normalise_number(struct text written, struct buffer *out)
{
    const bool negative = written.data[0] == '-';
    struct text fraction = text_after(written, negative);
    int64_t exponent;
    if (!cut_exponent(&fraction, &exponent))
        return written;
    out->size = 0;
    buffer_append(out, text_cut(&fraction, '.'));
    buffer_append(out, fraction);
    exponent -= (int64_t)fraction.size;
    for (; out->size > 0 && out->data[out->size - 1] == '0'; out->size--)
        exponent++;
    if (out->size == 0)
        return TEXT("");
    size_t zeros = 0;
    while (out->data[zeros] == '0')
        zeros++;
    buffer_append_byte(out, negative ? 'n' : 'p');
    buffer_append_integer(out, exponent);
    return text_after(buffer_text(out), zeros);
}

static struct text string_content(struct digester *digester, struct text quoted)
{
    return digester->decode ? json_unquote(quoted, &digester->scratch) : quoted;
}

static void add_entry(void *context, const struct json_step *path, size_t depth,
                      struct json_value value)
{
    struct digester *digester = context;
    struct buffer *out = &digester->entries[depth];
    const bool has_key = depth > 0 && path[depth - 1].key.size > 0;
    append_sized(out, has_key ? string_content(digester, path[depth - 1].key) : TEXT(""));
    buffer_append_byte(out, (char)value.type);
    if (value.type == JSON_OBJECT || value.type == JSON_ARRAY) {
        const struct digest inner = hash_entries(digester, out + 1, value.type == JSON_OBJECT);
        append_sized(out, (struct text){(const char *)inner.bytes, sizeof(inner.bytes)});
    } else if (value.type == JSON_STRING) {
        append_sized(out, string_content(digester, value.raw));
    } else if (value.type == JSON_NUMBER) {
        append_sized(out, normalise_number(value.raw, &digester->scratch));
    } else {
        append_sized(out, value.raw);
    }
}

static bool gather(struct digester *digester, struct text json, bool decode)
{
    digester->decode = decode;
    if (json_scan(json, &(struct json_scan){add_entry, digester, JSON_MAX_DEPTH, decode}, NULL))
        return true;
    for (size_t depth = 0; depth < COUNT_OF(digester->entries); depth++)
        digester->entries[depth].size = 0;
    return false;
}

bool digest_take(struct digester *digester, struct text json, struct digest *digest)
{
    if (!gather(digester, json, true) && !gather(digester, json, false))
        return false;
    buffer_append_byte(&digester->entries[0], (char)digester->decode);
    *digest = hash_entries(digester, &digester->entries[0], false);
    return true;
}
