"""Scripts and styles. The report and the review app add those of each benchmark to theirs."""

from collections.abc import Iterable
from pathlib import Path

Assets = tuple[Path, ...]


def own_assets(module_file: str, *names: str) -> Assets:
    """Files in the `static/` folder beside a module."""
    return tuple(Path(module_file).with_name("static") / name for name in names)


def joined(assets: Iterable[Path], suffix: str) -> str:
    """The text of the `assets` that have this suffix, in order and without repeats."""
    files = [file for file in dict.fromkeys(assets) if file.suffix == suffix]
    return "\n".join(file.read_text("utf-8") for file in files)


VIEWER = own_assets(__file__, "dom.js", "places.js", "cases.js", "base.css", "cases.css")
