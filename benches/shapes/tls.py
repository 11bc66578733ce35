"""HTTP/1.1 inside TLS 1.3, with a few requests on each connection."""

import struct

from make_load import Frames, sized

from .handshake import TAG_BYTES, TLS_1_2, Handshake, Sealer
from .http1 import exchange, request, response, server_seconds
from .job import Job, pick_site
from .tcp import Connection

ALERT, HANDSHAKE, APPLICATION_DATA = b"\x15", b"\x16", b"\x17"
CLOSE_NOTIFY = b"\x01\0"
RECORD_BYTES = 16384
MOST_REQUESTS = 8


def records(sealer: Sealer, kind: bytes, data: bytes) -> bytes:
    out = []
    for at in range(0, len(data), RECORD_BYTES):
        inner = data[at : at + RECORD_BYTES] + kind
        head = APPLICATION_DATA + TLS_1_2 + struct.pack("!H", len(inner) + TAG_BYTES)
        out += [head, sealer.seal(head, inner)]
    return b"".join(out)


def tls(job: Job) -> Frames:
    rng = job.rng

    def visit(number: int, now: float) -> Frames:
        server, host = pick_site(rng)
        link = Connection(job, number, server, 443, now, rng.uniform(0.005, 0.08))
        shake = Handshake(job, host, b"http/1.1")
        yield from link.open()
        yield from link.send(HANDSHAKE + TLS_1_2 + sized(2, shake.client_hello))
        flight = records(Sealer(shake.server_secret), HANDSHAKE, shake.server_flight)
        yield from link.receive(HANDSHAKE + TLS_1_2 + sized(2, shake.server_hello) + flight)
        yield from link.send(records(Sealer(shake.client_secret), HANDSHAKE, shake.client_finished))
        up, down = Sealer(shake.client_data_secret), Sealer(shake.server_data_secret)
        for _ in range(rng.randint(1, MOST_REQUESTS)):
            item = exchange(job, downloads=0.5)
            yield from link.send(records(up, APPLICATION_DATA, request(host, item)))
            yield from link.receive(records(down, APPLICATION_DATA, response(item)), server_seconds(rng))
        yield from link.send(records(up, ALERT, CLOSE_NOTIFY))
        yield from link.close()

    return job.overlap(visit, rate=1000, packets_each=60)
