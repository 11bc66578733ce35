"""Reads the lab's captures and writes changed copies of them. It shares no code with the analysis."""

import struct
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path

NANOSECONDS_PER_SECOND = 1_000_000_000

# Where things lie in a frame. The lab's frames have no VLAN tags, IP options or extension headers.
ETHERTYPE_AT = 12
IP_AT = 14
IPV4_LENGTH_AT = IP_AT + 2
IPV4_ID_AT = IP_AT + 4
IPV4_TTL_AT = IP_AT + 8
IPV4_PROTOCOL_AT = IP_AT + 9
IPV4_CHECKSUM_AT = IP_AT + 10
IPV4_SOURCE_AT = IP_AT + 12
IPV6_LENGTH_AT = IP_AT + 4
IPV6_NEXT_HEADER_AT = IP_AT + 6
IPV6_HOP_LIMIT_AT = IP_AT + 7
IPV6_SOURCE_AT = IP_AT + 8
IPV4_HEADER_LENGTH = 20
IPV6_HEADER_LENGTH = 40
TCP_FLAGS_OFFSET = 13
TCP_OPTIONS_OFFSET = 20

ETHERTYPE_IPV4 = 0x0800
ETHERTYPE_IPV6 = 0x86DD
PROTOCOL_TCP = 6
CLIENT_ADDRESSES = [ip_address("192.0.2.1"), ip_address("2001:db8::1")]

FIN = 0x01
SYN = 0x02
PSH = 0x08
ACK = 0x10
SEQUENCE_SPACE = 1 << 32

ENHANCED_PACKET_BLOCK = 6
PCAP_NANOSECOND_MAGIC = 0xA1B23C4D
LINKTYPE_ETHERNET = 1


@dataclass(frozen=True)
class Frame:
    """One TCP segment as a capture holds it. `data` stops at the snap length."""

    time_ns: int
    wire_length: int
    data: bytes

    def number(self, at: int, length: int) -> int:
        return int.from_bytes(self.data[at : at + length], "big")

    @cached_property
    def is_ipv6(self) -> bool:
        return self.number(ETHERTYPE_AT, 2) == ETHERTYPE_IPV6

    @property
    def is_tcp(self) -> bool:
        if self.is_ipv6:
            return self.data[IPV6_NEXT_HEADER_AT] == PROTOCOL_TCP
        return self.number(ETHERTYPE_AT, 2) == ETHERTYPE_IPV4 and self.data[IPV4_PROTOCOL_AT] == PROTOCOL_TCP

    @cached_property
    def direction(self) -> str:
        if self.is_ipv6:
            source = ip_address(self.data[IPV6_SOURCE_AT : IPV6_SOURCE_AT + 16])
        else:
            source = ip_address(self.data[IPV4_SOURCE_AT : IPV4_SOURCE_AT + 4])
        return "up" if source in CLIENT_ADDRESSES else "down"

    @property
    def ip_id(self) -> int | None:
        return None if self.is_ipv6 else self.number(IPV4_ID_AT, 2)

    @property
    def tcp_at(self) -> int:
        return IP_AT + (IPV6_HEADER_LENGTH if self.is_ipv6 else IPV4_HEADER_LENGTH)

    @property
    def seq(self) -> int:
        return self.number(self.tcp_at + 4, 4)

    @property
    def ack(self) -> int:
        return self.number(self.tcp_at + 8, 4)

    @property
    def flags(self) -> int:
        return self.data[self.tcp_at + TCP_FLAGS_OFFSET]

    @cached_property
    def payload_at(self) -> int:
        data_offset = self.data[self.tcp_at + 12] >> 4
        return self.tcp_at + 4 * data_offset

    @property
    def options(self) -> bytes:
        return self.data[self.tcp_at + TCP_OPTIONS_OFFSET : self.payload_at]

    @property
    def payload_length(self) -> int:
        return self.wire_length - self.payload_at


def put_16_bits(data: bytearray, at: int, value: int) -> None:
    data[at : at + 2] = value.to_bytes(2, "big")


def renew_ipv4_checksum(data: bytearray) -> None:
    """RFC 1071's sum over the IPv4 header."""
    put_16_bits(data, IPV4_CHECKSUM_AT, 0)
    total = sum(struct.unpack_from("!10H", data, IP_AT))
    while total > 0xFFFF:
        total = (total & 0xFFFF) + (total >> 16)
    put_16_bits(data, IPV4_CHECKSUM_AT, total ^ 0xFFFF)


def read_pcapng(path: Path) -> list[Frame]:
    """The TCP frames of a file as wirelab writes it: little-endian, Ethernet, with times in nanoseconds."""
    content = path.read_bytes()

    def word(at: int) -> int:
        return int.from_bytes(content[at : at + 4], "little")

    frames = []
    block_at = 0
    while block_at < len(content):
        block_type = word(block_at)
        block_length = word(block_at + 4)
        if block_type == ENHANCED_PACKET_BLOCK:
            time_ns = word(block_at + 12) << 32 | word(block_at + 16)
            captured_length = word(block_at + 20)
            wire_length = word(block_at + 24)
            data_at = block_at + 28
            frames.append(Frame(time_ns, wire_length, content[data_at : data_at + captured_length]))
        block_at += block_length
    return [frame for frame in frames if frame.is_tcp]


def write_pcap(path: Path, frames: list[Frame]) -> None:
    snap_length = max(len(frame.data) for frame in frames)
    with path.open("wb") as file:
        # The format's version is 2.4, and the two fields after it are unused.
        file.write(struct.pack("<IHHIIII", PCAP_NANOSECOND_MAGIC, 2, 4, 0, 0, snap_length, LINKTYPE_ETHERNET))
        for frame in frames:
            seconds = frame.time_ns // NANOSECONDS_PER_SECOND
            nanoseconds = frame.time_ns % NANOSECONDS_PER_SECOND
            file.write(struct.pack("<IIII", seconds, nanoseconds, len(frame.data), frame.wire_length))
            file.write(frame.data)
