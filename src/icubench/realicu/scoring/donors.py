"""Whose answers a window is scored with for its floor: other patients' of its hour and hospital.

A near hour would not do: a system that goes by the clock alone answers it differently, and would
seem to read the patient. Nor would another hospital, whose way of charting shows in the prompt.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from icubench.core.coded import Places
from icubench.core.stats import Floats
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.spread import Setting, setting_of
from icubench.realicu.names import patient_of
from icubench.realicu.scoring.window_measures import WindowNames

# Each donor costs as much matching as the window itself. The more windows there are, the fewer
# donors each needs, since the luck of their draw averages out over a stay.
_SWAPS_IN_ALL = 20_000
_FEWEST_DONORS, _MOST_DONORS = 2, 20
_ROUNDING = 1e-9


class Loans(NamedTuple):
    """A row for each window and answer that it borrows. Both are places in `Donors.spans`."""

    takers: Places
    donors: Places
    shares: Floats  # of the taker's floor; they add up to 1
    weights: Floats  # how far the taker counts: 1, unless it outweighs all of its donors


class _Ring(NamedTuple):
    """The windows of one hour and hospital, in a seeded order."""

    labelled: Sequence[int]
    spare: Sequence[int]  # other patients' unlabelled ones, where one patient alone has a label


@dataclass(frozen=True)
class Donors:
    spans: Sequence[Span]
    rings: Sequence[_Ring]
    count: int  # about how many donors a window gets, where there are enough
    has_hospitals: bool
    _made: dict[tuple[frozenset[Span], frozenset[Span], bool], Loans] = field(default_factory=dict)

    @cached_property
    def names(self) -> WindowNames:
        return WindowNames.of(self.spans)

    @cached_property
    def takers(self) -> list[Span]:
        """The labelled windows that share their hour and hospital with another patient."""
        return [self.spans[place] for ring in self.rings for place in ring.labelled]

    def loans(self, scored: frozenset[Span], answered: frozenset[Span], *, by_stay: bool) -> Loans:
        """For the `scored` takers. One without an answer, or with none to borrow, keeps its own.

        If failures were lent, a fixed answer would gain skill by failing on the right patients.
        """
        if (key := (scored, answered, by_stay)) not in self._made:
            windows = Counter(span.stay for span in scored)
            rows = [Loans(*np.empty((2, 0), np.intp), *np.empty((2, 0)))]
            for ring in self.rings:
                takers = [place for place in ring.labelled if self.spans[place] in scored]
                lenders = [place for place in takers if self.spans[place] in answered]
                spare = [place for place in ring.spare if self.spans[place] in answered]
                stays = [self.spans[place].stay for place in lenders]
                patients = list(map(patient_of, stays))
                if len(set(patients)) > 1:
                    weights = np.array([1 / windows[stay] if by_stay else 1.0 for stay in stays])
                    rows.append(_in_turn(np.array(lenders), patients, weights, self.count))
                elif spare:
                    rows += [_evenly(taker, spare[: self.count]) for taker in lenders]
                else:
                    lenders = []
                rows += [_evenly(taker, [taker]) for taker in sorted({*takers} - {*lenders})]
            self._made[key] = Loans(*map(np.concatenate, zip(*rows, strict=True)))
        return self._made[key]


def choose_donors(
    labelled: Collection[Span], asked: Iterable[Span], hospitals: Mapping[str, str | None]
) -> Donors:
    """`hospitals` is by stay, and empty unless there are several.

    Unlabelled windows give only where no labelled one can, so that two runs on the same labels
    get the same donors, whatever else they were asked.
    """
    spans: list[Span] = []

    def placed(group: Sequence[Span]) -> range:
        spans.extend(group)
        return range(len(spans) - len(group), len(spans))

    unlabelled, rings = _by_setting({*asked} - {*labelled}, hospitals), []
    for setting, group in _by_setting(labelled, hospitals).items():
        patients = {patient_of(span.stay) for span in group}
        if len(patients) > 1:
            rings.append(_Ring(placed(group), ()))
        elif spare := [s for s in unlabelled[setting] if patient_of(s.stay) not in patients]:
            rings.append(_Ring(placed(group), placed(spare)))
    count = min(max(_SWAPS_IN_ALL // max(1, len(labelled)), _FEWEST_DONORS), _MOST_DONORS)
    return Donors(spans, rings, count, has_hospitals=bool(hospitals))


def _by_setting(
    spans: Iterable[Span], hospitals: Mapping[str, str | None]
) -> defaultdict[Setting, list[Span]]:
    """Shuffled, with a patient's stays side by side."""
    groups: defaultdict[Setting, list[Span]] = defaultdict(list)
    for span in sorted(spans):
        groups[setting_of(span, hospitals)].append(span)
    for setting, group in groups.items():
        Random(str(setting)).shuffle(group)
        order = {patient_of(span.stay): place for place, span in enumerate(group)}
        group.sort(key=lambda span: order[patient_of(span.stay)])
    return groups


def _evenly(taker: int, donors: Sequence[int]) -> Loans:
    ones = np.ones(len(donors))
    return Loans(np.full(len(donors), taker), np.array(donors), ones / len(donors), ones)


def _in_turn(places: Places, patients: Sequence[str], weights: Floats, count: int) -> Loans:
    """Loans in which every answer weighs exactly as much in the floor as it does in the score.

    A short stay's windows weigh more in the score. If its answers did not in the floor, keeping a
    good fixed answer for the short stays would be skill. So each window is an arc of a circle, as
    long as its weight, and borrows from the arcs that it covers as the circle is turned.
    """
    _, patient_of_arc = np.unique(patients, return_inverse=True)
    totals = np.bincount(patient_of_arc, weights)
    # A patient who outweighs all the others could not borrow enough from them.
    kept = np.minimum(1, (totals.sum() - totals) / totals)
    arcs, longest = weights * kept[patient_of_arc], (totals * kept).max()
    edges = np.concatenate([[0], arcs.cumsum()])
    starts, circle = edges[:-1], edges[-1]
    # No turn is so small, or so large, that a patient covers any of their own arcs.
    turns = np.linspace(longest, circle - longest, len(totals) - 1)[:count, np.newaxis]
    cuts = np.sort(np.hstack([np.tile(edges, (len(turns), 1)), (starts - turns) % circle]))
    lengths = np.diff(cuts)
    middles, is_overlap = cuts[:, :-1] + lengths / 2, lengths > _ROUNDING
    taker, donor = (
        starts.searchsorted(points[is_overlap], side="right") - 1
        for points in (middles, (middles + turns) % circle)
    )
    pairs, pair_of_overlap = np.unique(taker * len(arcs) + donor, return_inverse=True)
    taker, donor = np.divmod(pairs, len(arcs))
    lent = np.bincount(pair_of_overlap, lengths[is_overlap])
    shares = lent / np.bincount(taker, lent)[taker]
    return Loans(places[taker], places[donor], shares, kept[patient_of_arc][taker])
