#!/usr/bin/env bash
# with-publishers.sh COMMAND...: fetches what tests/matrix/publishers runs, and runs COMMAND with
# PUBLISHER_JARS and POSTGRES_BIN set. It starts no server.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh publishers
# Not in the checkout: under root PostgreSQL runs as nobody, who may not get in there.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"

# Installing Debian's package would start a server, so it is only unpacked.
unpack_postgres() (
    umask 022
    cd "$folder"
    apt-get download -qq "$(apt-cache depends postgresql | grep -om1 'postgresql-[0-9]\+')"
    dpkg-deb --extract postgresql-*.deb .
)

find_postgres() { compgen -G "$1/usr/lib/postgresql/*/bin/initdb" | sort -V | tail -n 1; }

if [[ -z ${POSTGRES_BIN-} ]]; then
    if ! initdb=$(find_postgres ""); then
        unpack_postgres
        initdb=$(find_postgres "$folder")
    fi
    export POSTGRES_BIN=${initdb%/*}
fi

export PUBLISHER_JARS=$folder/jars
mvn --batch-mode --quiet --file tests/matrix/publishers/pom.xml dependency:copy-dependencies \
    "-Djars=$PUBLISHER_JARS" >&2
javac -d "$PUBLISHER_JARS/maxwell" tests/matrix/publishers/maxwell/ScriptObjectMirror.java
"$@"
