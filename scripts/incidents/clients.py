"""Runs real clients, and returns what they saw."""

import socket
import time
from dataclasses import dataclass
from enum import IntEnum
from http.client import HTTPResponse

from host import Host
from sandbox import USER
from servers import CERTIFICATE, SSH_KEY

# The default key exchange computes for tens of milliseconds, which a busy machine stretches into a delay.
SSH_OPTIONS = (
    f"-F none -i {SSH_KEY} -o User={USER} -o KexAlgorithms=curve25519-sha256 -o LogLevel=error"
    " -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
)


class Exit(IntEnum):
    """curl's exit codes."""

    OK = 0
    NO_SUCH_HOST = 6
    CANNOT_CONNECT = 7
    PARTIAL_FILE = 18
    TIMED_OUT = 28
    TLS_FAILED = 35


@dataclass(frozen=True)
class Transfer:
    status: int
    body_bytes: int
    # Each time counts from the transfer's start.
    lookup_ms: int
    connect_ms: int
    first_byte_ms: int
    total_ms: int


def curl_all(host: Host, arguments: str, exit_code: Exit = Exit.OK) -> list[Transfer]:
    """A transfer for each URL that a pattern such as /item/[1-5] stands for."""
    report = "%{http_code} %{size_download} %{time_namelookup} %{time_connect} %{time_starttransfer} %{time_total}\\n"
    quiet = "--silent --no-progress-meter -o /dev/null"
    output = host.run(f"curl {quiet} -m 20 --cacert {CERTIFICATE} -w '{report}' {arguments}", exit_code)
    transfers = []
    for line in output.splitlines():
        status, body_bytes, *times_s = line.split()
        transfers.append(Transfer(int(status), int(body_bytes), *(round(float(each) * 1000) for each in times_s)))
    return transfers


def curl(host: Host, arguments: str, exit_code: Exit = Exit.OK) -> Transfer:
    [transfer] = curl_all(host, arguments, exit_code)
    return transfer


def psql(ip: str, settings: str = "sslmode=disable") -> str:
    """The command line, to which flags may be added."""
    return f"psql -X 'host={ip} user={USER} dbname=postgres gssencmode=disable {settings}'"


def send_request(connection: socket.socket, method: str, path: str) -> None:
    """For scenarios that decide when a connection is used, which curl does not allow."""
    connection.sendall(f"{method} {path} HTTP/1.1\r\nHost: server.example.com\r\nContent-Length: 0\r\n\r\n".encode())


def exchange(connection: socket.socket, method: str, path: str) -> int:
    send_request(connection, method, path)
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
        return response.status


def failed_exchange(connection: socket.socket, method: str, path: str) -> str:
    """The name of the error that it ended in."""
    try:
        status = exchange(connection, method, path)
    except OSError as error:
        return type(error).__name__
    raise RuntimeError(f"{path} should have failed, and got {status}")


def timed_ms(host: Host, command: str) -> int:
    start = time.monotonic()
    host.run(command)
    return round((time.monotonic() - start) * 1000)
