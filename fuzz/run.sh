#!/bin/sh
# run.sh WIRELAB [SECONDS]: seeds each fuzz target and runs it, two at a time. A find is left in fuzz/artifacts.
set -eu
wirelab=$1 seconds=${2:-300}

cargo fuzz --version >/dev/null 2>&1 || cargo install --locked cargo-fuzz
fuzz/seed.py "$wirelab"
# Sanitizers need a nightly compiler, and the parsers have no unsafe code. Overflow checks and assertions are on.
cargo fuzz build --sanitizer none --codegen-units 16
cargo fuzz list | xargs -P 2 -I TARGET cargo fuzz run --sanitizer none --codegen-units 16 TARGET -- \
    -max_total_time="$seconds" -timeout=10 -max_len=8192 -print_final_stats=1 -verbosity=0
