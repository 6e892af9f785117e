"""Markdown in which users' text stays text."""

from collections.abc import Iterable, Sequence

import pandas as pd


def document(*sections: str) -> str:
    return "\n\n".join(filter(None, sections)) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Nothing, if there are no rows."""
    body = [[_plain(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body)) if body else ""


def facts(named: dict[str, object]) -> str:
    return table(["", ""], [row for row in named.items() if row[1]])


def figure(number: float, pattern: str) -> str:
    return "" if pd.isna(number) else format(number, pattern)


def window(dates: pd.Series) -> str:
    return f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}" if dates.notna().any() else "none"


def _plain(cell: object) -> str:
    return "".join(f"\\{char}" if char in "\\|<>[]*&`" else char for char in " ".join(str(cell).split()))
