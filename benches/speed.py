#!/usr/bin/env python3
"""Time wirelab beside its peers on generated captures of a million packets, with a warm cache.

    speed.py target/release/wirelab FOLDER

The captures are kept in FOLDER and reused. It first checks that wirelab's counts equal the generator's.
"""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import measure

ROUNDS = 7
# For what takes many seconds.
SLOW_ROUNDS = 3
RETRANSMISSIONS = ["-Y", "tcp.analysis.retransmission", "-T", "fields", "-e", "frame.number"]


def generate(folder: Path, profile: str) -> tuple[Path, dict[str, int]]:
    capture, facts = folder / f"{profile}.pcap", folder / f"{profile}.json"
    if not facts.exists():
        print(f"Generating {capture}", flush=True)
        command = [sys.executable, Path(__file__).with_name("make_load.py"), capture, "--profile", profile]
        facts.write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return capture, json.loads(facts.read_text())


def check_counts(binary: str, capture: Path, facts: dict[str, int]) -> None:
    """The report has an item on each line, so it is counted without holding it in memory."""
    ours = dict.fromkeys(["tcp_flows", "udp_flows", "dns", "http", "tls", "lost_segments"], 0)
    with subprocess.Popen([binary, "analyze", "--json", capture], stdout=subprocess.PIPE, text=True) as child:
        key = ""
        for line in child.stdout or []:
            if line.startswith('"capture"'):
                totals = json.loads(line.split(":", 1)[1].rstrip(",\n"))
                ours.update(packets=totals["packets"], bytes=totals["bytes"])
            elif line.startswith('"'):
                key = line.split('"')[1]
            elif key == "flows":
                flow = json.loads(line.rstrip("],\n"))
                ours[f"{flow['protocol']}_flows"] += 1
                ours["lost_segments"] += flow["server_to_client"]["lost_segments"] or 0
            elif key in ours:
                ours[key] += 1
    if wrong := {name: (count, facts.get(name, 0)) for name, count in ours.items() if count != facts.get(name, 0)}:
        sys.exit(f"{capture.name}: counts differ from the generator's (ours, theirs): {wrong}")


def repeat(capture: Path, times: int, out: Path) -> None:
    """Writes `capture` again and again, later each time and from other client ports, so that every flow is new."""
    data = bytearray(capture.read_bytes())
    starts, at = [], 24
    while at < len(data):
        starts.append(at)
        at += 16 + struct.unpack_from("<I", data, at + 8)[0]
    with open(out, "wb") as file:
        file.write(data[:24])
        for _ in range(times):
            file.write(memoryview(data)[24:])
            for at in starts:
                struct.pack_into("<I", data, at, struct.unpack_from("<I", data, at)[0] + 200)
                ports = struct.unpack_from("!HH", data, at + 50)
                struct.pack_into("!HH", data, at + 50, *(port + 1000 * (port >= 10000) for port in ports))


def tenfold(binary: str, capture: Path) -> None:
    large = capture.with_suffix(".tenfold.pcap")
    # In a process of its own, since a child's peak memory starts from its parent's.
    if not (child := os.fork()):
        repeat(capture, 10, large)
        os._exit(0)
    os.waitpid(child, 0)
    try:
        os.sync()
        once, text = measure.in_turns([[binary, "analyze", file] for file in (capture, large)], ROUNDS)
        table = measure.run([binary, "analyze", large, "--table", "flows"])
    finally:
        large.unlink()
    growth = text.seconds / once.seconds
    print(f"| Ten times `{capture.stem}` | {text.seconds:.2f} s, {text.megabytes:.0f} MB; as a table {table.megabytes:.0f} MB | | {growth:.1f} times as long |")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    binary, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    (web, web_facts), (churn, churn_facts) = generate(folder, "web"), generate(folder, "churn")
    check_counts(binary, web, web_facts)
    check_counts(binary, churn, churn_facts)
    print("Counts equal the generator's.\n\n| Work | wirelab | Peer | Ratio |\n| --- | --- | --- | --- |")

    def row(work: str, ours: list[str | Path], peer: list[str | Path], rounds: int = ROUNDS) -> None:
        theirs, own = measure.in_turns([peer, [binary, *ours]], rounds)
        ratio = theirs.seconds / own.seconds
        print(f"| {work} | {own.seconds:.2f} s, {own.megabytes:.0f} MB | {peer[0]} {theirs.seconds:.2f} s, {theirs.megabytes:.0f} MB | {ratio:.1f} |", flush=True)

    for capture in (web, churn):
        row(f"`analyze --json`, `{capture.stem}`", ["analyze", "--json", capture], ["tcptrace", "-n", "-l", "-r", capture])
        row(f"Text report against only reading, `{capture.stem}`", ["analyze", capture], ["tcpdump", "-n", "-r", capture, "tcp port 1"])
    row("Frames that are retransmissions, `web`", ["packets", web, *RETRANSMISSIONS], ["tshark", "-n", "-r", web, *RETRANSMISSIONS], SLOW_ROUNDS)
    row("A line per frame, `web`", ["packets", web], ["tcpdump", "-n", "-r", web])
    for capture in (web, churn):
        tenfold(binary, capture)


if __name__ == "__main__":
    main()
