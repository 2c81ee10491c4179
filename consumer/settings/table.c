#include "settings/table.h"

#include <ctype.h>

#define GLOBAL(member) .offset = offsetof(struct settings, member)
#define QUEUE(member) .offset = offsetof(struct queue_settings, member), .per_queue = true
#define SHAPE(member) QUEUE(mapping.shape.member), .in_rules = true
#define AMQP_NAME .most = 255
#define MIB (INT64_C(1) << 20)

// clang-format off
const struct setting setting_table[] = {
    {"broker.url", SETTING_URLS, GLOBAL(broker.urls), .secret = true, .choices = "amqp",
     .help = "`amqp[s]://user:password@host:port/vhost`, or a list of them, tried in turn."},
    {"broker.url_file", SETTING_STRING, GLOBAL(broker.url_file),
     .help = "A file that holds one URL, used instead of `url`. Read on each connect."},
    {"broker.username", SETTING_STRING, GLOBAL(broker.username),
     .help = "Overrides the URL's. With neither, `guest`."},
    {"broker.password", SETTING_STRING, GLOBAL(broker.password), .secret = true,
     .help = "Overrides the URL's. With neither, `guest`."},
    {"broker.password_file", SETTING_STRING, GLOBAL(broker.password_file),
     .help = "A file that holds the password. Read on each connect."},
    {"broker.heartbeat", SETTING_DURATION, GLOBAL(broker.heartbeat), .initial = "30s",
     .help = "Rounded up to seconds. A link that is silent for two of these counts as lost."},
    {"broker.timeout", SETTING_DURATION, GLOBAL(broker.timeout), .initial = "10s",
     .help = "For connecting, and for each declaration or other call."},
    {"broker.declare", SETTING_BOOLEAN, GLOBAL(broker.declare), .initial = "true",
     .help = "Declare missing exchanges, queues and bindings."},
    {"broker.tls.ca_file", SETTING_STRING, GLOBAL(broker.tls.ca_file),
     .help = "CAs to trust for `amqps`, in PEM, instead of the system's."},
    {"broker.tls.cert_file", SETTING_STRING, GLOBAL(broker.tls.cert_file),
     .help = "A client certificate, in PEM."},
    {"broker.tls.key_file", SETTING_STRING, GLOBAL(broker.tls.key_file),
     .help = "Its key, unless `cert_file` holds that too."},

    {"sink.engine", SETTING_ENGINE, GLOBAL(sink.engine),
     .help = "What `url` points at. [Engines](engines.md) says how they differ."},
    {"sink.url", SETTING_URLS, GLOBAL(sink.urls), .secret = true, .choices = "http",
     .help = "The engine, or a list of its nodes. One is used until it fails."},
    {"sink.indexes", SETTING_STRINGS, GLOBAL(sink.indexes),
     .help = "The indexes that a message may name; `*` matches anything. "
             "Required if `mapping.index` has holes."},
    {"sink.primary_key", SETTING_STRING, GLOBAL(sink.primary_key), .initial = "id",
     .help = "The field that takes the id, where an index needs a primary key and has none yet."},
    {"sink.tombstones", SETTING_STRING, GLOBAL(sink.tombstones), .initial = "bulkhop-deleted",
     .most = 255, .help = "The index that remembers deletes under `mapping.version_field`."},
    {"sink.tombstones_for", SETTING_DURATION, GLOBAL(sink.tombstones_for), .initial = "168h",
     .help = "How long it remembers each."},
    {"sink.username", SETTING_STRING, GLOBAL(sink.username),
     .help = "For basic authentication. Overrides the URL's."},
    {"sink.password", SETTING_STRING, GLOBAL(sink.password), .secret = true,
     .help = "For basic authentication. Overrides the URL's."},
    {"sink.password_file", SETTING_STRING, GLOBAL(sink.password_file),
     .help = "A file that holds the password. Read again after a failed request."},
    {"sink.api_key", SETTING_STRING, GLOBAL(sink.api_key), .secret = true,
     .help = "Sent in `Authorization`, under the engine's own scheme."},
    {"sink.api_key_file", SETTING_STRING, GLOBAL(sink.api_key_file),
     .help = "A file that holds the key. Read again after a failed request."},
    {"sink.headers", SETTING_PAIRS, GLOBAL(sink.headers), .secret = true,
     .help = "More headers for every request."},
    {"sink.compression", SETTING_CHOICE, GLOBAL(sink.compression), .initial = "none",
     .choices = "none|gzip", .help = "Of request bodies."},
    {"sink.timeout", SETTING_DURATION, GLOBAL(sink.timeout), .initial = "60s",
     .help = "For one HTTP request. A task that it starts may take longer."},
    {"sink.tls.ca_file", SETTING_STRING, GLOBAL(sink.tls.ca_file),
     .help = "CAs to trust for `https`, in PEM, instead of the system's."},
    {"sink.tls.cert_file", SETTING_STRING, GLOBAL(sink.tls.cert_file),
     .help = "A client certificate, in PEM."},
    {"sink.tls.key_file", SETTING_STRING, GLOBAL(sink.tls.key_file),
     .help = "Its key, unless `cert_file` holds that too."},
    {"sink.aws.region", SETTING_STRING, GLOBAL(sink.aws.region),
     .help = "Signs every request with AWS Signature Version 4, for this region."},
    {"sink.aws.service", SETTING_CHOICE, GLOBAL(sink.aws.service), .initial = "es",
     .choices = "es|aoss", .help = "`es` for a domain, and `aoss` for a Serverless collection."},
    {"sink.aws.role_arn", SETTING_STRING, GLOBAL(sink.aws.role_arn),
     .help = "A role to assume with the credentials that are found, and to sign as."},

    {"queue.name", SETTING_STRING, QUEUE(name), .most = 250,
     .help = "The queue to consume. Given outside `queues`, it picks that one alone."},
    {"queue.exchange", SETTING_STRING, QUEUE(exchange), AMQP_NAME,
     .help = "The exchange to bind the queue to."},
    {"queue.exchange_type", SETTING_STRING, QUEUE(exchange_type), .initial = "topic", AMQP_NAME,
     .help = "For an exchange that has to be declared."},
    {"queue.bindings", SETTING_STRINGS, QUEUE(bindings), AMQP_NAME,
     .help = "Binding keys. With an `exchange` and none of these, `#`."},
    {"queue.type", SETTING_CHOICE, QUEUE(type), .initial = "quorum", .choices = "quorum|classic",
     .help = "For a queue that has to be declared, and its dead-letter queue."},
    {"queue.arguments", SETTING_PAIRS, QUEUE(arguments), AMQP_NAME,
     .help = "More arguments for a queue that has to be declared."},
    {"queue.ordered", SETTING_BOOLEAN, QUEUE(ordered), .initial = "true",
     .help = "Keep queue order, with one active consumer. `false` lets replicas compete and "
             "requeues by `basic.nack`; use it with `mapping.version`."},
    {"queue.paused", SETTING_BOOLEAN, QUEUE(paused), .initial = "false",
     .help = "`run` declares the queue, but [takes nothing](operations.md#reloading-and-pausing) from it."},
    {"queue.prefetch", SETTING_INTEGER, QUEUE(prefetch), .least = 1, .most = 65535,
     .help = "The most unacked messages. By default `max_messages * (in_flight + 1)`, " "where `auto` counts as 8."},
    {"queue.delivery_limit", SETTING_INTEGER, QUEUE(delivery_limit), .initial = "20",
     .most = INT32_MAX,
     .help = "The limit of a quorum queue that bulkhop did not declare; 0 if it has none."},
    {"queue.consumer_timeout", SETTING_DURATION, QUEUE(consumer_timeout), .initial = "30m",
     .help = "How long the broker lets a message stay unacked. bulkhop returns its messages before "
             "that."},
    {"queue.lane", SETTING_CHOICE, QUEUE(lane), .initial = "live", .choices = "live|background",
     .help = "`background` writes only while no live queue does, by default with one request of "
             "1,000 messages at a time."},
    {"queue.max_rate", SETTING_INTEGER, QUEUE(max_rate), .initial = "0", .most = INT32_MAX,
     .help = "Messages a second, for each consumer; 0 for no limit."},
    {"queue.shards", SETTING_INTEGER, QUEUE(shards), .initial = "1", .least = 1, .most = 64,
     .help = "Spreads messages over this many ordered queues. Needs `exchange`."},
    {"queue.shard_by", SETTING_STRING, QUEUE(shard_by), .initial = "routing_key", AMQP_NAME,
     .help = "`routing_key`, `message_id` or `header.NAME`: what all messages about one document "
             "have in common."},
    {"queue.replica", SETTING_STRING, QUEUE(replica),
     .help = "`I/M`: prefer every Mth shard, from shard I. I may be a name that ends in `-I`."},

    {"mapping.preset", SETTING_STRING, QUEUE(mapping.preset),
     .help = "A shipped mapping, which the other settings override: `debezium`, "
             "`debezium-flat`, `envelope`, `govuk`, `logs`, `maxwell` or `river`."},
    {"mapping.format", SETTING_CHOICE, QUEUE(mapping.format), .initial = "json",
     .choices = "json|array|bulk|lines",
     .help = "`array`, `lines`: each element or line is a message. `bulk`: the body is `_bulk` lines."},
    {"mapping.time", SETTING_TEMPLATE, QUEUE(mapping.time),
     .initial = "{header.timestamp_in_ms|timestamp}",
     .help = "When the change happened, for the [lag](operations.md#lag). It parks nothing."},
    {"mapping.index", SETTING_TEMPLATE, SHAPE(index), .help = "The index or alias."},
    {"mapping.definition", SETTING_TEMPLATE, SHAPE(definition), .choices = "",
     .help = "A JSON file, relative to the settings file, that "
             "[declares the index](republishing.md#declaring-the-index)."},
    {"mapping.id", SETTING_TEMPLATE, SHAPE(id), .initial = "{/id}",
     .help = "The document's id. `\"\"` lets the engine assign one, if it can."},
    {"mapping.previous_id", SETTING_TEMPLATE, SHAPE(previous_id),
     .help = "If it has a value other than the id, that document is deleted first."},
    {"mapping.op", SETTING_TEMPLATE, SHAPE(op), .initial = "{header.op|'index'}",
     .help = "`index`, `create`, `update`, `delete`, `skip` or `park`."},
    {"mapping.version", SETTING_TEMPLATE, SHAPE(version),
     .help = "A whole number; a write with a lower one than the document's is dropped. "
             "An update, or an engine without versions, needs `version_field`."},
    {"mapping.version_field", SETTING_TEMPLATE, SHAPE(version_field), .choices = "",
     .help = "Keep `version` in this top-level field, not in the engine. It then holds for every op "
             "and engine, and a delete is remembered."},
    {"mapping.if_missing", SETTING_TEMPLATE, SHAPE(if_missing), .initial = "create",
     .choices = "create|skip", .help = "What an `update` does where there is no document."},
    {"mapping.merge", SETTING_TEMPLATE, SHAPE(merge), .initial = "engine", .choices = "engine|top",
     .help = "`top`: an `update` replaces each top-level field whole, on every engine."},
    {"mapping.where", SETTING_FIELDS, SHAPE(where),
     .help = "`({ field = \"seller.id\"; value = \"{/id}\"; })`: update or delete every document "
             "whose fields equal those values, in place of one id."},
    {"mapping.each", SETTING_TEMPLATE, SHAPE(each), .choices = "",
     .help = "A pointer to an array, each element of which is a document. With `where`, matching "
             "documents that it does not name are then deleted."},
    {"mapping.routing", SETTING_TEMPLATE, SHAPE(routing),
     .help = "The shard routing value, on an engine that has routing."},
    {"mapping.previous_routing", SETTING_TEMPLATE, SHAPE(previous_routing),
     .help = "If it has a value other than the routing, the copy there is deleted first."},
    {"mapping.pipeline", SETTING_TEMPLATE, SHAPE(pipeline),
     .help = "The ingest pipeline, on an engine that has those."},
    {"mapping.document", SETTING_TEMPLATE, SHAPE(document), .initial = "{body}",
     .help = "One hole that names an object, such as `{/after}`."},
    {"mapping.keep", SETTING_STRINGS, SHAPE(keep),
     .help = "If set, only these stay: top-level names, or pointers such as `/a/*/b`. `*` matches anything."},
    {"mapping.drop", SETTING_STRINGS, SHAPE(drop),
     .help = "Fields to remove, named in the same way."},
    {"mapping.drop_values", SETTING_VALUES, SHAPE(drop_values),
     .help = "Top-level fields with one of these values are removed."},
    {"mapping.set", SETTING_FIELDS, SHAPE(set),
     .help = "Fields to add or replace, by name or pointer: `({ field = \"a\"; value = \"{/b}\"; })`. "
             "With `optional = true`, one without a value is left as it is."},
    {"mapping.rules", SETTING_RULES, QUEUE(mapping.rules),
     .help = "`({ when = \"{/op}\"; is = [\"d\"]; op = \"delete\"; })`. The first match overrides "
             "the mapping. They go before a preset's rules; an empty list removes those."},
    {"mapping.fetch", SETTING_TEMPLATE, SHAPE(fetch),
     .help = "A URL to get the document from. Only its path and query may have holes."},
    {"mapping.fetch_headers", SETTING_PAIRS, QUEUE(mapping.fetch.headers), .secret = true,
     .help = "Headers for those requests."},
    {"mapping.fetch_delete_on", SETTING_STATUSES, QUEUE(mapping.fetch.delete_on), .initial = "410",
     .help = "Statuses that delete the document."},
    {"mapping.fetch_concurrency", SETTING_INTEGER, QUEUE(mapping.fetch.concurrency), .initial = "8",
     .least = 1, .most = 256, .help = "Fetches at a time, for each queue."},
    {"mapping.fetch_timeout", SETTING_DURATION, QUEUE(mapping.fetch.timeout), .initial = "10s",
     .help = "For one fetch."},
    {"mapping.fetch_max_bytes", SETTING_SIZE, QUEUE(mapping.fetch.max_bytes), .initial = "16MB",
     .least = 1, .most = 1024 * MIB, .help = "A larger reply parks the message."},
    {"mapping.fetch_ca_file", SETTING_STRING, QUEUE(mapping.fetch.tls.ca_file),
     .help = "CAs to trust for fetches, in PEM, instead of the system's."},

    {"batch.max_messages", SETTING_INTEGER, QUEUE(batch.max_messages), .initial = "1000",
     .least = 1, .most = 65535,
     .help = "A batch closes at this many messages."},
    {"batch.max_bytes", SETTING_SIZE, QUEUE(batch.max_bytes), .initial = "5MB",
     .least = 1, .most = 1024 * MIB,
     .help = "A batch closes at this size. A larger message goes alone."},
    {"batch.max_wait", SETTING_DURATION, QUEUE(batch.max_wait), .initial = "200ms",
     .help = "A batch is sent this long after its oldest message arrived. "
             "It keeps filling while no request can be sent."},
    {"batch.in_flight", SETTING_INTEGER, QUEUE(batch.in_flight), .initial = "2", .least = 1,
     .most = 256, .choices = "auto", .help = "Requests at a time, for each queue. " "`auto` follows the engine's latency and 429s, up to 8."},
    {"batch.max_memory", SETTING_SIZE, QUEUE(batch.max_memory), .initial = "64MB", .least = 1,
     .most = MIB * MIB,
     .help = "Messages held in memory, for each queue. The rest wait in a temporary file."},

    {"failure.requeue", SETTING_CHOICE, QUEUE(failure.requeue), .initial = "once",
     .choices = "once|always|never",
     .help = "What a refused item does to its batch. `never` is the default if `mapping.id` is "
             "`\"\"`."},
    {"failure.retry_for", SETTING_DURATION, QUEUE(failure.retry_for), .initial = "10m",
     .help = "How long a failing batch is kept before it is requeued."},
    {"failure.max_backoff", SETTING_DURATION, QUEUE(failure.max_backoff), .initial = "10s",
     .help = "The longest pause between retries, requeues or reconnects."},
    {"failure.index_down", SETTING_CHOICE, QUEUE(failure.index_down), .initial = "wait",
     .choices = "wait|park",
     .help = "What becomes of the messages for one index that fails while others work. `park` "
             "parks them after `retry_for`, or once they fill half the prefetch."},
    {"failure.dead_queue", SETTING_STRING, QUEUE(failure.dead_queue), AMQP_NAME,
     .help = "A ready-made queue to park in, instead of `<queue>.dead`."},
    {"failure.dead_exchange", SETTING_STRING, QUEUE(failure.dead_exchange), AMQP_NAME,
     .help = "A ready-made exchange to park through. The routing key is the dead-letter queue's "
             "name."},

    {"admin.listen", SETTING_STRING, GLOBAL(admin.listen),
     .help = "`HOST:PORT` for health, metrics and status; `:PORT` is every IPv4 and IPv6 address. "
             "Off unless set."},
    {"admin.interval", SETTING_DURATION, GLOBAL(admin.interval), .initial = "5s",
     .help = "How often the servers are asked for queue depths and the task backlog."},

    {"reindex.records", SETTING_STRING, GLOBAL(records_index), .initial = "bulkhop-runs",
     .most = 255, .help = "The index that holds the state of rebuilds."},

    {"shutdown.timeout", SETTING_DURATION, GLOBAL(shutdown_timeout), .initial = "25s",
     .help = "How long `run` may go on writing what it holds after SIGTERM or SIGINT."},

    {"log.level", SETTING_CHOICE, GLOBAL(log.level), .initial = "info",
     .choices = "debug|info|warn|error", .help = "The least that is logged."},
    {"log.format", SETTING_CHOICE, GLOBAL(log.format), .initial = "logfmt",
     .choices = "logfmt|json", .help = "Of the lines on standard error."},
};
// clang-format on

