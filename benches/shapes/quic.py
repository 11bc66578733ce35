"""HTTP/3 over QUIC version 1, with a few requests on each connection, as the client's host captures it."""

import hmac
import struct

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from make_load import Frames, extension, sized

from .handshake import TAG_BYTES, Handshake, Sealer, expand
from .http1 import AGENT, Exchange, exchange, server_seconds
from .http2 import integer, string
from .job import Job, client_end, datagram, pick_site
from .tcp import FIRST_FLIGHT, HOST_SECONDS, MOST_FLIGHT, SEGMENT_SECONDS

# RFC 9001, section 5.2.
INITIAL_SALT = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")
VERSION = b"\0\0\0\x01"
# First bytes, each with a packet number of two bytes.
INITIAL, HANDSHAKE, SHORT = 0xC1, 0xE1, 0x41
NUMBER_BYTES, ID_BYTES = 2, 8
ACK, CRYPTO, STREAM, STREAM_FIN, CLOSE, HANDSHAKE_DONE = b"\x02", b"\x06", b"\x0e", b"\x0f", b"\x1d", b"\x1e"
TRANSPORT_PARAMETERS, ORIGINAL_ID, SOURCE_ID = 57, 0, 15
# The idle timeout, the flow control windows and the counts of streams.
LIMITS = {1: 30_000, 4: 1 << 24, 5: 1 << 22, 6: 1 << 22, 7: 1 << 22, 8: 100, 9: 3}
LEAST_INITIAL, CHUNK = 1200, 1200
MOST_REQUESTS = 8
H3_DATA, H3_HEADERS, H3_NO_ERROR = b"\0", b"\x01", 0x100
# A control stream's type, and empty SETTINGS.
CONTROL = b"\0\x04\0"
CLIENT_CONTROL_STREAM, SERVER_CONTROL_STREAM = 2, 3
# From QPACK's static table, RFC 9204 appendix A.
AUTHORITY, PATH, CONTENT_LENGTH, SCHEME_HTTPS, CONTENT_TYPE, USER_AGENT = 0, 1, 4, 23, 44, 95
METHODS, STATUSES = {b"GET": 17, b"POST": 20}, {200: 25, 404: 27, 503: 28}


def varint(value: int) -> bytes:
    if value < 1 << 6:
        return bytes([value])
    return struct.pack("!H", 0x4000 | value) if value < 1 << 14 else struct.pack("!I", 0x8000_0000 | value)


def with_length(data: bytes) -> bytes:
    return varint(len(data)) + data


def crypto(data: bytes) -> bytes:
    return CRYPTO + varint(0) + with_length(data)


def stream(number: int, data: bytes, offset: int = 0, last: bool = False) -> bytes:
    return (STREAM_FIN if last else STREAM) + varint(number) + varint(offset) + with_length(data)


def parameters(ids: dict[int, bytes]) -> bytes:
    values = ids | {key: varint(value) for key, value in LIMITS.items()}
    return extension(TRANSPORT_PARAMETERS, b"".join(varint(key) + with_length(value) for key, value in values.items()))


def message(indexed: list[int], literals: dict[int, bytes], body: bytes) -> bytes:
    fields = [integer(0xC0, 6, index) for index in indexed] + [integer(0x50, 4, name) + string(value) for name, value in literals.items()]
    return H3_HEADERS + with_length(b"\0\0" + b"".join(fields)) + (H3_DATA + with_length(body) if body else b"")


def request(host: bytes, item: Exchange) -> bytes:
    return message([METHODS[item.method], SCHEME_HTTPS], {AUTHORITY: host, PATH: item.path, USER_AGENT: AGENT}, item.upload)


def response(item: Exchange) -> bytes:
    return message([STATUSES[item.status]], {CONTENT_TYPE: item.content_type, CONTENT_LENGTH: b"%d" % len(item.body)}, item.body)


class Space:
    """One end's packets at one level of encryption."""

    def __init__(self, secret: bytes, first_byte: int) -> None:
        self.sealer, self.first_byte = Sealer(secret, b"quic "), first_byte
        self.masker = Cipher(algorithms.AES(expand(secret, b"quic hp", 16)), modes.ECB()).encryptor()

    def packet(self, frames: bytes, to: bytes, source: bytes = b"") -> bytes:
        if self.first_byte == SHORT:
            middle, masked_bits = to, 0x1F
        else:
            token = b"\0" if self.first_byte == INITIAL else b""
            length = varint(NUMBER_BYTES + len(frames) + TAG_BYTES)
            middle, masked_bits = VERSION + sized(1, to) + sized(1, source) + token + length, 0x0F
        number = self.sealer.count
        sealed = self.sealer.seal(bytes([self.first_byte]) + middle + number.to_bytes(NUMBER_BYTES, "big"), frames)
        # The sample starts four bytes after the packet number does.
        mask = self.masker.update(sealed[4 - NUMBER_BYTES : 20 - NUMBER_BYTES])
        hidden = number ^ (mask[1] << 8 | mask[2])
        return bytes([self.first_byte ^ (mask[0] & masked_bits)]) + middle + hidden.to_bytes(NUMBER_BYTES, "big") + sealed

    def ack(self) -> bytes:
        """The frame with which the other end acknowledges all of these packets."""
        largest = varint(self.sealer.count - 1)
        return ACK + largest + b"\0\0" + largest


