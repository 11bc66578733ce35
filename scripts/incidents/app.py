"""A web application on Python's http.server, whose endpoints are quick, slow or stuck.

The paths are ordinary ones, so that an analysis gets no hint from them.
"""

import argparse
import socket
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    query_command = ""

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/report":
                time.sleep(1.2)
                self.answer()
            case "/export":
                time.sleep(60)
            case "/archive":
                self.stream(pieces=200, piece_bytes=5000, gap_s=0.01)
            case "/catalog":
                self.stream(pieces=2, piece_bytes=5000, gap_s=1.5)
            case "/orders":
                subprocess.run(self.query_command, shell=True, check=True)
                self.answer()
            case "/v1/kv/config":
                # A blocking query as Consul has them: ?index=N&wait=2s.
                time.sleep(float(self.path.partition("wait=")[2].removesuffix("s")))
                self.answer()
            case "/prices":
                self.send_events(gaps_s=[0, 2, 1.2, 3])
            case _:
                self.answer()

    def send_head(self, headers: dict[str, str]) -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self) -> None:
        self.stream(pieces=1, piece_bytes=200, gap_s=0)

    def stream(self, pieces: int, piece_bytes: int, gap_s: float) -> None:
        self.send_head({"Content-Type": "text/plain", "Content-Length": str(pieces * piece_bytes)})
        for piece in range(pieces):
            if piece > 0:
                time.sleep(gap_s)
            self.wfile.write(b"x" * piece_bytes)

    def send_events(self, gaps_s: list[float]) -> None:
        self.send_head({"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for number, gap_s in enumerate(gaps_s):
            time.sleep(gap_s)
            event = f"data: {100 + number}\n\n"
            self.wfile.write(f"{len(event):x}\r\n{event}\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nagle", action="store_true", help="leave Nagle's algorithm on, as http.server does")
    parser.add_argument("--query-command", default="", help="what /orders runs before it answers")
    args = parser.parse_args()

    class Configured(Handler):
        disable_nagle_algorithm = not args.nagle
        query_command = args.query_command

    Server(("::", 8080), Configured).serve_forever()


if __name__ == "__main__":
    main()
