#!/bin/sh
# Records the captures that are built into the binary again: each lab's, and slow-download.pcapng.
# It needs Linux with user namespaces, GNU tar and a quiet machine. Build again afterwards.
#
#     scripts/record-captures.sh target/release/wirelab [NAME...]
set -eu

wirelab=${1:?usage: scripts/record-captures.sh WIRELAB [NAME...]}
shift
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tries=10

# A recording is shown to many, so it must have passed its checks, with the relay on time.
record_lab() {
    "$wirelab" lab run "$root/labs/$1.toml" --out "$work/$1" --json >"$work/json" || exit
    grep -q '"warnings":\[\]' "$work/json" && ! grep -q '"ok":false' "$work/json" || return 1
    tar -C "$work/$1" --exclude='report.*' --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 \
        -cf "$work/tar" . || exit
    gzip -9n <"$work/tar" >"$root/captures/labs/$1.tar.gz" || exit
}

record_sample() {
    "$wirelab" lab plan "$root/captures/$1.toml" --out "$work/$1" >/dev/null 2>"$work/errors" ||
        { cat "$work/errors" >&2; exit 1; }
    [ ! -s "$work/errors" ] || return 1
    cat "$work/$1/client.pcapng" >"$root/captures/$1.pcapng" || exit
}

if [ $# -eq 0 ]; then
    for file in "$root"/labs/*.toml "$root"/captures/*.toml; do
        set -- "$@" "$(basename "$file" .toml)"
    done
fi

for name; do
    if [ -f "$root/labs/$name.toml" ]; then kind=lab; else kind=sample; fi
    try=1
    until "record_$kind" "$name"; do
        if [ $try -eq $tries ]; then
            echo "error: $name failed a check or ran late $tries times: try a quieter machine" >&2
            exit 1
        fi
        try=$((try + 1))
        rm -rf "${work:?}/$name"
    done
    echo "recorded $name"
done
