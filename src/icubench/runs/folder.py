"""A run's folder. The manifest is written first, and the summary last: it marks a whole run."""

import errno
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import private_folder, write_text
from icubench.core.manifest import (
    MANIFEST,
    Manifest,
    Plan,
    find_manifest,
    read_manifest,
    write_manifest,
)
from icubench.core.stage import existing_stage, only_writer
from icubench.models.exchange import Exchange, Json
from icubench.models.prices import find_price
from icubench.models.spec import ModelSpec
from icubench.runs.log import REPLIES, Log, as_exchange, paid_replies
from icubench.runs.summary import RunSummary

SUMMARY = "summary.json"
EXPORTED = "exported.jsonl"

_SUMMARY = TypeAdapter(RunSummary)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
        """The `Work.settings` that it ran with. The manifest's add those of the model."""
        return {name: self.manifest.settings[name] for name in self.manifest.details["work"]}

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
        return output_path(self.folder, name, repeat)

    def records(self, name: str, repeat: int = 1) -> Iterator[Json]:
        """The records of one output file; none if no job wrote to it."""
        path = self.path(name, repeat)
        expected, found = self.summary.files.get(path.relative_to(self.folder).as_posix(), 0), 0
        try:
            if expected:
                with path.open("rb") as file:
                    for line in file:
                        found += 1
                        yield json.loads(line)
        except (OSError, ValueError):
            found = -1
        if found != expected:
            raise InputError(
                f"{path} no longer holds the {expected:,} records that the run wrote. "
                "Repeat the run's command, which writes it again from the saved replies."
            )

    def exchange(self, key: str) -> Exchange | None:
        """The request and the reply behind an `Answer.key`."""
        record = self._log.get(key)
        return as_exchange(record) if record else None

    @cached_property
    def _log(self) -> Log:
        return Log(self.folder / REPLIES)


def open_run(path: Path) -> Run:
    manifest = read_manifest(path, "run")
    try:
        return Run(path, manifest, _SUMMARY.validate_json((path / SUMMARY).read_bytes()))
    except (FileNotFoundError, ValidationError):
        raise InputError(
            f"{path} is an unfinished run. Repeat the command that started it, without --dry-run."
        ) from None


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
    write_text(folder / SUMMARY, _SUMMARY.dump_json(summary, indent=2).decode() + "\n")


def benchmark_details(benchmark: Path, out: Path) -> Json:
    """Two ways to find the benchmark again, and a way to know it."""
    manifest, place = find_manifest(benchmark), benchmark.resolve()
    same_drive = place.drive == out.resolve().drive
    relative = [os.path.relpath(place, out.resolve())] if same_drive else []
    return {
        "benchmark": [*relative, str(place)],
        "benchmark_fingerprint": manifest.fingerprint if manifest else None,
    }


def find_benchmark(folder: Path, manifest: Manifest) -> Path:
    recorded: list[str] = manifest.details["benchmark"]
    places = [(folder.resolve() / place).resolve() for place in recorded]
    for place in filter(Path.is_dir, places):
        found = find_manifest(place)
        if (found.fingerprint if found else None) == manifest.details["benchmark_fingerprint"]:
            return place
    raise InputError(
        f"The benchmark that {folder} was run on is no longer at {places[0]}. Put it back, or "
        "repeat the run's command with its new place, which calls no model."
    )


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the lock on a folder of replies. A stop, or a full disk, says how to go on."""
    try:
        with only_writer(folder):
            yield
    except (StoppedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_ROOM:
            raise
        cause = f"The disk holding {folder} is full." if isinstance(error, OSError) else error
        raise StoppedError(
            f"{cause} Replies so far are saved: repeat the command to go on."
        ) from error


def begin(out: Path, plan: Plan, details: Mapping[str, Any]) -> None:
    """Start a run in `out`, or go on with the same one. One with nothing to lose may change."""
    earlier = find_manifest(out)
    is_blank = not any((out / name).exists() for name in (REPLIES, SUMMARY, EXPORTED))
    if not earlier:
        for scratch in out.glob(f".{MANIFEST}.*.part"):  # left by a kill at the very start
            scratch.unlink()
    if not (earlier and earlier.kind == "run" and is_blank):
        existing_stage(out, plan)
    private_folder(out).chmod(0o700)
    kept = earlier.details if earlier and not is_blank else {}
    write_manifest(out, plan, {**kept, **details})
