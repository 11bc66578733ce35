#!/usr/bin/env python3
"""Fill fuzz/corpus from the project's own captures, labs and filters.

    seed.py target/release/wirelab

Seeds are kept small: a run's time follows its input's size, and a mutation seldom hits the right byte of a large one.
src/fuzzing says what each target's input means.
"""

import gzip
import hashlib
import re
import struct
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import written

ROOT = Path(__file__).resolve().parent.parent
PCAP_HEADER_LEN = 24
RECORD_HEADER_LEN = 16
# A frame this long or longer is cut to about the length of its headers.
LARGE_FRAME_LEN = 400
HEADERS_LEN = 72
# The first byte of an input to `stream` is the server's port. From 128 on, the writes are encrypted as TLS records.
HTTP_PORT = bytes([80])
TLS_PORT = b"\xbb"
# On these two, 0xfd stands for the 0xfe that MySQL needs.
MYSQL_PORTS = [bytes([33]), bytes([233])]

# The flags and the data of one write to a connection.
Write = tuple[int, bytes]


def save(target: str, data: bytes) -> None:
    folder = ROOT / "fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def join_writes(writes: Iterable[Write]) -> bytes:
    """An input to `stream` or `quic`. 0xfe separates writes, so it cannot occur in their data."""
    return b"".join(bytes([0xFE, flags]) + data.replace(b"\xfe", b"\xfd") for flags, data in writes)


def pcap_record(time: bytes, frame: bytes, wire_len: int) -> bytes:
    return time + struct.pack("<II", len(frame), wire_len) + frame


def short_records(pcap: bytes) -> list[bytes]:
    """The records of a pcap file, in which a large frame keeps only its headers."""
    records = []
    offset = PCAP_HEADER_LEN
    while offset < len(pcap):
        time, captured_len, wire_len = struct.unpack_from("<8sII", pcap, offset)
        offset += RECORD_HEADER_LEN
        kept_len = captured_len if captured_len < LARGE_FRAME_LEN else HEADERS_LEN
        records.append(pcap_record(time, pcap[offset : offset + kept_len], wire_len))
        offset += captured_len
    return records


def add_capture(binary: str, capture: Path) -> None:
    """Saves seeds made from a capture's first frames, and from its first TCP streams."""

    def packets(count: int, *flags: str) -> bytes:
        command = [binary, "packets", str(capture), "-c", str(count), *flags]
        return subprocess.run(command, capture_output=True, check=False).stdout

    pcap = packets(40, "-w", "-", "-F", "pcap")
    header = pcap[:PCAP_HEADER_LEN]
    frames = short_records(pcap)
    for window in (frames[:2], frames[3:5], frames[:12], frames):
        save("frames", header + b"".join(window))
    save("file", header + b"".join(frames[:12]))
    save("file", gzip.compress(header + b"".join(frames[:2]), mtime=0))
    save("file", packets(3, "-w", "-", "-F", "pcapng"))

    streams = defaultdict[tuple[str, int], list[Write]](list)
    columns = [word for field in ("stream", "srcport", "dstport", "payload") for word in ("-e", f"tcp.{field}")]
    for line in packets(40, "-Y", "tcp.len > 0", "-T", "fields", "-E", "occurrence=l", *columns).decode().splitlines():
        stream, source, destination, payload = line.split("\t")
        port = 53 if "53" in (source, destination) else 80
        sender = written.SERVER if int(source) < int(destination) else written.CLIENT
        streams[stream, port].append((sender, bytes.fromhex(payload)))
    for (_, port), writes in list(streams.items())[:2]:
        if any(data.startswith((b"\x16\x03", b"HTTP/")) for _, data in writes) or port == 53:
            seed = join_writes(writes)[: 2000 if writes[0][1].startswith(b"\x16") else 600]
            save("stream", bytes([port]) + seed)
            save("stream", TLS_PORT + seed)


def add_written() -> None:
    """Saves the seeds that are written out in written.py."""
    for link, frames in written.FRAMES:
        header = struct.pack("<IHHIIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, link)
        pcap = header + b"".join(pcap_record(bytes(8), frame, len(frame)) for frame in frames)
        save("frames", pcap)
        save("file", pcap)
    for data in written.FILES:
        save("file", data)
    for writes in written.STREAMS:
        save("stream", HTTP_PORT + join_writes(writes))
        save("stream", TLS_PORT + join_writes(writes))
        if any(b"\xfe" in data for _, data in writes):
            for port in MYSQL_PORTS:
                save("stream", port + join_writes(writes))
    for writes in written.QUIC:
        save("quic", join_writes(writes))
    for data in written.SETTINGS:
        save("settings", data)


def main() -> None:
    binary = sys.argv[1]
    for capture in ROOT.glob("tests/cases/*/*.pcap*"):
        add_capture(binary, capture)
    for recording in ROOT.glob("captures/labs/*.tar.gz"):
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(recording) as archive:
            archive.extractall(scratch, filter="data")
            for capture in Path(scratch).rglob("client.pcapng"):
                add_capture(binary, capture)
            for keys in Path(scratch).rglob("keys.log"):
                save("settings", keys.read_bytes()[:400])
    add_written()
    for lab in ROOT.glob("labs/*.toml"):
        # Without most of its prose.
        save("settings", re.sub(rb"(?s)('''|\"\"\")(.*?)(\n\n.*?)?\1", rb"\1\2\1", lab.read_bytes()))
    for saved_input in ROOT.glob("fuzz/inputs/*/*"):
        save(saved_input.parent.name, saved_input.read_bytes())
    for text in re.findall(r"`([^`\n]*[=.][^`\n]*)`", (ROOT / "docs/filters.md").read_text()):
        save("filter", text.encode())


if __name__ == "__main__":
    main()
