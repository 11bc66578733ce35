#!/bin/sh
# Runs the compiler, and leaves coverage counters only in our code and in the libraries that read traffic.
# libFuzzer scans every counter after each run, and is called for every comparison in code that has them.
case ${CARGO_PKG_NAME:-} in
wirelab* | etherparse | httparse | pcap-parser | dns-parser | loona-hpack | x509-parser) exec "$@" ;;
esac
for argument; do
    shift
    case $argument in
    *sancov* | *sanitizer-coverage* | *simplifycfg* | -Cdebug-assertions) ;;
    *) set -- "$@" "$argument" ;;
    esac
done
exec "$@"
