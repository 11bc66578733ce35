"""A shop's application, which asks PostgreSQL before each answer, and a steady load of customers.

shop.py serve DATABASE_IP
shop.py load PROXY_IP SECONDS
"""

import http.client
import itertools
import queue
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg  # type: ignore[import-not-found, unused-ignore]

from sandbox import USER

PORT = 8080
POOL_SIZE = 4
REQUEST_GAP_S = 0.2
STATEMENTS = {
    "products": "SELECT name FROM products WHERE id = %s",
    "cart": "SELECT count(*) FROM carts WHERE customer = %s",
}

pool: "queue.Queue[psycopg.Connection]" = queue.Queue()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # The head and the body leave in one segment.
    wbufsize = -1

    def do_GET(self) -> None:
        _, table, number = self.path.split("/")
        connection = pool.get()
        try:
            body = repr(connection.execute(STATEMENTS[table], [int(number)]).fetchall()).encode()
        finally:
            pool.put(connection)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve(database_ip: str) -> None:
    for _ in range(POOL_SIZE):
        pool.put(psycopg.connect(host=database_ip, user=USER, dbname="postgres", sslmode="disable", autocommit=True))
    ThreadingHTTPServer(("", PORT), Handler).serve_forever()


def visit(proxy_ip: str, path: str) -> None:
    connection = http.client.HTTPConnection(proxy_ip, timeout=30)
    with suppress(OSError):
        connection.request("GET", path, headers={"Host": "shop.example.com"})
        connection.getresponse().read()
    connection.close()


def load(proxy_ip: str, seconds: float) -> None:
    """Customers come at the same rate whether or not earlier ones were served."""
    end = time.monotonic() + seconds
    for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        path = f"/cart/{number}" if number % 3 == 0 else f"/products/{number}"
        threading.Thread(target=visit, args=(proxy_ip, path)).start()
        time.sleep(REQUEST_GAP_S)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    else:
        load(sys.argv[2], float(sys.argv[3]))
