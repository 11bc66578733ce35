"""Cleartext HTTP/2 with prior knowledge: bursts of streams whose answers interleave."""

import itertools
import struct

from make_load import Frames

from .http1 import AGENT, Exchange, exchange, server_seconds
from .job import Job, pick_site
from .tcp import Connection

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS, GOAWAY, WINDOW_UPDATE = 0, 1, 4, 7, 8
END_STREAM = SETTINGS_ACK = 1
END_HEADERS = 4
MAX_STREAMS, INITIAL_WINDOW = 3, 4
WINDOW = 1 << 30
CHUNK = 4096
MOST_BURSTS, MOST_STREAMS = 20, 8
# From HPACK's static table, RFC 7541 appendix A.
NAMES = {b":authority": 1, b":method": 2, b":path": 4, b":status": 8, b"accept": 19, b"content-length": 28,
         b"content-type": 31, b"cookie": 32, b"server": 54, b"user-agent": 58}  # fmt: skip
STATIC = {(b":method", b"GET"): 2, (b":method", b"POST"): 3, (b":scheme", b"http"): 6, (b":status", b"200"): 8, (b":status", b"404"): 13}
FIRST_DYNAMIC, TABLE_BYTES, ENTRY_OVERHEAD = 62, 4096, 32
Header = tuple[bytes, bytes]


def integer(flags: int, bits: int, value: int) -> bytes:
    """The prefixed integer of HPACK and QPACK."""
    full = (1 << bits) - 1
    if value < full:
        return bytes([flags | value])
    out, value = [flags | full], value - full
    while value >= 0x80:
        out.append(0x80 | value & 0x7F)
        value >>= 7
    return bytes([*out, value])


def string(value: bytes) -> bytes:
    return integer(0, 7, len(value)) + value


class Hpack:
    """Indexes every header, so that paths and lengths keep pushing older entries out of the table."""

    def __init__(self) -> None:
        # Oldest first, each with the count of entries added up to it.
        self.table: dict[Header, int] = {}
        self.added = self.size = 0

    def encode(self, headers: list[Header]) -> bytes:
        return b"".join([self.field(header) for header in headers])

    def field(self, header: Header) -> bytes:
        if header in STATIC:
            return integer(0x80, 7, STATIC[header])
        if header in self.table:
            return integer(0x80, 7, FIRST_DYNAMIC + self.added - self.table[header])
        name, value = header
        self.added += 1
        self.table[header] = self.added
        self.size += len(name) + len(value) + ENTRY_OVERHEAD
        while self.size > TABLE_BYTES:
            oldest = next(iter(self.table))
            del self.table[oldest]
            self.size -= len(oldest[0]) + len(oldest[1]) + ENTRY_OVERHEAD
        return integer(0x40, 6, NAMES[name]) + string(value)


def h2_frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack("!IBI", len(payload) << 8 | kind, flags, stream) + payload


def request(table: Hpack, stream: int, common: list[Header], item: Exchange) -> bytes:
    block = table.encode([(b":method", item.method), (b":scheme", b"http"), (b":path", item.path), *common])
    if item.upload:
        return h2_frame(HEADERS, END_HEADERS, stream, block) + h2_frame(DATA, END_STREAM, stream, item.upload)
    return h2_frame(HEADERS, END_HEADERS | END_STREAM, stream, block)


def responses(table: Hpack, streams: list[tuple[int, Exchange]]) -> bytes:
    heads, bodies = [], []
    for stream, item in streams:
        size = len(item.body)
        headers = [(b":status", b"%d" % item.status), (b"server", b"load"), (b"content-type", item.content_type), (b"content-length", b"%d" % size)]
        heads.append(h2_frame(HEADERS, END_HEADERS, stream, table.encode(headers)))
        bodies.append([h2_frame(DATA, END_STREAM * (at + CHUNK >= size), stream, item.body[at : at + CHUNK]) for at in range(0, size, CHUNK)])
    return b"".join(itertools.chain(heads, *itertools.zip_longest(*bodies, fillvalue=b"")))


def http2(job: Job) -> Frames:
    rng = job.rng

    def visit(number: int, now: float) -> Frames:
        server, host = pick_site(rng)
        link = Connection(job, number, server, 80, now, rng.uniform(0.005, 0.08))
        common = [(b":authority", host), (b"user-agent", AGENT), (b"accept", b"*/*"), (b"cookie", b"visit=%032x" % rng.getrandbits(128))]
        client_table, server_table, stream_ids = Hpack(), Hpack(), itertools.count(1, 2)
        settled = h2_frame(SETTINGS, SETTINGS_ACK, 0)
        yield from link.open()
        settings = h2_frame(SETTINGS, 0, 0, struct.pack("!HI", INITIAL_WINDOW, WINDOW))
        yield from link.send(PREFACE + settings + h2_frame(WINDOW_UPDATE, 0, 0, struct.pack("!I", WINDOW)))
        yield from link.receive(h2_frame(SETTINGS, 0, 0, struct.pack("!HI", MAX_STREAMS, 128)) + settled)
        yield from link.send(settled)
        for _ in range(rng.randint(1, MOST_BURSTS)):
            streams = [(next(stream_ids), exchange(job, downloads=0.2)) for _ in range(rng.randint(1, MOST_STREAMS))]
            for stream, item in streams:
                yield from link.send(request(client_table, stream, common, item))
            rng.shuffle(streams)
            yield from link.receive(responses(server_table, streams), server_seconds(rng))
        yield from link.send(h2_frame(GOAWAY, 0, 0, bytes(8)))
        yield from link.close()

    return job.overlap(visit, rate=200, packets_each=250)
