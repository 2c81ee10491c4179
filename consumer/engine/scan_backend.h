/* What scan.c and its two engines need of each other. */
#ifndef ENGINE_SCAN_BACKEND_H
#define ENGINE_SCAN_BACKEND_H

#include "common/json/scan.h"
#include "engine/scan.h"

#define SCAN_FIRST_PAGE 10 /* Documents; enough to guess their size by. */

struct scan_backend {
    bool (*open)(struct scan *scan, struct error *error);
    bool (*read)(struct scan *scan, const struct scan_visitor *visitor, struct error *error);
    struct text (*fetch)(struct scan *scan, struct text id);
};

extern const struct scan_backend scan_elasticsearch, scan_meilisearch;

/* Sets `page_size` by the last reply, which held `count` documents. */
void scan_fit_page(struct scan *scan, size_t count);
/* False if it is 1 already. */
bool scan_shrink_page(struct scan *scan);
/* Scans the last reply, which has to be a success. */
bool scan_parse_reply(const struct scan *scan, const struct json_scan *how, struct error *error);
/* Whether `seen` has come to exactly `total`. */
bool scan_check_count(const struct scan *scan, struct error *error);

#endif
