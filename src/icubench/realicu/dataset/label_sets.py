"""Named label sets: `BENCH/<set>/labels`, with a manifest that says who made them, and on what."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from icubench.core.errors import DamagedError, InputError, NoLabelsError
from icubench.core.files import digest, write_text
from icubench.core.integrity import REMAKE, RESTORE, check_count, checked, digests_in
from icubench.core.manifest import (
    MANIFEST,
    Access,
    Manifest,
    Plan,
    find_manifest,
    read_manifest,
    save_manifest,
)
from icubench.core.stage import build_stage, existing_stage, only_writer
from icubench.realicu.answers import WindowLabel
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import (
    Span,
    StayLabels,
    label_file_text,
    read_label_folder,
)

_FILES = "labels"
_HAD_A_MANIFEST = ".had-a-manifest"  # without this file, a set that lost it would pass for foreign
_LONGEST_REASON = 200


class Maker(BaseModel):
    """Who made a label set. `test` marks labels typed in to try the software."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["clinicians", "model", "rules", "charted", "consensus", "test", "unknown"]
    name: str = ""  # the model's spec, or a reviewer's name
    prefilled_from: str = ""  # the model whose answers the reviewers were shown first
    parts: tuple["Maker", ...] = ()  # of a consensus
    edits: tuple[str, ...] = ()  # the reason for each change to the labels after they were made

    @property
    def description(self) -> str:
        """Completes "The labels are ..."."""
        named = f" ({self.name})" if self.name else ""
        parts = "; ".join(dict.fromkeys(part.description for part in self.parts))
        described = {
            "clinicians": f"made by clinicians{named}",
            "model": f"model-labelled{named}",
            "rules": "rule-derived",
            "charted": "the staff's own lists",
            "consensus": f"a consensus of {len(self.parts)} sets ({parts})",
            "test": f"test labels{named}, not clinicians' work",
            "unknown": "of unstated origin",
        }[self.kind]
        if self.prefilled_from:
            described += f", pre-filled by {self.prefilled_from}"
        if self.edits:
            described += f", and edited afterwards ({'; '.join(self.edits)})"
        return described

    @property
    def edited(self) -> bool:
        return bool(self.edits) or any(part.edited for part in self.parts)

    @property
    def rule_derived(self) -> bool:
        """A consensus keeps only what its parts share, so one rule-derived part is enough."""
        return self.kind == "rules" or any(part.rule_derived for part in self.parts)

    @property
    def records_care(self) -> bool:
        """Whether its actions are what was done, which nobody has judged."""
        return self.kind in ("rules", "charted") or any(part.records_care for part in self.parts)

    @property
    def models(self) -> frozenset[str]:
        """The models that had a hand in these labels, and so cannot be validated against them."""
        named = {self.name if self.kind == "model" else "", self.prefilled_from} - {""}
        return frozenset(named).union(*(part.models for part in self.parts))


@dataclass(frozen=True)
class LabelSet:
    name: str
    folder: Path  # of the label files
    manifest: Manifest | None  # the authors' sets have none

    @property
    def home(self) -> Path:
        """The folder of its manifest."""
        return self.folder.resolve().parent

    @property
    def access(self) -> Access:
        return self.manifest.access if self.manifest else Access.RESTRICTED

    @cached_property
    def maker(self) -> Maker:
        if self.manifest is None:
            return Maker(kind="unknown")
        maker = Maker.model_validate(self.manifest.settings["maker"])
        return maker.model_copy(update={"edits": tuple(self.manifest.details.get("edits", ()))})

    @cached_property
    def stays(self) -> tuple[StayLabels, ...]:
        if self.manifest is None:
            return read_label_folder(self.folder)
        cure = _cure(self.home, RESTORE if self.manifest.files is None else REMAKE)
        for name in self.manifest.files or ():
            checked(self.home, self.manifest, name, cure)
        stays = read_label_folder(self.folder)
        if self.manifest.files is not None:
            recorded = {Path(name).stem for name in self.manifest.files}
            if strays := [stay.stay for stay in stays if stay.stay not in recorded]:
                raise DamagedError(self.folder / f"{strays[0]}.json", "has been added", cure)
        for what, found in _counts(stays).items():
            check_count(self.folder, self.manifest, what, found, cure)
        return stays

    @cached_property
    def windows(self) -> Mapping[Span, WindowLabel]:
        return {stay.span(window): window for stay in self.stays for window in stay.windows}

    @cached_property
    def sample_ids(self) -> Mapping[str, Span]:
        return {name: span for stay in self.stays for name, span in stay.sample_ids.items()}

    @cached_property
    def fingerprint(self) -> str:
        """Of the labels as they are now, corrections included."""
        return digest([label_file_text(stay, self.name) for stay in self.stays])


