#!/usr/bin/env python3
"""Run a proxy, an application and a database under steady load, break them in three ways, and record the traffic.

    on_call.py [--out tests/on_call] [--ui BINARY]

It needs root, and runs in namespaces of its own. With --ui, that wirelab watches the same link in a terminal of 80 by
24, and its screen is printed during each fault, and again after each key that leads to the fault's packets.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sandbox
import servers
from clients import psql
from host import Host
from network import Network
from sandbox import CAPTURE, WORK
from wire import Link

TIME_LIMIT_S = 240
LOAD_S = 100
# Long enough for the findings of the last fault to be over.
CALM_S = 16
FAULT_S = 6
SHOP = f"{sys.executable} {Path(__file__).with_name('shop.py')}"
TABLES = "CREATE TABLE products (id int, name text); CREATE TABLE carts (customer int)"


class Terminal:
    """wirelab's UI in tmux, watching the bridge of `router`."""

    def __init__(self, binary: Path, router: Host) -> None:
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", *router.words(f"{binary} -i lan"))

    def tmux(self, *words: str) -> str:
        command = ["tmux", "-u", "-S", str(WORK / "tmux"), *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def show(self, title: str, *keys: str) -> None:
        """Prints the screen as it is and after each key, and then goes back to the first view."""
        print(f"=== {title}\n{self.tmux('capture-pane', '-p')}", flush=True)
        for key in keys:
            self.tmux("send-keys", key)
            time.sleep(0.5)
            print(f"--- {key}\n{self.tmux('capture-pane', '-p')}", flush=True)
        for _ in keys:
            self.tmux("send-keys", "BSpace")


class Shop:
    def __init__(self, network: Network, terminal: Terminal | None) -> None:
        self.terminal = terminal
        self.proxy = network.server
        self.application = network.add_host("app", 21)
        self.database = network.add_host("db", 22)
        # When each fault was at its height, in seconds of Unix time.
        self.faults: dict[str, float] = {}

        servers.postgres(self.database)
        self.database.run(f"{psql('127.0.0.1')} -c '{TABLES}'")
        self.server = self.application.serve(f"{SHOP} serve {self.database.ip4}", 8080)
        servers.nginx(self.proxy, f"location / {{ proxy_pass http://{self.application.ip4}:8080; }}")

    @contextmanager
    def after_calm(self, name: str, *keys: str) -> Iterator[None]:
        """The caller starts a fault, which then runs for a while."""
        time.sleep(CALM_S)
        self.look(f"before {name}")
        yield
        time.sleep(FAULT_S)
        self.look(name, *keys)

    def look(self, moment: str, *keys: str) -> None:
        self.faults[moment] = time.time()
        if self.terminal:
            self.terminal.show(moment, *keys)

    def break_in_three_ways(self) -> None:
        with self.after_calm("lock", "Enter"):
            locker = self.database.start(psql("127.0.0.1"))
            locker.type("BEGIN; LOCK TABLE carts;\n")
        locker.finish()

        with self.after_calm("loss", "Enter"):
            self.database.firewall("input", f"ip saddr {self.application.ip4} numgen inc mod 5 == 0 drop")
        self.database.run("nft flush ruleset")

        with self.after_calm("crash", "Enter"):
            self.server.kill()
        self.look("crash, by service", "9", "Enter", "Enter")


def stage(out: Path, binary: Path | None) -> None:
    sandbox.furnish()
    network = Network(Link(rtt_ms=20))
    shop = Shop(network, Terminal(binary, network.far) if binary else None)
    with network.far.capture("lan"):
        load = network.client.start(f"{SHOP} load {shop.proxy.ip4} {LOAD_S}")
        shop.break_in_three_ways()
        load.kill()

    out.mkdir(parents=True, exist_ok=True)
    subprocess.run(["zstd", "-qf19", CAPTURE, "-o", out / "shop.pcap.zst"], check=True)
    (out / "shop.json").write_text(json.dumps(shop.faults, indent=2) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("tests/on_call"), help="where the recording goes")
    parser.add_argument("--ui", type=Path, metavar="BINARY", help="watch with this wirelab, and print its screens")
    parser.add_argument("--in-sandbox", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.in_sandbox:
        stage(args.out, args.ui)
        return 0

    command = [sys.executable, str(Path(__file__).resolve()), "--in-sandbox", "--out", str(args.out.resolve())]
    command += ["--ui", str(args.ui.resolve())] if args.ui else []
    return 0 if sandbox.run(command, TIME_LIMIT_S) else 1


if __name__ == "__main__":
    sys.exit(main())
