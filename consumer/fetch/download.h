/* Getting one document from a publisher's own service, and what the reply means for its message. */
#ifndef FETCH_DOWNLOAD_H
#define FETCH_DOWNLOAD_H

#include "common/net/http.h"
#include "common/net/url.h"
#include "settings/settings.h"

enum download_outcome {
    DOWNLOAD_FOUND,
    DOWNLOAD_GONE,    /* The document is to be deleted. */
    DOWNLOAD_REFUSED, /* Asking again will not help. */
    DOWNLOAD_FAILED,  /* The fault of the service, or of this URL. */
    DOWNLOAD_BUSY,
};

/* `text` is the body if it was found, and otherwise why not. It is good only during the call. */
typedef void download_done_fn(void *context, enum download_outcome outcome, struct text text);

/* Fill in the first four members, and zero the rest. It must stay put until `done`. */
struct download {
    struct http *http;
    const struct fetch_settings *settings;
    download_done_fn *done;
    void *context;

    struct arena *arena;
    struct url url;
    uint32_t redirects;
    int64_t retry_after; /* Of the last reply. */
};

/* False if `url` is none. What it needs meanwhile goes into `arena`. */
bool download_start(struct download *download, struct text url, struct arena *arena,
                    struct error *error);

#endif
