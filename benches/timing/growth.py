"""What ten times the input costs."""

import os
import struct
import tempfile
from pathlib import Path

import measure

from .bench import Bench, Table
from .commands import COMMANDS, attempt, label

SHAPES = ["web", "churn", "resolver", "keepalive", "open"]
TIMES, MOST_TIMES = 10, 11
ROUNDS, TENFOLD_ROUNDS = 3, 7
FILE_HEADER_BYTES, RECORD_HEADER_BYTES = 24, 16
# From the start of a record that holds Ethernet and IPv4.
LENGTH_AT, PORTS_AT = 8, 50
FIRST_CLIENT_PORT, PORT_STEP, SECONDS_STEP = 10000, 1000, 200


def flagged(times: float) -> str:
    return f"**{times:.1f}, over {MOST_TIMES}**" if times > MOST_TIMES else f"{times:.1f}"


def print_growth(bench: Bench) -> None:
    for shape in bench.shapes or SHAPES:
        tenth, whole = bench.large(shape, 1 / TIMES), bench.large(shape)
        sizes = [f"{capture.packets:,} packets" for capture in (tenth, whole)]
        table = Table(f"Growth on `{shape}`", "Command", *sizes, "Times as long", "Times the memory")
        # Open visits finish, so one capture is only about ten times the other.
        correction = TIMES * tenth.packets / whole.packets
        for name in filter(bench.wants, COMMANDS):
            result = attempt(bench, name, [tenth, whole], ROUNDS)
            if isinstance(result, str):
                table.row(label(name), "", "", result, "")
                continue
            less, more = result
            table.row(label(name), less, more, flagged(more.seconds / less.seconds * correction), f"{more.megabytes / less.megabytes:.1f}")


def repeat(capture: Path, times: int, out: Path) -> None:
    """Writes `capture` again and again, later each time and from other client ports, so that every flow is new."""
    data = bytearray(capture.read_bytes())
    starts, at = [], FILE_HEADER_BYTES
    while at < len(data):
        starts.append(at)
        at += RECORD_HEADER_BYTES + struct.unpack_from("<I", data, at + LENGTH_AT)[0]
    with out.open("wb") as file:
        file.write(data[:FILE_HEADER_BYTES])
        for _ in range(times):
            file.write(memoryview(data)[FILE_HEADER_BYTES:])
            for at in starts:
                struct.pack_into("<I", data, at, struct.unpack_from("<I", data, at)[0] + SECONDS_STEP)
                ports = struct.unpack_from("!HH", data, at + PORTS_AT)
                struct.pack_into("!HH", data, at + PORTS_AT, *(port + PORT_STEP * (port >= FIRST_CLIENT_PORT) for port in ports))
        # Or writing it back would slow the first runs.
        file.flush()
        os.fsync(file.fileno())


def print_tenfold(bench: Bench) -> None:
    table = Table("Ten times a large capture", "Shape", "Packets", "Text report", "Times as long", "As `--table flows`")
    for shape in bench.among(["web", "churn"]):
        capture = bench.large(shape)
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            repeated = Path(folder) / "tenfold.pcap"
            repeat(capture.path, TIMES, repeated)
            once, text = measure.in_turns([[bench.binary, "analyze", file] for file in (capture.path, repeated)], bench.rounds or TENFOLD_ROUNDS)
            flows = measure.run([bench.binary, "analyze", repeated, "--table", "flows"])
        table.row(f"`{shape}`", f"{capture.packets * TIMES:,}", text, flagged(text.seconds / once.seconds), flows)
