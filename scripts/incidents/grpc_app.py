"""A gRPC server and client, whose messages are plain bytes.

grpc_app.py serve PORT
grpc_app.py call TARGET METHOD...

The client prints a line of JSON for each call, with what the library told it.
"""

import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc  # type: ignore[import]

SERVICE = "shop.Orders"
DEADLINE_S = {"Hang": 0.4}
USUAL_DEADLINE_S = 5


def get(_request: bytes, _context: grpc.ServicerContext) -> bytes:
    return b"an order"


def find(_request: bytes, context: grpc.ServicerContext) -> None:
    context.abort(grpc.StatusCode.NOT_FOUND, "no such order")


def pay(_request: bytes, context: grpc.ServicerContext) -> None:
    context.abort(grpc.StatusCode.UNAVAILABLE, "the bank is down")


def hang(_request: bytes, _context: grpc.ServicerContext) -> bytes:
    time.sleep(1)
    return b"too late"


def report(_request: bytes, context: grpc.ServicerContext) -> bytes:
    context.send_initial_metadata(())
    time.sleep(0.6)
    return b"a report"


def list_all(_request: bytes, _context: grpc.ServicerContext) -> Iterator[bytes]:
    yield from (b"x" * size for size in (10, 20_000, 0))


def watch(_request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
    yield b"news"
    while context.is_active():
        time.sleep(0.05)


def upload(requests: Iterator[bytes], _context: grpc.ServicerContext) -> bytes:
    return str(sum(map(len, requests))).encode()


def chat(requests: Iterator[bytes], _context: grpc.ServicerContext) -> Iterator[bytes]:
    yield from requests


def serve(port: str) -> None:
    unary = {"Get": get, "Find": find, "Pay": pay, "Hang": hang, "Report": report}
    methods = {name: grpc.unary_unary_rpc_method_handler(function) for name, function in unary.items()}
    methods["List"] = grpc.unary_stream_rpc_method_handler(list_all)
    methods["Watch"] = grpc.unary_stream_rpc_method_handler(watch)
    methods["Upload"] = grpc.stream_unary_rpc_method_handler(upload)
    methods["Chat"] = grpc.stream_stream_rpc_method_handler(chat)
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(SERVICE, methods)])
    server.add_insecure_port(f"[::]:{port}")
    server.start()
    server.wait_for_termination()


def call(channel: grpc.Channel, method: str) -> dict[str, object]:
    """On the wire all four kinds of call look alike, so each is made as a stream in both directions."""
    requests = [b"part"] * (4 if method in ("Upload", "Chat") else 1)
    timeout_s = DEADLINE_S.get(method, USUAL_DEADLINE_S)
    started = time.monotonic()
    answers = channel.stream_stream(f"/{SERVICE}/{method}")(iter(requests), timeout=timeout_s)
    received = 0
    try:
        for _ in answers:
            received += 1
            if method == "Watch":
                time.sleep(1.2)
                answers.cancel()
    except grpc.RpcError:
        pass
    took_ms = round((time.monotonic() - started) * 1000)
    return {"method": method, "code": answers.code().name, "sent": len(requests), "received": received, "ms": took_ms}


def call_all(target: str, methods: list[str]) -> None:
    with grpc.insecure_channel(target) as channel:
        for method in methods:
            print(json.dumps(call(channel, method)), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    else:
        call_all(sys.argv[2], sys.argv[3:])
