"""Sections 3.2 and 3.3 for one diagnosis: rank its features, draw BA, and mine DDT and DCT.

Hospitals differ in what they code, and a record shows which one it is from. So every negative is
from the hospital of a positive: skill compares the answers within a hospital.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from icubench.core.files import digest
from icubench.core.stats import Floats
from icubench.supmimic.building import forest
from icubench.supmimic.building.cohort import Candidate
from icubench.supmimic.building.icd import included_in
from icubench.supmimic.building.mining import Found, Hospitals, Rows, mine_pairs, to_points
from icubench.supmimic.building.settings import Settings
from icubench.supmimic.dataset import Column, Diagnosis, Item, Pair, StayId, Task


class Constructed(NamedTuple):
    diagnosis: Diagnosis
    items: list[Item]
    pairs: list[Pair]
    best_feature: str  # the one that alone best separates the labels
    best_auc: float
    cross_fitted: bool  # the items left too few patients to train the baseline on


@dataclass(frozen=True)
class Constructor:
    """What all diagnoses share. Each draws from its own seed, so their order changes nothing."""

    matrix: Floats
    columns: Sequence[Column]
    stays: Sequence[StayId]
    settings: Settings
    hospitals: Hospitals | None = None  # where there are several

    def __call__(self, candidate: Candidate) -> Constructed:
        name, positives, uncertain = candidate
        negatives = np.delete(np.arange(len(self.stays)), np.concatenate([positives, uncertain]))
        seed = int(digest([self.settings.seed, name.diagnosis]), 16)
        for_ranking, for_basic, for_baseline = np.random.default_rng(seed).spawn(3)

        ranked = self._ranked(positives, negatives, for_ranking)
        top = ranked[: self.settings.top_features]
        features = [self.columns[place].name for place in top]
        values = self.matrix[:, top]
        categorical = np.array([self.columns[place].type == "categorical" for place in top])
        points = to_points(values, categorical)
        mined = mine_pairs(
            points,
            positives,
            negatives,
            self.settings.pairs,
            reuse=self.settings.reuse,
            hospitals=self.hospitals,
        )
        pairs = [
            *self._pairs(name.diagnosis, "DDT", mined.divergent),
            *self._pairs(name.diagnosis, "DCT", mined.convergent),
        ]

        basic = self._basic(positives, negatives, for_basic)
        items = [
            Item(name.diagnosis, "BA", number, self.stays[row], row in positives)
            for number, row in enumerate(basic, start=1)
        ] + [item for pair in pairs for item in pair.items]
        paired = [row for found in mined.divergent + mined.convergent for row in found[:2]]
        asked = np.unique(np.array(basic + paired, dtype=np.intp))
        by_row = forest.baseline_probabilities(
            self.matrix, positives, negatives, asked, for_baseline
        )
        by_stay = {self.stays[row]: probability for row, probability in by_row}

        aucs = list(forest.single_feature_aucs(values, categorical, positives, negatives))
        return Constructed(
            Diagnosis(
                *name,
                features,
                mined.theta,
                mined.phi,
                len(positives),
                len(negatives),
                includes=included_in(name),
            ),
            [item._replace(forest=by_stay.get(item.stay_id)) for item in items],
            pairs,
            best_feature=features[int(np.argmax(aucs))],
            best_auc=max(aucs),
            cross_fitted=not forest.can_hold_out(positives, negatives, asked),
        )

    def _ranked(self, positives: Rows, negatives: Rows, random: np.random.Generator) -> Rows:
        """Column numbers, the most telling first."""
        if not self.settings.ranks_by_auc:
            return forest.rank_features(self.matrix, positives, negatives, random)
        categorical = np.array([column.type == "categorical" for column in self.columns])
        aucs = forest.single_feature_aucs(self.matrix, categorical, positives, negatives)
        return (-np.round(list(aucs), 9)).argsort(kind="stable")

    def _pairs(self, diagnosis: str, task: Task, found: Sequence[Found]) -> list[Pair]:
        return [
            Pair(diagnosis, task, number, self.stays[a], self.stays[b], distance)
            for number, (a, b, distance) in enumerate(found, start=1)
        ]

    def _basic(self, positives: Rows, negatives: Rows, random: np.random.Generator) -> list[int]:
        """Rows for BA, one from each side in turn. Short of either, a balanced BA stays so."""
        sides = {
            "balanced": [positives, negatives],
            "natural": [np.union1d(positives, negatives)],
            "positive": [positives],
        }[self.settings.ba_labels]
        drawn = [random.permutation(side).tolist() for side in sides]
        count, turns = self.settings.ba_items, zip(*drawn, strict=False)
        if self.hospitals is None or self.settings.ba_labels == "positive":
            return list(itertools.islice(itertools.chain(*turns), count))
        if self.settings.ba_labels == "balanced":
            couples = _with_controls(drawn[0], drawn[1], self.hospitals)
            return list(itertools.islice(itertools.chain(*couples), count))
        sick = set(positives.tolist())
        in_turn = [row for row in drawn[0] if row in sick] * count
        couples = _with_controls(in_turn, [r for r in drawn[0] if r not in sick], self.hospitals)
        controls = (control for _, control in couples)
        rows = (row if row in sick else next(controls, None) for row in drawn[0][:count])
        return [row for row in rows if row is not None]


def _with_controls(
    positives: Iterable[int], negatives: Iterable[int], hospitals: Hospitals
) -> Iterator[tuple[int, int]]:
    """Each positive with the next negative of its hospital, if one is left."""
    waiting: defaultdict[int, deque[int]] = defaultdict(deque)
    for row in negatives:
        waiting[hospitals[row]].append(row)
    for row in positives:
        if controls := waiting[hospitals[row]]:
            yield row, controls.popleft()
