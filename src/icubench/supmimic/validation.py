"""Section 3.4: what reviewers said of a benchmark's features and patients, kept beside it."""

from collections import Counter
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.core.integrity import read_saved, write_saved
from icubench.core.kappa import kappa_table
from icubench.core.result import Table
from icubench.core.stats import Measure
from icubench.supmimic.dataset import TASKS, SupMimicDataset
from icubench.supmimic.scoring.metrics import OVERALL, share

Category = Literal["diagnostic", "supportive", "weak", "irrelevant"]
CATEGORIES: tuple[Category, ...] = get_args(Category)

_MOST_NAMED = 5  # for each diagnosis
_FILES = {True: "validation.json", False: "validation-test.json"}
"""By whether clinicians answered. The test file is read only where the other is absent."""


class Validation(BaseModel):
    format_version: Literal[1] = 1
    benchmark: str  # its fingerprint
    clinicians: bool
    features: dict[str, dict[str, dict[str, Category]]]  # by diagnosis, feature and reviewer
    verdicts: dict[str, dict[str, bool]]  # by item id and reviewer
    evidence: dict[str, dict[str, list[str]]] = {}  # likewise: the features behind each verdict

    @property
    def who(self) -> str:
        return "clinicians" if self.clinicians else "test reviewers (not clinicians)"

    def save(self, benchmark: SupMimicDataset) -> Path:
        path = benchmark.folder / _FILES[self.clinicians]
        write_saved(path, self)
        return path

    def accuracies(self, benchmark: SupMimicDataset) -> list[Measure]:
        """Overall and by task, with all reviewers' answers pooled."""
        marks = [
            (item, verdict == item.label)
            for item in benchmark.items
            for verdict in self.verdicts.get(item.id, {}).values()
        ]
        return [
            share(task, "accuracy", (mark for mark in marks if task in (OVERALL, mark[0].task)))
            for task in (OVERALL, *TASKS)
        ]

    def kappas(self, benchmark: SupMimicDataset) -> Table:
        patients = [
            (i.diagnosis, self.verdicts[i.id]) for i in benchmark.items if i.id in self.verdicts
        ]
        return kappa_table({"Features": self._feature_votes(), "Blind diagnoses": patients})

    def categories(self) -> Table:
        counts = Counter(vote for _, votes in self._feature_votes() for vote in votes.values())
        rows = [
            (name, counts[name], counts[name] / counts.total()) for name in CATEGORIES if counts
        ]
        return Table("How the deciding features were sorted", ("Category", "Votes", "Share"), rows)

    def named_features(self, benchmark: SupMimicDataset) -> Table:
        """Appendix B.4: for each diagnosis, the features that most verdicts rested on."""
        verdicts: dict[str, dict[str, list[bool]]] = {}  # by diagnosis and feature
        for item in benchmark.items:
            for reviewer, names in self.evidence.get(item.id, {}).items():
                for name in names:
                    said = verdicts.setdefault(item.diagnosis, {}).setdefault(name, [])
                    said.append(self.verdicts[item.id][reviewer])
        rows = [
            (benchmark.diagnoses[diagnosis].title, name, said.count(True), said.count(False))
            for diagnosis, named in verdicts.items()
            for name, said in sorted(named.items(), key=lambda entry: -len(entry[1]))[:_MOST_NAMED]
        ]
        columns = ("Diagnosis", "Feature", "Behind a yes", "Behind a no")
        return Table("Features named most often behind a verdict", columns, rows)

    def _feature_votes(self) -> list[tuple[str, dict[str, Category]]]:
        return [(name, votes) for name, rated in self.features.items() for votes in rated.values()]


def read_validation(benchmark: SupMimicDataset) -> Validation | None:
    cure = "Export it again from `icubench review`, or upgrade icubench if a later one wrote it."
    for by_clinicians, name in _FILES.items():
        path = benchmark.folder / name
        may_be_deleted = not by_clinicians
        if may_be_deleted and not path.exists():
            continue
        if (found := read_saved(path, Validation, cure)) is None:
            continue
        if found.benchmark != benchmark.manifest.fingerprint:
            raise InputError(f"{path} belongs to another benchmark. Move it away.")
        return found
    return None
