"""Which sites' results may be pooled: those made alike, on patients who cannot be the same."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from icubench.core.manifest import Access
from icubench.core.meta_analysis import Pooled, pool
from icubench.core.stats import Estimate
from icubench.report.blocks import listed
from icubench.report.shared.facts import Value
from icubench.report.shared.file_format import Headline, Row, SharedRun, System

_ERRORS_IN_AN_INTERVAL = 2 * 1.96
_LEAST_ERROR = 1e-6  # which is a file's precision
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Entry:
    """One system's results at one site."""

    site: str
    run: SharedRun
    system: System
    sender: Hashable  # the same for all files of one `--site`

    @property
    def contestant(self) -> str:
        """The system with its model, under which its sites stand side by side."""
        if not (self.system.calls and self.run.model):
            return self.system.name
        model = self.run.model.asked
        return model if self.system.name == "model" else f"{self.system.name} · {model}"

    @cached_property
    def conditions(self) -> Mapping[str, Value]:
        """All that must be equal for two entries to be pooled. A baseline has no model."""
        run = self.run
        found: dict[str, Value] = {
            "simulated patients": run.access is Access.SIMULATED,
            "scoring version": run.scoring_version,
            "version of the systems": run.prompt_version,
            "system's code": self.system.code,
            **run.method,
        }
        if self.system.calls and run.model:
            found |= {"model that answered": run.model.answered_by, "prompts": run.model.prompts}
            found |= run.model.settings
        return found

    @cached_property
    def _rows(self) -> Mapping[tuple[str, str, str], Row]:
        tables = {"skill": self.run.skill, "scores": self.run.scores, "grades": self.run.grades}
        return {
            (table, *row.key): row
            for table, rows in tables.items()
            for row in rows
            if row.system == self.system.name
        }

    def row(self, headline: Headline) -> Row | None:
        return self._rows.get((headline.table, *headline.key))

    @property
    def is_of_own_patients(self) -> bool:
        return self.run.access is Access.RESTRICTED and not self.run.dataset

    def overlap(self, other: "Entry") -> str | None:
        """Why the two may have patients in common. A file holds nothing to count those by."""
        ours, theirs = self.run.fingerprints, other.run.fingerprints
        if ours.content == theirs.content:
            return "they share a benchmark"
        if not set(ours.records).isdisjoint(theirs.records):
            named = f" ({self.run.dataset})" if self.run.dataset else ""
            return f"they come from the same records{named}"
        if not (ours.records and theirs.records):
            return "one does not say where its patients come from"
        if self.sender == other.sender and self.is_of_own_patients and other.is_of_own_patients:
            return "they come from one site's own records"
        return None


@dataclass(frozen=True)
class Pooling:
    """One measure, pooled over `entries`."""

    entries: Sequence[Entry]
    pooled: Pooled
    bounds: tuple[float, float]  # of the measure

    @property
    def estimate(self) -> Estimate:
        least, most = self.bounds
        low, high = max(self.pooled.low, least), min(self.pooled.high, most)
        return Estimate(self.pooled.value, low, high, len(self.entries), len(self.entries))


@dataclass(frozen=True)
class Group:
    """Entries that were made alike."""

    name: str
    entries: Sequence[Entry]

    @cached_property
    def counted(self) -> list[Entry]:
        """Of entries that may share patients, only the one with the most."""
        kept: list[Entry] = []
        for entry in sorted(self.entries, key=lambda entry: -entry.run.patients):
            if not any(map(entry.overlap, kept)):
                kept.append(entry)
        return [entry for entry in self.entries if entry in kept]

    def pooling(self, headline: Headline) -> Pooling | None:
        """None unless two sites or more have the measure with an interval, and one grader."""
        rows = {e: row for e in self.counted if (row := e.row(headline)) and row.low is not None}
        graders = {entry.run.grader for entry in rows} if headline.table == "grades" else set()
        if len(rows) < 2 or len(graders) > 1:
            return None
        values, errors = [row.value for row in rows.values()], list(map(_error, rows.values()))
        bounds = (-1, 1) if headline.table == "skill" else (0, 1)
        return Pooling(list(rows), pool(values, errors), bounds)


def _error(row: Row) -> float:
    """Where a site's patients nearly all agree, only the interval shows how large the error is."""
    width = (row.high or 0) - (row.low or 0)
    return max(row.standard_error or 0, width / _ERRORS_IN_AN_INTERVAL, _LEAST_ERROR)


def groups_by_contestant(entries: Iterable[Entry]) -> dict[str, list[Group]]:
    """Models before baselines."""
    alike: dict[str, dict[object, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in sorted(entries, key=lambda entry: not entry.system.calls):
        alike[entry.contestant][frozenset(entry.conditions.items())].append(entry)
    return {
        name: [
            Group(name if len(found) == 1 else f"{name}, setup {number}", members)
            for number, members in enumerate(found.values(), start=1)
        ]
        for name, found in alike.items()
    }


def reasons_not_pooled(groups: Sequence[Group]) -> Iterator[str]:
    """For one contestant's groups."""
    first, *others = groups
    for other in others:
        differences = _differences(other.entries[0], first.entries[0])
        yield (
            f"The results of {_sites(other.entries)} are not pooled with those of "
            f"{_sites(first.entries)}, as they differ in {differences}."
        )
    for group in groups:
        for entry in group.entries:
            if entry not in group.counted:
                twin = next(filter(entry.overlap, group.counted))
                yield (
                    f"{entry.site} is compared with {twin.site} and not pooled, as "
                    f"{entry.overlap(twin)}, and a patient could count twice."
                )
        graders = {entry.run.grader for entry in group.counted if entry.run.grader}
        if len(graders) > 1:
            yield f"Grades are not pooled, as the graders differ: {listed(sorted(graders))}."


def reasons_between(contestants: Mapping[str, Sequence[Group]]) -> Iterator[str]:
    """Why nothing is pooled, if no system and model was run at two sites."""
    sites = [{e.site for group in groups for e in group.entries} for groups in contestants.values()]
    if all(len(found) == 1 for found in sites) and any(a != b for a, b in combinations(sites, 2)):
        yield "Results are not pooled, as no two sites ran the same system on the same model."


def first_few(phrases: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(phrases))
    more = len(distinct) - _MOST_NAMED
    return listed([*distinct[:_MOST_NAMED], *([f"{more} more"] if more > 0 else [])])


def _sites(entries: Iterable[Entry]) -> str:
    return first_few(entry.site for entry in entries)


def _differences(entry: Entry, other: Entry) -> str:
    ours, theirs = entry.conditions, other.conditions
    return first_few(
        f"{name.replace('_', ' ')} ({_said(ours, name)} against {_said(theirs, name)})"
        for name in {**ours, **theirs}
        if (name in ours, ours.get(name)) != (name in theirs, theirs.get(name))
    )


def _said(conditions: Mapping[str, Value], name: str) -> str:
    if name not in conditions:
        return "not stated"
    value = conditions[name]
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)
