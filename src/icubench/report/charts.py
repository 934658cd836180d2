"""Figures in one style. Marker shapes repeat what colours say, for colour-blind readers."""

import io
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from icubench.core.stats import Estimate
from icubench.report.blocks import Chart

# Okabe and Ito's palette, without its yellow, which is too faint on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX*<>h"
GREY = "#777777"
_WIDTH, _HEIGHT = 4.4, 2.9  # inches
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.hashsalt": "icubench",  # the same figure gives the same file
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


class Series(NamedTuple):
    """`look` picks colour and marker, so a system keeps them throughout; None is a baseline."""

    name: str
    look: int | None
    x: Sequence[float]
    y: Sequence[Estimate]


class Point(NamedTuple):
    name: str
    look: int | None
    x: Estimate
    y: Estimate


class Labels(NamedTuple):
    title: str
    x: str
    y: str
    caption: str = ""


def exact(value: float | None) -> Estimate:
    """A value that has no interval."""
    return Estimate(value, None, None, 0, 0)


def lines(
    labels: Labels, series: Sequence[Series], faint: Sequence[Series] = (), **axis: Any
) -> Chart | None:
    """Lines with their intervals as bands. `axis` goes to matplotlib's `Axes.set`.

    The `faint` ones lie behind them, without a name.
    """
    drawn = [line for line in series if sum(y.value is not None for y in line.y) > 1]
    if not drawn:
        return None
    with _figure(labels, [line.name for line in drawn], **axis) as axes:
        for line in faint:
            colour, alpha = marker_style(line.look)["color"], min(0.3, 2 / math.sqrt(len(faint)))
            axes.plot(
                line.x, _numbers(line.y)[0], color=colour, alpha=alpha, linewidth=0.5, zorder=1
            )
        for line in drawn:
            value, low, high = _numbers(line.y)
            look = marker_style(line.look)
            axes.fill_between(line.x, low, high, color=look["color"], alpha=0.12, linewidth=0)
            dashes = "--" if line.look is None else "-"
            every = max(1, len(value) // 10)
            axes.plot(line.x, value, linestyle=dashes, markevery=every, label=" ", **look)
    return _chart(labels, axes)


def points(labels: Labels, found: Sequence[Point], **axis: Any) -> Chart | None:
    """A point for each system, with its intervals as a cross."""
    drawn = [point for point in found if None not in (point.x.value, point.y.value)]
    if not drawn:
        return None
    with _figure(labels, [point.name for point in drawn], **axis) as axes:
        for point in drawn:
            (x, left, right), (y, bottom, top) = _numbers([point.x]), _numbers([point.y])
            look = marker_style(point.look, size=7)
            axes.hlines(y, left, right, color=look["color"], alpha=0.45)
            axes.vlines(x, bottom, top, color=look["color"], alpha=0.45)
            axes.plot(x, y, linestyle="", label=" ", clip_on=False, **look)
    return _chart(labels, axes)


def dots(labels: Labels, rows: Sequence[str], series: Sequence[Series]) -> Chart | None:
    """A row for each category; a series's `x` holds the row numbers of its values."""
    drawn = [group for group in series if any(y.value is not None for y in group.y)]
    if not drawn:
        return None
    height = 0.9 + len(rows) * max(0.34, 0.09 * len(drawn))
    ticks = {"yticks": range(len(rows)), "yticklabels": [_wrapped(row, 20) for row in rows]}
    names = [group.name for group in drawn]
    with _figure(labels, names, height, ylim=(len(rows) - 0.5, -0.5), **ticks) as axes:
        axes.axvline(0, color=GREY, linewidth=0.8)
        for number, group in enumerate(drawn):
            value, low, high = _numbers(group.y)
            place = np.add(group.x, 0.7 * ((number + 0.5) / len(drawn) - 0.5))
            look = marker_style(group.look, size=5.5)
            axes.hlines(place, low, high, color=look["color"], alpha=0.6)
            axes.plot(value, place, linestyle="", label=" ", **look)
    return _chart(labels, axes)


def bars(labels: Labels, columns: Sequence[str], series: Sequence[Series]) -> Chart | None:
    """A group of bars for each category; a series's `x` holds the column numbers of its values."""
    drawn = [group for group in series if any(y.value is not None for y in group.y)]
    if not drawn:
        return None
    ticks: dict[str, Any] = {"xticks": range(len(columns)), "xticklabels": columns}
    names, width = [group.name for group in drawn], 0.7 / len(drawn)
    with _figure(labels, names, xlim=(-0.5, len(columns) - 0.5), **ticks) as axes:
        axes.grid(visible=False, axis="x")
        axes.axhline(0, color=GREY, linewidth=0.8)
        for number, group in enumerate(drawn):
            value, low, high = _numbers(group.y)
            place = np.add(group.x, width * (number + 0.5) - 0.35)
            look = marker_style(group.look, size=5.5)
            axes.bar(place, value, width, color=look["color"], alpha=0.35)
            axes.vlines(place, low, high, color=look["color"])
            axes.plot(place, value, linestyle="", label=" ", **look)
    return _chart(labels, axes)


def heat_map(
    labels: Labels, cells: Mapping[tuple[str, str], float], marks: Mapping[tuple[str, str], str]
) -> Chart | None:
    """Values from 0 to 1 by (row, column), each printed in its cell with its mark."""
    if not cells:
        return None
    rows, columns = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
    values = np.array([[cells.get((row, column), np.nan) for column in columns] for row in rows])
    with _figure(labels, [], 0.9 + 0.33 * len(rows)) as axes:
        axes.grid(visible=False)
        axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=1, edgecolor="white")
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
        axes.set_yticks(np.arange(len(rows)) + 0.5, [_wrapped(row, 26) for row in rows])
        axes.invert_yaxis()
        for (row, column), value in cells.items():
            ink = "white" if value > 0.65 else "black"
            centre = columns.index(column) + 0.5, rows.index(row) + 0.5
            text = f"{value:.2f}{marks[row, column]}"
            axes.text(*centre, text, ha="center", va="center", color=ink)
    return _chart(labels, axes)


