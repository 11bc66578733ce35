#!/usr/bin/env python3
"""List the slowest services in a folder of captures, with a Spark task for each capture."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession  # type: ignore[import-not-found, unused-ignore]

# The files that wirelab itself takes from a folder.
CAPTURE_NAME = re.compile(r"\.(pcap|pcapng|cap|dmp)\d*(\.gz|\.zst)?$")
# Each table, and the protocol of its rows. None means that each row names its own.
TABLES = {"http": "http", "dns": "dns", "tls": "tls", "queries": None, "ntp": "ntp", "websockets": "websocket"}
# Stated, since Spark cannot guess the type of a column that has only unknown figures.
SCHEMA = "capture string, protocol string, ip string, port int, outcome string, service_ms double"
# percentile_disc is exact and takes the nearest rank, as wirelab does.
QUERY = """
    SELECT protocol, ip, port,
           count(DISTINCT capture) AS captures,
           count(*) AS requests,
           count_if(outcome IN ('error', 'reset', 'truncated', 'unanswered')) AS failed,
           round(percentile_disc(0.50) WITHIN GROUP (ORDER BY service_ms), 3) AS p50_ms,
           round(percentile_disc(0.95) WITHIN GROUP (ORDER BY service_ms), 3) AS p95_ms,
           round(max(service_ms), 3) AS max_ms
    FROM requests
    GROUP BY protocol, ip, port
    ORDER BY p95_ms DESC NULLS LAST, protocol, ip, port
"""


def table_rows(wirelab: str, capture: str, table: str) -> Iterator[dict[str, Any]]:
    command = [wirelab, "analyze", capture, "--table", table, "--format", "ndjson"]
    # A large capture's table may not fit in memory.
    with tempfile.TemporaryFile() as output:
        run = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        if run.returncode != 0:
            raise RuntimeError(f"wirelab failed on {capture}: {run.stderr.strip()}")
        # A warning, such as that the capture was cut short, should still be seen.
        sys.stderr.write(run.stderr)
        output.seek(0)
        for line in output:
            yield json.loads(line)


def requests_in(wirelab: str, capture: str) -> Iterator[tuple[object, ...]]:
    """The rows of SCHEMA for one capture. This runs on an executor."""
    for table, protocol in TABLES.items():
        for row in table_rows(wirelab, capture, table):
            # Any host may answer a multicast lookup, so it measures no one server.
            if row.get("protocol") in ("mDNS", "LLMNR"):
                continue
            service = protocol or row["protocol"], row["server_ip"], row["server_port"]
            yield capture, *service, row["outcome"], row["service_ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wirelab", default="wirelab", help="the program to run (default: the one on the path)")
    parser.add_argument("--cores", default="*", help="how many captures to analyze at once (default: one a core)")
    parser.add_argument("--top", type=int, default=10, help="how many services to list (default: 10)")
    parser.add_argument("--json", action="store_true", help="print an object a line in place of the table")
    args = parser.parse_args()

    captures = sorted(str(path) for path in args.folder.resolve().glob("*") if CAPTURE_NAME.search(path.name))
    if not captures:
        sys.exit(f"error: found no captures in {args.folder}")

    # The executors need the Python that has pyspark, and nothing should listen beyond this machine.
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master(f"local[{args.cores}]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    with spark:
        # A task's failure is raised here too. The log would only repeat it, with pages of Java's stack.
        spark.sparkContext.setLogLevel("OFF")
        tasks = spark.sparkContext.parallelize(captures, numSlices=len(captures))
        requests = tasks.flatMap(lambda capture: requests_in(args.wirelab, capture))
        spark.createDataFrame(requests, SCHEMA).createOrReplaceTempView("requests")
        slowest = spark.sql(QUERY).limit(args.top)
        if args.json:
            for service in slowest.collect():
                print(json.dumps(service.asDict()))
        else:
            slowest.show(args.top, truncate=False)


if __name__ == "__main__":
    main()
