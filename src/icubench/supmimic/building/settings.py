"""Everything that decides what a build makes. The fields are the flags of `supmimic build`."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from icubench.core.errors import InputError
from icubench.records.events import Clock
from icubench.records.splits import Split

_Count = Annotated[int, Field(ge=1)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    pairs: _Count
    reuse: bool
    top_features: Annotated[int, Field(ge=1, le=1000)]
    ba_items: Annotated[int, Field(ge=2)]
    ba_all_positive: bool
    min_positives: Annotated[int, Field(ge=2)]
    drop_top: Annotated[float, Field(ge=0, lt=1)]
    size: _Count | None  # None keeps every diagnosis that passes the filters
    adapt: bool
    completeness: Annotated[float, Field(ge=0, le=1)]
    split: Split
    clock: Clock
    admission_codes: bool
    look_back_hours: float
    seed: Annotated[int, Field(ge=0)]


def checked_settings(**flags: Any) -> Settings:
    try:
        return Settings(**flags)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{flag} is {problem['input']}. {problem['msg']}.") from None
