#!/usr/bin/env bash
# node-modules.sh FOLDER: installs the Node clients that Debian lacks into FOLDER/node_modules.
set -euo pipefail

PACKAGES=(amqplib@0.10.9 @opensearch-project/opensearch@3.5.1)

if [[ $(cat "$1/node_modules/.installed" 2>/dev/null) != "${PACKAGES[*]}" ]]; then
    npm install --silent --no-save --ignore-scripts --prefix "$1" "${PACKAGES[@]}"
    echo "${PACKAGES[*]}" >"$1/node_modules/.installed"
fi
