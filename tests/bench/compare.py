"""Comparisons: run every contender in turn, several times, and print medians and ratios."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


def figure(value: float) -> str:
    """Three significant digits, with no exponent for thousands."""
    return f"{float(f'{value:.3g}'):g}"


@dataclass(eq=False)
class Case:
    name: str
    measure: Callable[[], float]
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def summary(self, scale: float = 1) -> str:
        low, mid, high = (x / scale for x in (min(self.samples), self.median, max(self.samples)))
        return f"{figure(mid)} ({figure(low)} to {figure(high)})"


@dataclass
class Rival:
    """A peer, in each of the settings worth trying, and the ratio to it that we aim for."""
    settings: Sequence[Case]
    target: float | None


@dataclass
class Comparison:
    title: str
    unit: str
    scale: float
    ours: Case
    rivals: Sequence[Rival]
    lower_is_better: bool = False

    def cases(self) -> list[Case]:
        return [self.ours, *(case for rival in self.rivals for case in rival.settings)]

    def cell(self, case: Case) -> str:
        return case.summary(self.scale)

    def verdict(self, ratio: float, target: float | None) -> str:
        if target is None:
            return "none"
        met = ratio <= target if self.lower_is_better else ratio >= target
        return f"{'≤' if self.lower_is_better else '≥'} {target:g}{'' if met else ', missed'}"

    def rows(self) -> list[str]:
        rows: list[str] = []
        for rival in self.rivals:
            best = (min if self.lower_is_better else max)(rival.settings, key=lambda c: c.median)
            ratio = statistics.median(a / b for a, b in zip(self.ours.samples, best.samples))
            ours = " | " if rows else f"{self.title}, {self.unit} | {self.cell(self.ours)}"
            rows.append(f"| {ours} | {best.name} | {self.cell(best)} | {ratio:.2f} | "
                        f"{self.verdict(ratio, rival.target)} |")
        return rows


def take_samples(cases: Sequence[Case], rounds: int) -> None:
    """Round by round, so that a slow spell of the machine falls on both sides of a ratio."""
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for case in dict.fromkeys(cases):
            case.samples.append(case.measure())


def compare(comparisons: Sequence[Comparison], rounds: int) -> None:
    take_samples([case for comparison in comparisons for case in comparison.cases()], rounds)
    print("| Measure | Vahana | Peer | Peer's figure | Ratio | Target |")
    print("|---|---|---|---|---|---|")
    for comparison in comparisons:
        print("\n".join(comparison.rows()))
