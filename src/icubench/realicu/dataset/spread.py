"""Seeded draws of windows in which skill can be measured: a pilot's, and a set's donors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from heapq import nsmallest
from random import Random

from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.layout import BenchmarkStay
from icubench.realicu.names import patient_of
from icubench.realicu.windows import WINDOW_HOURS

_AT_AN_HOUR = 4  # skill needs several patients at the same hour
_DONORS = 2  # for a window whose hour and hospital no other patient of its set shares

Setting = tuple[float, float, str | None]
"""What a window shares with its donors: its hours, and its hospital."""


def setting_of(span: Span, hospitals: Mapping[str, str | None]) -> Setting:
    return span.start_hour, span.end_hour, hospitals.get(span.stay)


def donor_windows(stays: Sequence[BenchmarkStay], spans: Iterable[Span], seed: int) -> list[Span]:
    """Windows of other patients, for those of `spans` that would have no donor."""
    hospitals, donors = {stay.name: stay.hospital for stay in stays}, []
    patients_at: dict[Setting, set[str]] = defaultdict(set)
    for span in (span for span in spans if span.stay in hospitals):
        patients_at[setting_of(span, hospitals)].add(patient_of(span.stay))
    for (start, end, hospital), patients in patients_at.items():
        # A stay's last window may be short, and then no other stay has its hours.
        if len(patients) > 1 or end - start != WINDOW_HOURS:
            continue
        present = {
            stay.subject_id: stay.name
            for stay in stays
            if stay.hospital == hospital
            and patient_of(stay.name) not in patients
            and stay.end - stay.enter >= timedelta(hours=end)
        }
        drawn = Random(f"{seed}/{start}").sample(
            sorted(present.values()), min(_DONORS, len(present))
        )
        donors += [Span.of(stay, start, end) for stay in drawn]
    return donors


def spread_over_patients(
    by_stay: Mapping[str, Sequence[Span]], hospitals: Mapping[str, str | None], seed: int
) -> Iterator[Span]:
    """Every window, in an order of which any beginning is a fair pilot.

    The stays take turns. Each draws one of its hours, and brings along the patients of its
    hospital at that hour who have had the fewest windows.
    """
    draw = Random(seed)
    left = {
        stay: draw.sample(by_stay[stay], len(by_stay[stay]))
        for stay in draw.sample(sorted(by_stay), len(by_stay))
    }
    at_hour: dict[Setting, list[Span]] = defaultdict(list)
    for spans in left.values():
        for span in spans:
            at_hour[setting_of(span, hospitals)].append(span)
    taken = Counter[str]()
    for lap in range(1, max(map(len, left.values()), default=0) + 1):
        for stay, spans in left.items():
            if not spans or taken[stay] >= lap:
                continue
            first = spans[-1]
            waiting = at_hour[setting_of(first, hospitals)]
            others = (span for span in waiting if patient_of(span.stay) != patient_of(stay))
            for span in (first, *nsmallest(_AT_AN_HOUR - 1, others, lambda s: taken[s.stay])):
                waiting.remove(span)
                left[span.stay].remove(span)
                taken[span.stay] += 1
                yield span


def spread_over_cases(
    by_stay: Mapping[str, Sequence[Span]], cases: Iterable[tuple[str, str]], seed: int
) -> Iterator[Span]:
    """A probe's windows, a case at a time, since neither of a case's two copies counts alone."""
    shuffled = list(cases)
    Random(seed).shuffle(shuffled)
    for copies in shuffled:
        spans = (span for stay in copies for span in by_stay.get(stay, ()))
        yield from sorted(spans, key=lambda span: span.start_hour)
