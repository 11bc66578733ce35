#!/bin/sh
# Records the captures that are built into the binary again: each lab's with its things to try, and slow-download.pcapng.
# It needs Linux with user namespaces, GNU tar, zstd and a quiet machine. Build again afterwards.
#
#     scripts/record-captures.sh target/release/wirelab [NAME...]
set -eu

wirelab=${1:?usage: scripts/record-captures.sh WIRELAB [NAME...]}
shift
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
attempts=10

# Takes a lab and any flags. A recording is shown to many, so it must have passed its checks, with no warning.
record_run() {
    out=$1
    shift
    rm -rf "$out"
    "$wirelab" lab run "$@" --out "$out" --json >"$work/json" || exit
    grep -q '"warnings":\[\]' "$work/json" && ! grep -q '"ok":false' "$work/json"
}

record_sample() {
    rm -rf "${work:?}/$1"
    "$wirelab" lab plan "$root/captures/$1.toml" --out "$work/$1" >/dev/null 2>"$work/errors" ||
        { cat "$work/errors" >&2; exit 1; }
    [ ! -s "$work/errors" ] || return 1
    cat "$work/$1/client.pcapng" >"$root/captures/$1.pcapng" || exit
}

# Repeats a command until it gives a clean recording, and says so each time that it does not.
until_clean() {
    attempt=1
    until "$@"; do
        echo "$*: a check failed or the machine was busy, in attempt $attempt of $attempts" >&2
        [ $attempt -lt $attempts ] || exit 1
        attempt=$((attempt + 1))
    done
}

record_lab() {
    file=$root/labs/$1.toml
    until_clean record_run "$work/$1" "$file"
    for number in $(seq "$(grep -c '^\[\[try\]\]' "$file")"); do
        until_clean record_run "$work/$1/try-$number" "$file" --try "$number"
    done
    # A thing to try is compared with the lab's own runs, so its copies of those are left out.
    tar -C "$work/$1" --exclude='report.*' --exclude='usual-*' --sort=name --owner=0 --group=0 --numeric-owner \
        --mtime=@0 -cf "$work/tar" .
    zstd -q -19 --long <"$work/tar" >"$root/captures/labs/$1.tar.zst"
}

if [ $# -eq 0 ]; then
    for file in "$root"/labs/*.toml "$root"/captures/*.toml; do
        set -- "$@" "$(basename "$file" .toml)"
    done
fi

for name; do
    if [ -f "$root/labs/$name.toml" ]; then record_lab "$name"; else until_clean record_sample "$name"; fi
    echo "recorded $name"
done
