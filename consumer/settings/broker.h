/* The section `broker`. */
#ifndef SETTINGS_BROKER_H
#define SETTINGS_BROKER_H

#include "common/net/tls.h"
#include "settings/lists.h"

struct broker_settings {
    struct strings urls;
    const char *url_file;
    const char *username, *password, *password_file;
    int64_t heartbeat, timeout;
    bool declare;
    struct tls_files tls;
};

#endif
