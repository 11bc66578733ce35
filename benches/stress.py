#!/usr/bin/env python3
"""Run wirelab on traffic made to exhaust time or memory, under a cap on both.

    stress.py target/release/wirelab FOLDER [NAME...]

Each capture is written to FOLDER, read by `analyze` and by `packets`, and deleted.
"""

import random
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import measure

LIMIT_SECONDS, LIMIT_MEGABYTES = 30, 2000
MILLION = 1_000_000
SYN, ACK = 2, 16
CLIENT, SERVER = 0xC0000201, 0xC6336402
# Microseconds, and a raw IP packet.
Frames = Iterator[tuple[int, bytes]]


def ip(src: int, dst: int, protocol: int, body: bytes, ident: int = 0, fragment: int = 0x4000) -> bytes:
    return struct.pack("!BBHHHBBHII", 0x45, 0, 20 + len(body), ident & 0xFFFF, fragment, 64, protocol, 0, src, dst) + body


def tcp(up: bool, seq: int, ack: int, data: bytes = b"", flags: int = ACK, ident: int = 0, options: bytes = b"", client: int = CLIENT) -> bytes:
    ports, hosts = ((50000, 80), (client, SERVER)) if up else ((80, 50000), (SERVER, client))
    head = struct.pack("!HHIIBBHHH", *ports, seq % 2**32, ack % 2**32, (5 + len(options) // 4) << 4, flags, 65535, 0, 0)
    return ip(*hosts, 6, head + options + data, ident)


def handshake() -> Frames:
    yield from enumerate([tcp(True, 0, 0, flags=SYN), tcp(False, 0, 1, flags=SYN | ACK), tcp(True, 1, 1)])


def unanswered_syns() -> Frames:
    return ((n, tcp(True, n, 0, flags=SYN, client=0x0A000000 + n)) for n in range(MILLION))


def holes() -> Frames:
    """100,000 holes, each reported by a SACK, and then filled from the far end."""
    yield from handshake()
    for n in range(100_000):
        yield 10 + n, tcp(True, 101 + 200 * n, 1, b"x" * 100, ident=2 * n)
        yield 10 + n, tcp(False, 1, 1, ident=n, options=struct.pack("!4BII", 1, 1, 5, 10, 101 + 200 * n, 201 + 200 * n))
    for n in range(100_000):
        yield 200_000 + n, tcp(True, 1 + 200 * (99_999 - n), 1, b"x" * 100, ident=200_000 + n)


def never_acknowledged() -> Frames:
    yield from handshake()
    yield from ((10 + n, tcp(True, 1 + 20 * n, 1, b"x" * 20, ident=n)) for n in range(MILLION))


def endless_resends() -> Frames:
    """Resends and wide SACKs at random places in a large flight, with ACKs that creep forward."""
    rng = random.Random(1)
    yield from handshake()
    yield from ((10 + n, tcp(True, 1 + 10 * n, 1, b"x" * 10, ident=n)) for n in range(200_000))
    for n in range(400_000):
        yield 300_000 + n, tcp(True, rng.randrange(n, 1_990_000), 1, b"x" * 50, ident=n)
        block = struct.pack("!4BII", 1, 1, 5, 10, rng.randrange(MILLION), rng.randrange(MILLION, 2 * MILLION))
        yield 300_000 + n, tcp(False, 1, 1 + n, ident=n, options=block if n > 200_000 else b"")


def one_byte_segments() -> Frames:
    """A request whose first line never ends."""
    yield from handshake()
    text = b"GET /" + b"a" * MILLION
    yield from ((10 + n, tcp(True, 1 + n, 1, text[n : n + 1], ident=n)) for n in range(MILLION))


def unanswered_requests() -> Frames:
    yield from handshake()
    request = b"GET / HTTP/1.1\r\n\r\n"
    yield from ((10 + n, tcp(True, 1 + len(request) * n, 1, request, ident=n)) for n in range(MILLION))


def unfinished_heads() -> Frames:
    """Many flows that each hold as much of a header as they can."""
    for n in range(400_000):
        flow, part = n % 2000, n // 2000
        data = (b"GET /" if part == 0 else b"aaaaa") + b"a" * 1395
        yield n, tcp(True, 1 + 1400 * part, 1, data, ident=part, client=0x0A000000 + flow)


def unanswered_queries() -> Frames:
    for n in range(MILLION):
        query = struct.pack("!6H", n & 0xFFFF, 0x0100, 1, 0, 0, 0) + b"\x07%07d\x04test\0\0\x01\0\x01" % n
        yield n, ip(CLIENT, SERVER, 17, struct.pack("!4H", 1024 + n % 60000, 53, 8 + len(query), 0) + query, n)


def endless_fragments() -> Frames:
    """Datagrams that never get their last piece: half with one fragment each, half with thousands."""
    for n in range(MILLION):
        source, ident, offset = (0x0A000000 + n, n, 1) if n % 2 else (CLIENT, n // 16000, 8000 - n // 2 % 8000)
        yield n, ip(source, SERVER, 17, b"x" * 8, ident, 0x2000 | offset)


def wild_timestamps() -> Frames:
    rng = random.Random(2)
    yield from handshake()
    for n in range(MILLION // 2):
        yield rng.randrange(2**32 * MILLION), tcp(True, 1 + 100 * n, 1, b"x" * 100, ident=n)
        yield rng.randrange(2**32 * MILLION), tcp(False, 1, 101 + 100 * n, ident=n)


CASES: list[Callable[[], Frames]] = [
    unanswered_syns, holes, never_acknowledged, endless_resends, one_byte_segments, unanswered_requests,
    unfinished_heads, unanswered_queries, endless_fragments, wild_timestamps,
]


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    binary, folder, names, failed = sys.argv[1], Path(sys.argv[2]), sys.argv[3:], False
    folder.mkdir(parents=True, exist_ok=True)
    print("| Traffic | Packets | `analyze` | `packets` |\n| --- | --- | --- | --- |")
    for case in (case for case in CASES if not names or case.__name__ in names):
        capture, count = folder / "stress.pcap", 0
        with open(capture, "wb") as out:
            out.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
            for count, (micros, packet) in enumerate(case(), 1):
                out.write(struct.pack("<4I", *divmod(micros, MILLION), len(packet), len(packet)) + packet)
        cells = []
        for command in ("analyze", "packets"):
            try:
                cost = measure.run([binary, command, capture], LIMIT_SECONDS, LIMIT_MEGABYTES)
                cells.append(f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
            except subprocess.CalledProcessError as error:
                cells.append(f"FAILED with {error.returncode}")
                failed = True
        capture.unlink()
        print(f"| {case.__name__.replace('_', ' ').capitalize()} | {count:,} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
