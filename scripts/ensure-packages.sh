#!/bin/sh
# Installs the Debian packages named, for checks and benchmarks that run other programs.
set -eu

missing=
for package; do
    dpkg -s "$package" >/dev/null 2>&1 || command -v "$package" >/dev/null || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "error: install these with your package manager, then try again:$missing" >&2
    exit 1
fi
echo "Installing with apt:$missing" >&2
if [ "$(id -u)" = 0 ]; then sudo=; else sudo=sudo; fi
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing
