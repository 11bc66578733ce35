"""A link between two tun devices, with delay, a rate, loss and ECN marks.

It is in user space because many kernels are built without netem and CoDel.
"""

import multiprocessing
import os
import random
import select
import time
from collections import deque
from dataclasses import dataclass

# Headers alone are never this long, so a longer packet carries data.
LONGEST_HEADERS = 120
ECN_BITS = 0b11

# How late the latest packet was. A busy machine adds delay that no scenario asked for.
worst_lateness_ms = multiprocessing.Value("d", 0)


@dataclass(frozen=True)
class Link:
    rtt_ms: float = 20
    rate_mbit: float = 1000
    loss: float = 0
    # IPv6 packets that allow it are marked if they queue for longer, as with CoDel's ce_threshold.
    mark_after_ms: float = float("inf")
    mtu: int = 1500


@dataclass(frozen=True)
class Delivery:
    due: float
    packet: bytes


class Direction:
    def __init__(self, exit_fd: int) -> None:
        self.exit_fd = exit_fd
        self.in_flight: deque[Delivery] = deque()
        self.busy_until = 0.0

    def deliver_due(self) -> None:
        while self.in_flight and self.in_flight[0].due <= time.monotonic():
            delivery = self.in_flight.popleft()
            os.write(self.exit_fd, delivery.packet)
            worst_lateness_ms.value = max(worst_lateness_ms.value, (time.monotonic() - delivery.due) * 1000)


class Wire:
    def __init__(self, link: Link, one_fd: int, other_fd: int) -> None:
        self.link = link
        self.directions = {one_fd: Direction(other_fd), other_fd: Direction(one_fd)}
        self.random = random.Random(1)
        self.dropped_data = multiprocessing.Value("i", 0)
        self.marked = multiprocessing.Value("i", 0)
        multiprocessing.get_context("fork").Process(target=self.forward, daemon=True).start()

    def forward(self) -> None:
        while True:
            deadlines = [way.in_flight[0].due for way in self.directions.values() if way.in_flight]
            wait = max(0, min(deadlines) - time.monotonic()) if deadlines else None
            readable, _, _ = select.select(list(self.directions), [], [], wait)
            for fd in readable:
                self.admit(os.read(fd, 65536), self.directions[fd])
            for way in self.directions.values():
                way.deliver_due()

    def admit(self, packet: bytes, way: Direction) -> None:
        if self.random.random() < self.link.loss:
            if len(packet) > LONGEST_HEADERS:
                self.dropped_data.value += 1
            return
        now = time.monotonic()
        queued_s = max(0, way.busy_until - now)
        if queued_s * 1000 > self.link.mark_after_ms and allows_mark(packet):
            packet = with_mark(packet)
            self.marked.value += 1
        way.busy_until = now + queued_s + len(packet) * 8 / (self.link.rate_mbit * 1e6)
        way.in_flight.append(Delivery(way.busy_until + self.link.rtt_ms / 2000, packet))


def allows_mark(packet: bytes) -> bool:
    is_ipv6 = packet[0] >> 4 == 6
    return is_ipv6 and (packet[1] >> 4) & ECN_BITS != 0


def with_mark(packet: bytes) -> bytes:
    return bytes([packet[0], packet[1] | ECN_BITS << 4]) + packet[2:]
