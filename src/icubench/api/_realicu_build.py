"""`icubench realicu build`."""

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.records.events import Clock
from icubench.records.splits import Split


@command
def realicu_build(
    store: StrPath,
    /,
    *,
    out: StrPath,
    size: int | None = None,
    stays: Names | None = None,
    split: Split | None = None,
    clock: Clock = "available",
    routine: bool = False,
    seed: int = 0,
) -> Result:
    """Choose ICU stays and cut them into the 30-minute windows of RealICU.

    Args:
        store: The folder made by `icubench ingest`.
        out: The folder for the benchmark.
        size: How many stays to draw, balanced by outcome and length. By default the paper's 94.
        stays: Use exactly these stays, in place of a drawn cohort.
        split: The patients to draw from: test (the default), or dev for tuning prompts.
        clock: Show an event once it could be known (available), or as it happened (charted).
        routine: Keep routine charting (alarm limits, restraints, care plans), as the paper does.
        seed: Seed of the draw.
    """
    from icubench.realicu.dataset.build import PAPER_SIZE, build_benchmark
    from icubench.realicu.dataset.cohort import Stratum
    from icubench.records.store import open_store

    names = () if stays is None else as_names(stays)
    if stays is not None and (not names or size is not None or split is not None or seed):
        raise InputError(
            "Give --stays one or more stays, and leave out --size, --split and --seed."
        )
    if size is not None and size < 1:
        raise InputError(f"--size is {size}. Ask for at least one stay.")
    manifest = build_benchmark(
        open_store(as_path(store)),
        as_path(out),
        size=size or PAPER_SIZE,
        stays=names,
        split=split or "test",
        clock=clock,
        routine=routine,
        seed=seed,
    )
    details = dict(manifest.details)
    notes = list(details.pop("notes"))
    if details["cut_early"]:
        notes.append(
            f"In {details['cut_early']:,} of the stays the windows end early, before an event "
            "that would give the outcome away, such as comfort care."
        )
    if details["passed_over"]:
        notes.append(
            f"Passed over {details['passed_over']} of the stays drawn, in which an "
            "outcome-revealing event left under 4 hours of windows."
        )
    if details["empty_when_masked"]:
        empty, masked = (
            details[key] / details["predicted_windows"]
            for key in ("empty_windows", "empty_when_masked")
        )
        notes.append(
            f"{empty:.0%} of the windows to predict hold no event, and {masked:.0%} none once "
            "their actions are hidden. They are scored like any other, though the system `local` "
            "has nothing to go on in them. `icubench realicu sample` draws no empty window."
        )
    strata = [(str(Stratum(s["died"], s["long"])), s["stays"]) for s in details["strata"]]
    return Result(
        data={"benchmark": str(as_path(out)), "clock": clock, **details},
        text=(
            f"{as_path(out)} holds {details['stays']:,} stays with {details['windows']:,} windows "
            f"({details['predicted_windows']:,} to predict) on the {clock} clock."
        ),
        tables=[Table("Cohort", ["stratum", "stays"], strata)],
        notes=[*notes, *manifest.access.notices],
    )
