"""A network namespace, and how to run programs, open sockets and capture in it."""

import ctypes
import json
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from cases import confirm
from sandbox import CAPTURE, WORK

CLONE_NEWNET = 0x40000000
# Long enough for the last FIN and its ACK to cross the slowest link.
SETTLE_S = 0.3


class Program:
    """A process in the background. Its output goes to a log."""

    def __init__(self, words: list[str], name: str) -> None:
        with NamedTemporaryFile(dir=WORK, prefix=f"{name}-", suffix=".log", delete=False) as log:
            self.log = Path(log.name)
            self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=log, stderr=log, bufsize=0)

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_for(self, text: str) -> None:
        wait_until(lambda: text in self.output(), f"{self.log.name} to say {text!r}")

    def type(self, text: str, then_wait_s: float = 0) -> None:
        assert self.process.stdin
        self.process.stdin.write(text.encode())
        time.sleep(then_wait_s)

    def finish(self) -> int:
        """End its input, and wait for its exit code."""
        self.process.communicate(timeout=30)
        return self.process.returncode

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.finish()

    def kill(self) -> None:
        self.process.kill()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)


class Host:
    def __init__(self, name: str, ip4: str, ip6: str) -> None:
        self.name = name
        self.domain = f"{name}.example.com"
        self.ip4 = ip4
        self.ip6 = ip6
        subprocess.run(["ip", "netns", "add", name], check=True)
        self.run("ip link set lo up")
        self.sysctl("net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.default.router_solicitations=0")

    def words(self, command: str) -> list[str]:
        return ["nsenter", f"--net=/run/netns/{self.name}", *shlex.split(command)]

    def run(self, command: str, exit_code: int = 0) -> str:
        """Its output and errors. Any other exit code means that the scenario did not go as planned."""
        done = subprocess.run(
            self.words(command), input="", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        confirm(done.returncode == exit_code, f"{command} exited with {done.returncode}: {done.stdout}")
        return done.stdout

    def start(self, command: str) -> Program:
        return Program(self.words(command), Path(command.split()[0]).name)

    def serve(self, command: str, port: int) -> Program:
        program = self.start(command)
        wait_until(lambda: self.run(f"ss -Hltun sport = :{port}") != "", f"{command} to listen")
        return program

    def sysctl(self, settings: str) -> None:
        self.run(f"sysctl -qw {settings}")

    def firewall(self, hook: str, rule: str) -> None:
        self.run("nft add table inet filter")
        self.run(f"nft add chain inet filter {hook} '{{ type filter hook {hook} priority 0; }}'")
        self.run(f"nft add rule inet filter {hook} {rule}")

    def firewall_count(self) -> int:
        """The packets that matched rules with a `counter`."""
        items = json.loads(self.run("nft -j list ruleset"))["nftables"]
        steps = [step for item in items if "rule" in item for step in item["rule"]["expr"]]
        return sum(step["counter"]["packets"] for step in steps if "counter" in step)

    def counter(self, name: str) -> int:
        return int(json.loads(self.run(f"nstat -asjz {name}"))["kernel"][name])

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and devices that this thread opens meanwhile belong to the host, and stay there."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as target:
            enter_namespace(target.fileno())
            try:
                yield
            finally:
                enter_namespace(home.fileno())

    def connect(self, ip: str, port: int) -> socket.socket:
        with self.entered():
            return socket.create_connection((ip, port), timeout=10)

    @contextmanager
    def capture(self, interface: str = "eth0", settle_s: float = SETTLE_S) -> Iterator[None]:
        tcpdump = self.start(f"tcpdump -n --immediate-mode -B 65536 -Z root -i {interface} -w {CAPTURE}")
        tcpdump.wait_for("listening on")
        yield
        time.sleep(settle_s)
        tcpdump.interrupt()
        confirm("\n0 packets dropped by kernel" in tcpdump.output(), "the capture missed packets")


def enter_namespace(fd: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(fd, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns failed")


def wait_until(is_ready: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 20
    while not is_ready():
        confirm(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.02)