def write_label_set(
    benchmark: RealIcuDataset,
    name: str,
    maker: Maker,
    stays: Iterable[StayLabels],
    *,
    settings: Mapping[str, JsonValue] | None = None,
    details: Mapping[str, Any] | None = None,
) -> LabelSet:
    """Save a new set. `settings` holds all else that decides it: an equal set is left as it is."""

    def write(work: Path) -> dict[str, Any]:
        (work / _FILES).mkdir()
        _mark(work)
        sizes = []
        for stay in stays:
            if stay.windows:  # the format has no file without a window
                text = label_file_text(stay, name)
                (work / _FILES / f"{stay.stay}.json").write_text(text, encoding="utf-8")
                sizes.append(len(stay.windows))
        if not sizes:
            raise InputError(f"No window got a label, so the label set '{name}' was not written.")
        return {"stays": len(sizes), "windows": sum(sizes), **(details or {})}

    existing_label_set(benchmark, name, maker, settings)  # refuses a name that is taken
    out = set_folder(benchmark, name)
    return LabelSet(name, out / _FILES, build_stage(out, _plan(benchmark, maker, settings), write))


def amend_label_set(
    benchmark: RealIcuDataset, name: str, reason: str
) -> tuple[LabelSet, list[str]]:
    """Accept a set's files as they are now. Return it, and the names of those that differed."""
    if not 0 < len(reason := " ".join(reason.split())) <= _LONGEST_REASON:
        raise InputError(f"Give a --reason of 1 to {_LONGEST_REASON} characters.")
    labels = open_label_set(benchmark, name)
    if labels.manifest is None:
        raise InputError(f"{labels.folder} has no manifest, and is read as it is. Just score it.")
    as_edited = LabelSet(labels.name, labels.folder, None)
    _check_stays(benchmark, as_edited)
    files = {
        f"{_FILES}/{file}": found
        for file, found in digests_in(labels.folder).items()
        if file.lower().endswith(".json")
    }
    with only_writer(labels.home):
        manifest = read_manifest(labels.home, "labels")
        before = manifest.files or {}
        changed = sorted(file for file in files | before if files.get(file) != before.get(file))
        if changed:
            edits = [*manifest.details.get("edits", ()), reason]
            details = {**manifest.details, **_counts(as_edited.stays), "edits": edits}
            amended = manifest.model_copy(update={"files": files, "details": details})
            manifest = save_manifest(labels.home, amended)
            _mark(labels.home)
    return LabelSet(labels.name, labels.folder, manifest), changed


def existing_label_set(
    benchmark: RealIcuDataset,
    name: str,
    maker: Maker,
    settings: Mapping[str, JsonValue] | None = None,
) -> LabelSet | None:
    """The set if it is already made, None if its name is free. Ask before paying for labels."""
    out = set_folder(benchmark, name)
    try:
        manifest = existing_stage(out, _plan(benchmark, maker, settings))
    except DamagedError as error:
        if error.path.name == MANIFEST:
            raise
        raise DamagedError(error.path, error.problem, _cure(out, REMAKE)) from error
    except InputError as error:
        raise InputError(f"{error} For another folder, give the set another name.") from error
    return LabelSet(name, out / _FILES, manifest) if manifest else None


def label_set_names(benchmark: RealIcuDataset) -> list[str]:
    folders = (files.parent for files in benchmark.folder.glob(f"*/{_FILES}"))
    return sorted(folder.name for folder in folders if not folder.name.startswith("."))