class Connection:
    def __init__(self, job: Job, number: int, now: float) -> None:
        rng = job.rng
        job.facts["udp_flows"] += 1
        self.now, self.rtt, self.flight = now, rng.uniform(0.005, 0.08), FIRST_FLIGHT
        (self.client, self.port), (self.server, self.host) = client_end(number), pick_site(rng)
        self.ip_ids = {up: rng.getrandbits(16) for up in (True, False)}
        self.first_id, self.client_id, self.server_id = (rng.randbytes(ID_BYTES) for _ in range(3))
        server_parameters = parameters({ORIGINAL_ID: self.first_id, SOURCE_ID: self.server_id})
        self.shake = Handshake(job, self.host, b"h3", parameters({SOURCE_ID: self.client_id}), server_parameters)
        self.up, self.down = Space(self.shake.client_data_secret, SHORT), Space(self.shake.server_data_secret, SHORT)

    def datagram(self, up: bool, data: bytes) -> tuple[float, bytes]:
        self.now += HOST_SECONDS
        self.ip_ids[up] += 1
        if up:
            return self.now, datagram(self.client, self.server, (self.port, 443), data, up, self.ip_ids[up])
        return self.now, datagram(self.server, self.client, (443, self.port), data, up, self.ip_ids[up])

    def send(self, frames: bytes = b"") -> tuple[float, bytes]:
        return self.datagram(True, self.up.packet(self.down.ack() + frames, self.server_id))

    def open(self) -> Frames:
        shake, secret = self.shake, hmac.digest(INITIAL_SALT, self.first_id, "sha256")
        initial_up, initial_down = (Space(expand(secret, label, 32), INITIAL) for label in (b"client in", b"server in"))
        shake_up, shake_down = Space(shake.client_secret, HANDSHAKE), Space(shake.server_secret, HANDSHAKE)
        to_server, to_client = (self.server_id, self.client_id), (self.client_id, self.server_id)
        hello = crypto(shake.client_hello).ljust(LEAST_INITIAL, b"\0")
        yield self.datagram(True, initial_up.packet(hello, self.first_id, self.client_id))
        self.now += self.rtt
        rest = shake_down.packet(crypto(shake.server_flight), *to_client)
        rest += self.down.packet(stream(SERVER_CONTROL_STREAM, CONTROL), self.client_id)
        hello = (initial_up.ack() + crypto(shake.server_hello)).ljust(LEAST_INITIAL - len(rest), b"\0")
        yield self.datagram(False, initial_down.packet(hello, *to_client) + rest)
        rest = shake_up.packet(shake_down.ack() + crypto(shake.client_finished), *to_server)
        yield self.datagram(True, initial_up.packet(initial_down.ack().ljust(LEAST_INITIAL - len(rest), b"\0"), *to_server) + rest)
        yield self.send(stream(CLIENT_CONTROL_STREAM, CONTROL))

    def receive(self, number: int, data: bytes, lead: bytes) -> Frames:
        """A stream of the server's, a flight each round trip, after the frames in `lead`."""
        offsets = range(0, len(data), CHUNK)
        while offsets:
            flight, offsets = offsets[: self.flight], offsets[self.flight :]
            self.now += self.rtt
            lead += self.up.ack()
            for count, at in enumerate(flight):
                last = at + CHUNK >= len(data)
                self.now += SEGMENT_SECONDS
                yield self.datagram(False, self.down.packet(lead + stream(number, data[at : at + CHUNK], at, last), self.client_id))
                lead = b""
                if not last and (count % 2 or at == flight[-1]):
                    yield self.send()
            if offsets:
                self.flight = min(self.flight * 2, MOST_FLIGHT)


def quic(job: Job) -> Frames:
    def visit(number: int, now: float) -> Frames:
        link = Connection(job, number, now)
        yield from link.open()
        for turn in range(job.rng.randint(1, MOST_REQUESTS)):
            item, stream_id = exchange(job, downloads=0.5), 4 * turn
            yield link.send(stream(stream_id, request(link.host, item), last=True))
            link.now += server_seconds(job.rng)
            yield from link.receive(stream_id, response(item), b"" if turn else HANDSHAKE_DONE)
        yield link.send(CLOSE + varint(H3_NO_ERROR) + with_length(b""))

    return job.overlap(visit, rate=1000, packets_each=60)
