"""The file that `share` writes. It has these fields and no others."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from icubench.core.errors import InputError
from icubench.core.files import write_text
from icubench.core.json_checks import Items, mistakes_located
from icubench.core.manifest import Access
from icubench.core.stats import Estimate
from icubench.core.user_files import MIB, read_text
from icubench.core.user_json import parse_json
from icubench.report.entrants import Key
from icubench.report.shared.facts import LONGEST_NAME

FORMAT = "icubench-share"
FORMAT_VERSION = 1
LARGEST_FILE = 4 * MIB
MOST_RUNS = 100
MOST_HEADLINES = 12
_MOST_BENCHMARKS = 8  # each gets its own figures
_MOST_KEYS = 100

Name = Annotated[str, StringConstraints(max_length=LONGEST_NAME)]
Sentence = Annotated[str, StringConstraints(max_length=1000)]
Fingerprint = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
Count = Annotated[int, Field(ge=0, le=10**15)]
Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Settings = dict[Name, bool | int | float | Sentence | None]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _OfMeasure(_Record):
    task: Name
    metric: Name

    @property
    def key(self) -> Key:
        return self.task, self.metric


class Row(_OfMeasure):
    """A score with its 95% interval, from `n` items. A ceiling has no system."""

    system: Name | None = None
    value: Number
    low: Number | None
    high: Number | None
    standard_error: Annotated[float, Field(ge=0, le=1e6)] | None
    n: Count

    @model_validator(mode="after")
    def _has_a_whole_interval(self) -> Self:
        if (self.low is None) != (self.high is None) or (self.low or 0) > (self.high or 0):
            raise ValueError("has no interval from `low` up to `high`. Ask for the file again.")
        return self

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high, self.n, 0)


Table = Literal["skill", "scores", "grades"]


class Headline(_OfMeasure):
    """A measure that a report sets side by side, and the list of rows that holds it."""

    table: Table
    title: Name


class System(_Record):
    name: Name
    code: Name | None  # a fingerprint of a user's own system
    calls: Count  # none for a baseline
    outcomes: Annotated[dict[Name, Count], Field(max_length=20)]
    input_tokens: Count
    output_tokens: Count


class Model(_Record):
    asked: Name
    answered_by: Name | None
    settings: Settings
    prompts: Fingerprint  # their texts are in `SharedFile.templates`


class Fingerprints(_Record):
    records: Annotated[Items[Fingerprint], Field(max_length=10)]  # the patients' source, if known
    content: Fingerprint  # what the systems are shown
    benchmark: Fingerprint  # the same, with the labels


class SharedRun(_Record):
    benchmark: Name
    open_track: Name | None  # which of its benchmarks this is, if the run covers all of it
    dataset: Name | None  # the published one that its patients are from
    access: Access
    run_by_icubench: Name
    prompt_version: Count
    scoring_version: Count
    fingerprints: Fingerprints
    method: Settings
    extent: Settings
    patients: Count
    model: Model | None
    grader: Name | None
    systems: Annotated[Items[System], Field(min_length=1, max_length=50)]
    cautions: Annotated[Items[Sentence], Field(max_length=20)]
    headlines: Annotated[Items[Headline], Field(max_length=MOST_HEADLINES)]
    skill: Items[Row]
    scores: Items[Row]
    ceiling: Items[Row]
    grades: Items[Row]


class SharedFile(_Record):
    format: Name = FORMAT
    format_version: int = FORMAT_VERSION
    icubench_version: Name
    site: Name | None
    runs: Annotated[Items[SharedRun], Field(min_length=1, max_length=MOST_RUNS)]
    templates: dict[Fingerprint, dict[Name, str | None]]  # None where a text was left out

    @field_validator("runs")
    @classmethod
    def _has_few_benchmarks(cls, runs: Sequence[SharedRun]) -> Sequence[SharedRun]:
        if len({run.benchmark for run in runs}) > _MOST_BENCHMARKS:
            raise ValueError(f"is past the limit of {_MOST_BENCHMARKS} kinds of benchmark.")
        return runs


def read_files(paths: Sequence[Path]) -> tuple[dict[Path, SharedFile], list[Path]]:
    """The shared files among `paths`, each once, and the paths that are left."""
    folders = [path for path in paths if path.is_dir() or not (path.exists() or _is_json(path))]
    files = {path.resolve(): path for path in paths if path not in folders}
    return {path: read_shared(path) for path in files.values()}, folders


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def read_shared(path: Path) -> SharedFile:
    text = read_text(path, LARGEST_FILE)
    with mistakes_located(text, path):
        content = parse_json(text, path)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise InputError(
                f"{path} was not written by `icubench share`. Give such a file, or a run's folder."
            )
        if isinstance(found := content.get("format_version"), int) and found > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {found}, and this icubench reads up to "
                f"{FORMAT_VERSION}. Upgrade icubench to open it."
            )
        _check_keys(content, path)
        return SharedFile.model_validate(content)


def _check_keys(value: object, path: Path) -> None:
    """pydantic would describe each wrong key, which takes 250 times the file's size in memory."""
    if isinstance(value, dict):
        if len(value) > _MOST_KEYS:
            raise InputError(
                f"{path} is past the limit of {_MOST_KEYS} keys in an object. Ask for it again."
            )
        value = list(value.values())
    for member in value if isinstance(value, list) else ():
        _check_keys(member, path)


def check_replaceable(out: Path) -> None:
    """An earlier shared file may be replaced, and nothing else."""
    if out.is_dir() or not _is_json(out):
        raise InputError(
            f"`share` writes one JSON file, not {out}. Give a name that ends in .json."
        )
    if out.exists():
        with out.open("rb") as file:
            head = file.read(100)
        if head and f'"{FORMAT}"'.encode() not in head:
            raise InputError(f"{out} exists and was not written by `share`. Give another name.")


def write_shared(shared: SharedFile, out: Path) -> None:
    text = shared.model_dump_json(indent=1) + "\n"
    if len(text.encode()) > LARGEST_FILE:
        raise InputError(
            f"{out} would be past the limit of {LARGEST_FILE // MIB} MiB. Share fewer runs in one "
            "file, and give all the files one --site."
        )
    try:
        write_text(out, text)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Give another place.") from error
