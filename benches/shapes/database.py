"""PostgreSQL behind a pool of connections: simple queries, and prepared statements run with parameters."""

import heapq
import struct

from make_load import Frames, sized

from .http1 import server_seconds
from .job import Job
from .tcp import Connection

SERVER, PORT = bytes([10, 2, 0, 5]), 5432
PROTOCOL_3 = 196608
POOL, LEAST_QUERIES_EACH = 64, 100
MEAN_IDLE_SECONDS = 0.003
TEXT_TYPE = 25
SIMPLE, FAILING = 0.4, 0.005
TABLES = [b"users", b"orders", b"items", b"carts", b"invoices", b"payments", b"reviews", b"stock"]
# Each with the most rows that it returns.
STATEMENTS = [
    (template.replace(b"TABLE", table), rows)
    for table in TABLES
    for template, rows in [
        (b"SELECT id, name, updated_at FROM TABLE WHERE id = $1", 1),
        (b"SELECT id, name, updated_at FROM TABLE WHERE owner_id = $1 ORDER BY updated_at DESC LIMIT 50", 50),
        (b"UPDATE TABLE SET updated_at = now(), state = 'seen' WHERE id = $1", 0),
    ]
]


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack("!I", 4 + len(body)) + body


READY = message(b"Z", b"I")
COLUMNS = message(b"T", b"\0\x03" + b"".join(name + struct.pack("!BIHIhiH", 0, 0, 0, TEXT_TYPE, -1, -1, 0) for name in (b"id", b"name", b"updated_at")))
ROWS = [message(b"D", b"\0\x03" + sized(4, b"%d" % row) + sized(4, b"name of row %d" % row) + sized(4, b"2023-11-14 22:13:20")) for row in range(50)]
DEADLOCK = message(b"E", b"SERROR\0VERROR\0C40P01\0Mdeadlock detected\0\0")
# Describe the portal, execute it and sync.
RUN = message(b"D", b"P\0") + message(b"E", bytes(5)) + message(b"S")


def query(job: Job, prepared: set[int]) -> tuple[bytes, bytes]:
    """What the client sends, and what the server answers."""
    rng = job.rng
    job.facts["queries"] += 1
    index, value = rng.randrange(len(STATEMENTS)), b"%d" % rng.getrandbits(20)
    text, most_rows = STATEMENTS[index]
    if most_rows:
        rows = rng.randint(1, most_rows)
        result = COLUMNS + b"".join(ROWS[:rows]) + message(b"C", b"SELECT %d\0" % rows)
    else:
        result = DEADLOCK if rng.random() < FAILING else message(b"C", b"UPDATE 1\0")
    if rng.random() < SIMPLE:
        return message(b"Q", text.replace(b"$1", value) + b"\0"), result + READY
    name = b"s%d\0" % index
    ask = message(b"B", b"\0" + name + b"\0\0\0\x01" + sized(4, value) + b"\0\0") + RUN
    answer = message(b"2") + (b"" if most_rows else message(b"n")) + result + READY
    if index in prepared:
        return ask, answer
    prepared.add(index)
    return message(b"P", name + text + b"\0\0\0") + ask, message(b"1") + answer


def database(job: Job) -> Frames:
    rng, packets = job.rng, 0

    def pooled(number: int) -> Frames:
        link = Connection(job, number, SERVER, PORT, now=number * 0.001, rtt=0.0003)
        prepared: set[int] = set()
        # A report lists the login among the queries.
        job.facts["queries"] += 1
        yield from link.open()
        yield from link.send(message(b"", struct.pack("!I", PROTOCOL_3) + b"user\0shop\0database\0shop\0\0"))
        yield from link.receive(message(b"R", bytes(4)) + message(b"S", b"server_version\x0015.4\0") + message(b"K", rng.randbytes(8)) + READY)
        while packets < job.packets:
            link.now += rng.expovariate(1 / MEAN_IDLE_SECONDS)
            ask, answer = query(job, prepared)
            yield from link.send(ask)
            yield from link.receive(answer, server_seconds(rng))
        yield from link.send(message(b"X"))
        yield from link.close()

    connections = min(POOL, 1 + job.packets // (2 * LEAST_QUERIES_EACH))
    for step in heapq.merge(*map(pooled, range(connections))):
        packets += 1
        yield step
