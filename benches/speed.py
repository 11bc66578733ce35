#!/usr/bin/env python3
"""Time wirelab on generated captures, with a warm cache, and print Markdown tables.

    speed.py target/release/wirelab FOLDER
    speed.py target/release/wirelab FOLDER --only commands --shape resolver --row analyze --rounds 3

The captures are kept in FOLDER and reused. Before one is timed, wirelab's counts must equal its generator's.

    peers     beside nfpcapd, ndpiReader, tcptrace, tshark and tcpdump
    commands  every command on the large capture of every shape
    small     the same on 2,000 packets
    growth    every command on a tenth of a large capture and on all of it
    tenfold   the report on ten million packets
"""

import argparse
from pathlib import Path

from shapes import LARGE
from timing import commands, growth, peers
from timing.bench import Bench

PARTS = {
    "peers": peers.print_peers,
    "commands": commands.print_large,
    "small": commands.print_small,
    "growth": growth.print_growth,
    "tenfold": growth.print_tenfold,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS, help="only this part; may be repeated")
    parser.add_argument("--shape", action="append", default=[], choices=LARGE, help="only this shape; may be repeated")
    parser.add_argument("--row", action="append", default=[], metavar="TEXT", help="only the work whose name holds this; may be repeated")
    parser.add_argument("--rounds", type=int, help="runs for each median (default: 1 to 7, by the work)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large sizes, such as 0.02 for a trial")
    parser.add_argument("--limit", type=int, default=60, metavar="SECONDS", help="for each run in commands, small and growth (default: 60)")
    args = parser.parse_args()
    if min(args.scale, args.limit) <= 0 or (args.rounds is not None and args.rounds < 1):
        parser.error("--rounds, --scale and --limit must be above 0")

    bench = Bench(args.binary.resolve(), args.folder.resolve(), args.shape, args.row, args.rounds, args.scale, args.limit)
    for part in args.only or PARTS:
        PARTS[part](bench)


if __name__ == "__main__":
    main()
