#!/usr/bin/env bash
# test.sh BUILD: runs the tests on single servers, with the programs in BUILD and BUILD/sanitized.
# Run it with `make test`, which builds those and provides the servers.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$(realpath "$1")
sanitized=$build/sanitized
export NODE_PATH=$build/node_modules BULKHOP=$sanitized/bulkhop PLAIN_BULKHOP=$build/bulkhop
e2e=("${PYTHON:-/usr/bin/python3}" -m pytest -q tests/e2e)

"$sanitized/unit"
"$build/simulation" 10000
"$sanitized/simulation" 2000 10001
for seeds in tests/fuzz/seeds/*; do
    "$sanitized/replay_${seeds##*/}" "$seeds"/*
done

# Most tests spend their time waiting, so more of them run at once than there are cores.
"${e2e[@]}" -m "not exclusive and not soak" -n 8
"${e2e[@]}" -m "exclusive and not soak"
