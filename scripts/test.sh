#!/usr/bin/env bash
# test.sh test|soak BUILD: runs the tests against the programs in BUILD and BUILD/sanitized.
# Run it with `make test` or `make soak`, which build those and provide the servers.
set -euo pipefail
cd "$(dirname "$0")/.."

kind=$1
build=$(realpath "$2")
python=${PYTHON:-/usr/bin/python3}

# e2e BUILD MARKERS [PYTEST OPTION ...]
e2e() {
    echo "== end to end ($2), with $1/bulkhop"
    BULKHOP=$1/bulkhop "$python" -m pytest -q tests/e2e -m "$2" "${@:3}"
}

scripts/node-modules.sh "$build"
export NODE_PATH=$build/node_modules

if [[ $kind == soak ]]; then
    "$build/simulation" 1000000
    e2e "$build" "not exclusive and not (soak or matrix)" -n 6
    e2e "$build" soak
    scripts/test-matrix.sh "$build" soak
    exit
fi

for programs in "$build" "$build/sanitized"; do
    "$programs/unit"
    "$programs/simulation" 10000
done
elsewhere="(soak or matrix)"
# Most tests spend their time waiting, so more of them run at once than there are cores.
e2e "$build" "plain and not exclusive and not $elsewhere" -n 6
e2e "$build/sanitized" "not exclusive and not $elsewhere and not plain" -n 6
# These restart whole servers, which is slow, so they run once.
e2e "$build/sanitized" "exclusive and not $elsewhere"
