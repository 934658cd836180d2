"""Everything that decides what a build makes. The fields are the flags of `supmimic build`."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from icubench.core.errors import InputError, as_flag
from icubench.records.events import Clock

Flags = Mapping[str, Any]
"""Settings as the user gave them. None leaves the choice to the source."""

FOR_A_STORE = frozenset({"split", "clock", "admission_codes", "look_back_hours"})
FOR_FILES = frozenset({"keep_outcomes"})
MOST_TOP_FEATURES = 1000  # mining adds their distances in 16-bit integers

_Count = Annotated[int, Field(ge=1)]


class Settings(BaseModel):
    """`checked_settings` fills the fields that have no default, by the kind of source."""

    model_config = ConfigDict(frozen=True)

    pairs: _Count = 5
    reuse: bool = False
    top_features: Annotated[int, Field(ge=1, le=MOST_TOP_FEATURES)] = 20
    ba_items: Annotated[int, Field(ge=2)] = 10
    ba_labels: Literal["balanced", "natural", "positive"] = "balanced"
    min_positives: Annotated[int, Field(ge=2)] = 100
    drop_top: Annotated[float, Field(ge=0, lt=1)]
    size: _Count | None  # None keeps every diagnosis that passes the filters
    adapt: bool = False
    completeness: Annotated[float, Field(ge=0, le=1)]
    split: Literal["test", "dev", "all"] = "test"
    clock: Clock = "available"
    admission_codes: bool = False
    look_back_hours: float = 6.0
    keep_outcomes: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
    # No flag: the open track sets it, as a forest's ranking depends on the build of LightGBM.
    ranks_by_auc: bool = False


def checked_settings(flags: Flags, *, from_store: bool, diagnoses_listed: bool) -> Settings:
    """The paper's filters, except that a user's own list or table is not thinned unasked."""
    defaults = {
        "size": None if diagnoses_listed else 200,
        "drop_top": 0 if diagnoses_listed else 0.1,
        "completeness": 0.7 if from_store else 0,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(defaults | given)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = as_flag(str(problem["loc"][0]))
        raise InputError(f"{flag} is {problem['input']}. {problem['msg']}.") from None


def refuse_unused(flags: Flags, unused: Collection[str], because: str) -> None:
    """A flag that would change nothing is a misunderstanding, so it is never passed over."""
    changed = [
        as_flag(name)
        for name, value in flags.items()
        if name in unused and value not in (None, Settings.model_fields[name].default)
    ]
    if changed:
        raise InputError(f"{because}. Leave out {', '.join(changed)}.")
