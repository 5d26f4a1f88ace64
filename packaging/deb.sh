#!/usr/bin/env bash
#
# "make deb": a binary package for the Debian PostgreSQL that PG_CONFIG names.

# shellcheck source=packaging/release.sh
source "$(dirname "$0")/release.sh"

nc_require_postgres dpkg-shlibdeps:dpkg-dev
[[ $PG_CONFIG == /usr/lib/postgresql/* ]] ||
	nc_die "$PG_CONFIG is not from a Debian package; set PG_CONFIG to one under /usr/lib/postgresql"

package=postgresql-$NC_MAJOR-namecheck
architecture=$(dpkg --print-architecture)
root=$NC_WORK/debian/$package
library=$root$("$PG_CONFIG" --pkglibdir)/namecheck.so
docs=$root/usr/share/doc/$package

nc_build
nc_make install DESTDIR="$root"
strip --strip-unneeded "$library"
chmod 644 "$library"
mkdir -p "$docs" "$root/DEBIAN"
cp -R --no-preserve=mode README.md docs "$docs"
# xxHash is compiled in, and its licence asks that its notice go along.
sed -n '2,/\*\//p' /usr/include/xxhash.h >"$docs/xxhash.copyright"

# dpkg-shlibdeps insists on this file.  It would warn of each server symbol.
touch "$NC_WORK/debian/control"
libraries=$(cd "$NC_WORK" && dpkg-shlibdeps --warnings=0 -O "$library")

cat >"$root/DEBIAN/control" <<CONTROL
Package: $package
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: postgresql-$NC_MAJOR, ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: $(control_field comment)
$(fold -s -w 78 <<<"$description" | sed 's/^/ /; s/ $//')
CONTROL

dpkg-deb --root-owner-group --build "$root" "${package}_${version}_$architecture.deb" >/dev/null
echo "${package}_${version}_$architecture.deb"
