"""A folder of captures, wirelab's own figures for it, and the comparison that both engines must pass."""

import json
import math
import shutil
import struct
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
RECORDED = [
    "captures/*.pcapng",
    "tests/cases/databases/*.zst",
    "tests/cases/healthy/*.zst",
    "tests/cases/incidents/*.zst",
    "tests/cases/real_time/ntp_one_server_of_three.pcap.zst",
]
# Each of these is moved to an hour of its own after all the others, in this order.
MOVED = [
    # These overlap other recordings of the same client, so in one capture their lookups would look like retries.
    "broken_ipv6",
    "dead_first_resolver",
    # It ends while a request is waiting, and any later frame in the folder would make that one a failure.
    "ntp_one_server_of_three",
]
# In seconds since 1970. The made-up load comes before every recording.
LOAD_START = 1_700_000_000
MOVED_START = 2_000_000_000
# wirelab's percentiles are exact up to this many samples, and within 0.1% past it (docs/metrics.md).
MOST_EXACT_SAMPLES = 4096
HISTOGRAM_ERROR = 0.001
# Both engines round to a microsecond. The rest is room for the error of floating point.
ROUNDING_MS = 0.0005 + 1e-9

Json = dict[str, Any]


class Service(NamedTuple):
    protocol: str
    ip: str
    port: int


@dataclass
class Time:
    """A time in milliseconds, and how far from it an engine may be."""

    ms: float
    tolerance: float = ROUNDING_MS


Figures = dict[str, Time | int | str | None]


def retimed(pcap: bytes, new_start: int, slowdown: int = 1) -> bytes:
    """The same frames from the second `new_start` on, and `slowdown` times as far apart."""
    if not pcap.startswith(bytes.fromhex("d4c3b2a1")):
        sys.exit("error: only a little-endian pcap file with times in microseconds can be given other times")
    data = bytearray(pcap)
    file_header, frame_header = 24, struct.Struct("<IIII")
    start = frame_header.unpack_from(data, file_header)[0]
    at = file_header
    while at < len(data):
        seconds, micros, captured_len, wire_len = frame_header.unpack_from(data, at)
        seconds, micros = divmod(((seconds - start) * 10**6 + micros) * slowdown, 10**6)
        frame_header.pack_into(data, at, new_start + seconds, micros, captured_len, wire_len)
        at += frame_header.size + captured_len
    return bytes(data)


def make_load(path: Path, seed: int) -> None:
    """Writes about 1,500 visits, each a lookup and a small download, in an hour that no other seed has."""
    options = ["--packets", "17000", "--profile", "churn", "--seed", str(seed)]
    subprocess.run([sys.executable, ROOT / "benches/make_load.py", path, *options], check=True, stdout=subprocess.PIPE)

    # Every seed uses the same times and client ports, so wirelab would mix their flows when it reads the folder.
    # Every lookup takes the same time too, so each seed's clock gets another speed, to give the percentiles a spread.
    path.write_bytes(retimed(path.read_bytes(), LOAD_START + 3600 * seed, slowdown=seed))


def fill(folder: Path) -> None:
    """Puts recordings of real servers in the folder, and made-up load under names that a shell could trip on."""
    for pattern in RECORDED:
        for capture in ROOT.glob(pattern):
            name = capture.name.split(".")[0]
            if name in MOVED:
                pcap = subprocess.check_output(["zstd", "-dc", capture])
                (folder / capture.stem).write_bytes(retimed(pcap, MOVED_START + 3600 * MOVED.index(name)))
            else:
                shutil.copy(capture, folder)
    # Together they give one resolver more than MOST_EXACT_SAMPLES lookups.
    names = ["load with spaces.pcap", 'load\'s "quotes", $HOME.pcap', "load [3].pcap"]
    for seed, name in enumerate(names, start=1):
        make_load(folder / name, seed)


def report(wirelab: Path, capture_or_folder: Path) -> Json:
    return json.loads(subprocess.check_output([wirelab, "analyze", capture_or_folder, "--json"]))


def service_of(protocol: str, server: str) -> Service:
    ip, port = server.rsplit(":", 1)
    return Service(protocol.lower(), ip.strip("[]"), int(port))


def services(wirelab: Path, folder: Path, protocols: set[str]) -> dict[Service, Figures]:
    """What wirelab says of each service when it reads the whole folder as one capture."""
    captures: Counter[Service] = Counter()
    for capture in folder.glob("*.pcap*"):
        captures.update(service_of(item["protocol"], item["server"]) for item in report(wirelab, capture)["services"])

    figures: dict[Service, Figures] = {}
    for item in report(wirelab, folder)["services"]:
        service = service_of(item["protocol"], item["server"])
        if service.protocol not in protocols:
            continue
        figures[service] = {"captures": captures[service], "requests": item["count"], "failed": item["failed"]}
        latency = item["latency_ms"]
        for name in ["p50", "p95", "max"]:
            time = None if latency[name] is None else Time(latency[name])
            if time and name != "max" and latency["samples"] > MOST_EXACT_SAMPLES:
                time.tolerance += time.ms * HISTOGRAM_ERROR
            figures[service][f"{name}_ms"] = time

    if missing := protocols - {service.protocol for service in figures}:
        sys.exit(f"error: the captures have no service of these protocols: {sorted(missing)}")
    return figures


def agrees(given: Any, wanted: Time | int | str | None) -> bool:
    if isinstance(wanted, Time):
        return given is not None and abs(given - wanted.ms) <= wanted.tolerance
    return given == wanted


def compare(engine: str, rows: list[tuple[Service, Json]], wanted: dict[Service, Figures]) -> None:
    """Exits with an error unless the rows are wirelab's services, with its figures, and the slowest come first."""
    faults = []
    listed = Counter(service for service, _ in rows)
    for service in listed.keys() | wanted.keys():
        if listed[service] != int(service in wanted):
            faults.append(f"{service}: {engine} has {listed[service]} rows, and wirelab {int(service in wanted)}")

    for service, row in rows:
        for name, figure in wanted.get(service, {}).items():
            if not agrees(row[name], figure):
                faults.append(f"{service}: {engine} gives {name} as {row[name]}, and wirelab as {figure}")

    times = [-math.inf if row["p95_ms"] is None else row["p95_ms"] for _, row in rows]
    if times != sorted(times, reverse=True):
        faults.append("the slowest services do not come first")

    if faults:
        sys.exit("\n".join([*faults[:20], f"error: {engine} differs from wirelab; differences: {len(faults)}"]))
    requests = sum(row["requests"] for _, row in rows)
    failed = sum(row["failed"] for _, row in rows)
    print(f"{engine} agrees with wirelab on {len(rows)} services, with {requests:,} requests of which {failed} failed.")