def open_label_set(benchmark: RealIcuDataset, name: str | None = None) -> LabelSet:
    """A set by its name or folder; without either, the benchmark's only set."""
    names = label_set_names(benchmark)
    if name is None and len(names) == 1:
        name = names[0]
    if name in names:
        labels = open_label_folder(benchmark.folder / name)
    elif name is not None and Path(name).expanduser().is_dir():
        labels = open_label_folder(Path(name).expanduser())
    elif not names:
        raise NoLabelsError(
            f"{benchmark.folder} has no labels yet. For free rule-derived ones, run: "
            f"icubench realicu label {benchmark.folder} --by rules"
        )
    else:
        problem = "has several label sets" if name is None else f"has no label set '{name}'"
        cure = "Name one with --labels" if name is None else "Name one of"
        raise InputError(f"{benchmark.folder} {problem}. {cure}: {', '.join(names)}.")
    if labels.manifest is None:
        _check_stays(benchmark, labels)
    else:
        _check_made_on(benchmark, labels.folder.parent, labels.manifest)
    return labels


def open_label_folder(folder: Path) -> LabelSet:
    """A set without its benchmark: give the set's folder, or the folder of its files."""
    files = folder / _FILES if (folder / _FILES).is_dir() else folder
    if files.resolve().name != _FILES:
        if (folder / MANIFEST).is_file():
            read_manifest(folder, "labels")  # says what the folder holds instead
        return LabelSet(files.resolve().name, files, None)
    home = files.resolve().parent
    if (manifest := find_manifest(home)) and manifest.kind == "labels":
        return LabelSet(home.name, files, manifest)
    if (home / _HAD_A_MANIFEST).exists():
        raise DamagedError(
            home / MANIFEST,
            "is missing or another's",
            "Restore it from a copy, or make the set again under another name. To read the files "
            f"unchecked, as labels of unstated origin, delete {home / _HAD_A_MANIFEST}.",
        )
    return LabelSet(home.name, files, None)


def _mark(home: Path) -> None:
    write_text(home / _HAD_A_MANIFEST, f"icubench reads these labels only with their {MANIFEST}.\n")


def _counts(stays: Sequence[StayLabels]) -> dict[str, int]:
    return {"stays": len(stays), "windows": sum(len(stay.windows) for stay in stays)}


def _cure(home: Path, if_damaged: str) -> str:
    amend = f"icubench realicu amend {shlex.quote(str(home.parent))} --labels {home.name}"
    return f'{if_damaged} If you edited the labels on purpose, run: {amend} --reason "WHY"'


def _check_made_on(benchmark: RealIcuDataset, folder: Path, manifest: Manifest) -> None:
    if (clock := manifest.settings.get("clock")) != benchmark.clock:
        difference = f"the {clock} clock, and {benchmark.folder} uses the {benchmark.clock} clock"
    elif manifest.input_fingerprint != benchmark.fingerprint:
        difference = f"other events than those of {benchmark.folder}"
    else:
        return
    raise InputError(
        f"The labels in {folder} were made on {difference}. "
        "Use them with the benchmark they were made on, or label this one again."
    )


def _check_stays(benchmark: RealIcuDataset, labels: LabelSet) -> None:
    """Without a manifest, all that can be checked is that the hours count from the same entry."""
    entries = {stay.name: stay.enter for stay in benchmark.stays}
    for stay in labels.stays:
        if entries.get(stay.stay) != stay.enter:
            problem = "another enter_time for that" if stay.stay in entries else "no such"
            raise InputError(
                f"{labels.folder / stay.stay}.json: {benchmark.folder} has {problem} stay. "
                "Use the labels with the benchmark they were made on, or remove the file."
            )


def _plan(
    benchmark: RealIcuDataset, maker: Maker, settings: Mapping[str, JsonValue] | None
) -> Plan:
    made_by = maker.model_dump(mode="json", exclude_defaults=True)
    return Plan(
        kind="labels",
        access=benchmark.access,
        input_fingerprint=benchmark.fingerprint,
        settings={**(settings or {}), "maker": made_by, "clock": benchmark.clock},
    )


def set_folder(benchmark: RealIcuDataset, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"'{name}' cannot name a set. Use letters, digits, '-', '_' and '.' only.")
    return benchmark.folder / name
