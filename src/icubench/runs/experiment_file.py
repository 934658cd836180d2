"""Reading an experiment file: a grid of models, systems and repeats, in TOML."""

import dataclasses
import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from icubench.core.errors import InputError, as_flag
from icubench.core.manifest import first_problem
from icubench.core.user_files import MIB, column_name, read_text
from icubench.core.user_json import MOST_LEVELS, check_nesting, too_deep
from icubench.runs.options import RunOptions, as_flag_value

_BASELINES = "baselines"
_OPTIONS = {field.name for field in dataclasses.fields(RunOptions)}
# A file may come from someone else, so it cannot consent for the user.
_FLAGS_ONLY = ("allow_remote", "dry_run", "same_code")
_FOLDERS = ("benchmark", "out", "prompts")
_FOR_MODELS_ONLY = ("model", "base_url", "retriever", "prompts", "context_tokens", "size", "group")
_KEY_AND_DOT = r"""([\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_TOO_MANY_DOTS = re.compile(rf"(?m)(^|[{{,])[\[ \t]*+({_KEY_AND_DOT}){{{MOST_LEVELS}}}")


class Entry(BaseModel):
    """One run of the grid. All keys but `name`, `size` and `group` are flags of `icubench run`."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    name: str = Field(pattern=r"^\w[\w.-]*$")
    size: float | None = Field(default=None, gt=0)
    group: Annotated[str, StringConstraints(to_lower=True, min_length=1)] | None = None
    benchmark: Path
    out: Path
    model: str | None = None
    system: tuple[str, ...] | str = ()
    windows: str | None = None
    stays: tuple[str, ...] | str = ()
    until: float | None = None
    retriever: str | None = None
    limit: int | None = None
    prompts: Path | None = None
    set: tuple[str, ...] = ()
    seed: int = 0
    options: RunOptions

    @property
    def folder(self) -> Path:
        return self.out / self.name


@dataclasses.dataclass(frozen=True)
class Experiment:
    entries: tuple[Entry, ...]
    budget: float | None  # for all the runs together

    def only(self, names: Collection[str]) -> list[Entry]:
        """The entries of these names; all of them if none is given."""
        known = [entry.name for entry in self.entries]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The experiment has no run {unknown[0]}. It has: {', '.join(known)}.")
        return [entry for entry in self.entries if not names or entry.name in names]


def read_experiment(path: Path, flags: Mapping[str, object]) -> Experiment:
    """Keys at the top hold for every run. A `[[models]]` table outranks them, and `flags` both."""
    shared = _table(path, _read_toml(path))
    models, baselines = shared.pop("models", []), shared.pop(_BASELINES, None)
    budget = shared.pop("budget", None)
    if not isinstance(models, list) or not (models or baselines):
        raise InputError(f'{path} names no model. Add a [[models]] table with model = "openai/…".')
    if not isinstance(budget, int | float | None):
        raise InputError(f"{path}: budget is {budget!r}. Write a number of US dollars.")

    model_tables = [
        _table(path, table if isinstance(table, dict) else {"model": table}) for table in models
    ]
    if any(not table.get("model") for table in model_tables):
        raise InputError(f'{path}: a [[models]] table has no model. Add model = "openai/…".')
    tables = [shared | table | {"set": shared["set"] + table["set"]} for table in model_tables]
    if baselines:
        inherited = {key: value for key, value in shared.items() if key not in _FOR_MODELS_ONLY}
        tables.insert(0, inherited | {"name": _BASELINES, "system": baselines})
    entries = [_entry(path, {**table, **flags}) for table in tables]
    names = [entry.name.lower() for entry in entries]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path}: two runs are called {twice[0]}. Give each its own name.")
    return Experiment(tuple(entries), budget)


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MIB)
    # The parser's work grows with the square of a dotted key's length, so that is checked first.
    if _TOO_MANY_DOTS.search(text):
        raise too_deep(path)
    try:
        written = tomllib.loads(text)
    except RecursionError:
        raise too_deep(path) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    check_nesting(written, path)
    return written


def _table(path: Path, written: Mapping[str, Any]) -> dict[str, Any]:
    """With `max-tokens` spelt `max_tokens`, folders found from the file, and `set` as a list."""
    table = {column_name(key): value for key, value in written.items()}
    for key in _FLAGS_ONLY:
        if key in table:
            raise InputError(f"{path} cannot set {key}. Give {as_flag(key)} with the command.")
    for key in _FOLDERS:
        if isinstance(table.get(key), str):
            table[key] = path.parent / Path(table[key]).expanduser()
    settings = table.get("set", [])
    if isinstance(settings, dict):
        settings = [f"{name}={value}" for name, value in settings.items()]
    return table | {"set": settings if isinstance(settings, list) else [settings]}


def _entry(path: Path, table: dict[str, Any]) -> Entry:
    if "name" not in table:
        table["name"] = re.sub(r"[^\w.-]+", "-", str(table["model"]).rpartition("/")[2])
    place, known = f"{path}, {table['name']}", (_OPTIONS | Entry.model_fields.keys()) - {"options"}
    if unknown := sorted(table.keys() - known):
        like = difflib.get_close_matches(unknown[0], known, n=1)
        cure = f"Did you mean {like[0]}?" if like else "The keys are the flags of `icubench run`."
        raise InputError(f"{place}: {unknown[0]} is not a key. {cure}")
    for key in ("benchmark", "out"):
        if key not in table:
            raise InputError(f'{path} has no {key}. Add {key} = "DIR" at its top, or give --{key}.')
    options = {key: as_flag_value(table.pop(key)) for key in _OPTIONS & table.keys()}
    try:
        return Entry(**table, options=TypeAdapter(RunOptions).validate_python(options))
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}. Correct that key.") from error
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
