"""What the user chose to measure, and Markdown tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from shapes import LARGE

from .captures import Capture, load


@dataclass
class Bench:
    binary: Path
    folder: Path
    shapes: list[str]
    rows: list[str]
    rounds: int | None
    scale: float
    limit_seconds: int

    def capture(self, shape: str, packets: int) -> Capture:
        return load(self.binary, self.folder, shape, packets)

    def large(self, shape: str, share: float = 1) -> Capture:
        return self.capture(shape, round(LARGE[shape] * self.scale * share))

    def among(self, shapes: Iterable[str]) -> list[str]:
        return [shape for shape in shapes if not self.shapes or shape in self.shapes]

    def wants(self, row: str) -> bool:
        return not self.rows or any(text in row for text in self.rows)


class Table:
    """Prints each row as it is measured, and nothing if there is none."""

    def __init__(self, title: str, *columns: str) -> None:
        self.head = f"\n### {title}\n\n| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|\n"

    def row(self, *cells: object) -> None:
        print(f"{self.head}| {' | '.join(map(str, cells))} |", flush=True)
        self.head = ""
