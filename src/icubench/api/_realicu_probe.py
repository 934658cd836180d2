"""`icubench realicu probe`."""

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.result import Result, Table
from icubench.realicu.names import ProbeKind


@command
def realicu_probe(
    benchmark: StrPath,
    /,
    *,
    kind: ProbeKind,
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
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.probes.build import build_probe
    from icubench.realicu.probes.cases import EDITED_NOTICE

    source, folder = open_benchmark(as_path(benchmark)), as_path(out)
    found = build_probe(source, kind, folder, size=size, seed=seed).details
    cases, by_topic = len(found["cases"]), found["by_topic"]
    return Result(
        {"benchmark": str(folder), "kind": kind, "cases": cases}
        | {"windows": found["windows"], "by_topic": by_topic},
        f"{folder}: {cases} cases, {found['windows']} windows to predict. "
        f"Next: icubench run {folder} --out RUN",
        [Table("Cases", ("edit", "cases"), list(by_topic.items()))],
        [EDITED_NOTICE, *source.access.notices],
    )
