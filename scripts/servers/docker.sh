# shellcheck shell=bash
# The backend of servers.sh that runs docker/compose.yaml.

[[ $RABBITMQ_NODES$OPENSEARCH_NODES/$RABBITMQ_VERSION/$OPENSEARCH_VERSION == 11/4.2.5/3.5.0 ]] ||
    fail "clusters and other versions need micromamba, mamba or conda"

# compose NODE ARGUMENT...: one project per server and port, so instances are independent.
compose() {
    [[ $1 != elasticsearch.* ]] || fail "Elasticsearch needs micromamba, mamba or conda"
    docker compose --file "$SCRIPTS/../docker/compose.yaml" \
        --project-name "bulkhop-${1%.*}-$(port_of "$1")" "${@:2}"
}

backend_launch() {
    local server=${1%.*}
    ! backend_is_running "$1" || return 0
    require_free_ports "$1" "${server^^}_PORT"
    compose "$1" up --detach "$server"
}

backend_install() { compose "$1" pull --policy missing "${1%.*}"; }
backend_is_running() { [[ -n $(compose "$1" ps --quiet --status running "${1%.*}") ]]; }
backend_stop() { compose "$1" stop "${1%.*}"; }
backend_kill() { ! backend_is_running "$1" || compose "$1" kill "${1%.*}"; }
backend_erase() { compose "$1" down --volumes; }
backend_free_memory() { :; } # Its data is always on a volume.
backend_log() { compose "$1" logs --no-log-prefix "${1%.*}"; }
backend_rabbitmqctl() { compose "$1" exec -T rabbitmq rabbitmqctl "${@:2}"; }
backend_pid() { docker inspect --format '{{.State.Pid}}' "$(compose "$1" ps --quiet "${1%.*}")"; }