def image(chart: Chart, file_type: str) -> bytes:
    """The figure as `svg` or `pdf`, without a date, so that equal reports are equal files."""
    undated = {"Date": None, "Creator": None} if file_type == "svg" else {"CreationDate": None}
    if file_type not in chart.images:
        with matplotlib.rc_context(STYLE), io.BytesIO() as file:
            chart.figure.savefig(file, format=file_type, metadata=undated)
            chart.images[file_type] = file.getvalue()
        chart.figure.set_layout_engine("none")  # laying it out again would double the time
    return chart.images[file_type]


@contextmanager
def _figure(
    labels: Labels, names: Sequence[str], height: float = _HEIGHT, **axis: Any
) -> Iterator[Axes]:
    across = max(1, min(3, 48 // (4 + max(map(len, names), default=0))))
    shown = [_wrapped(name, 55) for name in names]
    legend_height = 0.2 * math.ceil(sum(1 + name.count("\n") for name in shown) / across)
    with matplotlib.rc_context(STYLE):
        figure = Figure((_WIDTH, height + legend_height), layout="constrained")
        axes = figure.add_subplot(xlabel=labels.x, ylabel=_wrapped(labels.y, 40))
        axes.grid(visible=True)
        yield axes
        axes.set(**axis)
        if axes.get_xscale() == "log":  # its own labels are in TeX, which is switched off
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        if names:
            handles = axes.get_legend_handles_labels()[0]
            figure.legend(handles, shown, loc="outside lower center", ncols=across)


def _chart(labels: Labels, axes: Axes) -> Chart:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return Chart(labels.title, figure, labels.caption)


def marker_style(look: int | None, size: float = 4) -> dict[str, Any]:
    if look is None:
        return {"color": GREY, "marker": "x", "markersize": size}
    colour, marker = _COLOURS[look % len(_COLOURS)], _MARKERS[look % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": size}


def _numbers(estimates: Sequence[Estimate]) -> Any:
    """Rows of values, lows and highs, with NaN where undefined."""
    return np.array([(e.value, e.low, e.high) for e in estimates], dtype=float).T


def _wrapped(text: str, width: int) -> str:
    printable = "".join(filter(str.isprintable, text))
    return "\n".join(textwrap.wrap(printable, width, max_lines=2, placeholder="…"))
