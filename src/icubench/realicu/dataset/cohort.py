"""Section 3.1: one stay for each patient, balanced by outcome and by length."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple, TypeVar

from icubench.records.store import STEP_DOWN, Stay

SHORTEST_HOURS = 4
LONG_HOURS = 96
_OF_A_HOSPITAL = 4  # skill needs several patients of the same hospital

Loaded = TypeVar("Loaded")


class Stratum(NamedTuple):
    died: bool
    long: bool

    @classmethod
    def of(cls, died: bool | None, hours: float) -> "Stratum":
        return cls(bool(died), hours > LONG_HOURS)

    def __str__(self) -> str:
        length = "over" if self.long else "up to"
        return f"{'died' if self.died else 'survived'}, {length} {LONG_HOURS} h"


# The rarest first, so that a patient with several stays is not used up by a common one.
STRATA = tuple(Stratum(died, long) for died in (True, False) for long in (True, False))


def draw_cohort(
    stays: Iterable[Stay], size: int, seed: int, load: Callable[[Stay], Loaded | None]
) -> Iterator[Loaded]:
    """Up to `size` stays, as `load` gives them. It returns None for a stay that cannot be used.

    Each draw goes to the outcome with fewer stays, and within it to the length with fewer. So a
    stratum that runs out is made up for by the other of the same outcome, as long as that lasts.
    A hospital that has been drawn goes first until it has given a few stays.
    """
    waiting: dict[Stratum, list[Stay]] = {stratum: [] for stratum in STRATA}
    eligible = [s for s in stays if s.hours >= SHORTEST_HOURS and s.care_unit != STEP_DOWN]
    Random(seed).shuffle(eligible)
    for stay in eligible:
        waiting[Stratum.of(stay.died_in_icu, stay.hours)].append(stay)

    taken, patients, hospitals = Counter[Stratum](), set[int](), Counter[str | None]()
    while taken.total() < size and (left := [s for s in STRATA if waiting[s]]):
        stratum = min(left, key=lambda s: _crowding(s, taken))
        stay = waiting[stratum].pop(_next_place(waiting[stratum], hospitals))
        if stay.subject_id not in patients and (loaded := load(stay)) is not None:
            taken[stratum] += 1
            patients.add(stay.subject_id)
            hospitals[stay.hospital] += 1
            yield loaded


def imbalance_notes(taken: Mapping[Stratum, int], size: int) -> list[str]:
    """What to tell the user when the store could not fill the strata evenly."""
    notes, share, total = [], size // len(STRATA), sum(taken.values())
    if total < size:
        notes.append(f"Only {total} patients are eligible, short of a cohort of {size} (--size).")
    if short := [f"{taken[s]} who {s}" for s in STRATA if taken[s] < share]:
        notes.append(
            f"The cohort is not balanced: each stratum needs {share} stays, and there are only "
            f"{'; '.join(short)}. Other strata make up the number as far as they can."
        )
    return notes


def _next_place(waiting: Sequence[Stay], hospitals: Mapping[str | None, int]) -> int:
    """The last stay of a hospital that most needs another, or else the last of all."""
    for had in range(1, _OF_A_HOSPITAL):
        if wanting := {name for name, n in hospitals.items() if n % _OF_A_HOSPITAL == had}:
            for place in reversed(range(len(waiting))):
                if waiting[place].hospital in wanting:
                    return place
    return -1


def _crowding(stratum: Stratum, taken: Mapping[Stratum, int]) -> tuple[int, int, int]:
    same_outcome = sum(taken[s] for s in STRATA if s.died == stratum.died)
    same_length = sum(taken[s] for s in STRATA if s.long == stratum.long)
    return same_outcome, taken[stratum], same_length
