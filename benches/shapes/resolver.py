"""A busy DNS resolver, and the same packets as the next router passes them on."""

import random
import struct

from make_load import RESOLVER, Frames, checksum, sized

from .job import CLIENTS, ETHERNET_BYTES, FIRST_PORT, IP_BYTES, PORTS, Job, client_address, datagram

LOOKUPS_A_SECOND = 10_000
A, AAAA, HTTPS = 1, 28, 65
TYPES = [A] * 6 + [AAAA] * 3 + [HTTPS]
LABELS = [b"www", b"api", b"cdn", b"mail", b"static.assets", b"login", b"img", b"telemetry.eu-west"]
ZONES = [b"example.com", b"example.net", b"example.org"]
DOMAINS = 50_000
RCODES = {"noerror": 0, "nxdomain": 3, "servfail": 2}
OUTCOMES = ["noerror"] * 183 + ["nxdomain"] * 14 + ["servfail"] * 2 + ["unanswered"]
CACHED = 0.8
EDNS = b"\0" + struct.pack("!HHIH", 41, 1232, 0, 0)
HOP_SECONDS, HOP_JITTER_SECONDS, HOP_LOSS = 0.003, 0.0002, 0.01
TTL_AT = 8


def records(kind: int, domain: int) -> list[bytes]:
    hosts = [1 + (domain + step) % 250 for step in range(1 + domain % 3)]
    if kind == HTTPS:
        # Priority 1, this same name, and ALPN h2.
        values = [b"\0\x01\0\0\x01" + sized(2, sized(1, b"h2"))]
    else:
        prefix = bytes([203, 0, 113]) if kind == A else b"\x20\x01\x0d\xb8" + bytes(11)
        values = [prefix + bytes([host]) for host in hosts]
    return [b"\xc0\x0c" + struct.pack("!HHI", kind, 1, 300) + sized(2, value) for value in values]


def resolver(job: Job) -> Frames:
    rng = job.rng
    used: set[int] = set()

    def lookup(number: int, now: float) -> Frames:
        # No client draws a port twice, so that each lookup is a flow.
        while (end := rng.randrange(CLIENTS * PORTS)) in used:
            pass
        used.add(end)
        client, port = client_address(end // PORTS), FIRST_PORT + end % PORTS
        outcome, kind, ident = rng.choice(OUTCOMES), rng.choice(TYPES), rng.getrandbits(16)
        job.facts.update(["dns", "udp_flows", outcome])
        # A few names are most of the lookups, as Zipf's law has it.
        domain = int(DOMAINS ** rng.random())
        # An unanswered name is never asked for again, since that would be a retry and no new lookup.
        label = b"%x" % rng.getrandbits(40) if outcome in ("nxdomain", "unanswered") else rng.choice(LABELS)
        name = b"%s.shop%d.%s" % (label, domain, ZONES[domain % len(ZONES)])
        question = b"".join([sized(1, part) for part in name.split(b".")]) + struct.pack("!BHH", 0, kind, 1)
        query = struct.pack("!6H", ident, 0x0100, 1, 0, 0, 1) + question + EDNS
        yield now, datagram(client, RESOLVER, (port, 53), query, True, rng.getrandbits(16))
        if outcome == "unanswered":
            return
        answers = records(kind, domain) if outcome == "noerror" else []
        reply = struct.pack("!6H", ident, 0x8180 | RCODES[outcome], 1, len(answers), 0, 1) + question + b"".join(answers) + EDNS
        now += rng.uniform(0.0001, 0.0005) if rng.random() < CACHED else rng.uniform(0.005, 0.08)
        yield now, datagram(RESOLVER, client, (53, port), reply, False, number)

    return job.overlap(lookup, LOOKUPS_A_SECOND, 2)


def one_hop_on(frames: Frames, job: Job) -> Frames:
    # The hop draws its own numbers, so that the traffic stays that of the near capture.
    rng, latest = random.Random(job.packets), 0.0
    for now, data in frames:
        if rng.random() < HOP_LOSS:
            job.facts["dropped"] += 1
            continue
        head = bytearray(data[ETHERNET_BYTES : ETHERNET_BYTES + IP_BYTES])
        head[TTL_AT] -= 1
        head[10:12] = checksum(bytes(head[:10] + head[12:]))
        latest = max(latest, now + HOP_SECONDS + rng.random() * HOP_JITTER_SECONDS)
        yield latest, data[:ETHERNET_BYTES] + head + data[ETHERNET_BYTES + IP_BYTES :]


def resolver_far(job: Job) -> Frames:
    """Its facts leave out lookups and flows, since the hop drops some."""
    return one_hop_on(resolver(Job(job.packets, job.rng)), job)
