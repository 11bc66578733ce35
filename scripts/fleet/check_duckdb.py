#!/usr/bin/env python3
"""Run the DuckDB recipe of docs/fleet.md on a folder of captures, and hold its result against wirelab's report."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import reference
from reference import Figures, Json, Service, Time


def manuals_recipe() -> str:
    page = (reference.ROOT / "docs/fleet.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    recipes = [block for block in blocks if "duckdb -c" in block]
    if len(recipes) != 1:
        sys.exit(f"error: docs/fleet.md should have one block that runs duckdb -c, and has {len(recipes)}")
    return recipes[0]


def run(recipe: str, folder: Path, wirelab: Path) -> str:
    # The program duckdb is beside the Python of the virtual environment.
    path = os.pathsep.join([str(wirelab.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = subprocess.run(
        ["sh", "-ec", recipe],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if shell.returncode != 0:
        sys.exit("error: the recipe of docs/fleet.md failed")
    return shell.stdout


def wirelabs_figures(wirelab: Path, folder: Path) -> dict[Service, Figures]:
    figures = reference.services(wirelab, folder, {"http"})

    # A service in the report has no server time, so that comes from the report's exchanges.
    exchanges: dict[Service, list[Json]] = defaultdict(list)
    for exchange in reference.report(wirelab, folder)["http"]:
        exchanges[reference.service_of("HTTP", exchange["server"])].append(exchange)
    for service, its_exchanges in exchanges.items():
        hosts = [exchange["host"] for exchange in its_exchanges if exchange["host"]]
        figures[service]["host"] = min(hosts, default=None)
        whole = [exchange for exchange in its_exchanges if exchange["complete"] and exchange["latency_ms"] is not None]
        budgets = [exchange["timing_ms"] for exchange in whole if not exchange["long_poll"]]
        times = sorted(budget["server"] for budget in budgets if budget["server"] is not None)
        nearest_rank = (len(times) * 95 + 99) // 100
        figures[service]["server_p95_ms"] = Time(times[nearest_rank - 1]) if times else None
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wirelab", type=Path)
    wirelab = parser.parse_args().wirelab.resolve()

    recipe = manuals_recipe()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reference.fill(folder)
        wanted = wirelabs_figures(wirelab, folder)
        print(run(recipe, folder, wirelab), end="", flush=True)

        # The second run gives every row and gives it as JSON, but is otherwise the same.
        as_json = 'duckdb() { command duckdb -json "$@"; }\n'
        rows = json.loads(run(as_json + re.sub(r"LIMIT \d+", "", recipe), folder, wirelab))
    reference.compare("DuckDB", [(Service("http", row["ip"], row["port"]), row) for row in rows], wanted)


if __name__ == "__main__":
    main()