const size_t setting_count = COUNT_OF(setting_table);

const struct setting *setting_find(struct text name)
{
    for (size_t i = 0; i < setting_count; i++)
        if (text_is(name, setting_table[i].name))
            return &setting_table[i];
    return NULL;
}

bool setting_is_group(struct text name)
{
    for (size_t i = 0; i < setting_count; i++) {
        const char *full = setting_table[i].name;
        if (strncmp(full, name.data, name.size) == 0 && full[name.size] == '.')
            return true;
    }
    return false;
}

static struct text last_word(struct text name)
{
    while (text_has(name, '.'))
        text_cut(&name, '.');
    return name;
}

const struct setting *setting_nearest(struct text name)
{
    const struct setting *nearest = setting_table;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < setting_count; i++) {
        /* The last word weighs more, so that a setting put in the wrong group is found. */
        const struct text full = text_of(setting_table[i].name);
        const size_t distance =
            text_distance(name, full) + 2 * text_distance(last_word(name), last_word(full));
        if (distance < least) {
            least = distance;
            nearest = &setting_table[i];
        }
    }
    return nearest;
}

void setting_append_variable(struct buffer *out, const struct setting *setting)
{
    buffer_append(out, TEXT("BULKHOP_"));
    for (const char *at = setting->name; *at != '\0'; at++)
        buffer_append_byte(out, (char)(*at == '.' ? '_' : toupper((unsigned char)*at)));
}
