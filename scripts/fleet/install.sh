#!/bin/sh
# Installs an engine, duckdb or spark, into a virtual environment of its own under target/fleet.
set -eu
cd "$(dirname "$0")/../.."

engine=${1-}
case $engine in
duckdb)
    package=duckdb-cli==1.5.6
    ;;
spark)
    package=pyspark==4.1.3
    java -version >/dev/null 2>&1 || scripts/ensure-packages.sh default-jre-headless
    ;;
*)
    echo "usage: $0 duckdb|spark" >&2
    exit 2
    ;;
esac

# The checks unpack some recordings.
command -v zstd >/dev/null || scripts/ensure-packages.sh zstd
# Debian's Python cannot make a virtual environment without this package.
python3 -c 'import ensurepip' 2>/dev/null || scripts/ensure-packages.sh python3 python3-venv
venv=target/fleet/$engine
[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check "$package"
