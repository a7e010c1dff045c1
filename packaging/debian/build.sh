#!/bin/sh
# Makes a Debian package of an installation that was staged with PREFIX=/usr.
# Usage: build.sh WORK VERSION FOLDER, where WORK/debian/berth is the stage and FOLDER gets the package.
set -eu
umask 022

here=$(cd "$(dirname "$0")" && pwd)
work=$1 version=$2 folder=$3
stage=$work/debian/berth
architecture=$(dpkg --print-architecture)

install -D -m 644 "$here/../berth.cfg" "$stage/etc/berth/berth.cfg"
install -D -m 755 -t "$stage/DEBIAN" "$here/postinst" "$here/prerm" "$here/postrm"
install -D -m 644 "$here/lintian-overrides" "$stage/usr/share/lintian/overrides/berth"
install -D -m 644 -t "$stage/usr/share/doc/berth" "$here/../../README.md"
cp -R "$here/../../docs" "$stage/usr/share/doc/berth"
echo /etc/berth/berth.cfg >"$stage/DEBIAN/conffiles"
printf '%s 1 berth (>= %s)\n' libberth "$version" libberth-support "$version" >"$stage/DEBIAN/shlibs"
echo 'activate-noawait ldconfig' >"$stage/DEBIAN/triggers"
find "$stage/usr/share/man" -type f -exec gzip -9n {} +

# dpkg-shlibdeps reads debian/control, and knows the package's own library by its place under debian/.
printf 'Source: berth\n\nPackage: berth\nArchitecture: any\n' >"$work/debian/control"
depends=$(
    cd "$work"
    set -- debian/berth/usr/bin/berth debian/berth/usr/lib/libberth*.so.1 debian/berth/usr/lib/berth/*
    strip --strip-unneeded --remove-section=.comment "$@"
    dpkg-shlibdeps -O -xberth "$@"
)

cat >"$stage/DEBIAN/control" <<END
Package: berth
Version: $version
Architecture: $architecture
Maintainer: Berth maintainers <berth@example.invalid>
Installed-Size: $(du -sk --apparent-size "$stage" | cut -f1)
Depends: ${depends#shlibs:Depends=}, passwd, procps
Recommends: python3, python3-msgpack, python3-zmq
Suggests: postgresql
Section: admin
Priority: optional
Description: batch scheduler for teams that share compute
 Berth decides which job runs next, by quota, borrowing and preemption,
 and runs it on this machine, on Slurm or on Kubernetes.
END
chmod -R u=rwX,go=rX,a-s "$stage"
(cd "$stage" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
mkdir -p "$folder"
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$folder/berth_${version}_$architecture.deb"
