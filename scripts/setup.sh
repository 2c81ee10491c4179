#!/usr/bin/env bash
# Installs the Debian packages that a purpose needs, if any is missing.
set -euo pipefail

# Each entry is PACKAGE:KIND:NAME. Looking for what a package provides, and not asking dpkg,
# also works on systems without apt.
BUILD=(
    gcc:program:gcc
    make:program:make
    pkg-config:program:pkg-config
    curl:program:curl
    util-linux:program:flock
    librabbitmq-dev:library:librabbitmq
    libcurl4-openssl-dev:library:libcurl
    libyajl-dev:library:yajl
    libjq-dev:header:jq.h
    libconfig-dev:library:libconfig
    libevent-dev:library:libevent
    zlib1g-dev:library:zlib
    libdeflate-dev:library:libdeflate
    libssl-dev:library:openssl
)
TEST=(
    pkg-config:program:pkg-config
    openssl:program:openssl
    libcmocka-dev:library:cmocka
    python3-botocore:module:botocore
    python3-pika:module:pika
    python3-requests:module:requests
    python3-pytest:module:pytest
    python3-pytest-xdist:module:xdist
    nodejs:program:node
    npm:program:npm
    ruby-bunny:gem:bunny
)
ELASTICSEARCH=(
    maven:program:mvn
    unzip:program:unzip
    openssl:program:openssl
)
# None of these has a service. The last three bring the libraries of PostgreSQL's server.
PUBLISHERS=(
    maven:program:mvn
    default-jdk-headless:program:javac
    mariadb-server-core:program:mariadb-install-db
    mariadb-client-core:program:mariadb
    python3-celery:module:celery
    python3-pymysql:module:pymysql
    python3-psycopg2:module:psycopg2
    postgresql-client:program:psql
    libxml2-utils:program:xmllint
    icu-devtools:program:uconv
)
LINT=(
    clang-format-19:program:clang-format-19
    clang-tidy-19:program:clang-tidy-19
    eslint:program:eslint
    flake8:program:flake8
    shellcheck:program:shellcheck
    yamllint:program:yamllint
)
PACKAGE=(
    dpkg-dev:program:dpkg-shlibdeps
)
DEPLOY=(
    buildah:program:buildah
    mmdebstrap:program:mmdebstrap
    groff-base:program:groff
    systemd:program:systemd-analyze
    python3-yaml:module:yaml
)
BENCH=(
    golang-go:program:go
    golang-github-rabbitmq-amqp091-go-dev:file:/usr/share/gocode/src/github.com/rabbitmq/amqp091-go
    maven:program:mvn
    default-jdk-headless:program:javac
    procps:program:pgrep
    time:file:/usr/bin/time
)
FUZZ=(
    clang:program:clang
    libclang-rt-dev:runtime:fuzzer
)

usage() {
    echo "usage: $0 build|test|elasticsearch|publishers|lint|bench|package|deploy|fuzz ..." >&2
    exit 2
}

is_present() {
    local kind=$1 name=$2
    case $kind in
    program) command -v "$name" ;;
    file) [[ -e $name ]] ;;
    header) gcc -E -include "$name" -x c /dev/null ;;
    library) pkg-config --exists "$name" ;;
    # apt installs modules for this Python, which may not be the one on PATH.
    module) /usr/bin/python3 -c "import importlib.util as u; assert u.find_spec('$name')" ;;
    gem) ruby -r"$name" -e '' ;;
    runtime) compgen -G "$(clang --print-runtime-dir)/libclang_rt.$name*" ;;
    esac >/dev/null 2>&1
}

missing_packages() {
    local entry package kind name
    for entry in "$@"; do
        IFS=: read -r package kind name <<<"$entry"
        is_present "$kind" "$name" || echo "$package"
    done | sort -u
}

install_packages() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]}" >/dev/null; then
        echo "Please install these Debian packages, or your system's equivalents: $*" >&2
        exit 1
    fi
    echo "Installing $*" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@"
}

(($# > 0)) || usage
wanted=()
for purpose in "$@"; do
    case $purpose in
    build) wanted+=("${BUILD[@]}") ;;
    test) wanted+=("${TEST[@]}") ;;
    elasticsearch) wanted+=("${ELASTICSEARCH[@]}") ;;
    publishers) wanted+=("${PUBLISHERS[@]}") ;;
    lint) wanted+=("${LINT[@]}") ;;
    bench) wanted+=("${BENCH[@]}") ;;
    package) wanted+=("${PACKAGE[@]}") ;;
    deploy) wanted+=("${DEPLOY[@]}") ;;
    fuzz) wanted+=("${FUZZ[@]}") ;;
    *) usage ;;
    esac
done

mapfile -t missing < <(missing_packages "${wanted[@]}")
((${#missing[@]} == 0)) || install_packages "${missing[@]}"
