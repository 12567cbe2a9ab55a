"""Tables of text, for the terminal and for pages alike."""

from dataclasses import dataclass
from typing import Any

from tabulate import tabulate


@dataclass(frozen=True)
class Table:
    """`text` numbers the columns that hold words, which are set to the left."""

    header: list[str]
    rows: list[list[Any]]
    text: tuple[int, ...] = (0,)

    def __str__(self) -> str:
        return self.formatted("simple")

    def formatted(self, style: str) -> str:
        sides = ["left" if column in self.text else "right" for column in range(len(self.header))]
        alignment = sides if self.rows else None
        return tabulate(self.rows, self.header, style, disable_numparse=True, colalign=alignment)


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"


def span(interval: list[float] | None) -> str:
    return " to ".join(map(percent, interval)) if interval else "-"
