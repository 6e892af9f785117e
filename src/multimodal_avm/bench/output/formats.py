"""Tables as people read them: rounded, headed in words, and with each interval beside its figure."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd

from multimodal_avm.evaluate.figures import short_number

_LOOK = tomllib.loads(files(__package__).joinpath("columns.toml").read_text(encoding="utf-8"))
# What pdfLaTeX would stop at or misprint, besides what pandas escapes.
_TEX = {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "ρ": r"$\rho$",
    "Δ": r"$\Delta$",
    "λ": r"$\lambda$",
    "[": "{[}",
    "]": "{]}",
}


@dataclass
class FormattedTable:
    headings: list[str]
    is_number: list[bool]
    rows: list[list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame, columns: str = "") -> "FormattedTable":
        """`columns` is a table's name, or names between spaces; those that the table lacks are passed over."""
        names = [name for name in _LOOK["shown"].get(columns, columns).split() if name in table] or list(table)
        names = [name for name in names if table[name].notna().any()]
        headings = [_LOOK["columns"].get(name, [name.replace("_", " ")])[0] for name in names]
        rows = zip(*(_cells(table, name) for name in names), strict=True)
        return cls(headings, [table[name].dtype.kind in "iuf" for name in names], [list(row) for row in rows])


def latex(name: str, table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    shown = FormattedTable.of(table, name if name in _LOOK["shown"] else "")
    alignment = "".join("r" if is_number else "l" for is_number in shown.is_number)
    written = pd.DataFrame(shown.rows, columns=shown.headings).to_latex(
        index=False, escape=True, column_format=alignment
    )
    return written.translate(str.maketrans(_TEX))


def ranged(figure: float, low: float, high: float, form: str) -> str:
    return _number(figure, form) + ("" if pd.isna(low) else f" ({_number(low, form)} to {_number(high, form)})")


def _number(figure: float, form: str) -> str:
    if pd.isna(figure):
        return ""
    if form == "p":
        return "<0.001" if figure < 0.001 else f"{figure:.3f}"
    if form == "money":
        return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
    if form:
        return format(figure, form.replace("+", "+z"))
    return short_number(figure)


def _cells(table: pd.DataFrame, name: str) -> list[str]:
    cells, form = table[name], [*_LOOK["columns"].get(name, [""]), ""][1]
    if cells.dtype.kind == "M":
        return cells.dt.strftime("%Y-%m-%d").fillna("").tolist()
    if cells.dtype.kind not in "iuf":
        return ["" if pd.isna(cell) else " ".join(str(cell).split()) for cell in cells]
    ends = table.reindex(columns=[f"{name}_low", f"{name}_high"]).to_numpy(float)
    return [ranged(cell, low, high, form) for cell, (low, high) in zip(cells, ends, strict=True)]
