"""Fuzzing seeds, written byte by byte, for the protocols and file features that none of the project's captures holds."""

import struct
import zlib

CLIENT, SERVER = 0, 1
# The flags of a write, as in src/fuzzing/conversations.rs.
RAW, HANDSHAKE, ALERT = 16, 32, 64


def with_length(width: int, data: bytes) -> bytes:
    """`data` after its length, which takes `width` bytes."""
    return len(data).to_bytes(width, "big") + data


def ipv4(protocol: int, payload: bytes, fragment: int = 0) -> bytes:
    return struct.pack("!HHHHBBHII", 0x4500, 20 + len(payload), 1, fragment, 64, protocol, 0, 0xC0000201, 0xC0000202) + payload


def ipv6(protocol: int, payload: bytes) -> bytes:
    return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + b"\x20" * 16 + b"\x21" * 16 + payload


def udp(port: int, payload: bytes) -> bytes:
    return struct.pack("!HHHH", 68, port, 8 + len(payload), 0) + payload


def dns_response(kind: int, data: bytes) -> bytes:
    return b"\0\x01\x81\x80\0\x01\0\x01\0\0\0\0\x01a\0\0\x01\0\x01\xc0\x0c" + struct.pack("!HHI", kind, 1, 60) + with_length(2, data)


QUERY = udp(53, b"\0\x01\x01\0\0\x01\0\0\0\0\0\0\x01a\0\0\x01\0\x01")
PACKET = ipv4(17, QUERY)
MAC_ADDRESSES = b"\x02\0\0\0\0\x02\x02\0\0\0\0\x01"
ETHERNET = MAC_ADDRESSES + b"\x08\0" + PACKET
SNAP = b"\xaa\xaa\x03\0\0\0\x08\0" + PACKET
WLAN = b"\x88\x01" + bytes(24) + SNAP
SUBFRAME = MAC_ADDRESSES + with_length(2, SNAP)
A_MSDU = b"\x88\x02" + bytes(22) + b"\x80\0" + SUBFRAME + bytes(-len(SUBFRAME) % 4) + SUBFRAME
# The duration, the addresses and the sequence number of a frame from an access point.
TO_STATION = bytes(2) + MAC_ADDRESSES + MAC_ADDRESSES[6:] + bytes(2)
BEACON = b"\x80\0" + TO_STATION + bytes(12) + b"\0\x01a\x01\x01\x82\x03\x01\x06\x30\x0c\x01\0\0\x0f\xac\x04\x01\0\0\x0f\xac\x04"
EAPOL = b"\x08\x02" + TO_STATION + b"\xaa\xaa\x03\0\0\0\x88\x8e\x02"
JOINING = [
    b"\xb0\0" + TO_STATION + b"\x03\0\x02\0\x01\0", b"\x10\0" + TO_STATION + b"\x01\0\x1e\0\x01\xc0",
    EAPOL + b"\0" + with_length(2, b"\x01\x01\0\x05\x19"), EAPOL + b"\x03" + with_length(2, b"\x02\x01\x0a" + b"\x01" * 90 + b"\0\x010"),
    b"\xc0\0" + TO_STATION + b"\x0f\0",
]  # fmt: skip
NFLOG = b"\x02\0\0\x05\x08\0\x01\0\x08\0\x01\0\x06\0\x0a\0a\0\0\0\x14\0\x03\0" + bytes(16) + struct.pack("<HH", 4 + len(PACKET), 9) + PACKET
PKTAP = struct.pack("<III24sI12xI20s32x", 108, 1, 1, b"en0", 2, 7, b"dig") + ETHERNET
PKTAP_V2 = struct.pack("<B2xBBxH20xI4xI8s", 48, 40, 44, 12, 7, 0x80001, b"en0\0dig") + PACKET
GTP = b"\x36\xff" + struct.pack("!HI", 8 + len(PACKET), 7) + b"\0\x01\0\x85\x01\x10\x09\0" + PACKET
PPPOE = b"\x11\0\0\x01" + with_length(2, b"\0\x21" + PACKET)
DHCP = b"\x01\x01\x06\0" + bytes(232) + b"\x63\x82\x53\x63\x35\x01\x01\x0c\x01a\x37\x02\x01\x03\x33\x04\0\0\0\x09\x06\x04\x01\x02\x03\x04\xff"
# A type and its data: SOA, MX, TXT, SRV, OPT, HTTPS, CAA, NSEC, RRSIG and AAAA.
DNS_RECORDS = [
    (6, b"\xc0\x0c\xc0\x0c" + bytes(20)), (15, b"\0\x01\xc0\x0c"), (16, b"\x02hi"), (33, bytes(6) + b"\xc0\x0c"),
    (41, b"\0\x08\0\x07\0\x01\x18\0\xc0\0\x02"), (65, b"\0\x01\0\0\x01\0\x03\x02h2\0\x04\0\x04\x01\x02\x03\x04"),
    (257, b"\0\x05issuea"), (47, b"\xc0\x0c\0\x01\x40"), (46, bytes(18) + b"\x01a\0sig"), (28, bytes(16)),
]  # fmt: skip

