# shellcheck shell=bash
# How each server is configured and launched from the conda environment in $PREFIX.
# Each launch_SERVER takes the server's state folder, and is called in it.

: "${RABBITMQ_DIST_PORT:=$((RABBITMQ_PORT + 10000))}"
: "${RABBITMQ_EPMD_PORT:=$((RABBITMQ_PORT + 11000))}"
: "${OPENSEARCH_TRANSPORT_PORT:=$((OPENSEARCH_PORT + 10000))}"

# Loopback only, and no busy-waiting: the tests need those cores.
ERLANG_FLAGS="-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
ERLANG_FLAGS+=" +sbwt none +sbwtdcpu none +sbwtdio none"

# spawn_server [NAME=VALUE ...] COMMAND...
# The environment is cleared, so settings meant for a developer's own servers do not leak in.
spawn_server() {
    process_spawn server.pid server.log env -i "PATH=$PREFIX/bin:$PATH" LANG=C.UTF-8 "$@"
}

# Sets NODE to the variables by which the broker and rabbitmqctl find each other.
describe_node() {
    NODE=(
        "HOME=$1"
        "RABBITMQ_NODENAME=bulkhop-$RABBITMQ_PORT@localhost"
        "ERL_EPMD_ADDRESS=127.0.0.1"
        "ERL_EPMD_PORT=$RABBITMQ_EPMD_PORT"
    )
}

configure_rabbitmq() {
    echo '[rabbitmq_consistent_hash_exchange].' >enabled_plugins
    cat >rabbitmq.conf <<END
listeners.tcp.default = 127.0.0.1:$RABBITMQ_PORT
log.console = true
log.console.use_colors = off
log.file = false
END
}

launch_rabbitmq() {
    local state=$1
    check_ports RABBITMQ_DIST_PORT RABBITMQ_EPMD_PORT
    require_free_ports RABBITMQ_PORT RABBITMQ_DIST_PORT RABBITMQ_EPMD_PORT
    configure_rabbitmq
    describe_node "$state"
    # Left to Erlang, epmd would become a daemon of unknown id and outlive the broker.
    process_spawn epmd.pid server.log env -i "${NODE[@]}" "PATH=$PATH" "$PREFIX/bin/epmd"
    # RABBITMQ_ALLOW_INPUT makes the script exec Erlang, so the recorded id is the broker's.
    spawn_server "${NODE[@]}" \
        RABBITMQ_ALLOW_INPUT=1 \
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput $ERLANG_FLAGS" \
        "RABBITMQ_DIST_PORT=$RABBITMQ_DIST_PORT" \
        "RABBITMQ_CONFIG_FILE=$state/rabbitmq.conf" \
        "RABBITMQ_ENABLED_PLUGINS_FILE=$state/enabled_plugins" \
        "RABBITMQ_MNESIA_BASE=$state/data" \
        "RABBITMQ_LOG_BASE=$state/logs" \
        "$PREFIX/lib/rabbitmq/sbin/rabbitmq-server"
}

run_rabbitmqctl() {
    describe_node "$1"
    env -i "PATH=$PREFIX/bin:$PATH" LANG=C.UTF-8 "${NODE[@]}" \
        "RABBITMQ_CTL_ERL_ARGS=$ERLANG_FLAGS" "$PREFIX/lib/rabbitmq/sbin/rabbitmqctl" "${@:2}"
}

configure_opensearch() {
    local state=$1 defaults=$PREFIX/libexec/opensearch/config
    rm -rf config
    mkdir -p config data logs tmp
    cp "$defaults/log4j2.properties" config/
    # Dropped: what writes into the installation, and G1, whose threads crowd a small machine.
    grep -Ev 'gc\.log|ErrorFile|HeapDump|G1' "$defaults/jvm.options" >config/jvm.options
    printf '%s\n' -XX:+UseSerialGC -XX:-AlwaysPreTouch >>config/jvm.options
    cat >config/opensearch.yml <<END
discovery.type: single-node
network.host: 127.0.0.1
http.port: $OPENSEARCH_PORT
transport.port: $OPENSEARCH_TRANSPORT_PORT
path.data: "$state/data"
path.logs: "$state/logs"
cluster.routing.allocation.disk.threshold_enabled: false
END
}

launch_opensearch() {
    local state=$1 as_user=()
    check_ports OPENSEARCH_TRANSPORT_PORT
    require_free_ports OPENSEARCH_PORT OPENSEARCH_TRANSPORT_PORT
    configure_opensearch "$state"
    if ((EUID == 0)); then # OpenSearch refuses to run as root
        as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
        "${as_user[@]}" test -r "$state/config/opensearch.yml" ||
            fail "OpenSearch runs as nobody, who cannot enter $state; set SERVERS_DIR elsewhere"
        chown -R 65534:65534 config data logs tmp
    fi
    spawn_server \
        "OPENSEARCH_JAVA_HOME=$PREFIX/lib/jvm" \
        "OPENSEARCH_PATH_CONF=$state/config" \
        "OPENSEARCH_TMPDIR=$state/tmp" \
        "OPENSEARCH_JAVA_OPTS=${OPENSEARCH_JAVA_OPTS--XX:TieredStopAtLevel=1}" \
        "${as_user[@]}" "$PREFIX/libexec/opensearch/bin/opensearch"
}

launch_meilisearch() {
    require_free_ports MEILISEARCH_PORT
    spawn_server "$PREFIX/bin/meilisearch" --no-analytics --log-level WARN \
        --http-addr "127.0.0.1:$MEILISEARCH_PORT" --db-path "$1/data"
}
