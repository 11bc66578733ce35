#!/usr/bin/python3
"""Write a repeatable capture of one shape of traffic and print what it holds as JSON.

    make_shape.py quic quic.pcap --packets 2000    # also writes the key log quic.keys
    make_shape.py resolver-far far.pcap            # `resolver` one hop on, for `wirelab compare`

It needs Debian's python3-cryptography and zstd.
"""

import argparse
import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import IO

from make_load import Frames, counted, write_pcap
from shapes import LARGE, database, formats, http1, http2, quic, resolver, tls, web
from shapes.job import Job

TRAFFIC: dict[str, Callable[[Job], Frames]] = {
    "web": web.web,
    "churn": web.churn,
    "resolver": resolver.resolver,
    "resolver-far": resolver.resolver_far,
    "keepalive": http1.keepalive,
    "open": http1.left_open,
    "http2": http2.http2,
    "tls": tls.tls,
    "quic": quic.quic,
    "database": database.database,
    "ipv6": web.ipv6,
    "vxlan": web.vxlan,
    "pcapng": web.web,
    "zstd": web.web,
}
WRITERS: dict[str, Callable[[IO[bytes], Frames], None]] = {"pcapng": formats.write_pcapng, "zstd": formats.write_zstd}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=TRAFFIC)
    parser.add_argument("out", type=Path)
    parser.add_argument("--packets", type=int, help="about how many; open visits finish (default: the shape's large size)")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    job = Job(args.packets or LARGE[args.shape.removesuffix("-far")], random.Random(args.seed))
    with args.out.open("wb") as out:
        WRITERS.get(args.shape, write_pcap)(out, counted(TRAFFIC[args.shape](job), job.facts))
    if job.key_log:
        args.out.with_suffix(".keys").write_text("".join(job.key_log))
    print(json.dumps(job.facts, sort_keys=True))


if __name__ == "__main__":
    main()
