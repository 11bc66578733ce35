"""The true loss and RTT for a capture, from the segments' journeys alone."""

import bisect
import itertools
from dataclasses import dataclass
from typing import TypedDict

from .journeys import ARRIVING_AT, OPPOSITE, Journey

# The link logs a frame up to this long after the sender's capture saw it.
HOST_TO_LINK_NS = 100_000


@dataclass(frozen=True)
class Window:
    """The time that a capture at one end covers."""

    end: str
    first_ns: int
    last_ns: int

    def holds(self, journey: Journey) -> bool:
        """Whether the segment crossed the link, and left or reached this end in this time."""
        if journey.arrived_ns is None:
            return False
        if journey.direction == ARRIVING_AT[self.end]:
            return self.first_ns <= journey.arrived_ns <= self.last_ns
        return self.first_ns <= journey.sent_ns <= self.last_ns + HOST_TO_LINK_NS


@dataclass(frozen=True)
class RoundTrip:
    """A SYN or data segment, and the ACK that first covered it."""

    segment: Journey
    ack: Journey

    @property
    def ms(self) -> float:
        # The time that the receiver took to send the ACK is no part of the path.
        return self.segment.delay_ms + self.ack.delay_ms


class RttTruth(TypedDict):
    """In milliseconds."""

    # No round trip on the path was outside these.
    floor: float
    ceiling: float
    # Of the true round trips of the segments in the capture, from 0 to 100.
    percentiles: list[float]


def main_direction(journeys: list[Journey]) -> str:
    """The direction with more data, not counting resends. An echo's is the client's."""
    highest = {"up": 0, "down": 0}
    for journey in journeys:
        if journey.payload_length > 0:
            highest[journey.direction] = max(highest[journey.direction], journey.end)
    return "up" if highest["up"] >= highest["down"] else "down"


def data_drops(journeys: list[Journey], direction: str) -> list[Journey]:
    in_direction = [journey for journey in journeys if journey.direction == direction]
    return [journey for journey in in_direction if journey.is_dropped and journey.payload_length > 0]


def oldest_news_ns(journeys: list[Journey], window: Window) -> int:
    """When the first frames that arrive in the window left the far end: one one-way delay before it opens."""
    arriving = [journey for journey in journeys if journey.direction == ARRIVING_AT[window.end]]
    departures = [journey.sent_ns for journey in arriving if window.holds(journey)]
    return min([window.first_ns, *departures])


def has_all_bytes(segment: Journey, arrived_by_seq: list[Journey]) -> bool:
    """A resend may be cut differently, so the bytes can have come in several segments."""
    next_needed = segment.seq
    for arrival in arrived_by_seq:
        if arrival.seq > next_needed:
            break
        next_needed = max(next_needed, arrival.end)
    return next_needed >= segment.end


def losses_when_joined_late(journeys: list[Journey], direction: str, window: Window) -> list[int]:
    """The fewest and most: drops after the capture began must count, and earlier ones still unrepaired may."""
    horizon_ns = oldest_news_ns(journeys, window)
    arrived = [
        journey
        for journey in journeys
        if journey.direction == direction and journey.arrived_ns is not None and journey.arrived_ns < horizon_ns
    ]
    arrived.sort(key=lambda journey: journey.seq)
    drops = data_drops(journeys, direction)
    earlier = [drop for drop in drops if drop.sent_ns < window.first_ns]
    unrepaired = [drop for drop in earlier if not has_all_bytes(drop, arrived)]
    fewest = len(drops) - len(earlier)
    return [fewest, fewest + len(unrepaired)]


def has_new_data_with_old_ack(journeys: list[Journey], direction: str) -> bool:
    """Whether a segment brought new bytes after one with a higher ACK number had overtaken it."""
    arrived = [journey for journey in journeys if journey.direction == direction and journey.arrived_ns is not None]
    arrived.sort(key=lambda journey: journey.arrived_ns or 0)
    highest_ack = 0
    for index, segment in enumerate(arrived):
        ack = segment.ack or 0
        if ack < highest_ack and segment.payload_length > 0:
            earlier = sorted(arrived[:index], key=lambda journey: journey.seq)
            if not has_all_bytes(segment, earlier):
                return True
        highest_ack = max(highest_ack, ack)
    return False


def find_round_trips(journeys: list[Journey]) -> list[RoundTrip]:
    arrived = [journey for journey in journeys if journey.arrived_ns is not None]
    round_trips = []
    for direction, back in OPPOSITE.items():
        acks = [journey for journey in arrived if journey.direction == back]
        highest_acks = list(itertools.accumulate((journey.ack or 0 for journey in acks), max))
        for segment in arrived:
            if segment.direction != direction or segment.end == segment.seq:
                continue
            index = bisect.bisect_left(highest_acks, segment.end)
            if index == len(acks):
                continue
            # An ACK that left before the segment arrived answers an earlier copy of it.
            assert segment.arrived_ns is not None
            if acks[index].sent_ns >= segment.arrived_ns:
                round_trips.append(RoundTrip(segment, acks[index]))
    return round_trips


def one_way_delays(journeys: list[Journey], direction: str, window: Window) -> list[float]:
    arrived = [journey for journey in journeys if journey.direction == direction and journey.arrived_ns is not None]
    in_window = [journey for journey in arrived if window.holds(journey)]
    # A window shorter than a round trip may hold nothing from one direction.
    return [journey.delay_ms for journey in in_window or arrived]


def rtt_bounds(journeys: list[Journey], round_trips: list[RoundTrip], window: Window) -> RttTruth:
    up_delays = one_way_delays(journeys, "up", window)
    down_delays = one_way_delays(journeys, "down", window)
    ceiling = max(up_delays) + max(down_delays)
    in_window = [trip.ms for trip in round_trips if window.holds(trip.segment) and window.holds(trip.ack)]
    in_window.sort()
    percentiles = [in_window[(len(in_window) - 1) * percent // 100] for percent in range(101)] if in_window else []
    return RttTruth(floor=min(up_delays) + min(down_delays), ceiling=ceiling, percentiles=percentiles or [ceiling] * 101)
