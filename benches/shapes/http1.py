"""Requests to a web application, and the two shapes that carry them in plain HTTP/1.1."""

import random
from http import HTTPStatus
from typing import NamedTuple

from make_load import FILLER, Frames, overlap

from .job import Job, pick_site
from .tcp import Connection

AGENT = b"Mozilla/5.0 (X11; Linux x86_64) load/1.0"
PATHS = [b"/api/users/%d", b"/api/orders/%d/items", b"/api/search?page=%d", b"/static/%d/app.js", b"/images/%d"]
STATUSES = [200] * 985 + [404] * 12 + [503] * 3
REASONS = {status: HTTPStatus(status).phrase.encode() for status in set(STATUSES)}
JSON, BINARY = b"application/json", b"application/octet-stream"
POSTS = 0.1
SMALL_BODY, LARGEST_BODY = 600, 1_000_000
TEXT = b"lorem ipsum dolor sit amet " * 40
MEAN_SERVER_SECONDS = 0.002
# A handshake, a request, an answer and its ACK.
OPEN_PACKETS = 6
# All connections start within this time, so that none is idle for long enough to count as ended.
OPEN_SECONDS = 20


class Exchange(NamedTuple):
    method: bytes
    path: bytes
    upload: bytes
    status: int
    content_type: bytes
    body: bytes


def json_text(size: int) -> bytes:
    return b'{"text":"%s"}\n' % TEXT[:size]


def exchange(job: Job, downloads: float = 0) -> Exchange:
    """A share `downloads` of the answers have heavy-tailed sizes. The others fit in a segment."""
    rng = job.rng
    job.facts["http"] += 1
    path, status = rng.choice(PATHS) % rng.getrandbits(17), rng.choice(STATUSES)
    if rng.random() < downloads:
        size = min(int(4000 * rng.paretovariate(1.2)), LARGEST_BODY)
        return Exchange(b"GET", path, b"", status, BINARY, FILLER[:size])
    method, upload = (b"POST", json_text(rng.randrange(200))) if rng.random() < POSTS else (b"GET", b"")
    return Exchange(method, path, upload, status, JSON, json_text(rng.randrange(SMALL_BODY)))


def server_seconds(rng: random.Random) -> float:
    return rng.expovariate(1 / MEAN_SERVER_SECONDS)


def request(host: bytes, item: Exchange) -> bytes:
    head = b"%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: %s\r\nAccept: */*\r\n" % (item.method, item.path, host, AGENT)
    if item.upload:
        head += b"Content-Type: %s\r\nContent-Length: %d\r\n" % (JSON, len(item.upload))
    return head + b"\r\n" + item.upload


def response(item: Exchange) -> bytes:
    head = b"HTTP/1.1 %d %s\r\nServer: load\r\nCache-Control: no-cache\r\n" % (item.status, REASONS[item.status])
    return head + b"Content-Type: %s\r\nContent-Length: %d\r\n\r\n" % (item.content_type, len(item.body)) + item.body


def turn(job: Job, link: Connection, host: bytes) -> Frames:
    item = exchange(job)
    yield from link.send(request(host, item))
    yield from link.receive(response(item), server_seconds(job.rng))


def keepalive(job: Job) -> Frames:
    server, host = pick_site(job.rng)
    link = Connection(job, 0, server, 80, now=0, rtt=0.0003)
    yield from link.open()
    for _ in range(job.packets // 2):
        yield from turn(job, link, host)
    yield from link.close()


def left_open(job: Job) -> Frames:
    connections = max(job.packets // OPEN_PACKETS, 1)

    def visit(number: int, now: float) -> Frames:
        if number >= connections:
            return
        server, host = pick_site(job.rng)
        link = Connection(job, number, server, 80, now, job.rng.uniform(0.005, 0.08))
        yield from link.open()
        yield from turn(job, link, host)
        yield from link.acknowledge()

    return overlap(visit, connections * OPEN_PACKETS, connections / OPEN_SECONDS, job.rng)
