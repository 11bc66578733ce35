"""The messages and keys of a TLS 1.3 handshake, for TLS and for QUIC.

The secrets are drawn at random and not agreed on, since a reader with a key log cannot tell the difference.
"""

import datetime
import functools
import hashlib
import hmac

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import Encoding

from make_load import EPOCH, extension, sized

from .job import Job

CLIENT_HELLO, SERVER_HELLO, ENCRYPTED_EXTENSIONS, CERTIFICATE, CERTIFICATE_VERIFY, FINISHED = 1, 2, 8, 11, 15, 20
SERVER_NAME, GROUPS, SIGNATURES, ALPN, VERSIONS, KEY_SHARE = 0, 10, 13, 16, 43, 51
TLS_1_2, TLS_1_3, AES_128_GCM, X25519, ED25519 = b"\x03\x03", b"\x03\x04", b"\x13\x01", b"\x00\x1d", b"\x08\x07"
TAG_BYTES = 16
SECRETS = ["CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET", "CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"]
# Ed25519 signs without randomness, so the captures repeat.
SIGNER = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))


def expand(secret: bytes, label: bytes, size: int) -> bytes:
    """HKDF-Expand-Label, for one block at most."""
    return hmac.digest(secret, size.to_bytes(2, "big") + sized(1, b"tls13 " + label) + b"\0\x01", "sha256")[:size]


class Sealer:
    """Encrypts one direction's records or packets, numbered from 0."""

    def __init__(self, secret: bytes, prefix: bytes = b"") -> None:
        self.cipher = AESGCM(expand(secret, prefix + b"key", 16))
        self.iv = int.from_bytes(expand(secret, prefix + b"iv", 12), "big")
        self.count = 0

    def seal(self, head: bytes, data: bytes) -> bytes:
        nonce = (self.iv ^ self.count).to_bytes(12, "big")
        self.count += 1
        return self.cipher.encrypt(nonce, data, head)


@functools.cache
def certificate(host: bytes) -> bytes:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host.decode())])
    captured, margin = datetime.datetime.fromtimestamp(EPOCH, datetime.UTC), datetime.timedelta(days=180)
    builder = x509.CertificateBuilder().subject_name(name).issuer_name(name).public_key(SIGNER.public_key()).serial_number(1)
    builder = builder.not_valid_before(captured - margin).not_valid_after(captured + margin)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host.decode())]), critical=False)
    return builder.sign(SIGNER, None).public_bytes(Encoding.DER)


class Handshake:
    def __init__(self, job: Job, host: bytes, protocol: bytes, client_extra: bytes = b"", server_extra: bytes = b"") -> None:
        draw = job.rng.randbytes
        client_random, secrets = draw(32), [draw(32) for _ in SECRETS]
        self.client_secret, self.server_secret, self.client_data_secret, self.server_data_secret = secrets
        job.key_log += [f"{label} {client_random.hex()} {secret.hex()}\n" for label, secret in zip(SECRETS, secrets)]
        job.facts.update(["tls", "decrypted"])
        self.transcript = hashlib.sha256()

        alpn = extension(ALPN, sized(2, sized(1, protocol)))
        offer = extension(SERVER_NAME, sized(2, b"\0" + sized(2, host))) + extension(VERSIONS, sized(1, TLS_1_3))
        offer += extension(GROUPS, sized(2, X25519)) + extension(SIGNATURES, sized(2, ED25519))
        offer += extension(KEY_SHARE, sized(2, X25519 + sized(2, draw(32)))) + alpn + client_extra
        self.client_hello = self.message(CLIENT_HELLO, TLS_1_2 + client_random + b"\0" + sized(2, AES_128_GCM) + b"\x01\0" + sized(2, offer))
        choice = extension(VERSIONS, TLS_1_3) + extension(KEY_SHARE, X25519 + sized(2, draw(32)))
        self.server_hello = self.message(SERVER_HELLO, TLS_1_2 + draw(32) + b"\0" + AES_128_GCM + b"\0" + sized(2, choice))

        self.server_flight = self.message(ENCRYPTED_EXTENSIONS, sized(2, alpn + server_extra))
        self.server_flight += self.message(CERTIFICATE, b"\0" + sized(3, sized(3, certificate(host)) + b"\0\0"))
        signature = SIGNER.sign(b" " * 64 + b"TLS 1.3, server CertificateVerify\0" + self.transcript.digest())
        self.server_flight += self.message(CERTIFICATE_VERIFY, ED25519 + sized(2, signature))
        self.server_flight += self.finished(self.server_secret)
        self.client_finished = self.finished(self.client_secret)

    def message(self, kind: int, body: bytes) -> bytes:
        data = bytes([kind]) + sized(3, body)
        self.transcript.update(data)
        return data

    def finished(self, secret: bytes) -> bytes:
        return self.message(FINISHED, hmac.digest(expand(secret, b"finished", 32), self.transcript.digest(), "sha256"))
