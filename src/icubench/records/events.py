"""One thing in a patient's record, with the time it happened and the time it could be known."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

Clock = Literal["available", "charted"]
"""`available` shows an event once it could be known; `charted`, the papers' clock, at once."""


class Kind(StrEnum):
    """What an event is. The comments say what its `name`, `value` and `text` hold."""

    BIRTH = "birth"
    SEX = "sex"  # text: F or M
    DEMOGRAPHIC = "demographic"  # name: Race, Language, ...; text: the answer
    ADMISSION = "admission"  # name: the admission type; text: where from
    TRANSFER = "transfer"  # name: the unit moved to, the emergency department included
    SERVICE = "service"  # name: the clinical service taking over
    ICU_ENTRY = "icu_entry"  # name: the unit
    OUTPATIENT = "outpatient"  # a clinic measurement
    CHART = "chart"  # a bedside observation: value, text or both
    LAB = "lab"  # happens at the draw, available at the result
    CULTURE_SENT = "culture_sent"  # name: the specimen type
    CULTURE_RESULT = "culture_result"  # name: the test; text: organism and sensitivities
    OUTPUT = "output"  # value: volume
    INTAKE = "intake"  # value: volume since the last entry, of whatever `name` says
    INFUSION_START = "infusion_start"  # value: rate
    INFUSION_CHANGE = "infusion_change"  # value: the new rate of a running infusion
    INFUSION_END = "infusion_end"  # it stopped; value: amount given since the last change
    INFUSED = "infused"  # it goes on; value: amount given at the rate that just ended
    BOLUS = "bolus"  # value: amount of a drug, fluid or feed given at once
    PROCEDURE = "procedure"  # done, or begun if it lasts; never a duration
    PROCEDURE_END = "procedure_end"  # value: duration
    PRESCRIPTION = "prescription"  # ordered, perhaps never given; text: dose and route
    PRESCRIPTION_END = "prescription_end"
    ADMINISTRATION = "administration"  # a dose really given; text: dose where known
    HOME_MEDICATION = "home_medication"
    NOTE = "note"  # name: the type of report; text: its findings
    STUDY = "study"  # an ECG, echo or X-ray label; name: what; value or text: the finding
    OTHER = "other"  # from a source that does not say more
    # What follows tells how a stay or admission ended, so it is dated at that end or later.
    ICU_EXIT = "icu_exit"
    DISCHARGE = "discharge"  # text: where to
    DEATH = "death"
    DIAGNOSIS = "diagnosis"  # code: DIAGNOSIS//ICD//<version>//<code>; value: billing rank
    BILLED_PROCEDURE = "billed_procedure"  # code: PROCEDURE//ICD//<version>//<code>
    DISCHARGE_SUMMARY = "discharge_summary"
    # The staff's own lists are answers. Each is dated when it was saved, and no system sees it.
    LISTED_PROBLEM = "listed_problem"  # name: a path, joined by |; value: 1 primary, 2 major, 3
    LISTED_TREATMENT = "listed_treatment"  # name: a path


STAFF_LISTS = frozenset({Kind.LISTED_PROBLEM, Kind.LISTED_TREATMENT})
PARTIAL_RECORD = "PARTIAL_RECORD"
"""The code of an event which says that the record may lack whole feeds, such as all infusions."""
PARTIAL_FLUIDS = "PARTIAL_FLUIDS"
"""The code of an event which says that some fluids are left out, so that there is no balance."""


class Relevance(StrEnum):
    CLINICAL = "clinical"
    ROUTINE = "routine"  # alarm limits, restraints, care-plan boilerplate: kept out of prompts
    END_OF_LIFE = "end_of_life"  # comfort care, organ donation: gives the outcome away


class Event(NamedTuple):
    """`value` is in `unit`. A measurement with a `concept` is in that concept's unit and bounds."""

    time: datetime
    available: datetime  # never before `time`
    kind: Kind
    name: str
    value: float | None = None
    unit: str | None = None
    text: str | None = None
    concept: str | None = None
    relevance: Relevance = Relevance.CLINICAL
    code: str = ""
    hadm_id: int | None = None
    stay_id: int | None = None
    specimen_id: int | None = None
    specimen_type: str | None = None  # of a blood gas (arterial, venous, ...) or a culture
    order_id: int | None = None  # shared by a drug and its carrier
    link_order_id: int | None = None  # shared by all rate changes of one infusion
    id: int | None = None  # what prompts and labels cite; a benchmark assigns it

    def known_at(self, clock: Clock) -> datetime:
        return self.available if clock == "available" else self.time

    @property
    def rate_step(self) -> str | None:
        """Where rates are charted from time to time: START, CHANGE, SAME, STOP or LAPSE.

        An infusion lapses when no rate has been charted for hours. It may or may not have stopped.
        """
        return self.code.split("//")[1] if self.code.startswith("CHARTED_RATE//") else None
