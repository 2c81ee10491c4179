#!/usr/bin/env bash
# deb.sh BUILD: packs BUILD/bulkhop_VERSION_ARCHITECTURE.deb. Run it with `make deb`.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

build=$1
version=$("$build/bulkhop" --version)
version=${version#bulkhop }
architecture=$(dpkg --print-architecture)

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
root=$folder/debian/bulkhop

make --no-print-directory install BUILD="$build" PREFIX=/usr DESTDIR="$root"
strip "$root/usr/bin/bulkhop"
gzip -9n "$root/usr/share/man/man1/bulkhop.1"
mv "$root/usr/share/doc/bulkhop/"{LICENSE,copyright}
install -D -m 644 config/minimal.conf "$root/etc/bulkhop/bulkhop.conf"
install -D -t "$root/DEBIAN" config/package/{postinst,prerm}
echo /etc/bulkhop/bulkhop.conf >"$root/DEBIAN/conffiles"

# dpkg-shlibdeps works only in what looks like a source package.
touch "$folder/debian/control"
libraries=$(cd "$folder" && dpkg-shlibdeps -O "$root/usr/bin/bulkhop")

cat >"$root/DEBIAN/control" <<END
Package: bulkhop
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The bulkhop authors} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates
Section: net
Priority: optional
Description: index RabbitMQ messages in batches
 bulkhop keeps Elasticsearch, OpenSearch or Meilisearch in step with RabbitMQ.
 It acks a batch of messages only once the engine has stored it.
END

dpkg-deb --root-owner-group --build "$root" "$build/bulkhop_${version}_$architecture.deb"
