#!/usr/bin/env python3
"""Fill fuzz/corpus from the project's own captures, labs and filters.

    seed.py target/release/wirelab
"""

import gzip
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# One request and its response over cleartext HTTP/2, which no capture here has.
HTTP2 = (
    b"P\xfe\x00PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0\0\0\x06\x01\x05\0\0\0\x01\x82\x86\x84\x41\x01a"
    b"\xfe\x01\0\0\0\x04\0\0\0\0\0\0\0\x01\x01\x04\0\0\0\x01\x88\0\0\x02\0\x01\0\0\0\x01hi"
)


def save(target: str, name: str, data: bytes) -> None:
    folder = ROOT / "fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data)


def add_capture(binary: str, capture: Path, name: str) -> None:
    def packets(*flags: str) -> bytes:
        return subprocess.run([binary, "packets", capture, "-c", "40", *flags], capture_output=True).stdout

    short = ["-Y", "frame.cap_len < 700 or frame.number < 9", "-w", "-", "-F"]
    save("frames", name, packets(*short, "pcap"))
    save("file", name, packets(*short, "pcapng"))
    save("file", f"{name}.gz", gzip.compress(packets(*short, "pcap")))
    streams = defaultdict[str, bytes](bytes)
    columns = [word for field in ("tcp.stream", "tcp.srcport", "tcp.dstport", "tcp.payload") for word in ("-e", field)]
    for line in packets("-Y", "tcp.len > 0", "-T", "fields", *columns).decode().splitlines():
        stream, source, destination, payload = line.split("\t")
        streams[stream] = streams[stream] or (b"\x35" if "53" in (source, destination) else b"P")
        streams[stream] += bytes([0xFE, int(source) < int(destination)]) + bytes.fromhex(payload).replace(b"\xfe", b"\xfd")
    for stream, data in streams.items():
        save("stream", f"{name}-{stream}", data)


def main() -> None:
    binary = sys.argv[1]
    for capture in ROOT.glob("tests/cases/*/*.pcap*"):
        add_capture(binary, capture, capture.name)
    for recording in ROOT.glob("captures/labs/*.tar.gz"):
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(recording) as archive:
            archive.extractall(scratch, filter="data")
            for index, capture in enumerate(Path(scratch).rglob("client.pcapng")):
                add_capture(binary, capture, f"{recording.name}-{index}")
            for index, keys in enumerate(Path(scratch).rglob("keys.log")):
                save("settings", f"keys-{recording.name}-{index}", keys.read_bytes())
    save("stream", "http2", HTTP2)
    for lab in ROOT.glob("labs/*.toml"):
        save("settings", lab.name, lab.read_bytes())
    save("settings", "link", b"delay=20ms,loss=2%,rate=10mbit")
    for index, text in enumerate(re.findall(r"`([^`]*[=.][^`]*)`", (ROOT / "docs/filters.md").read_text())):
        save("filter", str(index), text.encode())


if __name__ == "__main__":
    main()
