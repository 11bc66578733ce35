"""A TCP connection with timestamps and SACK, as its client's host captures it."""

import struct

from make_load import ACK, FIN, MSS, PSH, SYN, Frames, frame

from .job import SUM_AT, TCP, Job, client_end

HEADER = struct.Struct("!HHIIBBHHH")
TIMESTAMPS = struct.Struct("!4sII")
# What comes before the two timestamps, and for a SYN after them: MSS, SACK permitted and a window scale of 7.
PADDED, SACK_PERMITTED = b"\x01\x01\x08\x0a", b"\x04\x02\x08\x0a"
MSS_OPTION, SCALE_OPTION = struct.pack("!BBH", 2, 4, MSS), b"\x01\x03\x03\x07"
SYN_WINDOW, SCALED_WINDOW = 64240, 4096
SEGMENT = MSS - TIMESTAMPS.size
WRAP = 0xFFFFFFFF
FIRST_FLIGHT, LEAST_FLIGHT, MOST_FLIGHT = 10, 5, 80
LOSS = 0.002
# So many segments follow a lost one, so that a fast retransmit repairs it.
DUPLICATE_ACKS = 3
HOST_SECONDS, SEGMENT_SECONDS = 0.00002, 0.00012


class End:
    def __init__(self, job: Job, address: bytes, port: int) -> None:
        self.address, self.port = address, port
        self.next = job.rng.getrandbits(32)
        self.ip_id = job.rng.getrandbits(16)
        self.clock = job.rng.getrandbits(30)
        self.timestamp = self.echo = self.acknowledged = 0


class Connection:
    def __init__(self, job: Job, number: int, server: bytes, port: int, now: float, rtt: float) -> None:
        self.job, self.now, self.rtt = job, now, rtt
        self.client, self.server = End(job, *client_end(number)), End(job, server, port)
        self.flight = FIRST_FLIGHT
        job.facts["tcp_flows"] += 1

    def segment(self, up: bool, flags: int, data: bytes = b"", seq: int | None = None, hole: range | None = None) -> tuple[float, bytes]:
        """The next segment, or with `seq` a resend. With `hole`, it acknowledges up to there and SACKs the rest."""
        own, peer = (self.client, self.server) if up else (self.server, self.client)
        self.now += HOST_SECONDS
        own.timestamp = own.clock + int(self.now * 1000)
        own.ip_id += 1
        if seq is None:
            seq = own.next
            own.next += len(data) + bool(flags & (SYN | FIN))
        ack, window = peer.next if flags & ACK else 0, SCALED_WINDOW
        if flags & SYN:
            options = MSS_OPTION + TIMESTAMPS.pack(SACK_PERMITTED, own.timestamp, own.echo) + SCALE_OPTION
            window = SYN_WINDOW
        else:
            options = TIMESTAMPS.pack(PADDED, own.timestamp, own.echo)
        if hole:
            options += struct.pack("!4BII", 1, 1, 5, 10, hole.stop & WRAP, ack & WRAP)
            ack = hole.start
        own.acknowledged = ack
        # The client echoes the segment that moves its ACK on (RFC 7323).
        if not up and (flags & SYN or seq <= peer.acknowledged):
            peer.echo = own.timestamp
        words = (HEADER.size + len(options)) // 4
        head = HEADER.pack(own.port, peer.port, seq & WRAP, ack & WRAP, words << 4, flags, window, 0, 0)
        return self.now, frame(own.address, peer.address, TCP, head + options + data, SUM_AT[TCP], up, own.ip_id)

    def round_trip(self) -> None:
        """Only now can the server's segments echo what the client has sent."""
        self.now += self.rtt
        self.server.echo = self.client.timestamp

    def open(self) -> Frames:
        yield self.segment(True, SYN)
        self.round_trip()
        yield self.segment(False, SYN | ACK)
        yield self.segment(True, ACK)

    def send(self, data: bytes) -> Frames:
        for at in range(0, len(data), SEGMENT):
            yield self.segment(True, PSH | ACK, data[at : at + SEGMENT])

    def receive(self, data: bytes, server_seconds: float = 0) -> Frames:
        """The server's answer, a flight each round trip. The caller's next segment acknowledges its end."""
        self.now += server_seconds
        pieces = [data[at : at + SEGMENT] for at in range(0, len(data), SEGMENT)]
        while pieces:
            flight, pieces = pieces[: self.flight], pieces[self.flight :]
            yield from self.receive_flight(flight)
            if pieces:
                yield self.segment(True, ACK)

    def receive_flight(self, pieces: list[bytes]) -> Frames:
        self.round_trip()
        exposed, last = len(pieces) - DUPLICATE_ACKS, len(pieces) - 1
        lost = self.job.rng.randrange(exposed) if exposed > 0 and self.job.rng.random() < LOSS * exposed else None
        hole = None
        for count, piece in enumerate(pieces):
            if count == lost:
                hole = range(self.server.next, self.server.next + len(piece))
                self.server.next = hole.stop
                self.server.ip_id += 1
                continue
            yield self.segment(False, PSH | ACK if count == last else ACK, piece)
            if hole or (count % 2 and count < last):
                yield self.segment(True, ACK, hole=hole)
            if count < last:
                self.now += SEGMENT_SECONDS
        if hole and lost is not None:
            self.round_trip()
            self.job.facts["lost_segments"] += 1
            yield self.segment(False, ACK, pieces[lost], seq=hole.start)
            self.flight = max(self.flight // 2, LEAST_FLIGHT)
        elif len(pieces) == self.flight:
            self.flight = min(self.flight * 2, MOST_FLIGHT)

    def acknowledge(self) -> Frames:
        yield self.segment(True, ACK)

    def close(self) -> Frames:
        yield self.segment(True, FIN | ACK)
        self.round_trip()
        yield self.segment(False, FIN | ACK)
        yield self.segment(True, ACK)
