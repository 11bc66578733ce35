"""What every generator is given, and the pieces that most of them need."""

import random
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from make_load import Frames, frame, overlap

TCP, UDP = 6, 17
# Where the checksum lies in each header.
SUM_AT = {TCP: 16, UDP: 6}
ETHERNET_BYTES, IP_BYTES, UDP_BYTES = 14, 20, 8
FIRST_PORT, PORTS = 32768, 28232
CLIENTS = 4000
SERVERS = 250
# A small capture starts visits more slowly, or those still open at its end would be most of it.
LEAST_SECONDS = 4


@dataclass
class Job:
    packets: int
    rng: random.Random
    facts: Counter[str] = field(default_factory=Counter)
    key_log: list[str] = field(default_factory=list)

    def overlap(self, visit: Callable[[int, float], Frames], rate: float, packets_each: int) -> Frames:
        return overlap(visit, self.packets, min(rate, self.packets / packets_each / LEAST_SECONDS), self.rng)


def client_address(number: int) -> bytes:
    return bytes([10, 1, number // 250, 1 + number % 250])


def client_end(number: int) -> tuple[bytes, int]:
    """An address and a port that no other `number` gets."""
    turn, host = divmod(number, CLIENTS)
    return client_address(host), FIRST_PORT + (host * 997 + turn * 2) % PORTS


def pick_site(rng: random.Random) -> tuple[bytes, bytes]:
    """A web server's address and name."""
    number = 1 + rng.randrange(SERVERS)
    return bytes([203, 0, 113, number]), b"site%d.example.com" % number


def datagram(src: bytes, dst: bytes, ports: tuple[int, int], data: bytes, up: bool, ip_id: int) -> bytes:
    head = struct.pack("!4H", *ports, UDP_BYTES + len(data), 0)
    return frame(src, dst, UDP, head + data, SUM_AT[UDP], up, ip_id)
