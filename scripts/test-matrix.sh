#!/usr/bin/env bash
# test-matrix.sh BUILD PART...: tests the program in BUILD where `make test` does not.
# Run it with `make test-matrix` or `make soak`, which build it and provide the usual servers.
#
#   marked      the end-to-end tests marked `matrix`, with BUILD/sanitized
#   threads     BUILD/threads, which has ThreadSanitizer
#   rabbitmq3   RabbitMQ 3.13
#   opensearch  three OpenSearch nodes
#   cluster     three RabbitMQ nodes, and the most telling faults
#   soak        the same, with every fault in every command
set -euo pipefail
cd "$(dirname "$0")/.."

build=$1
pytest=("${PYTHON:-/usr/bin/python3}" -m pytest -q)
export BULKHOP=$build/bulkhop

# Between them, these use every thread: subscriptions, parking, the admin poller, a rebuild's taps.
THREADED=(admin broker_faults lanes reindex_sources requeue shutdown)
THREADED_REBUILDS="a_stale_export or changes_just_before or every_shard or hold_that_times_out"
ON_RABBITMQ3=(
    broker_faults dead reindex reindex_guards reindex_sources requeue run shards shutdown status
    topology
)

# e2e_files NAME...
e2e_files() { printf 'tests/e2e/test_%s.py\n' "$@"; }

# with_other NAME=VALUE... -- COMMAND...: the usual servers, but for those that the variables change.
with_other() {
    local variables=()
    while [[ $1 != -- ]]; do
        variables+=("$1")
        shift
    done
    # These follow from the other ports.
    env -u RABBITMQ_DIST_PORT -u RABBITMQ_EPMD_PORT -u OPENSEARCH_TRANSPORT_PORT "${variables[@]}" \
        scripts/servers.sh with "${@:2}"
}

marked() {
    local sanitized=(env "BULKHOP=$build/sanitized/bulkhop" "${pytest[@]}" tests/e2e)
    "${sanitized[@]}" -n 6 -m "matrix and not (soak or plain or exclusive)"
    "${sanitized[@]}" -m "matrix and exclusive and not (soak or plain)"
    "${pytest[@]}" tests/e2e -m "matrix and plain and not soak"
}

threads() {
    local files run=(env "BULKHOP=$build/threads/bulkhop")
    # ThreadSanitizer cannot start where the kernel randomises addresses very widely.
    ! setarch -R true 2>/dev/null || run+=(setarch -R)
    run+=("${pytest[@]}" -n 4 -m "not exclusive and not soak and not plain")
    mapfile -t files < <(e2e_files "${THREADED[@]}")
    "${run[@]}" "${files[@]}"
    "${run[@]}" tests/e2e/test_reindex.py -k "$THREADED_REBUILDS"
}

rabbitmq3() {
    local files on=(with_other RABBITMQ_VERSION=3.13.7 RABBITMQ_PORT=$((RABBITMQ_PORT + 40)) --)
    mapfile -t files < <(e2e_files "${ON_RABBITMQ3[@]}")
    "${on[@]}" "${pytest[@]}" tests/matrix/test_rabbitmq3.py
    # Meilisearch cannot be swapped under live queues there; the file above tests the refusal.
    "${on[@]}" "${pytest[@]}" "${files[@]}" -n 6 -m "not (exclusive or soak or rabbitmq4)" \
        -k "not (test_reindex and meilisearch)"
}

opensearch() {
    with_other OPENSEARCH_NODES=3 OPENSEARCH_PORT=$((OPENSEARCH_PORT + 30)) -- \
        "${pytest[@]}" tests/matrix/test_opensearch_cluster.py
}

on_cluster() {
    with_other RABBITMQ_NODES=3 RABBITMQ_PORT=$((RABBITMQ_PORT + 30)) -- \
        "${pytest[@]}" tests/matrix/test_cluster_*.py "$@"
}

for part in "${@:2}"; do
    echo "== $part"
    case $part in
    marked) marked ;;
    threads) threads ;;
    rabbitmq3) rabbitmq3 ;;
    opensearch) opensearch ;;
    cluster) on_cluster -m "not soak" ;;
    soak) on_cluster ;;
    *) echo "$0: unknown part '$part'" >&2 && exit 2 ;;
    esac
done
