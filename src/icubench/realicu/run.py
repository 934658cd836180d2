"""Planning a run on a RealICU benchmark: which systems predict which windows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from pathlib import Path
from random import Random

from pydantic import JsonValue

from icubench.core.errors import InputError
from icubench.core.progress import note
from icubench.core.templates import load_templates
from icubench.models.encoders import PUBMEDBERT
from icubench.realicu.dataset.folder import RealIcuDataset, open_benchmark
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.label_sets import label_set_names, open_label_set
from icubench.realicu.dataset.window_sets import open_window_set, requested_windows
from icubench.realicu.probes.cases import probe_kind
from icubench.realicu.systems.catalogue import BASELINES, find_system, own_code_digests
from icubench.realicu.systems.experience import LEARNER, Bank, open_bank
from icubench.realicu.systems.predictor import instructions
from icubench.realicu.systems.settings import read_settings, unread_settings
from icubench.realicu.systems.stay_job import StayJob
from icubench.realicu.systems.tokens import room_for_record
from icubench.realicu.windows import STRIDE, WINDOW_HOURS, Course, split_into_windows
from icubench.runs.job import OWN_CODE, RunPlan
from icubench.runs.request import RunRequest


def plan_run(folder: Path, request: RunRequest, *, has_model: bool = True) -> RunPlan:
    """One job for each stay and system."""
    benchmark = open_benchmark(folder)
    names = tuple(request.systems) or (("local",) if has_model else BASELINES)
    kinds = [find_system(name) for name in names]
    chosen = read_settings(request.settings)
    templates = load_templates("icubench.realicu", request.prompt_folder)
    windows, context_tokens = request.windows or benchmark.default_set, request.context_tokens
    retrieves, truncates = any(kind.needs_retriever for kind in kinds), "full-truncated" in names
    unread = {
        "--retriever": request.retriever and not retrieves,
        "--context-tokens": context_tokens and not truncates,
        "--prompts": request.prompts and not any(kind.needs_model for kind in kinds),
        **{f"the setting {name}": True for name in unread_settings(chosen, names)},
    }
    if idle := [flag for flag, is_unread in unread.items() if is_unread]:
        note(f"No system of this run ({', '.join(names)}) uses {', '.join(idle)}.")
    if truncates:
        room = room_for_record(context_tokens, request.max_tokens, instructions(templates))
        chosen = chosen.model_copy(update={"record_tokens": room})
    bank = Bank((), benchmark.access)
    if chosen.experience_bank and LEARNER in names:
        source = Path(chosen.experience_bank).expanduser()
        bank = open_bank(source, benchmark, chosen.kept_experiences)
    recorded: dict[str, JsonValue] = {
        "windows": windows,
        "window_set": windows and open_window_set(benchmark, windows).fingerprint[:12],
        "stays": [*sorted({benchmark.stay(name).name for name in request.stays})],
        "until": request.until,
        "limit": request.limit,
        "prompts": templates.fingerprint or None,
        "context_tokens": context_tokens if truncates else None,
        OWN_CODE: own_code_digests(names),
        **chosen.model_dump(),
        "experience_bank": bank.fingerprint or None,
    }
    if request.limit and not request.is_of_first_release:
        recorded["limit_seed"] = request.seed
    if windows and benchmark.hospitals and not probe_kind(benchmark):
        recorded["adds_donors"] = True  # few of a set's windows share both hour and hospital
    requested = requested_windows(benchmark, recorded)
    if not requested:
        raise InputError(
            f"No window of {folder} is left to predict. Widen --until, --stays, --limit or "
            f"--windows. By default the first prediction is at hour {STRIDE * WINDOW_HOURS:g}."
        )
    if windows is None and benchmark.manifest is None:
        _tell_if_unlabelled(benchmark, requested)

    _note_donors(benchmark, requested, recorded)

    def jobs() -> Iterator[StayJob]:
        stays = list(requested)
        # By name, a probe's control and edited copies alternate, so counting would tell them apart.
        if probe_kind(benchmark):
            Random(request.seed).shuffle(stays)
        for stay in stays:
            course, indices = _up_to(benchmark.course(stay), requested[stay])
            for name in names:
                yield StayJob(
                    name,
                    course,
                    indices,
                    templates,
                    chosen,
                    request.seed,
                    windows,
                    bank.experiences,
                )

    return RunPlan(
        benchmark=folder,
        input_fingerprint=benchmark.fingerprint,
        access=bank.access,
        systems=names,
        jobs=jobs,
        job_count=len(requested) * len(names),
        needs_model=retrieves or any(kind.needs_model for kind in kinds),
        retriever=(request.retriever or PUBMEDBERT) if retrieves else None,
        settings=recorded,
        seed=request.seed,
    )


def _tell_if_unlabelled(benchmark: RealIcuDataset, requested: Mapping[str, Sequence[Span]]) -> None:
    """The authors' two label sets lie on windows of their own, so neither is the default."""
    names, asked = label_set_names(benchmark), set().union(*requested.values())
    unlabelled = asked.difference(*(open_label_set(benchmark, name).windows for name in names))
    if names and 2 * len(unlabelled) > len(asked):
        note(
            f"Of every fourth window of {benchmark.folder}, {len(unlabelled):,} in {len(asked):,} "
            f"have no label. To predict labelled ones, give --windows {' or '.join(names)}."
        )


def _note_donors(
    benchmark: RealIcuDataset,
    requested: Mapping[str, Sequence[Span]],
    recorded: Mapping[str, JsonValue],
) -> None:
    if "adds_donors" not in recorded:
        return
    window_set = open_window_set(benchmark, str(recorded["windows"]))
    if added := {*chain(*requested.values())} - {*window_set.all_spans}:
        note(
            f"Beside '{window_set.name}', this run predicts {len(added):,} windows of other "
            "patients at the same hours and hospitals, which skill needs."
        )


def _up_to(course: Course, spans: Sequence[Span]) -> tuple[Course, frozenset[int]]:
    """The course as far as the last span, which the authors may end early, and the indices."""
    entered = course.patient.entered
    end = entered + timedelta(seconds=round(spans[-1].end_hour * 3600))
    events = (event for window in course.windows for event in window.events)
    windows = split_into_windows(events, entered, end)
    indices = frozenset(round(span.start_hour / WINDOW_HOURS) for span in spans)
    return replace(course, windows=windows), indices
