"""A report's tables, figures, per-item scores and methods as files for a paper."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.core.errors import InputError
from icubench.core.files import private_folder, replacing, write_text
from icubench.core.result import Cell, Table
from icubench.report import charts
from icubench.report.blocks import Grid, Part, cell_text, defined
from icubench.report.latex import latex_table

if TYPE_CHECKING:
    import pyarrow as pa

_CONTENTS = "icubench-export.txt"
_LONGEST_NAME = 90


def check_exportable(folder: Path) -> None:
    if folder.is_file() or (any(folder.glob("[!.]*")) and not (folder / _CONTENTS).is_file()):
        raise InputError(
            f"{folder} already holds other files. Give --export a new or empty folder."
        )


def export(parts: Sequence[Part], folder: Path) -> None:
    """Write the files, and remove those of an earlier export that no longer apply."""
    contents = dict(file for part in parts for file in _files(part))
    contents["methods.txt"] = "\n\n".join(part.methods for part in parts).encode() + b"\n"
    listing = private_folder(folder) / _CONTENTS
    earlier = set(listing.read_text("utf-8").split("\n")) if listing.exists() else set()
    for path in folder.iterdir():
        if path.name in earlier - contents.keys():
            path.unlink()
    write_text(listing, "\n".join(contents))
    for name, content in contents.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)


def _files(part: Part) -> Iterator[tuple[str, bytes]]:
    uses = Counter[str]()

    def named(*words: str) -> str:
        """From the title alone, so that a paper's links outlive a change in the other tables."""
        name = re.sub(r"[^a-z0-9]+", "-", " ".join([part.title, *words]).lower())
        name = name[:_LONGEST_NAME].strip("-")
        uses[name] += 1
        return name if uses[name] == 1 else f"{name}--{uses[name]}"

    for lead, grid in ((s.lead, grid) for s in part.all_sections for grid in s.grids):
        name, title = named("table", grid.title), f"{part.title}: {grid.title}."
        # What must be read with the numbers travels with them.
        brackets = part.brackets if grid.has_intervals else ""
        said = [part.scope, lead, grid.caption, brackets, defined(grid.terms), *part.warnings]
        notes = " ".join(filter(None, said))
        yield f"{name}.csv", csv_text(grid.as_table()).encode("utf-8-sig")
        yield f"{name}.md", _markdown(grid, f"{title} {notes}").encode()
        yield f"{name}.tex", latex_table(grid, title, notes, name).encode()
    for chart in (chart for section in part.sections for chart in section.charts):
        name = named("figure", chart.title)
        for file_type in ("svg", "pdf"):
            yield f"{name}.{file_type}", charts.image(chart, file_type)
    for title, table in part.item_tables().items() if part.item_tables else ():
        yield f"{named(title)}.parquet", _parquet(table)


def csv_text(table: Table) -> str:
    def inert(cell: Cell) -> Cell:  # a spreadsheet would run text that starts like a formula
        is_formula = isinstance(cell, str) and re.match(r"'*\s*[=+@-]", cell)
        return f"'{cell}" if is_formula else cell

    with io.StringIO() as file:
        csv.writer(file).writerows(map(inert, row) for row in (table.columns, *table.rows))
        return file.getvalue()


def _markdown(grid: Grid, caption: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))

    texts = ([f"{cell_text(c)} {getattr(c, 'mark', '')}" for c in row] for row in grid.rows)
    header, *body = (" | ".join(map(escaped, row)) for row in (grid.columns, *texts))
    rule = " | ".join("---" for _ in grid.columns)
    return "".join(f"| {row} |\n" for row in (header, rule, *body)) + f"\n{escaped(caption)}\n"


def _parquet(table: "pa.Table") -> bytes:
    import pyarrow.parquet as pq

    with io.BytesIO() as file:
        pq.write_table(table, file)
        return file.getvalue()
