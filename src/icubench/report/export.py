"""A report's tables, figures, per-item scores and methods as files for a paper."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.files import private_folder, replacing, write_text
from icubench.core.result import Cell, Table
from icubench.core.stats import Measure, item_values
from icubench.report import charts
from icubench.report.blocks import Grid, Part, cell_text
from icubench.report.latex import latex_table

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

    for grid in part.grids:
        name, title = named("table", grid.title), f"{part.title}: {grid.title}."
        # What must be read with the numbers travels with them.
        notes = " ".join(filter(None, [grid.caption, *part.warnings]))
        yield f"{name}.csv", csv_text(grid.as_table()).encode("utf-8-sig")
        yield f"{name}.md", _markdown(grid, f"{title} {notes}").encode()
        yield f"{name}.tex", latex_table(grid, title, notes, name).encode()
    for chart in (chart for section in part.sections for chart in section.charts):
        name = named("figure", chart.title)
        for file_type in ("svg", "pdf"):
            yield f"{name}.{file_type}", charts.image(chart, file_type)
    if part.measures:
        yield f"{named('items')}.parquet", _items(part.measures)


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


def _items(measures: Mapping[str, Sequence[Measure]]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = [
        pa.table(
            {
                "system": pa.repeat(system, len(measure.items)),
                "task": pa.repeat(measure.task, len(measure.items)),
                "metric": pa.repeat(measure.metric, len(measure.items)),
                "item": measure.items,
                "cluster": measure.stays or measure.clusters,
                "numerator": measure.counts[:, 0],
                "denominator": measure.counts[:, 1],
                "value": pa.array(values, from_pandas=True),
            }
        )
        for system, of_system in measures.items()
        for measure in of_system
        if (values := item_values(measure)) is not None
    ]
    with io.BytesIO() as file:
        pq.write_table(pa.concat_tables(tables), file)
        return file.getvalue()
