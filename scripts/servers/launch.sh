# shellcheck shell=bash
# How each server is configured and launched from the conda environment in $PREFIX.
# Each launch_SERVER takes a node and its state folder, and is called in that.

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

erlang_name() { echo "bulkhop-$(port_of "$1")@localhost"; }

epmd_pid_file() { echo "$SERVERS_DIR/epmd-$RABBITMQ_EPMD_PORT.pid"; }

# Sets NODE to the variables by which the broker and rabbitmqctl find each other.
describe_node() {
    NODE=(
        "HOME=$2"
        "RABBITMQ_NODENAME=$(erlang_name "$1")"
        "ERL_EPMD_ADDRESS=127.0.0.1"
        "ERL_EPMD_PORT=$RABBITMQ_EPMD_PORT"
    )
}

# Nodes trust each other by a shared cookie.
join_rabbitmq_cluster() {
    local node cookie=$SERVERS_DIR/cookie-$RABBITMQ_PORT
    [[ -s $cookie ]] || (umask 077 && head -c 24 /dev/urandom | base32 | tr -d '=\n' >"$cookie")
    install -m 400 "$cookie" .erlang.cookie
    echo "cluster_formation.peer_discovery_backend = classic_config"
    for node in $(nodes_of rabbitmq); do
        echo "cluster_formation.classic_config.nodes.${node#*.} = $(erlang_name "$node")"
    done
}

configure_rabbitmq() {
    echo '[rabbitmq_consistent_hash_exchange].' >enabled_plugins
    cat >rabbitmq.conf <<END
listeners.tcp.default = 127.0.0.1:$(port_of "$1")
log.console = true
log.console.use_colors = off
log.file = false
END
    ((RABBITMQ_NODES == 1)) || join_rabbitmq_cluster >>rabbitmq.conf
}

launch_rabbitmq() {
    local node=$1 state=$2
    check_ports RABBITMQ_DIST_PORT RABBITMQ_EPMD_PORT
    require_free_ports "$node" RABBITMQ_PORT RABBITMQ_DIST_PORT
    configure_rabbitmq "$node"
    describe_node "$node" "$state"
    # Left to Erlang, epmd would become a daemon of unknown id and outlive the broker.
    if ! process_is_running "$(epmd_pid_file)"; then
        require_free_ports rabbitmq.1 RABBITMQ_EPMD_PORT
        process_spawn "$(epmd_pid_file)" server.log \
            env -i "${NODE[@]}" "PATH=$PATH" "$PREFIX/bin/epmd"
    fi
    # Channels look for consumer timeouts at each tick, which by default is a minute.
    local arguments="-noinput $ERLANG_FLAGS -rabbit channel_tick_interval 500 ${RABBITMQ_ERL_ARGS-}"
    # RABBITMQ_ALLOW_INPUT makes the script exec Erlang, so the recorded id is the broker's.
    spawn_server "${NODE[@]}" \
        RABBITMQ_ALLOW_INPUT=1 \
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=$arguments" \
        "RABBITMQ_DIST_PORT=$(port_of "$node" RABBITMQ_DIST_PORT)" \
        "RABBITMQ_CONFIG_FILE=$state/rabbitmq.conf" \
        "RABBITMQ_ENABLED_PLUGINS_FILE=$state/enabled_plugins" \
        "RABBITMQ_MNESIA_BASE=$state/data" \
        "RABBITMQ_LOG_BASE=$state/logs" \
        "$PREFIX/lib/rabbitmq/sbin/rabbitmq-server"
}

run_rabbitmqctl() {
    describe_node "$1" "$2"
    env -i "PATH=$PREFIX/bin:$PATH" LANG=C.UTF-8 "${NODE[@]}" \
        "RABBITMQ_CTL_ERL_ARGS=$ERLANG_FLAGS" "$PREFIX/lib/rabbitmq/sbin/rabbitmqctl" "${@:3}"
}

describe_opensearch_cluster() {
    local node hosts=()
    if ((OPENSEARCH_NODES == 1)); then
        echo "discovery.type: single-node"
        return
    fi
    for node in $(nodes_of opensearch); do
        hosts+=("127.0.0.1:$(port_of "$node" OPENSEARCH_TRANSPORT_PORT)")
    done
    local IFS=,
    echo "discovery.seed_hosts: [${hosts[*]}]"
    echo "cluster.initial_cluster_manager_nodes: [$(nodes_of opensearch | paste -sd ,)]"
}

# configure_java DEFAULTS: a new config folder for OpenSearch or Elasticsearch.
configure_java() {
    rm -rf config
    mkdir -p config data logs tmp
    cp "$1/log4j2.properties" config/
    # Dropped: what writes into the installation, and G1, whose threads crowd a small machine.
    grep -Ev 'gc\.log|ErrorFile|HeapDump|G1' "$1/jvm.options" >config/jvm.options
    printf '%s\n' -XX:+UseSerialGC -XX:-AlwaysPreTouch >>config/jvm.options
}

# describe_search_node NODE STATE TRANSPORT_PORT_VARIABLE
# Without tombstones, a delete of an index does not write the names of the last 500 again.
describe_search_node() {
    cat <<END
node.name: $1
network.host: 127.0.0.1
http.port: $(port_of "$1")
transport.port: $(port_of "$1" "$3")
path.data: "$(realpath "$2/data")"
path.logs: "$2/logs"
cluster.routing.allocation.disk.threshold_enabled: false
cluster.indices.tombstones.size: 0
# The serial collector lets garbage fill the heap, and the engine would then refuse every request.
indices.breaker.total.use_real_memory: false
END
}

# OpenSearch and Elasticsearch refuse to run as root. Sets AS_USER to the words that avoid it.
give_up_root() {
    AS_USER=()
    ((EUID == 0)) || return 0
    AS_USER=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    "${AS_USER[@]}" test -r "$1/config/jvm.options" ||
        fail "the server runs as nobody, who cannot enter $1; set SERVERS_DIR elsewhere"
    chown -R 65534:65534 config data/ logs tmp
}

launch_opensearch() {
    local node=$1 state=$2
    check_ports OPENSEARCH_TRANSPORT_PORT
    require_free_ports "$node" OPENSEARCH_PORT OPENSEARCH_TRANSPORT_PORT
    configure_java "$PREFIX/libexec/opensearch/config"
    ((OPENSEARCH_NODES == 1)) || printf '%s\n' -Xms512m -Xmx512m >>config/jvm.options
    describe_opensearch_cluster >config/opensearch.yml
    describe_search_node "$node" "$state" OPENSEARCH_TRANSPORT_PORT >>config/opensearch.yml
    give_up_root "$state"
    spawn_server \
        "OPENSEARCH_JAVA_HOME=$PREFIX/lib/jvm" \
        "OPENSEARCH_PATH_CONF=$state/config" \
        "OPENSEARCH_TMPDIR=$state/tmp" \
        "OPENSEARCH_JAVA_OPTS=${OPENSEARCH_JAVA_OPTS--XX:TieredStopAtLevel=1}" \
        "${AS_USER[@]}" "$PREFIX/libexec/opensearch/bin/opensearch"
}

launch_meilisearch() {
    require_free_ports "$1" MEILISEARCH_PORT
    spawn_server "$PREFIX/bin/meilisearch" --no-analytics --log-level WARN \
        --http-addr "127.0.0.1:$MEILISEARCH_PORT" --db-path "$2/data" \
        ${MEILISEARCH_KEY:+--master-key "$MEILISEARCH_KEY"}
}
