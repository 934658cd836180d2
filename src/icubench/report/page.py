"""The report as one HTML file. Its policy header lets it load nothing and contact nobody."""

import base64
import hashlib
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
    share = 1 / max(1, sum(part.cases is not None for part in parts))
    embedded = {n: embed(part.cases, share) for n, part in enumerate(parts) if part.cases}
    views = [file for part in parts if part.cases for file in part.cases.assets]
    assets = [*VIEWER, *views, *own_assets(__file__, "report.js", "report.css")]
    script = joined(assets, ".js")
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=cell_text, svg=_svg, query=_query)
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
        f"To see every case: {'; '.join(parts[n].review_commands)}"
        for n, packed in embedded.items()
        if packed.left_out
    ]


def _svg(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(charts.image(chart, "svg")).decode()


def _query(filters: Mapping[str, str]) -> str:
    return urlencode({name: value for name, value in filters.items() if value})