# A link type and its frames.
FRAMES: list[tuple[int, list[bytes]]] = [
    (0, [b"\x02\0\0\0" + PACKET]),
    (1, [MAC_ADDRESSES + b"\x88\xa8\0\x01\x81\0\0\x07\x08\0" + PACKET, MAC_ADDRESSES + with_length(2, SNAP)]),
    (1, [MAC_ADDRESSES + b"\x88\x64" + PPPOE, MAC_ADDRESSES + b"\x88\x47\0\x01\0\x40\0\x02\x01\x40" + PACKET]),
    (1, [MAC_ADDRESSES + b"\x08\x06\0\x01\x08\0\x06\x04\0\x01" + bytes(range(20))]),
    (9, [b"\xff\x03\0\x21" + PACKET]),
    (51, [PPPOE]),
    (104, [b"\x0f\0\x08\0" + PACKET]),
    (105, [WLAN]),
    (105, [A_MSDU, BEACON]),
    (105, JOINING),
    (119, [b"\x44\0\0\0\x08\0\0\0" + WLAN]),
    (239, [NFLOG]),
    (258, [PKTAP, PKTAP_V2]),
    (101, [ipv4(17, udp(2152, GTP).replace(b"\0\x44", b"\x08\x68", 1))]),
    (113, [b"\0\0\x03\x04\0\x06" + bytes(8) + b"\x08\0" + PACKET]),
    (127, [b"\0\0\x09\0\x02\0\0\0\x10" + WLAN + b"FCS!"]),
    (192, [b"\0\0\x08\0\x69\0\0\0" + WLAN]),
    (276, [b"\x08\0\0\0\0\0\0\x02\xff\xfe\x04" + bytes(9) + PACKET]),
    (101, [ipv4(47, b"\x20\0\x08\0\0\0\0\x05" + PACKET), ipv4(47, b"\x10\0\x88\xbe\0\0\0\x01\x10\0\0\x01\0\0\0\0" + ETHERNET)]),
    (101, [ipv4(17, udp(4789, b"\x08\0\0\0\0\0\x07\0" + ETHERNET)), ipv4(17, udp(6081, b"\0\0\x65\x58\0\0\x07\0" + ETHERNET))]),
    (101, [ipv4(17, udp(67, DHCP))]),
    (101, [ipv4(17, QUERY[:16], 0x2000), ipv4(17, QUERY[16:], 2)]),
    (101, [ipv6(44, b"\x11\0\0\x01\0\0\0\x01" + QUERY[:16]), ipv6(44, b"\x11\0\0\x10\0\0\0\x01" + QUERY[16:])]),
    (101, [ipv6(0, b"\x2b\0\x01\x04\0\0\0\0\x33\0\x04\0\0\0\0\0\x11\x01" + bytes(10) + QUERY)]),
    (101, [ipv6(58, b"\x87" + bytes(23) + b"\x01\x01" + MAC_ADDRESSES[:6]), ipv6(58, b"\x02" + bytes(7) + ipv6(17, QUERY))]),
    (101, [ipv4(1, b"\x08\0\0\0\0\x01\0\x01"), ipv4(1, b"\x0b" + bytes(7) + PACKET)]),
    *[(101, [ipv4(17, udp(53, dns_response(kind, data)))]) for kind, data in DNS_RECORDS],
]


