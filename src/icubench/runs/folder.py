"""A run's folder. The manifest is written first, and the summary last: it marks a whole run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from icubench.core.errors import DamagedError, InputError
from icubench.core.files import file_digest, follow_ways, replacing, ways_to
from icubench.core.integrity import checked, editing_manifest
from icubench.core.manifest import (
    MANIFEST,
    Manifest,
    find_manifest,
    read_manifest,
    read_small_file,
    save_manifest,
)
from icubench.models.exchange import Exchange, Json
from icubench.models.prices import find_price
from icubench.models.spec import ModelSpec
from icubench.runs.exchanges import ExchangeLog, as_exchange, paid_replies
from icubench.runs.log import EMBEDDINGS, REPLIES, Log
from icubench.runs.summary import RunSummary

SUMMARY = "summary.json"
EXPORTED = "exported.jsonl"
PROMPT_VERSION = 2
"""Raised in each release that changes what a built-in system is shown or answers."""

_SUMMARY = TypeAdapter(RunSummary)
_CURE = "Repeat the run's command, which writes it again from the saved replies, at no cost."
RETRYING = "retrying"  # in a manifest's details, from a --retry-failed until the run is finished


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    manifest: Manifest
    summary: RunSummary

    @property
    def benchmark(self) -> Path:
        return find_benchmark(self.folder, self.manifest)

    @property
    def systems(self) -> tuple[str, ...]:
        return tuple(self.manifest.details["systems"])

    @property
    def settings(self) -> Mapping[str, Any]:
        """The run's `RunPlan.settings`: the manifest's settings without those of the model."""
        return {name: self.manifest.settings[name] for name in self.manifest.details["work"]}

    @property
    def is_outdated(self) -> bool:
        """Whether it was made with the systems and prompts of an earlier release."""
        return is_outdated(self.manifest)

    @property
    def model(self) -> str | None:
        return str(model) if (model := self.manifest.settings.get("model")) else None

    @property
    def model_size(self) -> float | None:
        """Billions of parameters, where an experiment file gave them."""
        return self.manifest.details.get("model_size")

    @property
    def model_group(self) -> str | None:
        """Such as general or medical, where an experiment file gave it."""
        return self.manifest.details.get("model_group")

    @property
    def repeats(self) -> int:
        return int(str(self.manifest.settings["repeats"]))

    def path(self, name: str, repeat: int = 1) -> Path:
        """Where an output file is, once it is known to be undamaged."""
        return self.checked(output_path(Path(), name, repeat).as_posix())

    def checked(self, name: str) -> Path:
        """The same, for a name in `summary.files`."""
        path = checked(self.folder, self.manifest, name, _cure(self.manifest))
        expected = self.summary.files.get(name, 0)
        if self.manifest.files is None and _count_lines(path) != expected:
            problem = f"no longer holds the {expected:,} records that the run wrote"
            raise DamagedError(path, problem, _cure(self.manifest))
        return path

    def records(self, name: str, repeat: int = 1) -> Iterator[Json]:
        """The records of one output file; none if no job wrote to it."""
        path = self.path(name, repeat)
        if path.relative_to(self.folder).as_posix() not in self.summary.files:
            return
        try:
            with path.open("rb") as file:
                yield from map(json.loads, file)
        except ValueError:
            raise DamagedError(path, "has a garbled line", _cure(self.manifest)) from None

    def exchange(self, key: str) -> Exchange | None:
        """The request and the reply behind an `Answer.key`; None if the log has lost them."""
        return as_exchange(self._log.whole(key))

    @cached_property
    def _log(self) -> ExchangeLog:
        return ExchangeLog(self.folder / REPLIES)


def open_run(path: Path) -> Run:
    if has_lost_its_manifest(path):
        raise DamagedError(path / MANIFEST, "is missing", _CURE)
    manifest = read_manifest(path, "run")
    cure = f"{_cure(manifest)} If it is the manifest that was replaced, delete that first."
    summary = checked(path, manifest, SUMMARY, cure)
    if manifest.files == {} or not (summary.exists() or has_finished_before(path)):
        raise InputError(
            f"{path} is an unfinished run. Repeat the command that started it"
            f"{'' if begun(path) else ', without any --dry-run'}."
        )
    try:
        content = read_small_file(summary, _cure(manifest))
        return Run(path, manifest, _SUMMARY.validate_json(content))
    except (FileNotFoundError, ValidationError):
        raise DamagedError(summary, "is missing or damaged", _cure(manifest)) from None


def _cure(manifest: Manifest) -> str:
    if not is_outdated(manifest):
        return _CURE
    return (
        f"Repeat the run's command with icubench {manifest.icubench_version}, whose prompts its "
        "saved replies answer. That writes it again at no cost."
    )


def has_lost_its_manifest(folder: Path) -> bool:
    """Whether the folder holds a run's summary or replies, and no manifest."""
    if (folder / MANIFEST).exists():
        return False
    with suppress(OSError, DamagedError, ValidationError):
        return bool(_SUMMARY.validate_json(read_small_file(folder / SUMMARY, _CURE)))
    return any(map(as_exchange, Log(folder / REPLIES)))


