"""An HTTP/3 server and client on aioquic, which uses QPACK's dynamic table.

http3_app.py serve PORT CERTIFICATE KEY
http3_app.py fetch HOST PORT KEYLOG STEP...

A step is a list of paths with commas between, which are asked for at once. The client prints a line of JSON for each
request, with what the library told it.
"""

# aioquic is installed only in an environment of its own.
# mypy: disable-error-code="import-not-found,misc"

import asyncio
import json
import ssl
import sys
import time
from dataclasses import asdict, dataclass
from typing import Any

from aioquic.asyncio import QuicConnectionProtocol, connect, serve
from aioquic.h3.connection import ErrorCode, H3Connection
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import ConnectionTerminated, QuicEvent, StreamReset

GRPC_TYPE = (b"content-type", b"application/grpc")
GRPC_MESSAGE = b"\0\0\0\0\x05hello"
BODIES = {"/upload": b"u" * 5000, "/shop.Orders/Pay": GRPC_MESSAGE}
# How long the client waits before it cancels.
PATIENCE_S = {"/hang": 1.5, "/unwanted": 0.2}


class Peer(QuicConnectionProtocol):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.http = H3Connection(self._quic)

    def send_headers(self, stream: int, headers: list[tuple[bytes, bytes]], is_last: bool = False) -> None:
        self.http.send_headers(stream, headers, end_stream=is_last)
        self.transmit()

    def send_data(self, stream: int, data: bytes, is_last: bool = True) -> None:
        self.http.send_data(stream, data, end_stream=is_last)
        self.transmit()


class Server(Peer):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.paths: dict[int, str] = {}
        self.tasks: list[asyncio.Task[None]] = []

    def quic_event_received(self, event: QuicEvent) -> None:
        for message in self.http.handle_event(event):
            if isinstance(message, HeadersReceived):
                self.paths[message.stream_id] = dict(message.headers)[b":path"].decode().split("?")[0]
            if message.stream_ended:
                self.tasks.append(asyncio.create_task(self.answer(message.stream_id)))

    def send_head(self, stream: int, status: int, length: int) -> None:
        usual = [(b"server", b"an example server"), (b"content-type", b"text/x-example")]
        self.send_headers(stream, [(b":status", b"%d" % status), (b"content-length", b"%d" % length), *usual])

    async def answer(self, stream: int) -> None:
        path = self.paths[stream]
        if path in PATIENCE_S:
            return
        if path == "/shop.Orders/Pay":
            self.send_headers(stream, [(b":status", b"200"), GRPC_TYPE])
            self.send_data(stream, GRPC_MESSAGE, is_last=False)
            self.send_headers(stream, [(b"grpc-status", b"14")], is_last=True)
            return
        if path == "/slow":
            await asyncio.sleep(0.6)
        body = bytes(100_000) if path == "/large" else f"This is {path}.\n".encode()
        if path in ("/reset", "/crash"):
            self.send_head(stream, 200, 1000)
            self.send_data(stream, body, is_last=False)
            await asyncio.sleep(0.02)
            if path == "/reset":
                self._quic.reset_stream(stream, ErrorCode.H3_INTERNAL_ERROR)
            else:
                self._quic.close(ErrorCode.H3_EXCESSIVE_LOAD)
            self.transmit()
            return
        self.send_head(stream, {"/busy": 503, "/missing": 404}.get(path, 200), len(body))
        if path == "/paused":
            await asyncio.sleep(0.5)
        self.send_data(stream, body)


@dataclass
class Seen:
    path: str
    stream: int
    status: int | None = None
    body_bytes: int = 0
    end: str = ""
    ms: int = 0


class Client(Peer):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.seen: dict[int, Seen] = {}
        self.ends: dict[int, asyncio.Future[str]] = {}

    def end(self, stream: int, how: str) -> None:
        if not self.ends[stream].done():
            self.ends[stream].set_result(how)

    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, StreamReset):
            self.end(event.stream_id, "reset")
        elif isinstance(event, ConnectionTerminated):
            for stream in self.ends:
                self.end(stream, "closed")
        for message in self.http.handle_event(event):
            seen = self.seen[message.stream_id]
            if isinstance(message, DataReceived):
                seen.body_bytes += len(message.data)
            elif seen.status is None:
                seen.status = int(dict(message.headers)[b":status"])
            if message.stream_ended:
                self.end(message.stream_id, "whole")

    async def fetch(self, host: str, path: str) -> Seen:
        stream = self._quic.get_next_available_stream_id()
        seen = self.seen[stream] = Seen(path, stream)
        self.ends[stream] = asyncio.get_running_loop().create_future()
        body = BODIES.get(path)
        target = [(b":scheme", b"https"), (b":authority", host.encode()), (b":path", path.encode())]
        headers = [(b":method", b"POST" if body else b"GET"), *target, (b"user-agent", b"an example client")]
        if body == GRPC_MESSAGE:
            headers.append(GRPC_TYPE)
        started = time.monotonic()
        self.send_headers(stream, headers, is_last=body is None)
        if body:
            self.send_data(stream, body)
        try:
            seen.end = await asyncio.wait_for(self.ends[stream], PATIENCE_S.get(path, 10))
        except TimeoutError:
            self._quic.stop_stream(stream, ErrorCode.H3_REQUEST_CANCELLED)
            self.transmit()
            seen.end = "cancelled"
        seen.ms = round((time.monotonic() - started) * 1000)
        return seen


async def run_server(port: str, certificate: str, key: str) -> None:
    settings = QuicConfiguration(is_client=False, alpn_protocols=["h3"])
    settings.load_cert_chain(certificate, key)
    await serve("::", int(port), configuration=settings, create_protocol=Server)
    await asyncio.Future()


async def run_client(settings: QuicConfiguration, host: str, port: str, *steps: str) -> None:
    async with connect(host, int(port), configuration=settings, create_protocol=Client) as client:
        for step in steps:
            for seen in await asyncio.gather(*(client.fetch(host, path) for path in step.split(","))):
                print(json.dumps(asdict(seen)), flush=True)


def main() -> None:
    if sys.argv[1] == "serve":
        asyncio.run(run_server(*sys.argv[2:]))
        return
    host, port, keylog, *steps = sys.argv[2:]
    with open(keylog, "a") as log:
        settings = QuicConfiguration(alpn_protocols=["h3"], verify_mode=ssl.CERT_NONE, secrets_log_file=log)
        asyncio.run(run_client(settings, host, port, *steps))


if __name__ == "__main__":
    main()
