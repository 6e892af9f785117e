"""The frame of every report: one template environment, one style, and plots drawn into the page."""

import io
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.report.words import words_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The same as in templates/base.css. Up and down differ in more than hue, for grey prints and colour-blind readers.
INK, UP, DOWN, PALE, GREY = "#1f4e79", "#1b6f5f", "#d9772b", "#a9bfd4", "#5b6672"

_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "mavm"}  # text stays text, and one plot gives one page
_DRAWING = threading.Lock()  # matplotlib's settings are global


def render(template: str, language: str = "en", **context: Any) -> str:
    """A page from report/templates. It gets `w`, the language's words, and escapes all that is not `Markup`."""
    return templates_of(__package__).get_template(template).render(w=words_in(language), **context)


def check_page_target(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path}: a report is a file whose name ends in .html")


def write_page(page: str, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def new_axes(across: str = "", up: str = "", size: tuple[float, float] = (4.4, 3.1)) -> "Axes":
    """In the pages' style. `size` is in inches: the default suits half the page's width, and 9 all of it."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=size, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["bottom", "left"]].set_color(GREY)
    axes.tick_params(color=GREY, labelsize=9)
    return axes


def svg(axes: "Axes", description: str) -> Markup:
    """The whole figure that holds these axes. `description` is for those who can't see it."""
    import matplotlib
    from matplotlib.text import Text

    figure: Any = axes.figure
    drawn = io.StringIO()
    with _DRAWING, matplotlib.rc_context(_SVG):
        for each in figure.axes:  # these make the ticks' labels
            each.get_xticklabels(), each.get_yticklabels()
        for text in figure.findobj(Text):  # a `$` in a user's column name is no formula
            text.set_parse_math(text.get_text().startswith("$\\mathdefault{"))
        figure.savefig(drawn, format="svg", dpi=170, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    width, height = figure.get_size_inches() * 72
    opening = Markup('<svg class="plot" viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    content = drawn.getvalue().partition("<svg")[2].partition(">")[2]
    return opening.format(width, height, description) + Markup(content)


@cache
def templates_of(package: str) -> Environment:
    loader = PackageLoader(package)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
