#!/usr/bin/env bash
# Runs RabbitMQ and the search engines on loopback, for the tests and the demo.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

SCRIPTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
START_SECONDS=180
ELASTICSEARCH_LOGIN=admin:for-tests

: "${RABBITMQ_PORT:=15673}" "${OPENSEARCH_PORT:=19200}" "${MEILISEARCH_PORT:=17700}"
export RABBITMQ_PORT OPENSEARCH_PORT MEILISEARCH_PORT
: "${RABBITMQ_NODES:=1}" "${OPENSEARCH_NODES:=1}"
: "${RABBITMQ_VERSION:=4.2.5}" "${OPENSEARCH_VERSION:=3.5.0}" "${ELASTICSEARCH_VERSION:=8.19.4}"
: "${ELASTICSEARCH_PORT:=19250}" "${ELASTICSEARCH_SECURE:=false}" "${SEARCH_SERVER:=opensearch}"
: "${SERVERS_IN_MEMORY:=false}"
DEFAULT_SERVERS=(rabbitmq "$SEARCH_SERVER" meilisearch)
# Not in the checkout or HOME: under root OpenSearch runs as nobody, who may not get in there.
: "${SERVERS_DIR:=/var/tmp/bulkhop-servers-$EUID}"

usage() {
    cat <<END
usage: $0 ACTION [rabbitmq|opensearch|elasticsearch|meilisearch ...]
       $0 ACTION                       (${DEFAULT_SERVERS[*]})
       $0 ACTION rabbitmq.2 ...        (one node of a cluster)
       $0 rabbitmqctl [rabbitmq.2] ARGUMENT...
       $0 with COMMAND...

  install   fetch the servers; start does so when needed
  start     start those not running, and wait until they answer
  stop      shut down, keeping the data
  restart   stop, then start
  kill      kill -9, keeping the data
  reset     stop, and delete the data
  status    say which are running; exit 1 unless all are
  pid       print the process ids
  env       print RABBITMQ_URL, OPENSEARCH_URL and the like, for eval;
            for further nodes, RABBITMQ_2_URL and so on
  with      start those not running, with empty data; run COMMAND with those variables set;
            stop what was started

Environment (other ports give an independent set of servers):
  RABBITMQ_PORT=$RABBITMQ_PORT  OPENSEARCH_PORT=$OPENSEARCH_PORT  MEILISEARCH_PORT=$MEILISEARCH_PORT
  RABBITMQ_NODES=$RABBITMQ_NODES  OPENSEARCH_NODES=$OPENSEARCH_NODES     3 gives a cluster, on consecutive ports
  RABBITMQ_VERSION=$RABBITMQ_VERSION                   or another that conda-forge has, such as 3.13.7
  OPENSEARCH_VERSION=$OPENSEARCH_VERSION                 likewise, such as 2.19.1
  SEARCH_SERVER=$SEARCH_SERVER                 elasticsearch takes its place, also in the tests
  ELASTICSEARCH_PORT=$ELASTICSEARCH_PORT
  ELASTICSEARCH_VERSION=$ELASTICSEARCH_VERSION             or another that Maven Central has, from 7.17
  ELASTICSEARCH_SECURE=$ELASTICSEARCH_SECURE               true: TLS, and the login $ELASTICSEARCH_LOGIN
  MEILISEARCH_KEY                          a master key; by default there is none
  RABBITMQ_DIST_PORT, RABBITMQ_EPMD_PORT   default: RABBITMQ_PORT + 10000, + 11000
  RABBITMQ_ERL_ARGS                        more arguments for Erlang, such as -rabbit NAME VALUE
  OPENSEARCH_TRANSPORT_PORT                default: OPENSEARCH_PORT + 10000
  OPENSEARCH_JAVA_OPTS                     default: a quick start, which is slow to run
  ELASTICSEARCH_TRANSPORT_PORT, ELASTICSEARCH_JAVA_OPTS    likewise
  SERVERS_DIR=$SERVERS_DIR   programs, data and logs
  SERVERS_IN_MEMORY=$SERVERS_IN_MEMORY                  true: new data goes to /dev/shm, if that has 8 GB free
END
}

say() { echo "servers: $*" >&2; }

fail() {
    say "$@"
    exit 1
}

usage_error() {
    say "$@"
    usage >&2
    exit 2
}

check_ports() {
    local variable
    for variable in "$@"; do
        if ! [[ ${!variable} =~ ^[1-9][0-9]{0,4}$ ]] || ((${!variable} > 65535)); then
            fail "$variable must be a port from 1 to 65535, not '${!variable}'"
        fi
    done
}

# A node is named like rabbitmq.2. A server that is no cluster has only the node SERVER.1.
nodes_of() {
    local name variable
    for name in "$@"; do
        variable=${name^^}_NODES
        if [[ $name == *.* ]]; then echo "$name"; else seq -f "$name.%g" "${!variable:-1}"; fi
    done
}

# port_of NODE [VARIABLE]: the first node has the variable's port, and the others count up from it.
port_of() {
    local server=${1%.*}
    local variable=${2:-${server^^}_PORT}
    echo $((${!variable} + ${1#*.} - 1))
}

url_of() {
    case ${1%.*},$ELASTICSEARCH_SECURE in
    rabbitmq,*) echo "amqp://guest:guest@127.0.0.1:$(port_of "$1")" ;;
    elasticsearch,true) echo "https://$ELASTICSEARCH_LOGIN@127.0.0.1:$(port_of "$1")" ;;
    *) echo "http://127.0.0.1:$(port_of "$1")" ;;
    esac
}

