#!/usr/bin/env bash
# test-deploy.sh BUILD [PYTEST OPTION ...]: checks the image, packages, manifests and monitoring.
# Run it with `make test-deploy`, which builds bulkhop and provides the servers.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$(realpath "$1")
PACKAGES=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 docker-compose=5.5.1
    kubernetes-helm=4.2.0)
tools=$build/deploy-tools

if [[ $(cat "$tools/.complete" 2>/dev/null) != "${PACKAGES[*]}" ]]; then
    if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "These checks need micromamba, mamba or conda on PATH, for: ${PACKAGES[*]}" >&2
        exit 1
    fi
    echo "Installing ${PACKAGES[*]} from conda-forge into $tools" >&2
    rm -rf "$tools"
    "$installer" create --yes --quiet --prefix "$tools" --override-channels -c conda-forge \
        "${PACKAGES[@]}"
    echo "${PACKAGES[*]}" >"$tools/.complete"
fi

# Unpacked, because installing this package would start a service.
if [[ ! -x $tools/usr/bin/promtool ]]; then
    (cd "$tools" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb .)
fi

# One worker builds the images while the other does the rest.
PATH=$tools/bin:$tools/usr/bin:$PATH BULKHOP=$build/bulkhop \
    "${PYTHON:-/usr/bin/python3}" -m pytest -q tests/deploy -n 2 --dist loadfile "${@:2}"
