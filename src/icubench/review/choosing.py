"""Which work a folder and the flags ask for. A flag that the work has no use for is refused."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError, as_flag
from icubench.core.manifest import read_manifest
from icubench.realicu.dataset import folder as realicu
from icubench.realicu.dataset.window_sets import WindowSet, open_window_set
from icubench.realicu.labelling.sampling import sample_windows
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.probes.cases import probe_kind
from icubench.realicu.review.annotation import Annotation
from icubench.realicu.review.calibration import Calibration
from icubench.realicu.scoring import Scores
from icubench.report.entrants import Scored
from icubench.review.study import Study
from icubench.supmimic import dataset as supmimic
from icubench.supmimic.review import ExpertValidation

_SAMPLED = "to-review"
_TEAM = ("reviewers", "renew", "trial")
_MATCHING = ("matcher", "threshold")
_SCORING = ("labels", "protocol", *_MATCHING)


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """Those of `icubench review`. A default stands for a flag that was not given."""

    windows: str | None = None
    reviewers: tuple[str, ...] = ()
    renew: tuple[str, ...] = ()
    per_window: int | None = None
    prefill: str | None = None
    calibrate: bool = False
    size: int | None = None
    trial: bool = False
    labels: str | None = None
    protocol: str | None = None
    matcher: str | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.size is not None and self.size < 1:
            raise InputError(f"--size is {self.size}. Give a number above 0.")

    def allow_only(self, work: str, *used: str) -> None:
        for flag in fields(self):
            if flag.name not in used and getattr(self, flag.name) != flag.default:
                raise InputError(f"{as_flag(flag.name)} has no use for {work}. Leave it out.")


def chosen_work(
    folder: Path, flags: ReviewOptions, score: Callable[[], Scored[Any]]
) -> Study | Scored[Any]:
    """A study to answer, or a run to read. `score` scores the folder, if it is a run."""
    is_authors = realicu.is_authors_layout(folder)
    kind = "realicu" if is_authors else read_manifest(folder, "realicu", "supmimic", "run").kind
    if kind == "realicu":
        used = ("windows", "per_window", "prefill", *_TEAM, *_MATCHING)
        flags.allow_only("a RealICU benchmark", *used)
        return _annotation(realicu.open_benchmark(folder), flags)
    if kind == "supmimic":
        flags.allow_only("a SUP-MIMIC benchmark", "size", *_TEAM)
        return ExpertValidation(supmimic.open_benchmark(folder), flags.size)
    if not flags.calibrate:
        flags.allow_only("reading a run", *_SCORING)
        return score()
    flags.allow_only("calibration", "calibrate", "size", *_TEAM, *_SCORING)
    if not isinstance(scores := score().scores, Scores):
        raise InputError(f"{folder} has no labelled phrases. Give --calibrate a RealICU run.")
    return Calibration(scores, flags.size)


def _annotation(benchmark: realicu.RealIcuDataset, flags: ReviewOptions) -> Annotation:
    if probe_kind(benchmark):
        raise InputError(
            f"{benchmark.folder} is a probe, which needs no labels. Give a run on it, to read "
            "its cases."
        )
    return Annotation(
        benchmark,
        _window_set(benchmark, flags.windows),
        per_window=flags.per_window,
        prefill=flags.prefill,
        matcher=lambda: load_matcher(flags.matcher, strict=True, threshold=flags.threshold),
    )


def _window_set(benchmark: realicu.RealIcuDataset, name: str | None) -> WindowSet:
    """The named set, or the only one, or else a new Gold sample."""
    if name:
        return open_window_set(benchmark, name)
    names = sorted(path.parent.name for path in benchmark.folder.glob("[!.]*/windows.csv"))
    if len(names) > 1:
        raise InputError(
            f"{benchmark.folder} has several window sets. "
            f"Give --windows one of: {', '.join(names)}."
        )
    if not names:
        sample_windows(benchmark, _SAMPLED, total=None, per_stay=None, seed=0)
    return open_window_set(benchmark, names[0] if names else _SAMPLED)
