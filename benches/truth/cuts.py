"""Turns one end's whole capture into the captures that users would have taken there."""

import heapq
import random

from . import captures
from .captures import ACK, FIN, PSH, SEQUENCE_SPACE, Frame

UNCUT = "uncut"
JOINED_LATE = "joined-late"
DATA_ONLY = "data-only"
ONE_DIRECTION = "one-direction"
GRO = "gro"
SEEN_TWICE = "seen-twice"
ALL = [UNCUT, JOINED_LATE, DATA_ONLY, ONE_DIRECTION, GRO, SEEN_TWICE]

LARGEST_IP_PACKET = 65_535
# The destination and source on a router's other interface, from the range for documentation (RFC 7042).
FORWARDED_MACS = {
    "up": bytes.fromhex("00005e005312 00005e005311"),
    "down": bytes.fromhex("00005e005311 00005e005312"),
}


def joined_late(frames: list[Frame], rng: random.Random) -> list[Frame]:
    missed = round(len(frames) * rng.uniform(0.2, 0.5))
    return frames[missed:]


def data_only(frames: list[Frame]) -> list[Frame]:
    return [frame for frame in frames if frame.payload_length > 0]


def one_direction(frames: list[Frame], direction: str) -> list[Frame]:
    return [frame for frame in frames if frame.direction == direction]


def is_back_to_back(earlier: Frame, later: Frame, link_bps: float) -> bool:
    transmission_ns = later.wire_length * 8 / link_bps * captures.NANOSECONDS_PER_SECOND
    # The margin is for the relay, whose timing is less even than a wire's.
    return later.time_ns - earlier.time_ns <= 1.5 * transmission_ns + 100_000


def has_next_ip_id(earlier: Frame, later: Frame) -> bool:
    """GRO joins packets whose ids rise by one or stay the same, so a skipped id is never hidden."""
    if earlier.ip_id is None or later.ip_id is None:
        return True
    return (later.ip_id - earlier.ip_id) % (1 << 16) <= 1


def can_join(batch: list[Frame], frame: Frame, link_bps: float) -> bool:
    """The rules of Linux's tcp_gro_receive."""
    first = batch[0]
    last = batch[-1]
    # A pushed or short segment is the last of its batch.
    is_open = last.flags == ACK and last.payload_length == first.payload_length
    joined_length = frame.wire_length + sum(segment.payload_length for segment in batch)
    return (
        is_open
        and frame.direction == first.direction
        and 0 < frame.payload_length <= first.payload_length
        and frame.flags & ~(PSH | FIN) == ACK
        and frame.seq == (last.seq + last.payload_length) % SEQUENCE_SPACE
        and frame.ack == first.ack
        and frame.options == first.options
        and has_next_ip_id(last, frame)
        and is_back_to_back(last, frame, link_bps)
        and joined_length <= LARGEST_IP_PACKET
    )


def join(batch: list[Frame]) -> Frame:
    """One frame with the first segment's headers and the last one's time."""
    first = batch[0]
    last = batch[-1]
    if len(batch) == 1:
        return first
    wire_length = first.payload_at + sum(segment.payload_length for segment in batch)
    data = bytearray(first.data)
    data[first.tcp_at + captures.TCP_FLAGS_OFFSET] |= last.flags
    if first.is_ipv6:
        captures.put_16_bits(data, captures.IPV6_LENGTH_AT, wire_length - first.tcp_at)
    else:
        captures.put_16_bits(data, captures.IPV4_LENGTH_AT, wire_length - captures.IP_AT)
        captures.renew_ipv4_checksum(data)
    return Frame(last.time_ns, wire_length, bytes(data))


def joined_by_gro(frames: list[Frame], arriving: str, link_bps: float) -> list[Frame]:
    """Joins only neighbours in the capture, because a host cannot acknowledge data that GRO still holds."""
    batches: list[list[Frame]] = []
    for frame in frames:
        if batches and frame.direction == arriving and can_join(batches[-1], frame, link_bps):
            batches[-1].append(frame)
        else:
            batches.append([frame])
    return [join(batch) for batch in batches]


def forwarded(frame: Frame, time_ns: int) -> Frame:
    data = bytearray(frame.data)
    data[: captures.ETHERTYPE_AT] = FORWARDED_MACS[frame.direction]
    if frame.is_ipv6:
        data[captures.IPV6_HOP_LIMIT_AT] -= 1
    else:
        data[captures.IPV4_TTL_AT] -= 1
        captures.renew_ipv4_checksum(data)
    return Frame(time_ns, frame.wire_length, bytes(data))


def seen_twice(frames: list[Frame], rng: random.Random) -> list[Frame]:
    """Each frame as it enters a router and again as it leaves, as in a capture on all interfaces."""
    copies = []
    leaves_ns = 0
    for frame in frames:
        # A router keeps the order of what it forwards.
        leaves_ns = max(leaves_ns, frame.time_ns + rng.randint(5_000, 50_000))
        copies.append(forwarded(frame, leaves_ns))
    return list(heapq.merge(frames, copies, key=lambda frame: frame.time_ns))
