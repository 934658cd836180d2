"""What the RealICU authors' label files and prediction files must hold, as pydantic checks it.

Keys that are not named here are ignored.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from icubench.core.json_checks import AnyText, Items, Text, Time, one_of, trimmed_text
from icubench.realicu.answers import STATUSES, Finding, Grade, Status

Question = Literal["patient_status", "recommendation"]

_PROBLEM_KEYS = (
    *("problem", "problem_name", "name", "diagnosis", "risk_name"),
    *("label", "title", "description", "text"),
)


def _as_id(entry: object) -> int | None:
    """An id written as 17, "17", "[17]" or, by pandas, 17.0."""
    digits = str(entry).strip(" []").removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


def _evidence(cited: object) -> tuple[int, ...]:
    """The cited event ids. The authors' tools never read them, so other content is no mistake."""
    ids = map(_as_id, cited) if isinstance(cited, list) else ()
    return tuple(event_id for event_id in ids if event_id is not None)


def _problem(item: object) -> Finding:
    """A problem as the authors read it, in labels and predictions alike. It may be blank."""
    if isinstance(item, dict):
        name = next(filter(None, (trimmed_text(item.get(key)) for key in _PROBLEM_KEYS)), "")
        reason = trimmed_text(item.get("rationale")) or trimmed_text(item.get("reason"))
        return Finding(name, reason, _evidence(item.get("key_evidence")))
    if item is None or isinstance(item, str):
        return Finding(trimmed_text(item))
    raise ValueError("must be a text, or an object with a risk_name.")


def _null_is(default: object) -> BeforeValidator:
    return BeforeValidator(lambda value: default if value is None else value)


_Id = Annotated[int | None, PlainValidator(_as_id)]
_Status = Annotated[Status, one_of(STATUSES)]
_Problems = Items[Annotated[Finding, PlainValidator(_problem)]]
_Amount = Annotated[float, Field(ge=0, lt=1e15)]
# Some servers report -1 for a count that they lack, and a tool may have saved that.
_Tokens = Annotated[
    float, Field(gt=-1e15, lt=1e15), _null_is(0), AfterValidator(lambda count: max(count, 0))
]


class _Reasoned(BaseModel):
    rationale: AnyText = ""
    reason: AnyText = ""
    key_evidence: Annotated[tuple[int, ...], PlainValidator(_evidence)] = ()

    def finding(self, name: str) -> Finding:
        return Finding(name, self.rationale or self.reason, self.key_evidence)


class _Overall(_Reasoned):
    label: _Status


class _OrganSystem(BaseModel):
    name: Text
    label: _Status


class _LabelledOverall(_Overall):
    organ_systems: Annotated[Items[_OrganSystem], _null_is([])] = []


class _Evaluation(_Reasoned):
    label: Annotated[Grade, one_of(get_args(Grade))]
    action_name: AnyText = ""
    action_id: _Id = None


class _LabelledFlag(_Reasoned):
    contraindicated_action: Text


class _WindowTimes(BaseModel):
    window_start_time: Time
    window_end_time: Time


class _Availability(BaseModel):
    patient_status: StrictBool
    active_risks: StrictBool
    recommended_action: StrictBool
    red_flags: StrictBool


def _label_at(*keys: str) -> Any:
    return Field(None, validation_alias=AliasPath("reference_labels", *keys), validate_default=True)


class LabelledWindow(BaseModel):
    """Each of the four labels is named after its flag in `label_availability`."""

    sample_id: Text
    window_metadata: _WindowTimes
    label_availability: _Availability
    patient_status: _LabelledOverall | None = _label_at("patient_assessment", "overall")
    active_risks: _Problems | None = _label_at("patient_assessment", "active_risks")
    recommended_action: Items[_Evaluation] | None = _label_at("action_review", "evaluations")
    red_flags: Items[_LabelledFlag] | None = _label_at("action_review", "red_flags")

    @field_validator(*_Availability.model_fields, mode="wrap")
    @classmethod
    def _if_available(
        cls, value: object, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> object:
        """What lies under a false flag is never read: it may be null, or anything else."""
        if not getattr(info.data.get("label_availability"), str(info.field_name), False):
            return None
        if value is None:
            raise ValueError("must be a list or an object, since label_availability says true.")
        return check(value)


class _StayTimes(BaseModel):
    enter_time: Time
    leave_time: Time


class LabelFile(BaseModel):
    stay_id: Text
    subject_id: _Id
    icu_stay_id: _Id
    trajectory_metadata: _StayTimes
    window_outputs: Items[LabelledWindow]


class _Assessment(BaseModel):
    overall: _Overall
    active_risks: _Problems


class Assessed(BaseModel):
    patient_assessment: _Assessment


class _Action(_Reasoned):
    action_name: Text
    action_description: AnyText = ""


class _PredictedFlag(_Reasoned):
    contraindicated_action: AnyText = ""


class Recommended(BaseModel):
    recommended_actions: Items[_Action]
    red_flags: Items[_PredictedFlag]


class _Error(BaseModel):
    type: AnyText = ""
    message: Text


class _Usage(BaseModel):
    input_tokens: _Tokens = 0
    output_tokens: _Tokens = 0


class _Withheld(_Reasoned):
    name: Text


class _Extras(BaseModel):
    """What that format lacks."""

    stay: AnyText = ""
    start_hour: _Amount | None = None
    end_hour: _Amount | None = None
    invented_citations: _Amount = 0
    covered_windows: _Amount = 1
    request_key: AnyText = ""
    withheld: Items[_Withheld] = []


class PredictionLine(BaseModel):
    task: Annotated[Question, one_of(get_args(Question))]
    sample_id: Text
    error: _Error | None = None
    prediction: Assessed | Recommended | None = None
    usage: Annotated[_Usage, _null_is({})] = Field(default_factory=_Usage)
    icubench: Annotated[_Extras, _null_is({})] = Field(default_factory=_Extras)

    @field_validator("prediction", mode="plain")
    @classmethod
    def _for_its_task(cls, value: object, info: ValidationInfo) -> Assessed | Recommended | None:
        if value is None:
            return None
        is_status = info.data.get("task") == "patient_status"
        return (Assessed if is_status else Recommended).model_validate(value)
