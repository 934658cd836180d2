"""Evo-Memory's experiences, and the frozen bank that a run on the `dev` split leaves behind."""

from dataclasses import asdict, dataclass
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.manifest import Access
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.prediction_files import memory_file
from icubench.records.splits import split_of
from icubench.runs.folder import open_run
from icubench.runs.job import Record
from icubench.runs.records import read_records

LEARNER = "evo-memory"
_CURE = f"Run {LEARNER} on a benchmark built with --split dev, and name that run."


@dataclass(frozen=True)
class Experience:
    """The appendix's (x, ŷ, f), as text without event ids."""

    situation: str
    answer: str
    feedback: str


@dataclass(frozen=True)
class Bank:
    experiences: tuple[Experience, ...]
    access: Access  # of the bank and the benchmark together, since prompts hold both

    @property
    def fingerprint(self) -> str:
        return digest([*map(asdict, self.experiences)])[:12] if self.experiences else ""


def open_bank(folder: Path, under_test: RealIcuDataset, most: int) -> Bank:
    """What the run in `folder` had kept at the end of each stay: `most` of it, evenly spread."""
    run = open_run(folder)
    kept: dict[tuple[str, int], Experience] = {}
    for name, learnt in read_records(run, memory_file(LEARNER), _change):
        if learnt:
            kept[name] = learnt
        else:
            kept.pop(name, None)
    if not kept:
        raise InputError(f"The run {folder} holds no experience. {_CURE}")

    access = run.manifest.access
    if (access is Access.SIMULATED) != (under_test.access is Access.SIMULATED):
        raise InputError(
            f"The bank {folder} is {access} data and {under_test.folder} is {under_test.access} "
            "data. Simulated and real patients are never mixed: make the bank from the same source."
        )
    patients = {int(stay.partition("_")[0]) for stay, _ in kept}
    if shared := patients & {stay.subject_id for stay in under_test.stays}:
        raise InputError(
            f"The bank {folder} shares {len(shared)} of its patients with {under_test.folder}, so "
            "it could tell their future. Test on other patients, such as those of --split test."
        )
    if any(split_of(patient) != "dev" for patient in patients):
        raise InputError(f"The bank {folder} holds patients of the test split. {_CURE}")

    every, count = list(kept.values()), min(most, len(kept))
    chosen = tuple(every[place * len(every) // count] for place in range(count))
    return Bank(chosen, access if access is Access.RESTRICTED else under_test.access)


def _change(record: Record) -> tuple[tuple[str, int], Experience | None]:
    """Which stay's experience a record is about, and the experience; None if it was discarded."""
    name = record["stay"], record["experience"]
    if record["step"] == "discard":
        return name, None
    return name, Experience(record["situation"], record["answer"], record["feedback"])
