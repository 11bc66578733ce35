"""make_load.py's traffic: as it is, over IPv6, and inside VXLAN."""

import struct
import zlib

from make_load import Frames, checksum, sized, visit

from .job import ETHERNET_BYTES, FIRST_PORT, IP_BYTES, PORTS, SUM_AT, UDP, UDP_BYTES, Job, datagram

VISITS_A_SECOND = 1000
PROTOCOL_AT, ADDRESSES_AT, BODY_AT = ETHERNET_BYTES + 9, ETHERNET_BYTES + 12, ETHERNET_BYTES + IP_BYTES
PREFIX = b"\x20\x01\x0d\xb8" + bytes(8)
AAAA_IN = b"\0\x1c\0\x01"
A_RECORD_BYTES = 16
VXLAN_PORT, VXLAN_HEADER = 4789, struct.pack("!II", 0x08 << 24, 100 << 8)
CLIENT_TUNNEL_END, SERVER_TUNNEL_END = bytes([10, 0, 0, 1]), bytes([10, 0, 0, 2])
CLIENT_NETWORK = bytes([192, 0, 2])


def web(job: Job) -> Frames:
    return job.overlap(lambda number, now: visit(number, now, "web", job.rng, job.facts), VISITS_A_SECOND, 25)


def churn(job: Job) -> Frames:
    return job.overlap(lambda number, now: visit(number, now, "churn", job.rng, job.facts), VISITS_A_SECOND, 11)


def as_aaaa(udp: bytes) -> bytes:
    """The same lookup for an IPv6 address, so that connections still have names."""
    dns = udp[UDP_BYTES:]
    if udp.startswith(b"\0\x35"):
        question, record = dns[:-A_RECORD_BYTES], dns[-A_RECORD_BYTES:]
        dns = question[:-4] + AAAA_IN + record[:2] + AAAA_IN + record[6:10] + sized(2, PREFIX + record[-4:])
    else:
        dns = dns[:-4] + AAAA_IN
    return udp[:4] + struct.pack("!HH", UDP_BYTES + len(dns), 0) + dns


def ipv6(job: Job) -> Frames:
    for now, data in web(job):
        protocol, body = data[PROTOCOL_AT], data[BODY_AT:]
        addresses = PREFIX + data[ADDRESSES_AT : ADDRESSES_AT + 4] + PREFIX + data[ADDRESSES_AT + 4 : BODY_AT]
        if protocol == UDP:
            body = as_aaaa(body)
        before, after = body[: SUM_AT[protocol]], body[SUM_AT[protocol] + 2 :]
        total = checksum(addresses + struct.pack("!HH", protocol, len(body)) + before + after)
        if protocol == UDP and total == b"\0\0":
            total = b"\xff\xff"
        head = struct.pack("!HIHBB", 0x86DD, 6 << 28, len(body), protocol, 64)
        yield now, data[:12] + head + addresses + before + total + after


def vxlan(job: Job) -> Frames:
    for number, (now, data) in enumerate(web(job)):
        up = data.startswith(CLIENT_NETWORK, ADDRESSES_AT)
        src, dst = (CLIENT_TUNNEL_END, SERVER_TUNNEL_END) if up else (SERVER_TUNNEL_END, CLIENT_TUNNEL_END)
        # The source port is a hash of the inner addresses and ports, as Linux makes it.
        port = FIRST_PORT + zlib.crc32(data[ADDRESSES_AT : BODY_AT + 4]) % PORTS
        yield now, datagram(src, dst, (port, VXLAN_PORT), VXLAN_HEADER + data, up, number)
