"""A server and its clients on Python's websockets library, which compresses messages unless told not to.

    websocket_app.py serve
    websocket_app.py CLIENT URL

A client prints, as JSON, what the library told it.
"""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

from websockets.client import connect  # type: ignore[import]
from websockets.exceptions import ConnectionClosed  # type: ignore[import]
from websockets.server import serve  # type: ignore[import]

Socket = Any
# It takes several segments even when compressed.
LONG_TEXT = " ".join(str(number * number) for number in range(1500))


async def handle(socket: Socket) -> None:
    async for message in socket:
        match message:
            case "subscribe":
                for price in range(4):
                    await asyncio.sleep(0.7)
                    await socket.send(f"price {price}")
            case "report":
                await asyncio.sleep(1.2)
                await socket.send("the report")
            case "order":
                raise RuntimeError("the library closes with 1011 when a handler fails")
            case "reindex":
                time.sleep(4)  # noqa: ASYNC251 - the blocked loop answers no pings, which is the fault to stage
            case _:
                await socket.send(message)


async def run_server() -> None:
    async with serve(handle, None, 8080):
        await asyncio.Future()


async def echoes(socket: Socket) -> list[str | bytes]:
    """The second message is sent as a reference to the first, and the last in three fragments."""
    received = []
    for message in ["hello, wörld", "hello, wörld", LONG_TEXT, b"\x00\x01bytes", ["one ", "two ", "three"]]:
        await socket.send(message)
        received.append(await socket.recv())
    await (await socket.ping())
    return received


async def subscriber(socket: Socket) -> list[str | bytes]:
    await socket.send("subscribe")
    return [await socket.recv() for _ in range(4)]


def asker(*questions: str) -> Callable[[Socket], Awaitable[list[str | bytes]]]:
    async def ask(socket: Socket) -> list[str | bytes]:
        received = []
        for question in questions:
            await socket.send(question)
            received.append(await socket.recv())
        return received

    return ask


async def idler(socket: Socket) -> list[str | bytes]:
    return [await socket.recv()]


CLIENTS = {
    "echoes": echoes,
    "subscriber": subscriber,
    "reporter": asker("a", "b", "c", "report", "d"),
    "buyer": asker("a", "order"),
    "indexer": asker("a", "reindex"),
    "idler": idler,
}


async def run_client(name: str, url: str) -> None:
    ping_interval = 1 if name == "indexer" else None
    received = []
    async with connect(url, ping_interval=ping_interval, ping_timeout=1.5) as socket:
        try:
            received = await CLIENTS[name](socket)
        except ConnectionClosed:
            pass
    print(json.dumps({"received": len(received), "close_code": socket.close_code}))


if __name__ == "__main__":
    asyncio.run(run_server() if sys.argv[1] == "serve" else run_client(sys.argv[1], sys.argv[2]))
