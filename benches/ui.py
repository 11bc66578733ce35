#!/usr/bin/env python3
"""Measures the terminal UI on a large capture: first rows, key presses and memory.

It runs the binary on a pseudo-terminal. With --repeat, FILE (little-endian pcap) is first cut to a small
snap length and laid end to end that many times, in a temporary folder.

    benches/ui.py target/release/wirelab web.pcap --repeat 10
"""

import argparse
import contextlib
import fcntl
import os
import pty
import re
import select
import statistics
import struct
import sys
import tempfile
import termios
import time
from pathlib import Path

RECORD = struct.Struct("<IIII")
SNAP_LEN = 128
STARTS = 9
# Every draw ends by hiding the cursor, or by showing and placing it.
END_OF_DRAW = re.compile(rb"\x1b\[\?25[lh]")
ESCAPE = re.compile(rb"\x1b\[[?\d;]*[a-zA-Z]")
REDRAW, PAGE_DOWN = b"\x0c", b"\x1b[6~"
WORK = re.compile(r"Reading|Filtering|Sorting|Charting|Following|Searching")
VIEWS: list[tuple[str, bytes, list[bytes]]] = [
    ("packets", b"1", [b"j", PAGE_DOWN, b"G", b"k", b"g"]),
    ("overview", b"2", [b"l", b"+", b"l", b"-"]),
    ("flows", b"4", [b"j", PAGE_DOWN, b"o", b"G"]),
    ("HTTP", b"6", [b"j", PAGE_DOWN, b"o", b"G"]),
    ("ladder", b"f", [b"j", PAGE_DOWN, b"g"]),
    ("chart", b"\t", [b"l", b"+", b"l", b"-"]),
    ("filtered", b"1/tcp.len > 0\r", [b"j", PAGE_DOWN, b"G", b"k", b"g"]),
]


def repeat(source: Path, times: int, target: Path) -> None:
    records: list[tuple[int, bytes]] = []
    with source.open("rb") as file:
        header = file.read(24)
        while head := file.read(RECORD.size):
            secs, fraction, captured, wire = RECORD.unpack(head)
            data = file.read(captured)[:SNAP_LEN]
            records.append((secs, RECORD.pack(secs, fraction, len(data), wire)[4:] + data))
    shift = records[-1][0] - records[0][0] + 60
    with target.open("wb") as file:
        file.write(header)
        for copy in range(times):
            file.writelines((secs + copy * shift).to_bytes(4, "little") + rest for secs, rest in records)


class Ui:
    def __init__(self, command: list[str], columns: int, rows: int) -> None:
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
            os.execve(command[0], command, {**os.environ, "TERM": "xterm-256color"})

    def next_draw(self) -> str:
        """The text of the next draw that changes anything."""
        output = b""
        while not (END_OF_DRAW.search(output[-16:]) and ESCAPE.sub(b"", output)):
            if not select.select([self.terminal], [], [], 30)[0]:
                sys.exit("the UI drew nothing for 30 s")
            output += os.read(self.terminal, 1 << 16)
        return ESCAPE.sub(b" ", output).decode(errors="replace")

    def drain(self) -> None:
        while select.select([self.terminal], [], [], 0.005)[0]:
            os.read(self.terminal, 1 << 16)

    def press(self, key: bytes) -> float:
        """Milliseconds from `key` to the end of the next draw."""
        self.drain()
        started, output = time.perf_counter(), b""
        os.write(self.terminal, key)
        while not END_OF_DRAW.search(output):
            output += os.read(self.terminal, 1 << 16)
        return (time.perf_counter() - started) * 1e3

    def settle(self) -> str:
        """The whole screen, once it shows no work in progress."""
        while True:
            time.sleep(0.2)
            self.drain()
            os.write(self.terminal, REDRAW)
            screen = self.next_draw()
            if "Overview" in screen and "quit" in screen and not WORK.search(screen):
                return screen

    def quit(self) -> None:
        os.write(self.terminal, b"q")
        while os.waitpid(self.pid, os.WNOHANG)[0] == 0:
            # Reading fails once the other end has closed.
            with contextlib.suppress(OSError):
                self.drain()
        os.close(self.terminal)

    def peak_bytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def measure(binary: str, capture: Path, columns: int, rows: int) -> None:
    waits: list[float] = []
    for _ in range(STARTS):
        started = time.perf_counter()
        ui = Ui([binary, str(capture)], columns, rows)
        while "Destination" not in ui.next_draw():
            pass
        waits.append((time.perf_counter() - started) * 1e3)
        ui.quit()
    print(f"first rows           {statistics.median(waits):6.1f} ms median, {max(waits):.1f} ms most")
    started, ui = time.perf_counter(), Ui([binary, str(capture)], columns, rows)
    ui.next_draw()

    def keys(name: str, presses: list[bytes]) -> None:
        times = sorted(ui.press(key) for _ in range(20) for key in presses)
        median, high = statistics.median(times), times[len(times) * 95 // 100]
        print(f"keys, {name:14} {median:6.1f} ms median, {high:.1f} ms 95%, {times[-1]:.1f} ms most")

    def memory(when: str) -> None:
        print(f"peak memory {when}: {ui.peak_bytes() / 1e6:.0f} MB, {ui.peak_bytes() / packets:.1f} B a packet")

    keys("while reading", [b"j", PAGE_DOWN, b"k"])
    packets = int(re.findall(r"([\d,]+) +packets", ui.settle())[0].replace(",", ""))
    print(f"read {packets:,} packets in {time.perf_counter() - started:.1f} s")
    memory("once read")
    for name, way_there, presses in VIEWS:
        began = time.perf_counter()
        ui.press(way_there)
        ui.settle()
        if name == "filtered":
            print(f"filtered in {time.perf_counter() - began:.1f} s")
        keys(name, presses)
    memory("after every view")
    ui.quit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("file", type=Path)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--size", default="160x48", help="columns x rows")
    args = parser.parse_args()
    columns, rows = map(int, args.size.split("x"))
    with tempfile.TemporaryDirectory() as folder:
        capture = args.file
        if args.repeat > 1:
            capture = Path(folder) / "repeated.pcap"
            repeat(args.file, args.repeat, capture)
        measure(args.binary, capture, columns, rows)


if __name__ == "__main__":
    main()
