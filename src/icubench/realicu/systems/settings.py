"""The settings of the systems under test. The defaults are the paper's, where it states one."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from icubench.core.errors import InputError
from icubench.core.manifest import first_problem
from icubench.realicu.masking import Masking
from icubench.realicu.systems.tokens import ASSUMED_CONTEXT

_LEAST_BUDGET = 4_000  # less leaves a prompt no room for the guarded agent's facts


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    masking: Masking = "strict"
    demographics: bool = True  # whether every prompt opens with age and sex
    history: bool = True  # whether every system but `local` starts from the admission summary
    rag_windows: PositiveInt = 5
    assessment_every: PositiveInt = 12  # windows; the paper's k_a
    insight_every: PositiveInt = 12  # windows; the paper's k_i
    history_tokens: PositiveInt = 12_000  # of the pre-ICU record, for ICU-Evo without `history`
    # How much of ICU-Evo's memory a prompt shows. The memory itself is kept whole.
    working_windows: PositiveInt = 3
    shown_episodes: PositiveInt = 28
    shown_critical_events: PositiveInt = 60
    shown_hypotheses: PositiveInt = 10
    # The guarded agent.
    prompt_tokens: int = Field(default=8_000, ge=_LEAST_BUDGET)  # for all of a prediction's calls
    half_life_hours: float = Field(default=24, ge=1, le=100_000)  # of the evidence on a hypothesis
    # The other memories of Appendix C.
    step_windows: PositiveInt = 4  # that AgentFold folds at once, and that make an A-Mem note
    shown_blocks: PositiveInt = 24
    note_neighbours: PositiveInt = 5
    shown_notes: PositiveInt = 3
    shown_experiences: PositiveInt = 4
    kept_experiences: PositiveInt = 200
    experience_bank: str | None = None  # the folder of an `evo-memory` run on the dev split

    # No name for --set: it follows from --context-tokens, for `full-truncated`.
    record_tokens: int = Field(default=ASSUMED_CONTEXT, exclude=True)


# The names that --set takes, by how the names of the systems that read them begin.
_READ_BY = {
    "": ("masking", "demographics", "history"),
    "rag": ("rag_windows",),
    "icu-evo": (
        *("assessment_every", "insight_every", "history_tokens", "working_windows"),
        *("shown_episodes", "shown_critical_events", "shown_hypotheses"),
    ),
    "icu-evo-guarded": ("prompt_tokens", "half_life_hours"),
    "agentfold": ("step_windows", "shown_blocks"),
    "a-mem": ("step_windows", "note_neighbours", "shown_notes"),
    "evo-memory": ("shown_experiences", "kept_experiences", "experience_bank"),
}
NAMES = tuple(dict.fromkeys(name for names in _READ_BY.values() for name in names))


def read_settings(values: Mapping[str, object]) -> Settings:
    named = {name.replace("-", "_"): value for name, value in values.items()}
    if unknown := [name for name in named if name not in NAMES]:
        close = get_close_matches(unknown[0], NAMES, 1)
        nearest = f" Do you mean {close[0]}?" if close else ""
        raise InputError(
            f"There is no setting '{unknown[0]}'.{nearest} "
            f"RealICU's settings are: {', '.join(NAMES)}."
        )
    try:
        return Settings.model_validate(named)
    except ValidationError as error:
        raise InputError(
            f"Cannot use the setting {first_problem(error)}. Give it another value."
        ) from error


def unread_settings(settings: Settings, systems: Iterable[str]) -> list[str]:
    """The settings that were given, but that none of these systems reads."""
    starts = {start for system in systems for start in _READ_BY if system.startswith(start)}
    read = {name for start in starts for name in _READ_BY[start]}
    if settings.history:  # ICU-Evo then has the admission summary, and compresses nothing
        read.discard("history_tokens")
    return [name for name in NAMES if name in settings.model_fields_set - read]


DEFAULT_SETTINGS = Settings().model_dump(mode="json")
