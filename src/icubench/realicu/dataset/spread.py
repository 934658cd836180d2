"""Which windows a run with `--limit` predicts: a seeded draw that is spread over the patients."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nsmallest
from random import Random

from icubench.realicu.dataset.label_files import Span
from icubench.realicu.names import patient_of

_AT_AN_HOUR = 4  # skill needs several patients at the same hour


def spread_over_patients(by_stay: Mapping[str, Sequence[Span]], seed: int) -> Iterator[Span]:
    """Every window, in an order of which any beginning is a fair pilot.

    The stays take turns. Each draws one of its hours, and brings along the patients at that hour
    who have had the fewest windows.
    """
    draw = Random(seed)
    left = {
        stay: draw.sample(by_stay[stay], len(by_stay[stay]))
        for stay in draw.sample(sorted(by_stay), len(by_stay))
    }
    at_hour: dict[tuple[float, float], list[Span]] = defaultdict(list)
    for spans in left.values():
        for span in spans:
            at_hour[span.start_hour, span.end_hour].append(span)
    taken = Counter[str]()
    for lap in range(1, max(map(len, left.values()), default=0) + 1):
        for stay, spans in left.items():
            if not spans or taken[stay] >= lap:
                continue
            first = spans[-1]
            waiting = at_hour[first.start_hour, first.end_hour]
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
