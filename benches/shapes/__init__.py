"""Shapes of traffic for benchmarks. make_shape.py writes them."""

MILLION = 1_000_000
# Each shape, and the packets of its large capture.
LARGE = {
    "web": MILLION,
    "churn": MILLION,
    "resolver": 600_000,
    # 300,000 requests.
    "keepalive": 600_000,
    # 200,000 connections.
    "open": 1_200_000,
    "http2": MILLION,
    "tls": MILLION,
    "quic": MILLION,
    "database": MILLION,
    "ipv6": MILLION,
    "vxlan": MILLION,
    "pcapng": MILLION,
    "zstd": MILLION,
}