def pcapng(order: str) -> bytes:
    """A file with every kind of block that is read. `order` is struct's "<" or ">"."""

    def block(kind: int, fields: str, values: tuple[int | bytes, ...], *options: tuple[int, bytes]) -> bytes:
        body = struct.pack(order + fields, *values)
        body += b"".join(struct.pack(f"{order}HH", code, len(value)) + value + bytes(-len(value) % 4) for code, value in options)
        length = struct.pack(f"{order}I", len(body) + 12)
        return struct.pack(f"{order}I", kind) + length + body + length

    return b"".join([
        block(0x0A0D0D0A, "IHHq", (0x1A2B3C4D, 1, 0, -1), (1, b"note")),
        block(1, "HHI", (101, 0, 0), (2, b"eth0"), (9, b"\x09"), (13, b"\x04"), (14, bytes(8))),
        block(10, "II4s", (0x544C534B, 4, b"#key")),
        block(6, "IIIII48s", (0, 0, 1, 47, 47, PACKET), (1, b"note"), (2, b"\x80\0\0\x80")),
        block(2, "HHIIII48s", (0, 0, 0, 2, 47, 47, PACKET)),
        block(3, "I48s", (47, PACKET)),
        block(5, "III", (0, 0, 3), (5, bytes(range(8)))),
    ])  # fmt: skip


# The last is zstd with one raw block.
FILES = [pcapng("<"), pcapng(">"), b"\x28\xb5\x2f\xfd\0\0" + (len(pcapng("<")) << 3 | 1).to_bytes(3, "little") + pcapng("<")]


def h2_frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return with_length(3, payload)[:3] + struct.pack("!BBI", kind, flags, stream) + payload


