"""What happened to each segment: its row in link.csv, joined to its arrival in the far end's capture."""

import csv
from collections import defaultdict, deque
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from .captures import ACK, NANOSECONDS_PER_SECOND, SEQUENCE_SPACE, SYN, Frame
from .recording import LeftOut

OPPOSITE = {"up": "down", "down": "up"}
ARRIVING_AT = {"server": "up", "client": "down"}

# A row of link.csv, by column name.
Row = dict[str, str]
# What a row and a frame both show: direction, IP id, sequence number, ACK number, flags and payload length.
Identity = tuple[str, int | None, int, int, int, int]


@dataclass(frozen=True)
class Journey:
    direction: str
    sent_ns: int
    # None if it was dropped, or was still on its way when the run ended.
    arrived_ns: int | None
    is_dropped: bool
    is_syn: bool
    # Sequence and ACK numbers count from the SYN, so they never wrap.
    seq: int
    ack: int | None
    payload_length: int

    @property
    def end(self) -> int:
        """The ACK number that covers its data or its SYN."""
        return self.seq + self.payload_length + self.is_syn

    @property
    def delay_ms(self) -> float:
        assert self.arrived_ns is not None
        return (self.arrived_ns - self.sent_ns) / 1e6


def sent_ns(row: Row) -> int:
    return int(Decimal(row["time"]) * NANOSECONDS_PER_SECOND)


def due_ns(row: Row) -> int:
    return sent_ns(row) + round(float(row["delay_ms"]) * 1e6)


def flags(row: Row) -> int:
    return int(row["tcp_flags"], 16)


def identity_of_row(row: Row) -> Identity:
    ip_id = int(row["ip_id"]) if row["ip_id"] else None
    return (row["direction"], ip_id, int(row["seq"]), int(row["ack"]), flags(row), int(row["payload_bytes"]))


def identity_of_frame(frame: Frame) -> Identity:
    return (frame.direction, frame.ip_id, frame.seq, frame.ack, frame.flags, frame.payload_length)


def find_arrivals(rows: list[Row], frames_at: dict[str, list[Frame]]) -> dict[int, int]:
    """The time at which each delivered row's frame really arrived, which is later than due on a busy machine."""
    sightings: dict[Identity, deque[int]] = defaultdict(deque)
    for end, frames in frames_at.items():
        for frame in frames:
            if frame.direction == ARRIVING_AT[end]:
                sightings[identity_of_frame(frame)].append(frame.time_ns)

    delivered = [index for index, row in enumerate(rows) if row["fate"] == "delivered"]
    # Frames that look alike, such as duplicate ACKs, arrive in the order in which they were due.
    delivered.sort(key=lambda index: due_ns(rows[index]))
    arrivals = {}
    for index in delivered:
        times = sightings[identity_of_row(rows[index])]
        if not times:
            raise LeftOut("spoiled: a frame that the link delivered is not in the far capture")
        arrivals[index] = times.popleft()
        if rows[index]["duplicated"] == "true" and times:
            times.popleft()
    return arrivals


def initial_sequence_numbers(rows: list[Row]) -> dict[str, int]:
    syns = {(row["direction"], int(row["seq"])) for row in rows if flags(row) & SYN}
    if sorted(direction for direction, _ in syns) != ["down", "up"]:
        raise LeftOut("not one connection: the handshake failed or started afresh")
    return dict(syns)


def read_journeys(link_csv: Path, frames_at: dict[str, list[Frame]]) -> list[Journey]:
    """Every TCP segment, in the order in which they entered the link."""
    with link_csv.open() as file:
        rows = [row for row in csv.DictReader(file) if row["protocol"] == "tcp"]
    initial = initial_sequence_numbers(rows)
    arrivals = find_arrivals(rows, frames_at)
    journeys = []
    for index, row in enumerate(rows):
        direction = row["direction"]
        ack = (int(row["ack"]) - initial[OPPOSITE[direction]]) % SEQUENCE_SPACE
        journey = Journey(
            direction=direction,
            sent_ns=sent_ns(row),
            arrived_ns=arrivals.get(index),
            is_dropped=row["fate"] not in ("delivered", "stranded"),
            is_syn=bool(flags(row) & SYN),
            seq=(int(row["seq"]) - initial[direction]) % SEQUENCE_SPACE,
            ack=ack if flags(row) & ACK else None,
            payload_length=int(row["payload_bytes"]),
        )
        journeys.append(journey)
    return sorted(journeys, key=lambda journey: journey.sent_ns)
