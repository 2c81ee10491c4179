/* An index against its declared definition. The engine shows every setting, so the defaults are
 * left out on both sides. */
#include "engine/meilisearch/parts.h"

#define SETS                                                                                       \
    "filterableAttributes sortableAttributes stopWords separatorTokens nonSeparatorTokens "        \
    "dictionary typoTolerance.disableOnWords typoTolerance.disableOnAttributes"

/* The places whose defaults are known. Later releases have further settings. */
#define KNOWN                                                                                      \
    SETS " displayedAttributes searchableAttributes "                                              \
         "distinctAttribute synonyms.* embedders.* typoTolerance.enabled "                         \
         "typoTolerance.minWordSizeForTypos.* faceting.* pagination.maxTotalHits "                 \
         "proximityPrecision searchCutoffMs localizedAttributes facetSearch prefixSearch"

#define SECRETS "embedders.*.headers.* embedders.*.url"

/* The default before version 1.36, and from then on. */
#define OLD_RANKING "[\"words\",\"typo\",\"proximity\",\"attribute\",\"sort\",\"exactness\"]"
#define NEW_RANKING                                                                                \
    "[\"words\",\"typo\",\"proximity\",\"attributeRank\",\"sort\",\"wordPosition\",\"exactness\"]"

/* As PLACE=VALUE. */
#define DEFAULTS                                                                                   \
    "displayedAttributes=[\"*\"] searchableAttributes=[\"*\"] "                                    \
    "rankingRules=" OLD_RANKING " "                                                                \
    "typoTolerance.enabled=true typoTolerance.minWordSizeForTypos.oneTypo=5 "                      \
    "typoTolerance.minWordSizeForTypos.twoTypos=9 faceting.maxValuesPerFacet=100 "                 \
    "faceting.sortFacetValuesBy.*=\"alpha\" pagination.maxTotalHits=1000 "                         \
    "proximityPrecision=\"byWord\" facetSearch=true prefixSearch=\"indexingTime\""

static bool is_default(const char *place, const char *value, struct arena *arena)
{
    return text_is_among(text_of(arena_format(arena, "%s=%s", place, value)), DEFAULTS) ||
           strcmp(value, "null") == 0 ||
           (strcmp(value, "[]") == 0 && strcmp(place, "rankingRules") != 0);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_MAX_DEPTH.
static void add_members(struct outline *outline, const char *prefix, struct text object)
{
    struct arena *arena = outline->arena;
    MEMBERS_EACH (at, arena, object) {
        const char *place = arena_format(arena, "%s%s", prefix, at->name);
        if (at->value.type == JSON_OBJECT) {
            add_members(outline, arena_format(arena, "%s.", place), at->value.raw);
            continue;
        }
        const char *value = outline_format(arena, at->value, outline_is_among(place, SETS));
        if (!is_default(place, value, arena))
            outline_add(outline, place, value);
    }
}

static void add_all(struct outline *outline, struct text settings, struct json_value key)
{
    add_members(outline, "", settings);
    if (key.type == JSON_STRING)
        outline_add(outline, "primaryKey", outline_format(outline->arena, key, false));
    outline_sort(outline);
}

static void write_outline(struct text definition, struct outline *outline)
{
    outline->source = definition_own_settings(definition, outline->arena);
    add_all(outline, outline->source, json_member(definition, "primaryKey"));
}

/* The engine fills in what an embedder leaves out. */
static bool is_filled_in(const struct outline *wanted, const char *place)
{
    struct text rest = text_of(place);
    if (!text_is(text_cut(&rest, '.'), "embedders"))
        return false;
    const struct text name = text_cut(&rest, '.');
    return outline_has_under(wanted,
                             arena_format(wanted->arena, "embedders.%.*s.", TEXT_ARGS(name)));
}

static bool counts(const void *wanted, struct outline_difference *difference)
{
    const char *place = difference->place;
    if (outline_is_among(place, SECRETS)) {
        difference->wanted = difference->wanted != NULL ? "set" : NULL;
        difference->found = difference->found != NULL ? "set otherwise" : NULL;
    }
    return !outline_is_among(place, "embedders.*.apiKey rankingRules") &&
           (difference->wanted != NULL ||
            (outline_is_among(place, KNOWN) && !is_filled_in(wanted, place)));
}

static struct outline outline_ranking(struct text settings, struct arena *arena)
{
    struct outline outline = {.arena = arena};
    const struct json_value rules = json_member(settings, "rankingRules");
    if (rules.type == JSON_ARRAY)
        outline_add(&outline, "rankingRules", outline_format(arena, rules, false));
    outline_sort(&outline);
    return outline;
}

/* Either default will do, unless the definition names the other. */
static bool ranking_counts(const void *context, struct outline_difference *difference)
{
    (void)context;
    return difference->wanted != NULL ||
           !text_is_among(text_of(difference->found), OLD_RANKING " " NEW_RANKING);
}

static bool compare(struct catalog *catalog, const struct index_look *live,
                    const struct outline *wanted, struct buffer *lines, struct error *error)
{
    const struct engine_reply reply =
        sync_client_call(catalog->client, request_settings(live->name), error);
    struct outline found = {.arena = wanted->arena};
    if (!reply.ok)
        return false;
    add_all(&found, reply.body, json_member(live->description, "primaryKey"));
    outline_compare(wanted, &found, counts, wanted, lines);
    const struct outline wanted_rules = outline_ranking(wanted->source, wanted->arena),
                         found_rules = outline_ranking(reply.body, wanted->arena);
    outline_compare(&wanted_rules, &found_rules, ranking_counts, NULL, lines);
    return true;
}

static bool check(struct text definition, struct error *error)
{
    struct buffer settings = {0};
    const bool good = definition_inherit(definition, TEXT("{}"), &settings, error);
    const enum json_type key = json_member(definition, "primaryKey").type;
    buffer_free(&settings);
    return good && (key <= JSON_NULL || key == JSON_STRING ||
                    FAIL(error, "primaryKey must be a string, not %s", json_type_name(key)));
}

const struct declared_calls meilisearch_declared = {
    .check = check, .outline = write_outline, .compare = compare};
