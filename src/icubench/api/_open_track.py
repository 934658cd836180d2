"""`icubench open-track`: fixed benchmarks from the two open demos, which need no data agreement."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from icubench.api._arguments import StrPath, as_path, command, own_folder
from icubench.api._realicu import realicu_label
from icubench.api._records import fetch
from icubench.core.result import Result, Table

PUBLISHED = {
    "mimic-realicu": "05f59b88d832ee5a",
    "mimic-supmimic": "d48d21f8ca9e7e13",
    "eicu-realicu": "219fca8f47474f7e",
    "eicu-charted": "42926cd4460824df",
    "eicu-supmimic": "a3726a6eaee43bcd",
}
"""Each benchmark's fingerprint. Running tests/test_open_track.py as a script renews them."""

_WINDOW_SET = "track"
_STAYS, _DIAGNOSES = 60, 10
_HOURS = (6, 18)  # the same for every stay, so that each window has other patients for its skill
_CONTENTS = {*PUBLISHED, "mimic-demo", "mimic-store", "eicu-demo", "eicu-store", "runs"}


@command
def open_track(
    folder: StrPath, /, *, mimic: StrPath | None = None, eicu: StrPath | None = None
) -> Result:
    """Build fixed benchmarks from the two open demos, for anyone to compare on.

    Args:
        folder: Where to put them.
        mimic: A folder or zip file with the MIMIC-IV demo. Default: download it.
        eicu: The same for the eICU demo.
    """
    from icubench.records.ingest.open_demos import open_eicu_demo, open_mimic_demo
    from icubench.records.ingest.pipeline import write_store
    from icubench.records.ingest.resources import plan_resources

    home = own_folder(as_path(folder), _CONTENTS)
    if mimic is None:
        fetch("open-demo", mimic := home / "mimic-demo")
    if eicu is None:
        fetch("eicu-demo", eicu := home / "eicu-demo")
    sources = {"mimic": open_mimic_demo(as_path(mimic)), "eicu": open_eicu_demo(as_path(eicu))}
    for demo, source in sources.items():
        write_store(source, home / f"{demo}-store", plan_resources("3GB", None))

    builders: dict[str, Callable[[Path, Path], tuple[int, str]]] = {
        "realicu": partial(_realicu, by="rules"),
        "charted": partial(_realicu, by="charted"),
        "supmimic": _supmimic,
    }
    built = {}
    for name in PUBLISHED:
        demo, kind = name.split("-")
        built[name] = builders[kind](home / f"{demo}-store", home / name)
    return _result(home, built)


def _realicu(store: Path, out: Path, by: str) -> tuple[int, str]:
    """The number of labelled windows, and the fingerprint."""
    from icubench.realicu.dataset.build import build_benchmark
    from icubench.realicu.dataset.fingerprints import content_fingerprint, label_fingerprint
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.dataset.label_sets import open_label_set
    from icubench.realicu.dataset.window_sets import default_windows, write_windows
    from icubench.records.store import open_store
    from icubench.report.shared.summarising import benchmark_fingerprint

    build_benchmark(open_store(store), out, size=_STAYS, default_set=_WINDOW_SET)
    benchmark = open_benchmark(out)
    spans = (span for stay in benchmark.stays for span in default_windows(stay))
    write_windows(out / _WINDOW_SET, (span for span in spans if span.end_hour in _HOURS))
    realicu_label(out, by=by, windows=_WINDOW_SET)
    labels = open_label_set(benchmark, by)
    fingerprints = content_fingerprint(benchmark), label_fingerprint(labels)
    return len(labels.windows), benchmark_fingerprint(*fingerprints)


def _supmimic(store: Path, out: Path) -> tuple[int, str]:
    """The number of items, and the fingerprint."""
    from icubench.report.shared.summarising import benchmark_fingerprint
    from icubench.supmimic.building.build import build_benchmark
    from icubench.supmimic.building.sources import open_source
    from icubench.supmimic.shared_facts import content_fingerprint

    settings = {"adapt": True, "size": _DIAGNOSES, "ranks_by_auc": True}
    benchmark = build_benchmark(open_source(store, None, settings), out)
    return len(benchmark.items), benchmark_fingerprint(content_fingerprint(benchmark), "")


def _result(home: Path, built: dict[str, tuple[int, str]]) -> Result:
    benchmarks = [
        {"name": name, "items": items, "fingerprint": found, "published": PUBLISHED[name]}
        for name, (items, found) in built.items()
    ]
    differing = [name for name, (_, found) in built.items() if found != PUBLISHED[name]]
    rows = [[name, *built[name], "no" if name in differing else "yes"] for name in built]
    run = ["icubench", "run", str(home / "eicu-realicu"), "--system", "bedside"]
    run += ["--out", str(home / "runs" / "eicu-realicu")]
    warning = (
        f"Not as published: {', '.join(differing)}. Check that the demos have all their tables. "
        "Results on these are valid, but compare only with those of the same fingerprint."
    )
    return Result(
        {"folder": str(home), "benchmarks": benchmarks, "as_published": not differing},
        f"Next: {shlex.join(run)} --model MODEL --dry-run",
        [Table("The open track", ["benchmark", "items", "fingerprint", "as published"], rows)],
        [warning] if differing else [],
    )
