"""`manifest.json`: what a stage's folder holds and what it was made from."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from icubench.core.errors import DamagedError, InputError
from icubench.core.files import digest, write_text
from icubench.core.seals import SEAL, is_broken, sealed

MANIFEST = "manifest.json"
FORMAT_VERSION = 1
_LATER_FORMATS = {"run": 2, "judge": 2}  # their logs pack the bodies

_MOST_SUGGESTED = 5
_MOST_MIB = 32  # the digests of a label set for all of MIMIC-IV's stays take 10
_CURE = (
    "Restore it from a copy, or make the folder again elsewhere and take that manifest. "
    "A run or a judge gets a new one, at no cost, if you delete it and repeat the command."
)

_DESCRIPTIONS = {
    "source": "raw records",
    "store": "a store (made by `icubench ingest`)",
    "realicu": "a RealICU benchmark (made by `icubench realicu build`)",
    "supmimic": "a SUP-MIMIC benchmark (made by `icubench supmimic build`)",
    "cases": "SUP-MIMIC case files (made by `icubench supmimic export`)",
    "labels": "a label set (made by `icubench realicu label`)",
    "windows": "a window set (made by `icubench realicu sample`)",
    "run": "a run (made by `icubench run`)",
    "judge": "a judge's replies",
}

SIMULATED_NOTICE = "Simulated patients: this shows that the software works, nothing clinical."


class Access(StrEnum):
    """Who may see the data. Anything not known to be open or simulated is restricted."""

    SIMULATED = "simulated"
    OPEN = "open"
    RESTRICTED = "restricted"

    @property
    def notices(self) -> tuple[str, ...]:
        """What every output made from such data must say."""
        return (SIMULATED_NOTICE,) if self is Access.SIMULATED else ()


class Plan(BaseModel):
    """Everything that decides a stage's content: equal plans give equal content."""

    model_config = ConfigDict(frozen=True)

    kind: str
    access: Access
    input_fingerprint: str
    settings: dict[str, JsonValue] = {}
    seed: int | None = None

    @property
    def fingerprint(self) -> str:
        """What a later stage records as its `input_fingerprint`."""
        return digest(self.model_dump(mode="json", include=set(Plan.model_fields)))

    def differences(self, wanted: "Plan") -> list[str]:
        """One phrase for each thing that `wanted` changes."""
        old, new = self._by_name(), wanted._by_name()
        # Another kind of input has other settings, and a list of those would bury the cause.
        names = old.keys() | new.keys() if old["input"] == new["input"] else old.keys() & new.keys()
        return [
            f"{name} was {_shown(old.get(name))}, now {_shown(new.get(name))}"
            for name in sorted(names)
            if old.get(name) != new.get(name)
        ]

    def _by_name(self) -> dict[str, JsonValue]:
        source = self.input_fingerprint[:12]
        return {"input": source, "access": self.access.value, "seed": self.seed, **self.settings}


def _shown(setting: JsonValue) -> str:
    return "not given" if setting is None else repr(setting)


class Manifest(Plan):
    """A plan that was carried out. `details` holds what was found: counts, warnings, paths."""

    format_version: int = FORMAT_VERSION
    icubench_version: str
    details: dict[str, Any] = {}
    files: dict[str, str] | None = None  # the SHA-256 of each; icubench 0.1.0 recorded none
    added: dict[str, str] = {}  # the same for files that came later, such as a judge's verdicts


_UNSEALED_KEYS = Manifest.model_fields.keys() - {"files", "added"}


def describe(kind: str) -> str:
    return _DESCRIPTIONS.get(kind, f"a {kind} folder")


def format_version_of(kind: object) -> int:
    return _LATER_FORMATS.get(str(kind), FORMAT_VERSION)


def write_manifest(
    folder: Path, plan: Plan, details: Mapping[str, Any], files: Mapping[str, str] | None = None
) -> Manifest:
    manifest = Manifest(
        **plan.model_dump(include=set(Plan.model_fields)),
        format_version=format_version_of(plan.kind),
        icubench_version=version("icubench"),
        details=dict(details),
        files=dict(files or {}),
    )
    return save_manifest(folder, manifest)


def save_manifest(folder: Path, manifest: Manifest) -> Manifest:
    text = json.dumps(sealed(json.loads(manifest.model_dump_json())), indent=2)
    write_text(folder / MANIFEST, text + "\n")
    return Manifest.model_validate_json(text)  # as a later reader will see it


def find_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, or None if it has none."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    content = read_small_file(path, _CURE)
    try:
        found = _Versioned.model_validate_json(content)
        if found.format_version > (known := format_version_of(found.kind)):
            raise InputError(
                f"{path} has format version {found.format_version}, and this icubench reads up to "
                f"{known}. Upgrade icubench to open it, or restore it if it is damaged."
            )
        manifest = Manifest.model_validate_json(content)
    except ValidationError as error:
        problem = f"is damaged or was not written by icubench ({first_problem(error)})"
        raise DamagedError(path, problem, _CURE) from error
    # Without this rule, damage to the seal's own key would pass for a manifest of 0.1.0.
    record = json.loads(content)
    lost_its_seal = SEAL not in record and record.keys() != _UNSEALED_KEYS
    if lost_its_seal or is_broken(record):
        raise DamagedError(path, "has changed since icubench wrote it", _CURE)
    if SEAL in record:
        return manifest
    parts = {part: _Unsealed(record[part], path) for part in ("settings", "details")}
    return manifest.model_copy(update=parts)


def read_small_file(path: Path, cure: str) -> bytes:
    """A manifest or a summary, which is parsed whole."""
    if path.stat().st_size > _MOST_MIB << 20:
        raise DamagedError(path, f"is past the limit of {_MOST_MIB} MiB", cure)
    return path.read_bytes()


def read_manifest(folder: Path, *kinds: str) -> Manifest:
    """The manifest of a folder that must be one of `kinds`."""
    wanted = " or ".join(map(describe, kinds))
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give the folder of {wanted}.")
    manifest = find_manifest(folder)
    if manifest is None:
        inside = ", ".join(map(str, islice(_stages_inside(folder, kinds), _MOST_SUGGESTED)))
        such_as = f", such as {inside}" if inside else ""
        raise InputError(f"{folder} has no {MANIFEST}. Give the folder of {wanted}{such_as}.")
    if manifest.kind not in kinds:
        raise InputError(f"{folder} holds {describe(manifest.kind)}. Give the folder of {wanted}.")
    return manifest


def _stages_inside(folder: Path, kinds: Collection[str]) -> Iterator[Path]:
    for path in sorted(folder.glob(f"[!.]*/{MANIFEST}")):
        with suppress(InputError, OSError):  # a damaged one is no suggestion
            if (found := find_manifest(path.parent)) and found.kind in kinds:
                yield path.parent


def first_problem(error: ValidationError) -> str:
    """A validation error in one phrase, without the rejected input (it may be patient text)."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}" if place else problem["msg"]


class _Unsealed(dict[str, Any]):
    """A part of a manifest without a seal, where a key that is missing is the sign of damage."""

    def __init__(self, content: Mapping[str, Any], path: Path) -> None:
        super().__init__(content)
        self._path = path

    def __missing__(self, key: str) -> Any:
        raise DamagedError(self._path, f"has no '{key}'", _CURE)


class _Versioned(BaseModel):
    format_version: int
    kind: JsonValue = None
