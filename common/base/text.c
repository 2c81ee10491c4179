#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl*): for memmem.
#include "common/base/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

#include "common/base/memory.h"
#include "common/base/random.h"

#define ASCII_BLOCK 64

bool text_starts_with(struct text text, const char *prefix)
{
    const size_t size = strlen(prefix);
    return text.size >= size && text_is(text_first(text, size), prefix);
}

/* Where `part` first begins in `text`, or SIZE_MAX. */
static size_t find(struct text text, struct text part)
{
    if (part.size == 0)
        return 0;
    const char *hit = text.size > 0 ? memmem(text.data, text.size, part.data, part.size) : NULL;
    return hit != NULL ? (size_t)(hit - text.data) : SIZE_MAX;
}

bool text_contains(struct text text, struct text part)
{
    return find(text, part) != SIZE_MAX;
}

static bool equal_in_any_case(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || strncasecmp(a.data, b.data, a.size) == 0);
}

bool text_is_any_case(struct text text, const char *string)
{
    return equal_in_any_case(text, text_of(string));
}

int text_find_choice(struct text text, const char *choices)
{
    int position = 0;
    for (struct text rest = text_of(choices); rest.size > 0; position++)
        if (equal_in_any_case(text, text_cut(&rest, '|')))
            return position;
    return -1;
}

bool text_is_among(struct text text, const char *words)
{
    for (struct text rest = text_of(words); rest.size > 0;)
        if (text_equal(text_cut(&rest, ' '), text))
            return true;
    return false;
}

bool text_matches(struct text text, struct text pattern)
{
    if (!text_has(pattern, '*'))
        return text_equal(text, pattern);
    const struct text first = text_cut(&pattern, '*');
    if (text.size < first.size || !text_equal(text_take(&text, first.size), first))
        return false;
    while (text_has(pattern, '*')) {
        const struct text piece = text_cut(&pattern, '*');
        const size_t at = find(text, piece);
        if (at == SIZE_MAX)
            return false;
        text = text_after(text, at + piece.size);
    }
    return text.size >= pattern.size &&
           text_equal(text_after(text, text.size - pattern.size), pattern);
}

struct text text_trim(struct text text)
{
    while (text.size > 0 && text_is_space(text.data[0]))
        text = text_after(text, 1);
    while (text.size > 0 && text_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

struct text text_without_bom(struct text text)
{
    return text_starts_with(text, TEXT_BOM) ? text_after(text, 3) : text;
}

struct text text_cut(struct text *rest, char separator)
{
    if (rest->size == 0)
        return *rest;
    const char *found = memchr(rest->data, separator, rest->size);
    const struct text head = text_first(*rest, found ? (size_t)(found - rest->data) : rest->size);
    *rest = text_after(*rest, found ? head.size + 1 : head.size);
    return head;
}

bool text_to_integer(struct text text, int64_t *value)
{
    const bool negative = text.size > 0 && text.data[0] == '-';
    int64_t sum = 0;
    for (size_t at = negative; at < text.size; at++) {
        const int digit = text.data[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *value = sum;
    return text.size > (size_t)negative;
}

/* The length of the multi-byte character at `at`, or 0. The second byte's range shuts out overlong
 * forms, surrogates and what lies past U+10FFFF. */
static size_t utf8_length(const uint8_t *at, size_t left)
{
    const uint8_t lead = at[0];
    const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    const uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    const uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (lead < 0xC2 || lead > 0xF4 || left < length || at[1] < low || at[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

/* Every byte of a body passes here, so the loop is unrolled whatever the flags. */
static bool is_ascii_block(const uint8_t *at)
{
    uint64_t all = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < ASCII_BLOCK; i += sizeof(all)) {
        uint64_t word;
        memcpy(&word, at + i, sizeof(word));
        all |= word;
    }
    return (all & UINT64_C(0x8080808080808080)) == 0;
}

size_t text_utf8_prefix(struct text text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    size_t at = 0;
    while (at < text.size) {
        const size_t end = SMALLER(at + ASCII_BLOCK, text.size);
        if (end >= ASCII_BLOCK && is_ascii_block(bytes + end - ASCII_BLOCK))
            at = end;
        for (size_t step; at < end; at += step)
            if ((step = bytes[at] < 0x80 ? 1 : utf8_length(bytes + at, text.size - at)) == 0)
                return at;
    }
    return at;
}

static bool has_wide_capital(struct text text)
{
    const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
    bool found = false;
    mbstate_t state = {0};
    for (wchar_t letter; !found && text.size > 0;) {
        const size_t size = mbrtowc(&letter, text.data, text.size, &state);
        if (size == 0 || size > text.size)
            break;
        found = towlower((wint_t)letter) != (wint_t)letter;
        text = text_after(text, size);
    }
    uselocale(before);
    if (unicode != NULL)
        freelocale(unicode);
    return found;
}

/* Loading a locale is slow, so ASCII goes without. */
bool text_has_capital(struct text text)
{
    for (size_t at = 0; at < text.size; at++) {
        if ((uint8_t)text.data[at] >= 0x80)
            return has_wide_capital(text_after(text, at));
        if (text.data[at] >= 'A' && text.data[at] <= 'Z')
            return true;
    }
    return false;
}

/* FNV-1a, with the high half folded in because callers keep the low bits. */
uint64_t text_hash(struct text text, uint64_t seed)
{
    uint64_t hash = seed ^ UINT64_C(0xCBF29CE484222325);
    for (size_t at = 0; at < text.size; at++)
        hash = (hash ^ (uint8_t)text.data[at]) * UINT64_C(0x100000001B3);
    return hash ^ (hash >> 32);
}

uint64_t text_hash_words(struct text text, uint64_t seed)
{
    uint64_t hash = random_mix(seed) + text.size, word;
    for (; text.size >= sizeof(word); text = text_after(text, sizeof(word))) {
        memcpy(&word, text.data, sizeof(word));
        hash = random_mix(hash ^ word);
    }
    for (word = 0; text.size > 0; text.size--)
        word = word << 8 | (uint8_t)text.data[text.size - 1];
    return random_mix(hash ^ word);
}

/* The secret seed is the address at which the system has loaded the C library. */
uint64_t text_hash_for_table(struct text text, uint64_t seed)
{
    return text_hash_words(text, seed ^ (uintptr_t)stderr);
}

size_t text_distance(struct text a, struct text b)
{
    size_t *row = memory_zeroed(b.size + 1, sizeof(*row));
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            const size_t by_change = diagonal + (a.data[i] != b.data[j]);
            const size_t by_gap = SMALLER(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = SMALLER(by_change, by_gap);
        }
    }
    const size_t distance = row[b.size];
    free(row);
    return distance;
}
