"""Draws a report as one HTML file, which loads nothing and runs nothing.

Matplotlib chooses limits and ticks, and the browser draws. So a chart's words are the page's own
text: they keep their size on a phone, follow the theme, and can be in any script.
"""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path as Polyline
from matplotlib.ticker import FixedLocator, MaxNLocator
from matplotlib.transforms import Affine2D

from training.pipeline.report.parts import Chart, Line, Section

_SIZE = 1000  # a drawing's width and height, before it is stretched to fit
_MOST_TICKS = 6
_STEPS = (1, 2, 5, 10)  # between ticks, times a power of ten
_LABEL_ROOM = 13  # percent of a phone's width that a label on the x axis needs
_LOGIT_TICKS = (1e-12, 1e-8, 1e-6, 0.0001, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)
_BAR_WIDTH = 0.7  # of the step from one bar to the next


class Tick(NamedTuple):
    percent: float  # from the left, or from the top
    label: str


class Drawing(NamedTuple):
    paths: list[str]  # SVG path data, for each of the chart's lines
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[float]  # percent from the left


def write_page(
    path: Path,
    title: str,
    summary: Sequence[str],
    sections: Sequence[Section],
    *,
    facts: Mapping[str, str],
    warnings: Sequence[str],
) -> None:
    """The paragraphs of `summary`, the `facts` and the `warnings` stand above the sections."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals |= {"lay_out": lay_out, "size": _SIZE}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(title=title, summary=summary, facts=facts, warnings=warnings, sections=sections)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8", "replace")


def lay_out(chart: Chart) -> Drawing:
    axes = Figure().add_subplot()
    outlines = [_outline(line) for line in chart.lines]
    for outline in outlines:
        axes.plot(*outline.T)
    for mark in chart.marks:
        axes.axvline(mark)
    _choose_scales(axes, chart, np.concatenate([np.empty((0, 2)), *outlines]))
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    to_percent = axes.transScale + axes.transLimits + Affine2D().translate(0, -1).scale(100, -100)
    ys = [y for y in axes.get_yticks() if bottom <= y <= top]

    def across(x: float) -> float:
        return round(float(to_percent.transform((x, top))[0]), 1)

    def down(y: float) -> float:
        return round(float(to_percent.transform((left, y))[1]), 1)

    x_ticks: list[Tick] = []
    for x in axes.get_xticks():
        if left <= x <= right and (not x_ticks or across(x) - x_ticks[-1].percent >= _LABEL_ROOM):
            x_ticks.append(Tick(across(x), _number(x)))
    return Drawing(
        [_path(line, to_percent.transform(each)) for line, each in zip(chart.lines, outlines, strict=True)],
        x_ticks,
        [Tick(down(y), f"{_number(100 * y)}%" if chart.shares else _number(y)) for y in ys],
        [across(mark) for mark in chart.marks if left <= mark <= right],
    )


def _outline(line: Line) -> np.ndarray:
    """The points to join. NaN lifts the pen."""
    x, y = np.asarray(line.x, float), np.asarray(line.y, float)
    if line.role != "bars":
        return np.column_stack([x, y])
    sides = x[:, None] + _BAR_WIDTH * np.array([-0.5, -0.5, 0.5, 0.5, np.nan])
    return np.column_stack([sides.ravel(), np.outer(y, [0, 1, 1, 0, np.nan]).ravel()])


def _choose_scales(axes: Axes, chart: Chart, points: np.ndarray) -> None:
    x = points[:, 0]
    if chart.x_scale == "symlog":
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min(initial=1.0))))
    else:
        axes.set_xscale(chart.x_scale)
    if chart.x_scale == "logit":
        axes.set_xlim(min(axes.get_xlim()[0], 0.1), max(axes.get_xlim()[1], 0.9))  # so that it has some ticks
        axes.xaxis.set_major_locator(FixedLocator(_LOGIT_TICKS))
    elif chart.x_scale == "linear":
        axes.xaxis.set_major_locator(MaxNLocator(_MOST_TICKS, steps=_STEPS, integer=True, min_n_ticks=3))
    axes.yaxis.set_major_locator(MaxNLocator(_MOST_TICKS, steps=_STEPS))
    if chart.shares:  # no room is left for more than all, or less than none
        bottom, top = np.clip(axes.get_ylim(), 0, 1)
        axes.set_ylim(bottom - 0.03 * (top - bottom), top + 0.03 * (top - bottom))


def _path(line: Line, percents: np.ndarray) -> str:
    """A long line loses the points that nobody could see. `h0` gives a lone point a dot."""
    if not np.isfinite(percents).all(1).any():
        return ""
    steps = Polyline(percents * _SIZE / 100).iter_segments(simplify=line.role in ("plain", "main"))
    moves = [(code == Polyline.MOVETO or line.role == "points", x, y) for (x, y), code in steps]
    return "".join(f"M{x:.0f} {y:.0f}h0" if lifts else f"L{x:.0f} {y:.0f}" for lifts, x, y in moves)


def _number(value: float) -> str:
    """Adding 0 turns a negative zero into a plain one."""
    return f"{round(value, 12) + 0:,.10g}".replace("-", "\N{MINUS SIGN}")