def der(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return bytes([tag]) + (b"\x81" if len(content) > 127 else b"") + with_length(1, content)


def certificate() -> bytes:
    """The body of a TLS 1.3 Certificate message, with the least X.509 certificate that parses."""
    name = der(0x30, der(0x31, der(0x30, der(6, b"\x55\x04\x03"), der(12, b"a"))))
    algorithm = der(0x30, der(6, b"\x2b\x65\x70"))
    time = der(0x17, b"260101000000Z")
    names = der(0xA3, der(0x30, der(0x30, der(6, b"\x55\x1d\x11"), der(4, der(0x30, der(0x82, b"a.test"))))))
    key = der(0x30, algorithm, der(3, b"\0k"))
    signed = der(0x30, der(0xA0, der(2, b"\x02")), der(2, b"\x01"), algorithm, name, der(0x30, time, time), name, key, names)
    return b"\0" + with_length(3, with_length(3, der(0x30, signed, algorithm, der(3, b"\0s"))) + b"\0\0")


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + h2_frame(4, 0, 0, b"\0\x01\0\0\x10\0")
# The host is in Huffman's code.
GET = b"\x82\x86\x84\x41\x81\x1f\x40\x01k\x01v"
ALPN = b"\0\x10" + with_length(2, with_length(2, b"\x02h2"))
SERVER_NAME = b"\0\0" + with_length(2, with_length(2, b"\0" + with_length(2, b"a.test")))
# The random is that of the targets' key log.
CLIENT_HELLO = b"\x01" + with_length(3, b"\x03\x03" + b"\x01" * 32 + b"\0\0\x02\x13\x01\x01\0" + with_length(2, SERVER_NAME + ALPN))
SERVER_HELLO = b"\x02" + with_length(3, b"\x03\x03" + bytes(32) + b"\0\x13\x01\0" + with_length(2, b"\0\x2b\0\x02\x03\x04"))
SERVER_FLIGHT = b"\x08" + with_length(3, with_length(2, ALPN)) + b"\x0b" + with_length(3, certificate())
COMPRESSED_CERTIFICATE = b"\x19" + with_length(3, b"\0\x01" + with_length(3, certificate())[:3] + with_length(3, zlib.compress(certificate())))

# The writes of TCP connections: HTTP/2, upgrades, proxies, and the encrypted part of TLS handshakes.
def postgres(*messages: bytes) -> bytes:
    """Each message is its type and then its content."""
    return b"".join(message[:1] + struct.pack("!I", len(message) + 3) + message[1:] for message in messages)


def mysql(first_number: int, *payloads: bytes) -> bytes:
    packets = enumerate(payloads, first_number)
    return b"".join(struct.pack("<I", len(payload) | number << 24) + payload for number, payload in packets)


SQL = rb"INSERT INTO t VALUES (-1, E'a\'', $x$b$x$), (2) /* c */; SELECT a IN (1, $2::int); SET PASSWORD = 'd'"
MYSQL_OK, MYSQL_EOF, MYSQL_COLUMN = b"\0\0\0\x02\0\0\0", b"\xfe\0\0\x02\0", b"\x03def\0\0\0\x01a\0\x0c" + bytes(12)
MYSQL_GREETING = mysql(0, b"\x0a8.4.0\0" + bytes(31) + b"salt\0plugin\0")

STREAMS: list[list[tuple[int, bytes]]] = [
    [
        (CLIENT, b"\0\0\0\x08\x04\xd2\x16\x2f"),
        (SERVER, b"N"),
        (CLIENT, b"\0\0\0\x10\0\x03\0\0user\0a\0\0"),
        (SERVER, postgres(b"R\0\0\0\x03")),
        (CLIENT, postgres(b"pa\0")),
        (SERVER, postgres(b"R\0\0\0\0", b"Sa\0b\0", b"ZI")),
        (CLIENT, postgres(b"Q" + SQL + b"\0")),
        (SERVER, postgres(b"T\0\x01a\0" + bytes(18), b"D\0\x01\0\0\0\x01a", b"CSELECT 1\0", b"ZI")),
    ],
    [
        (CLIENT, postgres(b"Ps\0COPY t\0\0\0", b"Bp\0s\0" + bytes(6), b"Ep\0" + bytes(4), b"S", b"CSs\0", b"H")),
        (SERVER, postgres(b"1", b"2", b"G\0\0\0")),
        (CLIENT, postgres(b"da", b"c", b"S")),
        (SERVER, postgres(b"ESERROR\0C57014\0Muser request\0\0", b"ZE")),
    ],
    [
        (SERVER, MYSQL_GREETING),
        (CLIENT, mysql(1, b"\x08\x82\x08" + bytes(29) + b"a\0\x01bc\0d\0")),
        (SERVER, mysql(2, b"\x01\x03", MYSQL_OK)),
        (CLIENT, mysql(0, b"\x03\x01\x01\0\x01\x0f\0\x01a\x01b" + SQL)),
        (SERVER, mysql(1, b"\x01", MYSQL_COLUMN, MYSQL_EOF, b"\x01a", MYSQL_EOF)),
    ],
    [
        (CLIENT, mysql(1, b"\x20\x82" + bytes(34))),
        (SERVER, mysql(2, MYSQL_OK)),
        (CLIENT, b"\x05" + bytes(6) + mysql(0, b"\x0e")),
        (SERVER, struct.pack("<I", len(zlib.compress(mysql(1, MYSQL_OK)))) + b"\x0b\0\0" + zlib.compress(mysql(1, MYSQL_OK))),
    ],
    [(SERVER, MYSQL_GREETING), (CLIENT, mysql(1, b"\0\x8a" + bytes(30)) + b"\x16\x03\x03" + with_length(2, CLIENT_HELLO))],
    [
        (CLIENT, mysql(0, b"\x16LOAD ?") + mysql(0, b"\x17\x01\0\0\0\0\x01\0\0\0")),
        (SERVER, mysql(1, b"\0\x01\0\0\0\0\0\x01\0\0\0\0", MYSQL_COLUMN) + mysql(1, b"\xfbfile")),
        (CLIENT, mysql(2, b"a", b"")),
        (SERVER, mysql(4, b"\xff\x26\x04#23000no")),
    ],
    [(CLIENT, PREFACE + h2_frame(1, 5, 1, GET)), (SERVER, h2_frame(4, 0, 0, b"") + h2_frame(1, 4, 1, b"\x88") + h2_frame(0, 9, 1, b"\x01hi\0"))],
    [
        (CLIENT, PREFACE + h2_frame(1, 0x20, 1, bytes(5) + GET[:3]) + h2_frame(9, 4, 1, GET[3:]) + h2_frame(1, 5, 3, b"\x3f\x10\x83\xbe")),
        (SERVER, h2_frame(4, 0, 0, b"") + h2_frame(5, 4, 1, b"\0\0\0\x02" + GET) + h2_frame(3, 0, 3, bytes(4)) + h2_frame(7, 0, 0, bytes(8))),
    ],
    [(CLIENT, b"GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"), (SERVER, b"HTTP/1.1 101\r\nUpgrade: h2c\r\n\r\n" + h2_frame(4, 0, 0, b""))],
    [
        (SERVER, b"HTTP/1.1 101\r\nUpgrade: websocket\r\n\r\n\x41\x03\xf2\x48\xcd\x89\0\x80\x04\xc9\xc9\x07\0"),
        (CLIENT, b"\xc1\x87\0\0\0\0\xf2\x48\xcd\xc9\xc9\x07\0\x8a\x80mask"),
        (SERVER, b"\xc1\x05\xf2\0\x11\0\0\x82\x7e\0\x02hi\x88\x04\x03\xf3no"),
    ],
    [(SERVER, b"\x81\x0ea late message")],
    [(SERVER, b"hi\r\nSSH-2.0-s\r\n"), (CLIENT, b"SSH-2.0-c\r\n" + with_length(4, b"\0\x14" + bytes(16) + with_length(4, b"a,b")) + with_length(4, b"\0\x15") + b"x")],
    [(CLIENT, b"\x80\x1c\x01\x03\x03\0\x03\0\0\0\x10\0\0\x2f" + bytes(16))],
    [(CLIENT, b"CONNECT a:443 HTTP/1.1\r\n\r\n"), (SERVER, b"HTTP/1.1 200\r\n\r\n"), (CLIENT, b"\x16\x03\x03" + with_length(2, CLIENT_HELLO))],
    [(CLIENT, b"PROXY TCP4\r\nGET http://u:p@a/?key=1 HTTP/1.0\r\nAuthorization: Basic YTpi\r\n\r\n")],
    [(SERVER | HANDSHAKE, SERVER_FLIGHT), (CLIENT, PREFACE), (SERVER | ALERT, b"\x01\0")],
    [(SERVER | HANDSHAKE, COMPRESSED_CERTIFICATE)],
    [(CLIENT, b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\nPING\r\n"), (SERVER, b"|1\r\n+a\r\n:1\r\n%1\r\n$-1\r\n_\r\n-ERR x\r\n")],
    [(CLIENT, b"*2\r\n$9\r\nSUBSCRIBE\r\n$1\r\na\r\n"), (SERVER, b">3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n")],
]


def crypto_frame(offset: int, data: bytes) -> bytes:
    return struct.pack("!BHH", 6, 0x4000 | offset, 0x4000 | len(data)) + data


# The writes of QUIC connections: a refusal, a whole handshake, a Retry, and version negotiation.
QUIC: list[list[tuple[int, bytes]]] = [
    [(CLIENT, crypto_frame(9, CLIENT_HELLO[9:]) + b"\x01\0\0" + crypto_frame(0, CLIENT_HELLO[:9])), (SERVER, b"\x1c\x41\x28\0\x02no")],
    [
        (CLIENT, crypto_frame(0, CLIENT_HELLO)),
        (SERVER, b"\x02\0\0\0\0" + crypto_frame(0, SERVER_HELLO)),
        (SERVER | HANDSHAKE, crypto_frame(0, SERVER_FLIGHT)),
        (CLIENT | HANDSHAKE, b"\x03\0\0\0\0\0\0\0" + crypto_frame(0, b"\x14\0\0\x01f")),
        (CLIENT | RAW, b"\x41me" + bytes(20)),
    ],
    [(CLIENT, crypto_frame(0, CLIENT_HELLO)), (SERVER | RAW, b"\xf0\0\0\0\x01\x02me\x02idtoken" + bytes(16)), (CLIENT, b"\x01")],
    [(SERVER | RAW, b"\x80\0\0\0\0\x02me\x02id\x6b\x33\x43\xcf"), (CLIENT | RAW, b"\xd0\x6b\x33\x43\xcf\x01a\0\0\x15" + bytes(21))],
]

SETTINGS = [
    b"delay=20ms,jitter=1ms,loss=2%,rate=10mbit,mtu=1400",
    b"loss=0%,1%,2%",
    b"1.5 MiB",
    b"WLE1\0\0\0\x12\0\0\0\x09\0\0\0\x01\0\0" * 2,
    b"version=1\ntitle='T'\nquestion='Q'\nexplanation='{{a.frames}}'\n[[runs]]\nname='r'\nsteps=[{name='a',fetch={}}]",
]
