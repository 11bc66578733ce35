#!/usr/bin/env python3
"""Counts the packets that the UI drops at a steady rate, and those that `tcpdump -w` drops with the same buffer.

tcpreplay sends FILE over a veth pair in a network namespace made for the run.

    benches/live_ui.py target/release/wirelab target/load/web.pcap
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from live_burst import enter_namespace
from ui import Ui

BUFFER_KIB = 65_536


def figure(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    return int(found[1].replace(",", "")) if found else sys.exit(f"no `{pattern}` in:\n{text}")


def make_link() -> None:
    # Or the kernel would add router solicitations to the count.
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
    for command in ("add out type veth peer name in", "set out up", "set in up"):
        subprocess.run(["ip", "link", *command.split()], check=True)


def replay(args: argparse.Namespace, meanwhile: Callable[[], None]) -> str:
    """Gives the table's cells for what was sent."""
    command = ["tcpreplay", "--preload-pcap", f"--pps={args.rate}", f"--loop={args.loops}", "--unique-ip", "-i", "out", args.file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as sender:
        while sender.poll() is None:
            meanwhile()
            time.sleep(0.05)
        summary = sender.communicate()[0]
    time.sleep(2)
    sent, rate = figure(r"Successful packets: +(\d+)", summary), figure(r"(\d+)\.\d+ pps", summary)
    return f"{sent:,} at {rate:,} a second"


def with_ui(args: argparse.Namespace) -> str:
    ui = Ui([args.binary, "-i", "in", "-B", f"{BUFFER_KIB}KiB"], 160, 48)
    ui.settle()
    sent = replay(args, ui.drain)
    screen, peak = ui.settle(), ui.peak_bytes()
    ui.quit()
    kept, dropped = figure(r"([\d,]+) +packets", screen), figure(r"([\d,]+) +dropped", screen)
    kept += figure(r"oldest +([\d,]+)", screen) if "oldest" in screen else 0
    return f"| wirelab's UI, in {peak / 1e6:.0f} MB | {sent} | {kept:,} | {dropped:,} |"


def with_tcpdump(args: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = ["tcpdump", "-n", "-Z", "root", "-i", "in", "-B", str(BUFFER_KIB), "-w", f"{folder}/all.pcap"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tcpdump:
            time.sleep(1)
            sent = replay(args, lambda: None)
            tcpdump.send_signal(signal.SIGINT)
            summary = tcpdump.communicate()[1]
    kept, dropped = figure(r"(\d+) packets? captured", summary), figure(r"(\d+) packets? dropped by kernel", summary)
    return f"| `tcpdump -w` | {sent} | {kept:,} | {dropped:,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("file")
    parser.add_argument("--rate", type=int, default=200_000, help="packets a second")
    parser.add_argument("--loops", type=int, default=4, help="times that FILE is sent, from other addresses each time")
    args = parser.parse_args()
    enter_namespace()
    make_link()
    print("| Receiver | Sent | Captured | Dropped |\n| --- | --- | --- | --- |")
    for receive in (with_ui, with_tcpdump):
        print(receive(args), flush=True)


if __name__ == "__main__":
    main()
