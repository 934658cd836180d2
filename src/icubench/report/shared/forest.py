"""A forest plot: a line for each site, and a diamond where sites are pooled."""

from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from icubench.core.estimates import estimate_text
from icubench.core.stats import Estimate
from icubench.report import charts
from icubench.report.blocks import Chart

_MOST_LINES = 60
_WIDTH, _LINE_HEIGHT = 4.6, 0.2  # inches
_LONGEST_LABEL, _LONGEST_HEADING = 20, 58


class Site(NamedTuple):
    name: str
    estimate: Estimate
    weight: float | None  # None if it is not pooled


class Block(NamedTuple):
    """Sites whose results were made alike."""

    heading: str
    look: int | None
    sites: Sequence[Site]
    pooled: Estimate | None
    pooled_label: str = ""

    @property
    def lines(self) -> int:
        return 1 + len(self.sites) + bool(self.pooled)


def forest(labels: charts.Labels, blocks: Sequence[Block]) -> Chart | None:
    drawn: list[Block] = []
    for block in blocks:
        if block.sites and sum(kept.lines for kept in drawn) + block.lines <= _MOST_LINES:
            drawn.append(block)
    if not drawn:
        return None
    lines = sum(block.lines for block in drawn)
    with matplotlib.rc_context(charts.STYLE):
        figure = Figure((_WIDTH, 0.65 + _LINE_HEIGHT * lines), layout="constrained")
        axes = figure.add_subplot(xlabel=labels.x, ylim=(lines - 0.4, -0.6))
        axes.axvline(0, color=charts.GREY, linewidth=0.8)
        axes.grid(visible=True, axis="x")
        axes.locator_params(axis="x", nbins=5)
        axes.spines["left"].set_visible(False)
        texts: dict[int, tuple[str, Estimate]] = {}
        top = 0
        for block in drawn:
            texts |= _draw(axes, block, top)
            top += block.lines
        axes.set_yticks(list(texts), [_cut(name, _LONGEST_LABEL) for name, _ in texts.values()])
        axes.tick_params(axis="y", length=0)
        for line, (_, found) in texts.items():
            place = axes.get_yaxis_transform()
            axes.text(1.03, line, estimate_text(found) or "", transform=place, va="center")
    is_whole = len(drawn) == sum(bool(block.sites) for block in blocks)
    caption = labels.caption if is_whole else f"{labels.caption} The tables have the other systems."
    return Chart(labels.title, figure, caption)


def _draw(axes: Axes, block: Block, top: int) -> dict[int, tuple[str, Estimate]]:
    """Returns what is to be written beside each line."""
    colour = charts.marker_style(block.look)["color"]
    heading = axes.annotate(
        _cut(block.heading, _LONGEST_HEADING),
        (0.01, top),
        xycoords=("figure fraction", "data"),
        va="center",
        weight="bold",
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        annotation_clip=False,
    )
    heading.set_in_layout(False)
    texts = {}
    for line, (name, found, weight) in enumerate(block.sites, start=top + 1):
        if found.low is not None and found.high is not None:
            axes.hlines(line, found.low, found.high, color=colour)
        size, fill = (5, "none") if weight is None else (3 + 7 * weight**0.5, colour)
        axes.plot(found.value or 0, line, "s", color=colour, markersize=size, markerfacecolor=fill)
        texts[line] = name, found
    if pooled := block.pooled:
        line = top + block.lines - 1
        across = [pooled.low, pooled.value, pooled.high, pooled.value]
        axes.fill(across, [line, line - 0.3, line, line + 0.3], color=colour, linewidth=0)
        texts[line] = block.pooled_label, pooled
    return texts


def _cut(text: str, width: int) -> str:
    """From the middle, since names that must be told apart often differ at the end."""
    printable, half = "".join(filter(str.isprintable, text)), width // 2
    return printable if len(printable) <= width else f"{printable[: half - 1]}…{printable[-half:]}"
