"""The namespaces that one scenario runs in, with a private /run and private copies of a few files in /etc."""

import os
import socket
import subprocess
import sys
from pathlib import Path

WORK = Path("/run/stage")
CAPTURE = WORK / "capture.pcap"
# A scenario whose programs write this file has it saved beside the capture.
KEYLOG = WORK / "keys.log"
USER = "demo"


def run(command: list[str], time_limit_s: float) -> bool:
    """The command is the first process of a PID namespace, so the kernel ends all that it started when it exits."""
    unshare = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
    # No proxy setting or personal configuration may shape the traffic.
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(WORK), "LANG": "C.UTF-8"}
    try:
        finished = subprocess.run(unshare + command, env=environment, timeout=time_limit_s, check=False)
    except subprocess.TimeoutExpired:
        return False
    return finished.returncode == 0


def furnish() -> None:
    if os.getpid() != 1:
        sys.exit("error: this is not a sandbox, and its mounts would hide the machine's own files")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run"], check=True)
    WORK.mkdir()
    WORK.chmod(0o1777)
    os.chdir(WORK)
    socket.sethostname("lab.example.com")
    cover("/etc/hosts", "127.0.0.1 localhost lab.example.com\n")
    cover("/etc/resolv.conf", "")
    cover("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
    cover("/etc/passwd", Path("/etc/passwd").read_text() + f"{USER}:*:4242:4242::{WORK}:/bin/sh\n")


def cover(path: str, text: str) -> None:
    """Hide a file behind a private one, which is WORK/NAME."""
    subprocess.run(["mount", "--bind", write(Path(path).name, text), path], check=True)


def write(name: str, text: str) -> str:
    path = WORK / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


def print_logs() -> None:
    for log in sorted(WORK.glob("*.log")):
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-1000:]}", file=sys.stderr)
