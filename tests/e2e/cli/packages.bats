#!/usr/bin/env bats
# tools/install-packages, with the real apt on a made-up archive. In place of dpkg, a script notes what it is asked to do.
load common

GNUTLS=libcurl4-gnutls-dev
OPENSSL=libcurl4-openssl-dev

# The control fields of a package, given what librdkafka-dev depends on.
fields_of() {
    printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' "$1"
    case $1 in
    libcurl4-*) echo "Conflicts: libcurl-dev" && echo "Provides: libcurl-dev" ;;
    librdkafka-dev) echo "Depends: $2" ;;
    esac
}

# machine DEPENDENCY PACKAGE...: it has these, and all that a build needs except librdkafka-dev and curl's headers.
machine() {
    command -v apt-get >/dev/null || skip "this is not Debian or a relative"
    mkdir -p archive bin dpkg etc/apt/{apt.conf,preferences}.d var/{lib/apt/lists,cache/apt/archives}/partial var/log/apt
    export APT_CONFIG=$PWD/apt.conf DPKG_ADMINDIR=$PWD/dpkg PATH=$PWD/bin:$PATH
    printf '%s\n' "Dir \"$PWD\";" "Dir::State::status \"$PWD/dpkg/status\";" "Dir::Bin::dpkg \"$PWD/bin/note\";" \
        "APT::Sandbox::User \"$(id -un)\";" >apt.conf
    echo "deb [trusted=yes] file:$PWD/archive ./" >etc/apt/sources.list
    printf '#!/bin/sh\necho "$*" >>"%s/asked"\n' "$PWD" >bin/note
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    chmod +x bin/*
    touch asked dpkg/status archive/Packages
    needed=$("$ROOT/tools/install-packages" build 2>&1 | sed -n 's/^Installing missing packages[^:]*: //p' |
        xargs -n 1 | grep -vE '^lib(curl4|rdkafka)')
    for package in $needed "${@:2}"; do
        fields_of "$package" "$1"
        printf 'Status: install ok installed\n\n'
    done >dpkg/status
    for package in librdkafka-dev $GNUTLS $OPENSSL; do
        echo >"archive/$package.deb"
        fields_of "$package" "$1"
        printf 'Filename: %s.deb\nSize: 1\nSHA256: %s\n\n' "$package" "$(echo | sha256sum | cut -c -64)"
    done >archive/Packages
}

unpacked() {
    grep -oE '[^/]+\.deb' asked | sort | xargs
}

@test "a new machine gets the curl headers that librdkafka-dev depends on" {
    machine $OPENSSL
    run -0 "$ROOT/tools/install-packages" build
    [ "$(unpacked)" = "$OPENSSL.deb librdkafka-dev.deb" ]
}

@test "any curl headers that are installed will do" {
    for flavour in $OPENSSL $GNUTLS libcurl4-nss-dev; do
        mkdir "$BATS_TEST_TMPDIR/$flavour" && cd "$BATS_TEST_TMPDIR/$flavour"
        machine gcc "$flavour"
        run -0 "$ROOT/tools/install-packages" build
        [ "$(unpacked)" = librdkafka-dev.deb ]
    done
}

@test "no package is removed, and the conflict is named" {
    machine $OPENSSL $GNUTLS
    run -1 "$ROOT/tools/install-packages" build
    says "librdkafka-dev, or a package that it depends on, conflicts with $GNUTLS"
    says "sudo apt-get install --no-install-recommends librdkafka-dev"
    run -1 grep -E -e '--(remove|purge|unpack)' asked
}
