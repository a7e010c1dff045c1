#!/bin/sh
# Makes sure that what a job needs is installed: with apt-get on Debian and its relatives, elsewhere by naming it.
# Usage: scripts/require.sh build|test|dist|deb|wheel|engines|bench|screenshot|fuzz|lint...
set -eu

python=${PYTHON:-/usr/bin/python3}

# A line holds the jobs, the Debian package, and the kind and name of what that provides.
needs() {
    cat <<END
build      make                 program make
build      gcc                  program ${CC:-cc}
build      libc6-dev            header  stdio.h
build      pkg-config           program pkg-config
build      python3              program $python
build      libzmq3-dev          library libzmq
build      libmsgpack-dev       library msgpack
build      libglib2.0-dev       library glib-2.0
build      libsqlite3-dev       library sqlite3
build      libpq-dev            library libpq
build      zlib1g-dev           library zlib
build      libconfig-dev        library libconfig
build      libyaml-dev          library yaml-0.1
build      libjansson-dev       library jansson
build      libcurl4-openssl-dev library libcurl
build      libexpat1-dev        library expat
build      libmicrohttpd-dev    library libmicrohttpd
test,bench,lint python3-zmq     module  zmq
test,bench python3-msgpack      module  msgpack
test,wheel python3-pip          module  pip
test,wheel python3-setuptools   module  setuptools
test,wheel python3-wheel        module  wheel
test       python3-pytest       module  pytest
test       python3-pytest-xdist module  xdist
test       python3-jsonschema   module  jsonschema
test,lint  python3-yaml         module  yaml
test,lint  libcmocka-dev        library cmocka
test       procps               program ps
test,bench postgresql           file    /usr/lib/postgresql/*/bin/initdb
test       openssl              program openssl
test,bench iproute2             program ip
test       chromium             program chromium
test       promtool             program promtool
test,dist  git                  program git
test,deb   dpkg-dev             program dpkg-shlibdeps
test       groff-base           program groff
engines,bench slurmctld         program /usr/sbin/slurmctld
engines    slurmd               program /usr/sbin/slurmd
engines,bench slurm-client      program sbatch
engines,bench munge             program munge
engines,bench hostname          program hostname
engines    qemu-system-x86      program qemu-system-x86_64
engines    debootstrap          program debootstrap
engines    busybox-static       program busybox
engines    cpio                 program cpio
test,fuzz  clang                program clang
fuzz       libclang-rt-dev      runtime fuzzer
screenshot pngquant             program pngquant
lint       clang-format         program clang-format
lint       clang-tidy           program clang-tidy
lint       python3-flake8       module  flake8
lint       python3-mypy         module  mypy
lint       nodejs               program node
lint       npm                  program npm
lint       shellcheck           program shellcheck
END
}

present() {
    case $1 in
    program) (PATH=$PATH:/usr/sbin:/sbin && command -v "${2%% *}") ;;
    header) echo "#include <$2>" | ${CC:-cc} -E - ;;
    runtime) ls "$(clang -print-runtime-dir)/libclang_rt.$2"* ;;
    library) pkg-config --exists "$2" ;;
    file) find /usr/lib -maxdepth 4 -path "$2" | grep . ;;
    module) "$python" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$2" ;;
    esac >/dev/null 2>&1
}

missing() {
    needs | while read -r jobs package kind name; do
        for job in "$@"; do
            case ,$jobs, in *,"$job",*)
                present "$kind" "$name" || printf ' %s' "$package"
                break
                ;;
            esac
        done
    done
}

give_up() {
    echo "berth: $1; install these Debian packages, or their equivalents:$packages" >&2
    exit 1
}

# SYSTEMD_OFFLINE keeps a package from starting its server. The tests start their own.
apt_get() {
    $as_root env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2
}

# Before Debian 13, promtool is part of the package prometheus, whose server would start at boot on every address.
unpack_promtool() (
    scratch=$(mktemp -d) && cd "$scratch" || exit 1
    trap 'rm -rf "$scratch"' EXIT
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus >&2 && dpkg-deb -x prometheus_*.deb . &&
        $as_root install -m 755 usr/bin/promtool /usr/local/bin/promtool
)

packages=$(missing "$@")
[ -n "$packages" ] || exit 0
present program apt-get || give_up "this system has no apt-get"
as_root=
if [ "$(id -u)" != 0 ]; then
    present program sudo || give_up "installing needs root, and there is no sudo"
    as_root=sudo
fi

echo "Installing$packages" >&2
apt_get update || echo "berth: apt-get update failed; trying with the package lists at hand" >&2
case $packages in *promtool*)
    apt-cache show promtool 2>/dev/null | grep -q . || unpack_promtool || give_up "promtool could not be unpacked" ;;
esac
packages=$(missing "$@")
# shellcheck disable=SC2086 # One word for each package.
[ -z "$packages" ] || apt_get install -y --no-install-recommends $packages || give_up "apt-get failed"
packages=$(missing "$@")
[ -z "$packages" ] || give_up "something is still missing"
