"""Named choices of windows (`BENCH/<name>/windows.csv`), to predict, label or review."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icubench.core.errors import DamagedError, InputError
from icubench.core.files import digest, write_text
from icubench.core.integrity import check_count, checked
from icubench.core.manifest import MANIFEST, read_manifest
from icubench.realicu.dataset.folder import BenchmarkStay, RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.label_sets import LabelSet, open_label_set
from icubench.realicu.dataset.spread import donor_windows, spread_over_cases, spread_over_patients
from icubench.realicu.windows import STRIDE, WINDOW, WINDOW_HOURS, Course, Window

if TYPE_CHECKING:
    from icubench.core.tables.rows import Row

_FILE = "windows.csv"
_CURE = (
    "Restore it from a copy, or sample again into a new set. If you changed the list on purpose, "
    "delete the manifest beside it."
)


@dataclass(frozen=True)
class WindowSet:
    name: str
    spans: Mapping[str, tuple[Span, ...]]  # by stay, in order of time

    @classmethod
    def of(cls, name: str, spans: Iterable[Span]) -> "WindowSet":
        by_stay: dict[str, list[Span]] = {}
        for span in sorted(set(spans)):
            by_stay.setdefault(span.stay, []).append(span)
        return cls(name, {stay: tuple(of_stay) for stay, of_stay in by_stay.items()})

    @property
    def all_spans(self) -> list[Span]:
        return [span for of_stay in self.spans.values() for span in of_stay]

    @property
    def fingerprint(self) -> str:
        return digest(self.spans)

    def windows_of(self, course: Course) -> list[Window]:
        """The stay's windows in this set. The last is cut short where the authors' labels are."""
        windows = []
        for span in self.spans.get(course.stay, ()):
            window = course.windows[round(span.start_hour / WINDOW_HOURS)]
            end = course.patient.entered + timedelta(seconds=round(span.end_hour * 3600))
            events = tuple(event for event in window.events if event.available < end)
            windows.append(replace(window, end=end, events=events))
        return windows


def open_window_set(benchmark: RealIcuDataset, name: str) -> WindowSet:
    """The window set called `name`, or else the windows of the label set of that name."""
    from icubench.core.tables.rows import read_table  # slow to load, and most runs name no set

    folder = benchmark.folder / name
    if (folder / "labels").is_dir():
        labels = open_label_set(benchmark, name)
        _check_on_grid(labels)
        return WindowSet.of(name, labels.windows)
    # A list written by hand has no manifest.
    manifest = read_manifest(folder, "windows") if (folder / MANIFEST).exists() else None
    benchmark.file(f"{name}/{_FILE}")  # a probe's set is a part of its benchmark
    if not checked(folder, manifest, _FILE, _CURE).is_file():
        if manifest:
            raise DamagedError(folder / _FILE, "is missing", _CURE)
        found = [*benchmark.folder.glob(f"[!.]*/{_FILE}"), *benchmark.folder.glob("[!.]*/labels")]
        raise InputError(
            f"{benchmark.folder} has no window set or label set named '{name}' (it has: "
            f"{', '.join(sorted(path.parent.name for path in found)) or 'none'}). "
            "Make one with `icubench realicu sample`."
        )
    rows = read_table(folder / _FILE, Span._fields)
    if manifest:
        check_count(folder / _FILE, manifest, "windows", len(rows), _CURE)
    elif name == "probe" and benchmark.manifest and "probe" in benchmark.manifest.settings:
        check_count(folder / _FILE, benchmark.manifest, "windows", len(rows))
    if not rows:
        raise InputError(f"{folder / _FILE} lists no window. Add one, or sample again.")
    return WindowSet.of(name, (_read_span(row, benchmark) for row in rows))


def write_windows(folder: Path, spans: Iterable[Span]) -> None:
    lines = [Span._fields, *sorted(spans)]
    write_text(folder / _FILE, "".join(",".join(map(str, line)) + "\n" for line in lines))


def _check_on_grid(labels: LabelSet) -> None:
    """Refuse labels off the 30-minute grid, where every prediction would count as missing."""
    for stay in labels.stays:
        for window in stay.windows:
            length, may_be_short = window.end - window.start, window is stay.windows[-1]
            is_whole = length == WINDOW or (may_be_short and length < WINDOW)
            if (window.start - stay.enter) % WINDOW or not is_whole:
                raise InputError(
                    f"{labels.folder / stay.stay}.json: {window.start} to {window.end} is not one "
                    "of the 30-minute windows counted from enter_time. Only a stay's last may be "
                    "shorter. Correct its times."
                )


def _read_span(row: "Row", benchmark: RealIcuDataset) -> Span:
    try:
        stay = benchmark.stay(row.text("stay"))
    except InputError:
        raise row.error(f"the benchmark has no stay '{row.cells['stay']}'. Correct it.") from None
    span = Span.of(stay.name, row.number("start_hour"), row.number("end_hour"))
    last_hour = round((stay.end - stay.enter) / timedelta(hours=1), 6)
    if (
        span.start_hour % WINDOW_HOURS
        or not 0 <= span.start_hour < last_hour
        or span.end_hour != min(span.start_hour + WINDOW_HOURS, last_hour)
    ):
        raise row.error(
            f"hours {span.start_hour:g} to {span.end_hour:g} are not a window of this stay. "
            f"Windows start every {WINDOW_HOURS:g} h, and the last ends at hour {last_hour}."
        )
    return span


def requested_windows(
    benchmark: RealIcuDataset, settings: Mapping[str, Any]
) -> dict[str, list[Span]]:
    """The windows that a run with these settings predicts, by stay and in order of time."""
    in_set, chosen = None, settings["stays"]
    stays = [stay for stay in benchmark.stays if not chosen or stay.name in chosen]
    if name := settings["windows"]:
        window_set = open_window_set(benchmark, name)
        if window_set.fingerprint[:12] != settings["window_set"]:
            raise InputError(
                f"The set '{name}' of {benchmark.folder} has changed since the run was made. "
                "Restore it, or make a new run."
            )
        spans = window_set.all_spans
        donors = donor_windows(stays, spans, seed=0) if settings.get("adds_donors") else ()
        in_set = WindowSet.of(name, [*spans, *donors]).spans
    requested, until = {}, settings["until"]
    for stay in stays:
        wanted = default_windows(stay) if in_set is None else in_set.get(stay.name, ())
        if spans := [span for span in wanted if until is None or span.end_hour <= until]:
            requested[stay.name] = spans
    if settings["limit"] is None:
        return requested
    kept = set(islice(_in_drawn_order(benchmark, requested, settings), settings["limit"]))
    limited = {stay: [span for span in spans if span in kept] for stay, spans in requested.items()}
    return {stay: spans for stay, spans in limited.items() if spans}


def _in_drawn_order(
    benchmark: RealIcuDataset, by_stay: Mapping[str, list[Span]], settings: Mapping[str, Any]
) -> Iterable[Span]:
    if (seed := settings.get("limit_seed")) is None:  # a run of 0.1.0, which took the first ones
        return chain.from_iterable(by_stay.values())
    if benchmark.manifest and (cases := benchmark.manifest.details.get("cases")):
        return spread_over_cases(by_stay, ((c["control"], c["edited"]) for c in cases), seed)
    return spread_over_patients(by_stay, benchmark.hospitals, seed)


def default_windows(stay: BenchmarkStay) -> list[Span]:
    """Every fourth window: those that end at hour 2, 4, 6, ..."""
    ends = range(STRIDE, (stay.end - stay.enter) // WINDOW + 1, STRIDE)
    return [Span.of(stay.name, (end - 1) * WINDOW_HOURS, end * WINDOW_HOURS) for end in ends]
