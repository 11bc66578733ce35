"""Adds the scores up into a table, and holds them against the targets."""

from collections import Counter
from dataclasses import dataclass

from . import cuts
from .scoring import RIGHT, UNKNOWN, WRONG, Mark, Score

FIGURES = ["loss", "RTT"]
GRADES = [RIGHT, UNKNOWN, WRONG]


@dataclass(frozen=True)
class Target:
    name: str
    count: int
    total: int
    least_percent: int

    @property
    def is_met(self) -> bool:
        return 100 * self.count >= self.least_percent * self.total

    def __str__(self) -> str:
        outcome = "met" if self.is_met else "MISSED"
        share = f"{self.count / self.total:.1%}" if self.total else "none"
        return f"{outcome:<7}{self.name}: {self.count} of {self.total} ({share}), target {self.least_percent}%"


def all_marks(scores: list[Score]) -> list[Mark]:
    return [mark for score in scores for mark in score.marks]


def count_grades(marks: list[Mark], figure: str) -> Counter[str]:
    return Counter(mark.grade for mark in marks if mark.figure == figure)


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<22}" + "".join(f"{cell:>12}" for cell in cells))


def print_counts(name: str, marks: list[Mark]) -> None:
    print_row(name, [str(count_grades(marks, figure)[grade]) for figure in FIGURES for grade in GRADES])


def print_table(scores: list[Score]) -> None:
    marks = all_marks(scores)
    print_row("Captures", ["loss right", UNKNOWN, WRONG, "RTT right", UNKNOWN, WRONG])
    for cut in cuts.ALL:
        print_counts(cut, [mark for mark in marks if mark.cut == cut])
    print()
    groups: dict[str, list[Mark]] = {}
    for score in scores:
        groups.setdefault(f"{score.run.stack}, {score.run.workload}", []).extend(score.marks)
    for name in sorted(groups):
        print_counts(name, groups[name])
    print()
    print_counts("all", marks)


def targets(scores: list[Score], runs_tried: int) -> list[Target]:
    marks = all_marks(scores)
    uncut_marks = [mark for mark in marks if mark.cut == cuts.UNCUT]
    found = []
    for figure in FIGURES:
        grades = count_grades(marks, figure)
        not_wrong = grades[RIGHT] + grades[UNKNOWN]
        found.append(Target(f"{figure} right or unknown, in all captures", not_wrong, grades.total(), 99))
        grades = count_grades(uncut_marks, figure)
        found.append(Target(f"{figure} right, in uncut captures", grades[RIGHT], grades.total(), 97))

    lossless = [score for score in scores if score.is_lossless]
    clean = [score for score in lossless if not score.shows_false_loss]
    found.append(Target("lossless runs in which no capture shows a loss", len(clean), len(lossless), 100))

    limited = [score for score in scores if score.ends_agree is not None]
    agreed = [score for score in limited if score.ends_agree]
    found.append(Target("runs whose ends agree on the limit", len(agreed), len(limited), 95))

    # Without this, a machine that can record nothing would pass.
    found.append(Target("runs that could be scored", len(scores), runs_tried, 90))
    return found
