#!/bin/sh
# Installs libpcap's headers and library, which the build links against, unless they are there.
set -eu

has_libpcap() {
    pkg-config --exists libpcap 2>/dev/null && return
    # The flags are lists of words.
    # shellcheck disable=SC2086
    printf '#include <pcap.h>\nint main(void) { return !pcap_lib_version(); }\n' |
        ${CC:-cc} ${CFLAGS:-} -x c - ${LDFLAGS:-} -lpcap -o /dev/null 2>/dev/null
}

has() {
    command -v "$1" >/dev/null
}

fail() {
    echo "error: $1" >&2
    exit 1
}

has_libpcap && exit

if has apt-get; then
    install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y libpcap-dev"
elif has dnf; then
    install="dnf install -y libpcap-devel"
elif has pacman; then
    install="pacman -S --needed --noconfirm libpcap"
elif has brew; then
    install="brew install libpcap"
else
    fail "libpcap's headers are missing. Install your system's libpcap-dev or libpcap-devel package."
fi

echo "libpcap's headers are missing. Installing them with: $install" >&2
# Homebrew refuses to run as root.
if [ "$(id -u)" -eq 0 ] || [ "${install%% *}" = brew ]; then
    sh -c "$install"
elif has sudo; then
    sudo sh -c "$install"
else
    fail "sudo is not installed. Run that command as root, then try again."
fi

has_libpcap || fail "libpcap is installed, but a C compiler (${CC:-cc}) cannot link against it. Is one installed?"