# require_free_ports NODE VARIABLE...
require_free_ports() {
    local variable port
    for variable in "${@:2}"; do
        port=$(port_of "$1" "$variable")
        if (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
            fail "port $port is taken by another program; set $variable to a free one"
        fi
    done
}

# The only certificate is the one that a secure Elasticsearch has just signed for itself.
http_answers() { curl --silent --fail --insecure --noproxy '*' --max-time 5 --output /dev/null "$1"; }

# An open port is not enough: Docker accepts connections before the broker does.
amqp_answers() (
    exec 3<>"/dev/tcp/127.0.0.1/$(port_of "$1")" &&
        printf 'AMQP\0\0\11\1' >&3 &&
        read -r -n 1 -t 5 -u 3
) 2>/dev/null

answers() {
    case ${1%.*} in
    rabbitmq) amqp_answers "$1" ;;
    meilisearch) http_answers "$(url_of "$1")/health" ;;
    *) http_answers "$(url_of "$1")/_cluster/health?wait_for_status=yellow&timeout=1s" ;;
    esac
}

# A backend defines these, each taking a node's name: backend_install, backend_launch,
# backend_is_running, backend_stop, backend_kill, backend_erase, backend_free_memory, backend_pid,
# backend_log and backend_rabbitmqctl.
load_backend() {
    source "$SCRIPTS/servers/conda.sh"
    if conda_is_usable; then
        claim_servers_dir
    elif docker info >/dev/null 2>&1; then
        source "$SCRIPTS/servers/docker.sh"
    else
        fail "the servers need either micromamba, mamba or conda on PATH, or a running Docker"
    fi
}

abandon_start() {
    backend_kill "$1"
    backend_log "$1" | tail -n 30 >&2
    fail "$1 $2; the end of its log is above"
}

await() {
    local deadline=$((SECONDS + START_SECONDS))
    until answers "$1"; do
        backend_is_running "$1" || abandon_start "$1" "exited while starting"
        ((SECONDS < deadline)) || abandon_start "$1" "did not answer in $START_SECONDS s"
        sleep 0.2
    done
}

each() {
    local action=$1 server
    shift
    for server in "$@"; do
        "$action" "$server"
    done
}

start() {
    each backend_install "$@"
    each backend_launch "$@"
    each await "$@"
}

reset() {
    each backend_kill "$@"
    each backend_erase "$@"
}

status() {
    local server state result=0
    for server in "$@"; do
        state=running
        backend_is_running "$server" || state=stopped result=1
        printf '%-14s %-8s %s\n' "$server" "$state" "$(url_of "$server")"
    done
    return "$result"
}

url_variable() {
    local name=${1%.1}
    name=${name/./_}
    echo "${name^^}_URL=$(url_of "$1")"
}

print_variable() { echo "export $(url_variable "$1")"; }

finish() {
    each backend_stop "$@"
    each backend_free_memory "$@"
}

with() {
    local node nodes
    mapfile -t nodes < <(nodes_of "${DEFAULT_SERVERS[@]}")
    STARTED=()
    for node in "${nodes[@]}"; do
        backend_is_running "$node" || STARTED+=("$node")
        export "$(url_variable "$node")"
    done
    # A second Ctrl-C must not cut the clean-up short.
    trap 'trap "" INT TERM HUP; finish "${STARTED[@]}"' EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
    ((${#STARTED[@]} == 0)) || say "starting ${STARTED[*]}"
    reset "${STARTED[@]}"
    start "${nodes[@]}"
    "$@"
}

check_server_name() {
    [[ $1 =~ ^(rabbitmq|(open|elastic|meili)search)(\.[1-9])?$ ]] || usage_error "unknown server '$1'"
    nodes_of "${1%.*}" | grep -Fx "$(nodes_of "$1")" >/dev/null || usage_error "there is no node $1"
}

rabbitmqctl() {
    local node=rabbitmq.1
    if [[ $1 == rabbitmq.* ]]; then
        node=$1
        shift
    fi
    check_server_name "$node"
    backend_is_running "$node" || fail "rabbitmq is not running on port $(port_of "$node")"
    backend_rabbitmqctl "$node" "$@"
}

main() {
    local action=${1-} nodes
    shift || usage_error "no action given"
    [[ $RABBITMQ_NODES$OPENSEARCH_NODES =~ ^[1-9][1-9]$ ]] || fail "a server has 1 to 9 nodes"
    [[ $SEARCH_SERVER =~ ^(open|elastic)search$ ]] || fail "SEARCH_SERVER is opensearch or elasticsearch"
    [[ $ELASTICSEARCH_SECURE =~ ^(true|false)$ ]] || fail "ELASTICSEARCH_SECURE is true or false"
    case $action in
    -h | --help) usage && return ;;
    with | rabbitmqctl) (($# > 0)) || usage_error "$action needs a command" ;;
    install | start | stop | restart | kill | reset | status | pid | env)
        (($# > 0)) || set -- "${DEFAULT_SERVERS[@]}"
        each check_server_name "$@"
        mapfile -t nodes < <(nodes_of "$@")
        set -- "${nodes[@]}"
        ;;
    *) usage_error "unknown action '$action'" ;;
    esac
    check_ports RABBITMQ_PORT OPENSEARCH_PORT ELASTICSEARCH_PORT MEILISEARCH_PORT
    [[ $action == env ]] || load_backend

    case $action in
    start | reset | status | with | rabbitmqctl) "$action" "$@" ;;
    install | stop | kill | pid) each "backend_$action" "$@" ;;
    restart)
        each backend_stop "$@"
        start "$@"
        ;;
    env) each print_variable "$@" ;;
    esac
}

main "$@"
