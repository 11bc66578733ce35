#!/usr/bin/env python3
"""Measures the memory of `analyze --every` and of the UI over a day of capture time.

It makes about an hour of short visits, and sends that through a pipe again and again with later times.

    benches/long_watch.py target/release/wirelab
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ui import Ui

RECORD = struct.Struct("<IIII")
FILE_HEADER_LEN = 24
HOUR_S = 3600
REPORTED_HOURS = (1, 6, 12, 18, 24)
VISITS_A_SECOND = 10
PACKETS_A_VISIT = 11
PACKETS_A_WRITE = 2000


class Hour:
    """The records of a pcap file's first hour."""

    def __init__(self, path: Path) -> None:
        self.records: list[tuple[int, bytes]] = []
        with path.open("rb") as file:
            self.header = file.read(FILE_HEADER_LEN)
            while head := file.read(RECORD.size):
                secs, _, captured, _ = RECORD.unpack(head)
                if self.records and secs >= self.records[0][0] + HOUR_S:
                    break
                self.records.append((secs, head[4:] + file.read(captured)))

    def send_for_a_day(self, pipe_path: Path, pid: int, meanwhile: Callable[[], None]) -> list[str]:
        """Gives the resident memory of the reader `pid` after each of the reported hours."""
        sizes: list[str] = []
        with pipe_path.open("wb") as pipe:
            pipe.write(self.header)
            for hour in range(max(REPORTED_HOURS)):
                for first in range(0, len(self.records), PACKETS_A_WRITE):
                    part = self.records[first : first + PACKETS_A_WRITE]
                    pipe.writelines((secs + hour * HOUR_S).to_bytes(4, "little") + rest for secs, rest in part)
                    meanwhile()
                if hour + 1 in REPORTED_HOURS:
                    pipe.flush()
                    time.sleep(1)
                    sizes.append(f"{resident_bytes(pid) / 1e6:.0f} MB")
        return sizes


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) * 1024


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    binary: str = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as folder:
        capture, pipe = Path(folder) / "hour.pcap", Path(folder) / "pipe"
        generator = [sys.executable, str(Path(__file__).with_name("make_load.py")), str(capture), "--profile", "churn"]
        size = ["--rate", str(VISITS_A_SECOND), "--packets", str(VISITS_A_SECOND * PACKETS_A_VISIT * HOUR_S)]
        subprocess.run(generator + size, check=True, stdout=subprocess.DEVNULL)
        hour = Hour(capture)
        os.mkfifo(pipe)

        print_row(f"{len(hour.records):,} packets an hour", *(f"{hours} h" for hours in REPORTED_HOURS))
        print_row(*["---"] * (1 + len(REPORTED_HOURS)))
        with subprocess.Popen([binary, "analyze", pipe, "--every", "5s"], stdout=subprocess.DEVNULL) as lines:
            print_row("`analyze --every 5s`", *hour.send_for_a_day(pipe, lines.pid, lambda: None))
        ui = Ui([binary, str(pipe)], 80, 24)
        print_row("The UI, on Now", *hour.send_for_a_day(pipe, ui.pid, ui.drain))
        ui.quit()


if __name__ == "__main__":
    main()
