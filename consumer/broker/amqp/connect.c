/* From settings to a link that is logged in. */
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "broker/amqp/fields.h"
#include "common/net/url.h"
#include "common/os/clock.h"
#include "common/os/file.h"

/* The broker may deliver headers larger than the agreed frame size, as it adds its own. */
#define READING_FRAME_MAX (1 << 20)

struct attempt {
    struct link *link;
    struct arena arena;
    struct url url;
    const char *host;
    const char *password;   /* NULL if there is none. */
    bool wants_certificate; /* The login failed, and one by certificate might not. */
};

static int note_tls_fault(int good, X509_STORE_CTX *store)
{
    const SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    if (!good)
        *(int *)SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)) = X509_STORE_CTX_get_error(store);
    return good;
}

/* OpenSSL checks the name, since rabbitmq-c's own check refuses certificates for an address. */
static bool secure(struct attempt *attempt, amqp_socket_t *socket, struct error *error)
{
    const struct tls_files *files = &attempt->link->settings->tls;
    SSL_CTX *context = amqp_ssl_socket_get_context(socket);
    X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(context);
    if (!tls_check_files(files, "broker.tls", error))
        return false;
    amqp_ssl_socket_set_verify_hostname(socket, 0);
    if (!X509_VERIFY_PARAM_set1_ip_asc(expected, attempt->host) &&
        !X509_VERIFY_PARAM_set1_host(expected, attempt->host, 0))
        return FAIL(error, "the host's name cannot be verified");
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_app_data(context, &attempt->link->tls_fault);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, note_tls_fault);

    if (files->ca_file == NULL)
        SSL_CTX_set_default_verify_paths(context);
    else if (amqp_ssl_socket_set_cacert(socket, files->ca_file) != AMQP_STATUS_OK)
        return FAIL(error, "broker.tls.ca_file holds no certificate in PEM");
    return files->cert_file == NULL ||
           amqp_ssl_socket_set_key(socket, files->cert_file,
                                   files->key_file ? files->key_file : files->cert_file) ==
               AMQP_STATUS_OK ||
           FAIL(error, "broker.tls.cert_file and key_file are not a certificate and its key");
}

static bool explain_open(const struct attempt *attempt, int status, struct error *error)
{
    if (attempt->link->tls_fault != X509_V_OK)
        return FAIL(error, "its TLS certificate is not accepted: %s (see broker.tls.ca_file)",
                    X509_verify_cert_error_string(attempt->link->tls_fault));
    if (status == AMQP_STATUS_SOCKET_ERROR)
        return FAIL(error, "cannot connect; is the broker running, and are host and port right?");
    if (status == AMQP_STATUS_SSL_CONNECTION_FAILED || status == AMQP_STATUS_SSL_ERROR)
        return FAIL(error,
                    "the TLS handshake failed; is this a TLS port, and does it want a client "
                    "certificate?");
    return FAIL(error, "cannot connect: %s", amqp_error_string2(status));
}

static bool open_socket(struct attempt *attempt, struct error *error)
{
    struct link *link = attempt->link;
    const bool tls = strcmp(attempt->url.scheme, "amqps") == 0;
    amqp_socket_t *socket =
        memory_require(tls ? amqp_ssl_socket_new(link->amqp) : amqp_tcp_socket_new(link->amqp));
    if (tls && !secure(attempt, socket, error))
        return false;
    struct timeval timeout = clock_timeval(link->settings->timeout);
    amqp_set_handshake_timeout(link->amqp, &timeout);
    amqp_set_rpc_timeout(link->amqp, &timeout);
    const int port = attempt->url.port != 0 ? attempt->url.port : tls ? 5671 : 5672;
    const int status = amqp_socket_open_noblock(socket, attempt->host, port, &timeout);
    return status == AMQP_STATUS_OK || explain_open(attempt, status, error);
}

static bool explain_login(struct attempt *attempt, amqp_rpc_reply_t reply, struct error *error)
{
    const struct link *link = attempt->link;
    const bool unoffered = reply.library_error == AMQP_STATUS_BROKER_UNSUPPORTED_SASL_METHOD;
    const bool refused = link->refusal == AMQP_ACCESS_REFUSED;
    attempt->wants_certificate =
        !link->by_certificate && (unoffered || (refused && attempt->password == NULL)) &&
        link->settings->tls.cert_file != NULL && strcmp(attempt->url.scheme, "amqps") == 0;
    if (unoffered)
        return FAIL(error, link->by_certificate
                               ? "the broker takes no login by certificate (SASL EXTERNAL); set a "
                                 "user name and password"
                               : "the broker takes no password (SASL PLAIN); for a login by "
                                 "certificate (EXTERNAL), use amqps and set broker.tls.cert_file");
    return FAIL(error, "%s; %s", error->text,
                refused && link->by_certificate
                    ? "check that the broker has a user of the certificate's name"
                : refused ? "check the user name and password"
                : link->refusal == AMQP_NOT_ALLOWED
                    ? "check the vhost, which is the URL's path, and the user's rights in it"
                    : "is this the broker's AMQP port, and is the scheme (amqp or amqps) right?");
}

