"""The list of scenarios, and the test case that each yields, in the form that tests/binary/cases.rs reads."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sandbox import CAPTURE, KEYLOG

Expectations = dict[str, object]

# A path holds one expectation, and `findings.*` is taken by what must appear. What must not appear is
# therefore ruled out finding by finding, for this many.
FINDINGS_CHECKED = 3


@dataclass(frozen=True)
class Case:
    about: str
    expect: Expectations


Stage = Callable[[], Case]


@dataclass(frozen=True)
class Scenario:
    folder: str
    stage: Stage


SCENARIOS: dict[str, Scenario] = {}


def incident(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("incidents", stage)
    return stage


def healthy(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("healthy", stage)
    return stage


def confirm(went_as_planned: bool, otherwise: str) -> None:
    """Keeps a run that did not show what it was meant to from becoming a case."""
    if not went_as_planned:
        raise RuntimeError(otherwise)


def verdict(name: str | None, kind: str | None = None, blame: str | None = None) -> Expectations:
    """What is None is left open, since the capture allows more than one answer. The run is never healthy."""
    wanted: Expectations = {"healthy": False, "verdict": name, "findings.*.kind": kind, "findings.*.blame": blame}
    return {path: value for path, value in wanted.items() if value is not None}


def all_well() -> Expectations:
    return {"healthy": True, "verdict": "healthy", "services.*.failed": {"none": {"min": 1, "max": 1e9}}}


def at_fault(ip: str, port: int) -> Expectations:
    return {"findings.*.server.ip": ip, "findings.*.server.port": port}


def never(**unwanted: object) -> Expectations:
    """For example, never(kind="packet_loss", blame="path")."""
    return {
        f"findings.{index}.{key}": {"none": value}
        for key, value in unwanted.items()
        for index in range(FINDINGS_CHECKED)
    }


def outcomes(records: str, outcome: str, count: int) -> Expectations:
    return {f"{records}.*.outcome": {"count": count, "of": outcome}}


def around(value: float, margin: float) -> dict[str, float]:
    return {"min": round(max(0, value - margin), 1), "max": round(value + margin, 1)}


def save(case: Case, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["zstd", "-qf19", CAPTURE, "-o", folder / f"{name}.pcap.zst"], check=True)
    keylog = ""
    if KEYLOG.exists():
        (folder / f"{name}.keys").write_text(KEYLOG.read_text())
        keylog = f'  "keylog": "{name}.keys",\n'
    expectations = ",\n".join(f"    {json.dumps(path)}: {json.dumps(value)}" for path, value in case.expect.items())
    text = f'{{\n  "about": {json.dumps(case.about)},\n{keylog}  "expect": {{\n{expectations}\n  }}\n}}\n'
    (folder / f"{name}.json").write_text(text)
