"""Holds what `analyze --json` says of each capture against the truth."""

import json
import subprocess
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from . import Json, cuts
from .captures import CLIENT_ADDRESSES
from .cases import Case, Truth
from .plans import Run

RIGHT = "right"
UNKNOWN = "unknown"
WRONG = "wrong"

# Far beyond what any of these captures needs, so only a hung analysis meets it.
TIMEOUT_SECONDS = 60


class NoAnalysis(Exception):
    """The analysis failed, or found no flow in a capture that has one."""


@dataclass(frozen=True)
class Verdict:
    grade: str
    # For a wrong one: the figure, the estimate and the truth.
    miss: str = ""


@dataclass(frozen=True)
class Mark:
    """The grade of one figure, "loss" or "RTT", in one capture."""

    figure: str
    cut: str
    grade: str


@dataclass
class Score:
    run: Run
    is_lossless: bool
    marks: list[Mark] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)
    shows_false_loss: bool = False
    # None if neither end names a limit.
    ends_agree: bool | None = None

    def note_miss(self, end: str, cut: str, miss: str) -> None:
        self.misses.append(f"seed {self.run.seed}, {self.run.stack}, {self.run.workload}, {end}, {cut}: {miss}")

    def add(self, case: Case, figure: str, verdict: Verdict) -> None:
        self.marks.append(Mark(figure, case.cut, verdict.grade))
        if verdict.grade == WRONG:
            self.note_miss(case.end, case.cut, verdict.miss)


def analyze(wirelab: Path, capture: Path) -> Json:
    """The first flow of the capture's report."""
    command: list[str | Path] = [wirelab, "analyze", "--json", capture]
    try:
        result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, check=True)
        flow: Json = json.loads(result.stdout)["flows"][0]
    except (subprocess.SubprocessError, ValueError, LookupError) as error:
        raise NoAnalysis(f"no analysis: {error}") from error
    return flow


def figures_of(flow: Json, direction: str) -> Json:
    """Without a handshake the analysis may take either host for the client, so this goes by address."""
    client_direction = "up" if ip_address(flow["client"]["ip"]) in CLIENT_ADDRESSES else "down"
    figures: Json = flow["client_to_server" if direction == client_direction else "server_to_client"]
    return figures


def margin(truth: float) -> float:
    """10%, or else one segment or one millisecond."""
    return max(1, truth / 10)


def is_near(estimate: float, low: float, high: float) -> bool:
    return low - margin(low) <= estimate <= high + margin(high)


def judge_loss(flow: Json, case: Case) -> Verdict:
    misses = []
    has_unknown = False
    for direction, (fewest, most) in case.losses.items():
        estimate = figures_of(flow, direction)["lost_segments"]
        if estimate is None:
            has_unknown = True
        elif not is_near(estimate, fewest, most):
            truth = f"{fewest}" if fewest == most else f"{fewest} to {most}"
            misses.append(f"loss {direction} is {estimate}, truth {truth}")
    if misses:
        return Verdict(WRONG, "; ".join(misses))
    return Verdict(UNKNOWN if has_unknown else RIGHT)


def highest_least(percentiles: list[float], samples: int) -> float:
    """The least of a few true samples lies above the least of all. It exceeds this in one capture of a hundred."""
    share = 1 - 0.01 ** (1 / max(samples, 1))
    return percentiles[int(share * 100)]


def judge_rtt(flow: Json, case: Case) -> Verdict:
    rtt = flow["rtt_ms"]
    least_from = case.rtt_ms["floor"]
    least_to = highest_least(case.rtt_ms["percentiles"], rtt["samples"])
    ceiling = case.rtt_ms["ceiling"]
    true_range = f"{least_from:.2f} to {least_to:.2f} ms"
    if rtt.get("min") is None:
        at_most = flow.get("rtt_at_most_ms")
        if at_most is not None and at_most < least_from:
            return Verdict(WRONG, f"RTT at most is {at_most:.2f} ms, truth {true_range}")
        return Verdict(UNKNOWN)

    misses = []
    if not is_near(rtt["min"], least_from, least_to):
        misses.append(f"least RTT is {rtt['min']:.2f} ms, truth {true_range}")
    if rtt["p50"] > ceiling + margin(ceiling):
        misses.append(f"median RTT is {rtt['p50']:.2f} ms, truth at most {ceiling:.2f} ms")
    if misses:
        return Verdict(WRONG, "; ".join(misses))
    return Verdict(RIGHT)


def losses_shown(flow: Json) -> int:
    return sum(figures_of(flow, direction)["lost_segments"] or 0 for direction in ["up", "down"])


def compare_limits(score: Score, limit_at: dict[str, str | None]) -> None:
    at_client = limit_at.get("client")
    at_server = limit_at.get("server")
    if at_client is None and at_server is None:
        return
    score.ends_agree = at_client == at_server
    if not score.ends_agree:
        score.note_miss("both ends", cuts.UNCUT, f"limit is {at_client} at the client, {at_server} at the server")


def score_run(wirelab: Path, run: Run, folder: Path, truth: Truth) -> Score:
    score = Score(run, truth.is_lossless)
    limit_at = {}
    for case in truth.cases:
        try:
            flow = analyze(wirelab, folder / case.file_name)
        except NoAnalysis as error:
            score.add(case, "loss", Verdict(WRONG, str(error)))
            score.add(case, "RTT", Verdict(WRONG, str(error)))
            continue
        if case.losses:
            score.add(case, "loss", judge_loss(flow, case))
        score.add(case, "RTT", judge_rtt(flow, case))
        if truth.is_lossless and losses_shown(flow) > 0:
            score.shows_false_loss = True
            score.note_miss(case.end, case.cut, f"loss in a lossless run is {losses_shown(flow)}, truth 0")
        if case.cut == cuts.UNCUT:
            limit_at[case.end] = figures_of(flow, truth.main_direction)["limited_by"]
    compare_limits(score, limit_at)
    return score
