"""The report as one HTML file. Its policy header lets it load nothing and contact nobody."""

import base64
import hashlib
import os
import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from icubench.core.errors import InputError
from icubench.core.files import write_text
from icubench.report import charts
from icubench.report.assets import VIEWER, joined, own_assets
from icubench.report.blocks import Chart, Part, Score, cell_text
from icubench.report.overview import percent
from icubench.report.packing import embed

_GENERATOR = b'<meta name="generator" content="icubench'


def check_replaceable(out: Path) -> None:
    """An earlier report may be replaced, and nothing else."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give a file name, such as {out / 'report.html'}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is an HTML file, so {out} would mislead. Give a name that ends in .html; "
            "a browser prints it as PDF, and --export writes other formats."
        )
    if out.exists():
        with out.open("rb") as file:
            head = file.read(500)
        if head and _GENERATOR not in head:
            raise InputError(f"{out} exists and is not an icubench report. Give another name.")


def write_page(parts: Sequence[Part], out: Path) -> list[str]:
    """Returns what was left out for size."""
    embedded = embed({number: part.cases for number, part in enumerate(parts) if part.cases})
    views = [file for part in parts if part.cases for file in part.cases.assets]
    assets = [*VIEWER, *views, *own_assets(__file__, "report.js", "report.css", "overview.css")]
    script = joined(assets, ".js")
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=cell_text, svg=_svg, query=_query, percent=percent)
    environment.filters["portable"] = lambda words: _portable(words, out.resolve().parent)
    environment.tests["score"] = lambda cell: isinstance(cell, Score)
    page = environment.get_template("report.html.j2").render(
        parts=parts,
        embedded=embedded,
        version=version("icubench"),
        style=joined(assets, ".css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    try:
        write_text(out, page)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Give another place.") from error
    return [
        f"{parts[n].title}: {packed.left_out} "
        f"To see every case: {'; '.join(map(shlex.join, parts[n].review_commands))}"
        for n, packed in embedded.items()
        if packed.left_out
    ]


def _portable(words: Sequence[str], folder: Path) -> str:
    """A command to run in the report's folder, which tells its readers no user's name."""
    home = Path.home()

    def spelt(word: str) -> str:
        if not (path := Path(word)).is_absolute() or path.drive != folder.drive:
            return shlex.quote(word)
        if path.is_relative_to(home) and not folder.is_relative_to(home):
            return f"~/{shlex.quote(path.relative_to(home).as_posix())}"
        way = os.path.relpath(path, folder)
        return shlex.quote(way if way.startswith(".") else f"./{way}")  # never a flag or a set

    return " ".join(map(spelt, words))


def _svg(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(charts.image(chart, "svg")).decode()


def _query(filters: Mapping[str, str]) -> str:
    return urlencode({name: value for name, value in filters.items() if value})
