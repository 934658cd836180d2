"""Any benchmark's scores and skill within each hospital, under the rule on small groups."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from icubench.core.estimates import estimate_text
from icubench.core.result import Table
from icubench.core.stats import Estimate, Measure, estimate
from icubench.report.entrants import Key, ReportedScores
from icubench.report.sharing import SMALLEST_GROUP, Sharing

SMALL_HOSPITALS = "Smaller hospitals"
Groups = Mapping[str, Collection[str]]
_Found = Mapping[tuple[str, str, Key], Estimate]  # by hospital, system and measure


def hospital_groups(
    items: Iterable[tuple[str, str, str | None]], sharing: Sharing
) -> dict[str, list[str]]:
    """Items, each with its patient and hospital, by hospital: the one with most patients first.

    Hospitals with too few patients to be shown count as one.
    """
    names, patients = defaultdict(list), defaultdict(set)
    for item, patient, hospital in items:
        if hospital is not None:
            names[hospital].append(item)
            patients[hospital].add(patient)
    groups = defaultdict[str, list[str]](list)
    for hospital in sorted(names, key=lambda hospital: (-len(patients[hospital]), hospital)):
        is_small = sharing.is_small(patients[hospital])
        groups[SMALL_HOSPITALS if is_small else hospital] += names[hospital]
    return dict(groups)


@dataclass(frozen=True)
class ByHospital:
    """A figure that is undefined, or may not be shown, is absent."""

    scores: _Found
    skill: _Found
    patients: Mapping[tuple[str, Key], int]  # behind each hospital's score on a measure
    titles: Mapping[Key, str]
    is_screened: bool

    @classmethod
    def of(
        cls, scores: ReportedScores, groups: Groups, titles: Mapping[Key, str], sharing: Sharing
    ) -> "ByHospital":
        patients: dict[tuple[str, Key], int] = {}

        def split(by_system: Mapping[str, Sequence[Measure]]) -> _Found:
            found = {}
            for system, measures in by_system.items():
                for whole in (m for m in measures if (m.task, m.metric) in titles):
                    key = whole.task, whole.metric
                    for hospital, part in sharing.split(whole, groups, scores.patients_in).items():
                        if part.items and (estimated := estimate(part)).value is not None:
                            found[hospital, system, key] = estimated
                            behind = len(set(scores.patients_in(part)))
                            patients.setdefault((hospital, key), behind)
            order = {hospital: place for place, hospital in enumerate(groups)}
            return dict(sorted(found.items(), key=lambda item: order[item[0][0]]))

        within = split(scores.measures), split(scores.skill)
        return cls(*within, patients, titles, is_screened=not sharing.shows_cases)

    @property
    def table(self) -> Table:
        rows = [
            [
                *(hospital, system, self.titles[key], self.patients[hospital, key]),
                *map(estimate_text, (self.skill.get((hospital, system, key)), score)),
            ]
            for (hospital, system, key), score in self.scores.items()
        ]
        rule = f" (nothing that rests on under {SMALLEST_GROUP} patients)"
        columns = ["Hospital", "System", "Measure", "Patients", "Skill", "Score"]
        return Table(f"By hospital{rule if self.is_screened else ''}", columns, rows)

    @property
    def records(self) -> dict[str, list[dict[str, Any]]]:
        """For `--json`."""
        return {"breakdowns": _records(self.scores), "skill_breakdowns": _records(self.skill)}


def _records(found: _Found) -> list[dict[str, Any]]:
    return [
        {"by": "hospital", "group": hospital, "system": system, "task": task, "metric": metric}
        | asdict(estimated)
        for (hospital, system, (task, metric)), estimated in found.items()
    ]
