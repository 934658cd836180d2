"""The choices that decide what counts as known on the first day."""

from dataclasses import dataclass
from typing import get_args

from icubench.core.errors import InputError
from icubench.records.events import Clock

_LONGEST_LOOK_BACK_HOURS = 7 * 24  # what `known.sql` reads


@dataclass(frozen=True)
class Conventions:
    clock: Clock = "available"
    admission_codes: bool = False
    look_back_hours: float = 6

    def __post_init__(self) -> None:
        if self.clock not in get_args(Clock):
            raise InputError(f"--clock is {self.clock!r}. Give available or charted.")
        if not 0 <= self.look_back_hours <= _LONGEST_LOOK_BACK_HOURS:
            raise InputError(
                f"--look-back-hours is {self.look_back_hours:g}. "
                f"Give a number from 0 to {_LONGEST_LOOK_BACK_HOURS}."
            )

    @property
    def as_mimic_code(self) -> bool:
        """Asking for both of mimic-code's conventions also gets its way of scoring."""
        return self.clock == "charted" and self.admission_codes

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each way in which the features see past hour 24."""
        ways = {
            "With --clock charted, a result counts from its draw, even if it was reported "
            "after hour 24.": self.clock == "charted",
            "With --admission-codes, comorbidities, Charlson, SAPS II and APS III use this "
            "admission's ICD codes, which are also SUP-MIMIC's answers.": self.admission_codes,
            "With both, APS III and LODS score the blood gases of the whole ICU stay, "
            "as mimic-code does.": self.as_mimic_code,
        }
        return tuple(text for text, applies in ways.items() if applies)
