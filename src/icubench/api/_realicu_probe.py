"""`icubench realicu probe`."""

from typing import Literal

from icubench.api._arguments import StrPath, as_path
from icubench.core.result import Result, Table


def realicu_probe(
    benchmark: StrPath,
    /,
    *,
    kind: Literal["contraindication", "anchoring"],
    out: StrPath,
    size: int | None = None,
    seed: int = 0,
) -> Result:
    """Make a benchmark of edited cases, which any system runs on and which needs no labels.

    Args:
        benchmark: The RealICU benchmark whose stays are edited.
        kind: contraindication adds one decisive fact; anchoring, a problem that then resolves.
        out: Folder for the probe.
        size: Most stays to edit. Without it, all that suit the probe.
        seed: Seed for the choice of stays, windows and edits.
    """
    from icubench.realicu.benchmark import open_benchmark
    from icubench.realicu.probes.build import build_probe
    from icubench.realicu.probes.cases import EDITED_NOTICE

    source = open_benchmark(as_path(benchmark))
    found = build_probe(source, kind, as_path(out), size=size, seed=seed).details
    cases, by_topic = len(found["cases"]), found["by_topic"]
    return Result(
        {"kind": kind, "cases": cases, "windows": found["windows"], "by_topic": by_topic},
        f"{out}: {cases} cases, {found['windows']} windows to predict. Next: icubench run {out}",
        [Table("Cases", ("edit", "cases"), list(by_topic.items()))],
        [EDITED_NOTICE, *source.access.notices],
    )
