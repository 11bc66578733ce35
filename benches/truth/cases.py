"""Makes a recorded run's cut captures, and keeps the truth about each in the run's expected.json."""

import hashlib
import json
import random
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from . import captures, cuts, expected
from .captures import Frame
from .journeys import ARRIVING_AT, OPPOSITE, Journey, read_journeys
from .plans import Run
from .recording import LeftOut

ENDS = ["client", "server"]


@dataclass(frozen=True)
class Case:
    """One capture, and what a right analysis of it says."""

    end: str
    cut: str
    file_name: str
    # The fewest and most lost segments, for each direction that has data in this capture.
    losses: dict[str, list[int]]
    rtt_ms: expected.RttTruth


@dataclass(frozen=True)
class Truth:
    main_direction: str
    is_lossless: bool
    cases: list[Case]


@cache
def definitions_digest() -> str:
    """Changes with the code that makes cuts and truth, so that stale ones are never reused."""
    modules = ["captures.py", "cases.py", "cuts.py", "expected.py", "journeys.py"]
    source = b"".join(Path(__file__).with_name(name).read_bytes() for name in modules)
    return hashlib.sha256(source).hexdigest()


def cut_every_way(run: Run, end: str, frames: list[Frame], main_direction: str) -> dict[str, list[Frame]]:
    rng = random.Random(f"{run.seed} {end}")
    link_bps = float(run.plan["link"]["rate"].removesuffix("mbit")) * 1e6
    return {
        cuts.UNCUT: frames,
        cuts.JOINED_LATE: cuts.joined_late(frames, rng),
        cuts.DATA_ONLY: cuts.data_only(frames),
        cuts.ONE_DIRECTION: cuts.one_direction(frames, main_direction),
        cuts.GRO: cuts.joined_by_gro(frames, ARRIVING_AT[end], link_bps),
        cuts.SEEN_TWICE: cuts.seen_twice(frames, rng),
    }


def true_losses(
    journeys: list[Journey], cut: str, frames: list[Frame], window: expected.Window
) -> dict[str, list[int]]:
    losses = {}
    for direction in sorted({frame.direction for frame in cuts.data_only(frames)}):
        if cut == cuts.JOINED_LATE:
            losses[direction] = expected.losses_when_joined_late(journeys, direction, window)
        else:
            dropped = len(expected.data_drops(journeys, direction))
            losses[direction] = [dropped, dropped]
    return losses


def round_trips_in(cut: str, round_trips: list[expected.RoundTrip]) -> list[expected.RoundTrip]:
    """The least RTT is that of the packets in the capture, so a filter's leavings are held to their own."""
    if cut == cuts.ONE_DIRECTION:
        return [trip for trip in round_trips if trip.segment.is_syn and trip.segment.direction == "up"]
    if cut == cuts.DATA_ONLY:
        return [trip for trip in round_trips if trip.segment.payload_length > 0 and trip.ack.payload_length > 0]
    return round_trips


def make_truth(run: Run, folder: Path) -> Truth:
    frames_at = {end: captures.read_pcapng(folder / f"{end}.pcapng") for end in ENDS}
    journeys = read_journeys(folder / "link.csv", frames_at)
    if not all(cuts.data_only(frames) for frames in frames_at.values()):
        raise LeftOut("no data crossed the link")
    # RFC 9293 ignores an old ACK number and keeps the data. smoltcp drops both, a loss that is not in the log.
    if run.stack == "smoltcp" and any(expected.has_new_data_with_old_ack(journeys, way) for way in OPPOSITE):
        raise LeftOut("spoiled: smoltcp discarded data that the link delivered")
    round_trips = expected.find_round_trips(journeys)
    main_direction = expected.main_direction(journeys)

    cases = []
    for end in ENDS:
        for cut, frames in cut_every_way(run, end, frames_at[end], main_direction).items():
            if cut == cuts.UNCUT:
                file_name = f"{end}.pcapng"
            else:
                file_name = f"{end}.{cut}.pcap"
                captures.write_pcap(folder / file_name, frames)
            window = expected.Window(end, frames[0].time_ns, frames[-1].time_ns)
            losses = true_losses(journeys, cut, frames, window)
            rtt_ms = expected.rtt_bounds(journeys, round_trips_in(cut, round_trips), window)
            cases.append(Case(end, cut, file_name, losses, rtt_ms))
    is_lossless = not any(expected.data_drops(journeys, direction) for direction in OPPOSITE)
    return Truth(main_direction, is_lossless, cases)


def load_truth(run: Run, folder: Path) -> Truth:
    """Reads the kept truth, or makes it and the cuts."""
    path = folder / "expected.json"
    if path.exists():
        kept = json.loads(path.read_text())
        if kept["definitions"] == definitions_digest():
            cases = [Case(**case) for case in kept["cases"]]
            return Truth(kept["main_direction"], kept["is_lossless"], cases)
    truth = make_truth(run, folder)
    path.write_text(json.dumps({"definitions": definitions_digest(), **asdict(truth)}, indent=1))
    return truth
