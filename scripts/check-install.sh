#!/bin/sh
# Installs the committed tree from its package and from git, and tries each binary outside the checkout.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Dependencies are compiled once for both.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$checkout/target}"

cargo package --locked --no-verify --manifest-path "$checkout/Cargo.toml"
tar -xzf "$CARGO_TARGET_DIR"/package/wirelab-*.crate -C "$scratch"
cd "$scratch"
cargo install --locked --root "$scratch/from-package" --path wirelab-*/
cargo install --locked --root "$scratch/from-git" --git "file://$checkout" wirelab
rm -rf wirelab-*/

for wirelab in from-package/bin/wirelab from-git/bin/wirelab; do
    for lab in encapsulation segmentation tcp-vs-udp dns http-vs-https measure; do
        $wirelab lab run $lab >/dev/null
    done
    $wirelab analyze sample:slow-download | grep -q 'Slow server'
    echo "$wirelab runs every lab and opens the sample"
done
