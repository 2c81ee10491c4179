#!/usr/bin/env bash
# test-matrix.sh BUILD PART...: tests the program in BUILD where `make test` does not.
# Run it with `make test-matrix` or `make soak`, which build it and provide the usual servers.
#
#   marked          the end-to-end tests marked `matrix`, with BUILD/sanitized
#   threads         BUILD/threads, which has ThreadSanitizer
#   upgrade         the last release beside this one, built from the git history
#   rabbitmq3       RabbitMQ 3.13
#   elasticsearch7  Elasticsearch 7.17, with the tests that rest most on the engine's replies
#   elasticsearch8  likewise 8.19
#   elasticsearch9  likewise 9.2
#   opensearch2     likewise OpenSearch 2.19
#   security        Elasticsearch 8.19 with TLS, API keys and the documented rights
#   opensearch      three OpenSearch nodes, of which one is killed
#   cluster         three RabbitMQ nodes, and the most telling faults
#   publishers      Debezium on PostgreSQL, Maxwell on MariaDB, Spring AMQP and Celery
#   soak            every fault in every command, and every test that the other engines allow
set -euo pipefail
shopt -s extglob
cd "$(dirname "$0")/.."

build=$1
pytest=("${PYTHON:-/usr/bin/python3}" -m pytest -q)
export BULKHOP=$build/bulkhop

# Between them, these use every thread: subscriptions, parking, the admin poller, a rebuild's taps.
THREADED=(admin broker_faults lanes reindex_sources reload requeue shutdown)
THREADED_REBUILDS="a_stale_export or changes_just_before or every_shard or hold_that_times_out"
ON_RABBITMQ3=(
    broker_faults dead reindex reindex_guards reindex_sources requeue run shards shutdown status
    topology wait
)
declare -A ENGINES=(
    [elasticsearch7]=elasticsearch=7.17.29
    [elasticsearch8]=elasticsearch=8.19.4
    [elasticsearch9]=elasticsearch=9.2.0
    [opensearch2]=opensearch=2.19.1
)
ON_OTHER_ENGINES=(
    tests/e2e/test_@(blame|check*|diff|dropped|mapping|outages|reindex*|run|sick_index|verdicts).py
    tests/e2e/test_@(definition|verify_mappings|versions|wait|where).py
)
# Most tests of rebuilds are about the broker. These make every kind of request to the engine.
TELLING="not (test_reindex or on_the_broker) or test_reindex_engines or (stale_export and versions)"
TELLING+=" or concrete or own_settings or a_definition or bad_definition or shard_restart"
TELLING+=" or further_rebuilds or begin_together or does_not_exist_yet or parked_document"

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
    env -u RABBITMQ_DIST_PORT -u RABBITMQ_EPMD_PORT -u OPENSEARCH_TRANSPORT_PORT \
        -u ELASTICSEARCH_TRANSPORT_PORT "${variables[@]}" scripts/servers.sh with "${@:2}"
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
    "${run[@]}" "${files[@]}" -k "not (twenty and (foreign or classic))"
    "${run[@]}" tests/e2e/test_reindex.py -k "$THREADED_REBUILDS"
    "${run[@]}" tests/e2e/test_verify.py -k after_the_scan
    "${run[@]}" tests/e2e/test_open_files.py -k gives_back
}

rabbitmq3() {
    local files on=(with_other RABBITMQ_VERSION=3.13.7 RABBITMQ_PORT=$((RABBITMQ_PORT + 40)) --)
    mapfile -t files < <(e2e_files "${ON_RABBITMQ3[@]}")
    "${on[@]}" "${pytest[@]}" tests/matrix/test_rabbitmq3.py
    # Meilisearch cannot be swapped under live queues there; the file above tests the refusal.
    "${on[@]}" "${pytest[@]}" "${files[@]}" -n 6 -m "not (exclusive or soak or rabbitmq4)" \
        -k "not (test_reindex and meilisearch)"
}

# with_engine KEY_OF_ENGINES COMMAND...
with_engine() {
    local server=${ENGINES[$1]%=*} version=${ENGINES[$1]#*=}
    [[ $server == opensearch ]] || scripts/setup.sh elasticsearch
    with_other "SEARCH_SERVER=$server" "${server^^}_VERSION=$version" \
        "${server^^}_PORT=$((OPENSEARCH_PORT + 40))" -- "${@:2}"
}

# on_engine KEY_OF_ENGINES KEYWORDS
on_engine() {
    local left_out="exclusive or soak or plain"
    [[ $1 == opensearch* ]] || left_out+=" or ingest or data_streams"
    with_engine "$1" "${pytest[@]}" "${ON_OTHER_ENGINES[@]}" -n 3 -m "not ($left_out)" \
        -k "not meilisearch and ($2)"
}

elasticsearch9() {
    on_engine elasticsearch9 "$TELLING"
    with_engine elasticsearch9 "${pytest[@]}" tests/matrix/test_elasticsearch9.py
}

security() {
    ELASTICSEARCH_SECURE=true with_engine elasticsearch8 \
        "${pytest[@]}" tests/matrix/test_elasticsearch_security.py -n 3
}

opensearch() {
    with_other OPENSEARCH_NODES=3 OPENSEARCH_PORT=$((OPENSEARCH_PORT + 30)) -- \
        "${pytest[@]}" tests/matrix/test_opensearch_cluster.py "$@"
}

on_cluster() {
    with_other RABBITMQ_NODES=3 RABBITMQ_PORT=$((RABBITMQ_PORT + 30)) -- \
        "${pytest[@]}" tests/matrix/test_cluster_*.py "$@"
}

soak() {
    local engine
    on_cluster
    opensearch
    for engine in "${!ENGINES[@]}"; do
        echo "== every test on $engine"
        on_engine "$engine" test_
    done
}

for part in "${@:2}"; do
    echo "== $part"
    case $part in
    marked) marked ;;
    threads) threads ;;
    upgrade) "${pytest[@]}" tests/matrix/test_upgrade.py ;;
    rabbitmq3) rabbitmq3 ;;
    elasticsearch[78] | opensearch2) on_engine "$part" "$TELLING" ;;
    elasticsearch9) elasticsearch9 ;;
    security) security ;;
    opensearch) opensearch -m "not soak" ;;
    cluster) on_cluster -m "not soak" ;;
    publishers) scripts/with-publishers.sh "${pytest[@]}" tests/matrix/publishers ;;
    soak) soak ;;
    *) echo "$0: unknown part '$part'" >&2 && exit 2 ;;
    esac
done