static bool log_in(struct attempt *attempt, struct error *error)
{
    struct link *link = attempt->link;
    const struct url *url = &attempt->url;
    /* Without consumer_cancel_notify, a consumer is not told when its queue is deleted. */
    amqp_table_entry_t capabilities[] = {
        fields_entry("consumer_cancel_notify", JSON_BOOLEAN, "true"),
        fields_entry("connection.blocked", JSON_BOOLEAN, "true")};
    amqp_table_entry_t entries[] = {
        {.key = amqp_cstring_bytes("capabilities"),
         .value = {.kind = AMQP_FIELD_KIND_TABLE,
                   .value.table = table_of(capabilities, COUNT_OF(capabilities))}},
        fields_entry("connection_name", JSON_STRING, link->name),
    };
    const amqp_table_t properties = table_of(entries, COUNT_OF(entries));
    const char *vhost = url->decoded_path[1] != '\0' ? url->decoded_path + 1 : "/";
    const char *user = link->settings->username ? link->settings->username : url->user;
    const int64_t heartbeat = (link->settings->heartbeat + SECOND - 1) / SECOND;
    const amqp_rpc_reply_t reply = amqp_login_with_properties(
        link->amqp, vhost, 0, AMQP_DEFAULT_FRAME_SIZE, (int)SMALLER(heartbeat, UINT16_MAX),
        &properties, link->by_certificate ? AMQP_SASL_METHOD_EXTERNAL : AMQP_SASL_METHOD_PLAIN,
        user ? user : "guest", attempt->password ? attempt->password : "guest");
    if (!link_check_reply(link, CHANNEL_MAIN, reply, error))
        return explain_login(attempt, reply, error);
    const amqp_table_t server = *amqp_get_server_properties(link->amqp);
    link->product = product_identify(fields_find_string(server, TEXT("product")),
                                     fields_find_string(server, TEXT("version")));
    return link->publishes ||
           link_check_status(link,
                             amqp_tune_connection(link->amqp, amqp_get_channel_max(link->amqp),
                                                  READING_FRAME_MAX,
                                                  amqp_get_heartbeat(link->amqp)),
                             error);
}

static bool prepare(struct attempt *attempt, struct error *error)
{
    struct link *link = attempt->link;
    const struct broker_settings *settings = link->settings;
    const char *listed = settings->url_file == NULL ? settings->urls.items[link->url] : NULL;
    struct buffer secret = {0}; /* A failure to read leaves it empty. */
    if (!file_read_secret(settings->url_file, listed, &secret, error) ||
        !url_parse(arena_take(&attempt->arena, &secret), "amqp", &attempt->arena, &attempt->url,
                   error))
        return FAIL_IN(error, "broker.url_file");
    if (!file_read_secret(settings->password_file, settings->password, &secret, error))
        return FAIL_IN(error, "broker.password_file");
    const char *password = arena_take(&attempt->arena, &secret);
    attempt->password = password[0] != '\0' ? password : attempt->url.password;
    const struct text host = text_of(attempt->url.host);
    attempt->host =
        host.data[0] == '['
            ? arena_string(&attempt->arena, text_first(text_after(host, 1), host.size - 2))
            : host.data;
    snprintf(link->shown, sizeof(link->shown), "%s", attempt->url.shown);
    return true;
}

static bool try_login(struct attempt *attempt, struct error *error)
{
    struct link *link = attempt->link;
    link->amqp = memory_require(amqp_new_connection());
    if (open_socket(attempt, error) && log_in(attempt, error))
        return true;
    link_drop(link);
    return FAIL_IN(error, "%s", link->shown);
}

/* rabbitmq-c must be told how to log in before the broker has said what it offers. */
static bool try_url(struct link *link, struct error *error)
{
    struct attempt attempt = {.link = link};
    link->tls_fault = X509_V_OK;
    link->refusal = 0;
    bool good = prepare(&attempt, error) && try_login(&attempt, error);
    if (attempt.wants_certificate) {
        link->by_certificate = true;
        good = try_login(&attempt, error);
    }
    link->by_certificate &= good;
    arena_free(&attempt.arena);
    return good;
}

bool link_check_settings(const struct broker_settings *settings, struct error *error)
{
    struct attempt attempt = {.link = &(struct link){.settings = settings}};
    const bool good =
        prepare(&attempt, error) && tls_check_files(&settings->tls, "broker.tls", error);
    arena_free(&attempt.arena);
    return good;
}

bool link_connect(struct link *link, struct error *error)
{
    const size_t first = link->url;
    const size_t count = link->settings->url_file != NULL ? 1 : link->settings->urls.count;
    struct error cause;
    for (size_t tried = 0; tried < count; tried++) {
        link->url = (first + tried) % count;
        if (try_url(link, &cause))
            return true;
        error_set(error, "%s%s%s", tried > 0 ? error->text : "", tried > 0 ? " " : "", cause.text);
    }
    link->url = first;
    return false;
}