def has_finished_before(folder: Path) -> bool:
    """Whether the folder's answers are final, damaged or not. They are written only at the end."""
    manifest = find_manifest(folder)
    if manifest and manifest.details.get(RETRYING):
        return False
    if (manifest and manifest.files) or (folder / SUMMARY).exists():
        return True
    outputs = (path for path in folder.rglob("*.jsonl") if path.parent != folder)
    return any(not (path.parent / MANIFEST).exists() for path in outputs) or any(
        path.name not in (REPLIES, EXPORTED, EMBEDDINGS) for path in folder.glob("*.jsonl")
    )


def begun(out: Path) -> Manifest | None:
    """The manifest of a run that has something to lose. Any other run may change its settings."""
    manifest = find_manifest(out)
    if manifest is None or manifest.kind != "run":
        return None
    if has_finished_before(out):
        # With no digests yet, the manifest replaces a lost one, and may have the wrong settings.
        return None if manifest.files == {} else manifest
    return manifest if any((out / name).exists() for name in (REPLIES, SUMMARY, EXPORTED)) else None


def is_outdated(manifest: Manifest) -> bool:
    return manifest.settings.get("prompt_version") != PROMPT_VERSION


def paid_for(folder: Path) -> float:
    """What a run has cost so far, finished or not; 0 if there is none or its price is unknown."""
    manifest = find_manifest(folder)
    if manifest is None or not (model := str(manifest.settings.get("model", ""))):
        return 0.0
    provider, _, name = model.partition("/")
    price = find_price(ModelSpec(provider, name, ()), manifest.details["price"])
    return sum(map(price, paid_replies(Log(folder / REPLIES)))) if price else 0.0


def output_path(folder: Path, name: str, repeat: int) -> Path:
    return folder / name if repeat == 1 else folder / f"repeat-{repeat}" / name


def mark_finished(folder: Path, summary: RunSummary) -> None:
    """Record every file's digest, and then write the summary."""
    names = [*summary.files, *(log for log in (REPLIES, EMBEDDINGS) if (folder / log).exists())]
    files = {name: file_digest(folder / name) for name in names}
    with editing_manifest(folder), replacing(folder / SUMMARY) as scratch:
        scratch.write_bytes(_SUMMARY.dump_json(summary, indent=2) + b"\n")
        manifest = read_manifest(folder, "run")
        details = {name: value for name, value in manifest.details.items() if name != RETRYING}
        changes = {"files": {**files, SUMMARY: file_digest(scratch)}, "details": details}
        save_manifest(folder, manifest.model_copy(update=changes))


def _count_lines(path: Path) -> int:
    if not path.is_file():
        return 0
    with path.open("rb") as file:
        return sum(line.endswith(b"\n") for line in file)


def benchmark_details(benchmark: Path, out: Path) -> Json:
    """For a run's manifest: where its benchmark is, and the fingerprint that identifies it."""
    manifest = find_manifest(benchmark)
    return {
        "benchmark": ways_to(benchmark, out),
        "benchmark_fingerprint": manifest.fingerprint if manifest else None,
    }


def find_benchmark(folder: Path, manifest: Manifest) -> Path:
    recorded: list[str] = manifest.details["benchmark"]
    if manifest.details["benchmark_fingerprint"]:  # then it is safe to look beside the run too
        name = PureWindowsPath(recorded[-1]).name  # which reads both kinds of slash
        recorded = [*recorded, f"../{name}", f"../../{name}"]
    places = follow_ways(recorded, folder)
    for place in filter(Path.is_dir, places):
        found = find_manifest(place)
        if (found.fingerprint if found else None) == manifest.details["benchmark_fingerprint"]:
            return place
    why = f": {places[0] / MANIFEST} is missing or another's" if places[0].is_dir() else ""
    raise InputError(
        f"The benchmark that {folder} was run on is no longer at {places[0]}{why}. Put it back, "
        "or repeat the run's command with its new place, which calls no model."
    )
