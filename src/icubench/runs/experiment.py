"""Reading an experiment file: a grid of models, systems and repeats, in TOML."""

import dataclasses
import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from icubench.core.errors import InputError
from icubench.core.manifest import first_problem
from icubench.core.user_files import column_name, read_text
from icubench.runs.options import RunOptions

BASELINES = "baselines"

_OPTIONS = {field.name for field in dataclasses.fields(RunOptions)}
# A file may come from someone else, so it cannot consent for the user.
_FLAGS_ONLY = ("allow_remote", "dry_run")
_SPELLINGS = {"system": "systems"}


class Entry(BaseModel):
    """One run of the grid. Paths are as the file gives them."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: str = Field(pattern=r"^\w[\w.-]*$")
    model: str | None = None
    size: float | None = Field(default=None, gt=0)
    group: Annotated[str, StringConstraints(to_lower=True, min_length=1)] | None = None
    benchmark: str | None = None
    out: str | None = None
    systems: tuple[str, ...] | str = ()
    windows: str | None = None
    stays: tuple[str, ...] | str = ()
    until: float | None = None
    retriever: str | None = None
    limit: int | None = None
    prompts: str | None = None
    set: dict[str, object] = {}
    seed: int = 0
    options: RunOptions


@dataclasses.dataclass(frozen=True)
class Experiment:
    entries: tuple[Entry, ...]
    budget: float | None  # for all the runs together


def read_experiment(path: Path) -> Experiment:
    """Keys at the top hold for every run, and a `[[models]]` table may override any of them."""
    try:
        shared = _named(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    models, baselines = shared.pop("models", []), shared.pop(BASELINES, None)
    budget = shared.pop("budget", None)
    if not isinstance(models, list) or not (models or baselines):
        raise InputError(f'{path} names no model. Add a [[models]] table with model = "openai/…".')
    if not isinstance(budget, int | float | None):
        raise InputError(f"{path}: budget is {budget!r}. Write a number of US dollars.")

    tables = [_named(table) if isinstance(table, dict) else {"model": table} for table in models]
    if any(not table.get("model") for table in tables):
        raise InputError(f'{path}: a [[models]] table has no model. Add model = "openai/…".')
    if baselines:
        tables.insert(0, {"name": BASELINES, "model": None, "systems": baselines})
    entries = [_entry(path, shared | table) for table in tables]
    names = [entry.name.lower() for entry in entries]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path}: two runs are called {twice[0]}. Give each its own name.")
    return Experiment(tuple(entries), budget)


def _named(table: dict[str, Any]) -> dict[str, Any]:
    """`max-tokens` and `max_tokens` are one key."""
    named = {column_name(key): value for key, value in table.items()}
    return {_SPELLINGS.get(key, key): value for key, value in named.items()}


def _entry(path: Path, table: dict[str, Any]) -> Entry:
    table.setdefault("name", re.sub(r"[^\w.-]+", "-", str(table["model"]).rpartition("/")[2]))
    for key in (*_FLAGS_ONLY, "options"):
        if key in table:
            flag = key.replace("_", "-")
            cure = f"Give --{flag} with the command" if key in _FLAGS_ONLY else "Move its keys up"
            raise InputError(f"{path} cannot set {key}. {cure}.")
    options = {key: _as_flag(table.pop(key)) for key in _OPTIONS & table.keys()}
    try:
        return Entry(**table, options=TypeAdapter(RunOptions).validate_python(options))
    except (ValidationError, InputError) as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(
            f"{path}, {table['name']}: {problem} (the keys are the flags of `icubench run`)."
        ) from error


def _as_flag(value: object) -> object:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return json.dumps(value, default=str) if isinstance(value, dict) else value
