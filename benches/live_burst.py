#!/usr/bin/env python3
"""Checks that `wirelab capture` records a burst of small packets without a drop.

The burst stays on the loopback of a network namespace made for the run.

    benches/live_burst.py target/release/wirelab
"""

import argparse
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAYLOAD = struct.Struct("!14xI")
PCAP_HEADER_BYTES = 24
RECORD_HEADER = struct.Struct("<8xI4x")


def enter_namespace() -> None:
    """Starts this script again on a private network, unless that is where it runs."""
    here = os.readlink("/proc/self/ns/net")
    if os.environ.setdefault("WIRELAB_OUTER_NAMESPACE", here) == here:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def send_burst(count: int) -> float:
    """Sends numbered datagrams as fast as it can, and returns the seconds taken."""
    payloads = [PAYLOAD.pack(number) for number in range(count)]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        # Sending to itself, it draws no ICMP errors.
        sender.bind(("127.0.0.1", 0))
        sender.connect(sender.getsockname())
        start = time.perf_counter()
        for payload in payloads:
            sender.send(payload)
        return time.perf_counter() - start


def recorded_numbers(capture: bytes) -> list[int]:
    numbers, end = [], PCAP_HEADER_BYTES
    while end < len(capture):
        end += RECORD_HEADER.size + RECORD_HEADER.unpack_from(capture, end)[0]
        numbers.append(PAYLOAD.unpack_from(capture, end - PAYLOAD.size)[0])
    return numbers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--packets", type=int, default=200_000)
    args = parser.parse_args()
    enter_namespace()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "burst.pcap")
        command = [args.binary.resolve(), "capture", "-i", "lo", "-w", path, "--duration", "2m"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as capture:
            assert capture.stderr
            if not (greeting := capture.stderr.readline()).startswith("Capturing"):
                sys.exit(greeting)
            seconds = send_burst(args.packets)
            capture.send_signal(signal.SIGINT)
            print(capture.stderr.read(), end="")
        numbers = recorded_numbers(path.read_bytes())
    print(f"sent {args.packets:,} packets at {args.packets / seconds:,.0f} a second; the file has {len(numbers):,}")
    is_whole = capture.returncode == 0 and sorted(numbers) == list(range(args.packets))
    print("ok: each packet was recorded once" if is_whole else "FAILED: the file differs from the burst")
    return 0 if is_whole else 1


if __name__ == "__main__":
    sys.exit(main())
