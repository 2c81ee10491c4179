/* Getting one document over HTTP, and what the reply means for its message. */
#ifndef STAGES_DOWNLOAD_H
#define STAGES_DOWNLOAD_H

#include "common/net/http.h"
#include "engine/outside.h"
#include "mapping/mapper.h"

/* It owns none of these. Destroying `http` abandons the downloads in progress. */
struct downloader {
    struct http *http;
    const struct fetch_settings *settings;
    struct mapper *mapper;
};

void download_start(const struct downloader *downloader, struct download_job *job);

#endif
