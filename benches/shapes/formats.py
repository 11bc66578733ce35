"""File formats other than plain pcap."""

import struct
import subprocess
from typing import IO

from make_load import EPOCH, Frames, write_pcap

SECTION, INTERFACE, PACKET = 0x0A0D0D0A, 1, 6
BYTE_ORDER, ETHERNET = 0x1A2B3C4D, 1


def block(kind: int, body: bytes) -> bytes:
    padding = bytes(-len(body) % 4)
    length = struct.pack("<I", 12 + len(body) + len(padding))
    return b"".join([struct.pack("<I", kind), length, body, padding, length])


def write_pcapng(out: IO[bytes], frames: Frames) -> None:
    out.write(block(SECTION, struct.pack("<IHHq", BYTE_ORDER, 1, 0, -1)) + block(INTERFACE, struct.pack("<HHI", ETHERNET, 0, 65535)))
    for time, data in frames:
        high, low = divmod(EPOCH * 1_000_000 + round(time * 1e6), 1 << 32)
        out.write(block(PACKET, struct.pack("<5I", 0, high, low, len(data), len(data)) + data))


def write_zstd(out: IO[bytes], frames: Frames) -> None:
    with subprocess.Popen(["zstd", "-q", "-c"], stdin=subprocess.PIPE, stdout=out) as child:
        assert child.stdin
        write_pcap(child.stdin, frames)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
