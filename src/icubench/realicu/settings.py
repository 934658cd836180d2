"""The settings of the systems under test. The defaults are the paper's, where it states one."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from icubench.core.errors import InputError
from icubench.core.manifest import first_problem
from icubench.realicu.masking import Masking


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    masking: Masking = "strict"
    demographics: bool = True  # whether every prompt opens with age and sex
    truncate_tokens: PositiveInt = 100_000  # of the record that `full-truncated` shows
    rag_windows: PositiveInt = 5
    assessment_every: PositiveInt = 12  # windows; the paper's k_a
    insight_every: PositiveInt = 12  # windows; the paper's k_i
    history_tokens: PositiveInt = 12_000  # of the pre-ICU record that ICU-Evo compresses
    # How much of ICU-Evo's memory a prompt shows. The memory itself is kept whole.
    working_windows: PositiveInt = 3
    shown_episodes: PositiveInt = 28
    shown_critical_events: PositiveInt = 60
    shown_hypotheses: PositiveInt = 10
    # The guarded agent.
    prompt_tokens: int = Field(
        default=8_000, ge=4_000
    )  # a smaller prompt has no room for the facts
    half_life_hours: float = Field(default=24, ge=1, le=100_000)  # of the evidence on a hypothesis
    # The other memories of Appendix C.
    step_windows: PositiveInt = 4  # that AgentFold folds at once, and that make an A-Mem note
    shown_blocks: PositiveInt = 24
    note_neighbours: PositiveInt = 5
    shown_notes: PositiveInt = 3
    shown_experiences: PositiveInt = 4
    most_experiences: PositiveInt = 200
    experience_bank: str = ""  # the folder of an `evo-memory` run on the dev split


def read_settings(values: Mapping[str, object]) -> Settings:
    try:
        return Settings.model_validate({k.replace("-", "_"): v for k, v in values.items()})
    except ValidationError as error:
        raise InputError(
            f"Cannot use the setting {first_problem(error)}. "
            f"RealICU's settings are: {', '.join(Settings.model_fields)}."
        ) from error
