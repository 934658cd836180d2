"""A table as LaTeX that fits its page and compiles with pdfLaTeX, whatever text it holds."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from icubench.core.result import Cell
from icubench.report.blocks import Grid, Score, cell_text

_HEADING_LETTERS, _CELL_LETTERS = 10, 26  # on a line
_MOST_LINES = 36  # of rows in one float, which cannot break across pages
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"},
    **{"*": "{*}", "–": "--", "—": "---", "…": "..."},
    **{"\u2018": "`", "’": "'", "“": "``", "”": "''"},
    **{"−": "$-$", "·": r"$\cdot$", "×": r"$\times$", "±": r"$\pm$", "°": r"$^\circ$"},
    **{"≥": r"$\geq$", "≤": r"$\leq$", "▲": r"$\uparrow$", "▼": r"$\downarrow$", "→": r"$\to$"},
    **{"\u03b1": r"$\alpha$", "β": r"$\beta$", "µ": r"$\mu$", "μ": r"$\mu$"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}

_Lines = Sequence[str]


def latex_table(grid: Grid, title: str, notes: str, label: str) -> str:
    """A long table goes on in further floats."""
    sides = ["l" if isinstance(cell, str) else "r" for cell in grid.rows[0]]
    header = _row([_wrapped(name, _HEADING_LETTERS) for name in grid.columns], sides, "b")
    pages = list(_pages([[_lines(cell) for cell in row] for row in grid.rows]))
    text = [r"% Needs \usepackage{booktabs,graphicx}"]
    for rows in pages:
        first = rf"\caption{{{_escaped(title)}}}\label{{tab:{label}}}"
        later = rf"\tablename~\ref{{tab:{label}}}, continued\par\medskip"
        text += [r"\begin{table}[tbp]", r"\centering", first if rows is pages[0] else later]
        text += [r"\small\setlength{\tabcolsep}{4pt}\smallskip", _SHRINK_TO_FIT]
        text += [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", header, r"\midrule"]
        text += [*(_row(row, sides, "t") for row in rows), r"\bottomrule", r"\end{tabular}}"]
        if notes and rows is pages[0]:
            text.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_escaped(notes)}}}")
        text.append(r"\end{table}")
    return "\n".join(text) + "\n"


def _pages(rows: Sequence[list[_Lines]]) -> Iterator[list[list[_Lines]]]:
    page: list[list[_Lines]] = []
    used = 0
    for row in rows:
        height = max(map(len, row))
        if page and used + height > _MOST_LINES:
            yield page
            page, used = [], 0
        page.append(row)
        used += height
    yield page


def _row(cells: Sequence[_Lines], sides: Sequence[str], align: str) -> str:
    def stacked(lines: _Lines, side: str) -> str:
        inner = r"\\".join(lines)
        start = rf"\begin{{tabular}}[{align}]{{@{{}}{side}@{{}}}}"
        return rf"{start}{inner}\end{{tabular}}" if len(lines) > 1 else inner

    # The gap shows which of two rows an interval belongs to.
    gap = r" \addlinespace[2pt]" if align == "t" and max(map(len, cells)) > 1 else ""
    return " & ".join(map(stacked, cells, sides)) + r" \\" + gap


def _lines(cell: Cell | Score) -> _Lines:
    if not isinstance(cell, Score):
        return _wrapped(cell_text(cell), _CELL_LETTERS)
    value = _escaped(cell.value.replace("-", "−") + cell.mark)
    interval = _escaped(cell.interval.replace("-", "−"))
    return [value, rf"{{\scriptsize {interval}}}"] if interval else [value]


def _wrapped(text: str, letters: int) -> _Lines:
    long_words = letters == _CELL_LETTERS  # a heading's words stay whole
    return [*map(_escaped, textwrap.wrap(text, letters, break_long_words=long_words))]


def _escaped(text: str) -> str:
    quoted = re.sub(r"(?<!\S)'", "`", " ".join(text.split()))  # LaTeX's opening quote
    return "".join(map(_character, unicodedata.normalize("NFC", quoted)))


def _character(character: str) -> str:
    """One that pdfLaTeX would stop at loses its accent, or becomes a question mark."""
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if not (base.isascii() and base.isprintable()):
        return "?"
    accent = _ACCENTS.get(marks[0]) if marks and base.isalpha() else None
    return rf"\{accent}{{{base}}}" if accent else _SYMBOLS.get(base, base)
