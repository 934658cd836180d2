"""Turning a benchmark into the jobs of a run."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from icubench.core.errors import InputError, as_flag
from icubench.core.templates import load_templates
from icubench.runs.job import Job, RunPlan
from icubench.runs.request import RunRequest
from icubench.supmimic.dataset import TASKS, Item, StayId, SupMimicDataset, open_benchmark
from icubench.supmimic.outcome_columns import outcome_columns
from icubench.supmimic.systems import (
    FOREST,
    MODEL,
    SYSTEMS,
    BaselineJob,
    ModelJob,
    verification_prompt,
)

_SHUFFLED_TOGETHER = 10_000  # patients, whose texts are in memory meanwhile


def plan_run(folder: Path, request: RunRequest) -> RunPlan:
    """One job for each system, diagnosis and patient: two tasks never pay for one question."""
    for name in ("windows", "until", "retriever", "context_tokens"):
        if getattr(request, name) is not None:
            raise InputError(f"{as_flag(name)} is for RealICU, and {folder} is SUP-MIMIC. Drop it.")
    benchmark = open_benchmark(folder)
    stays, limit, seed = request.stays, request.limit, request.seed
    chosen = _checked_systems(benchmark, request.systems)
    if MODEL in chosen and not request.is_of_first_release:
        _check_outcomes_are_wanted(benchmark)
    if settings := request.settings:
        raise InputError(f"SUP-MIMIC's systems have no settings. Leave out --set {min(settings)}.")
    templates = load_templates("icubench.supmimic", request.prompt_folder)
    verification_prompt(templates, "", "")  # a faulty template stops the run before it starts

    questions: defaultdict[StayId, dict[str, Item]] = defaultdict(dict)
    for item in requested_items(benchmark, stays, limit, seed):
        questions[item.stay_id][item.diagnosis] = item
    count = sum(map(len, questions.values()))

    def jobs() -> Iterator[Job]:
        for stay, text in _shuffled(benchmark.texts(), seed):
            for item, system in itertools.product(questions.get(stay, {}).values(), chosen):
                if system == MODEL:
                    wording = benchmark.diagnoses[item.diagnosis].wording
                    prompt = verification_prompt(templates, text, wording)
                    yield ModelJob(item.diagnosis, stay, prompt)
                else:
                    yield BaselineJob(system, item, seed)

    return RunPlan(
        benchmark=folder,
        input_fingerprint=benchmark.manifest.fingerprint,
        access=benchmark.manifest.access,
        systems=chosen,
        jobs=jobs,
        job_count=count * len(chosen),
        needs_model=MODEL in chosen,
        call_count=count if MODEL in chosen else 0,
        settings={
            "stays": [*sorted(stays)],
            "limit": limit,
            "prompts": templates.fingerprint or None,
        },
        seed=seed,
    )


def _shuffled(texts: Iterator[tuple[StayId, str]], seed: int) -> Iterator[tuple[StayId, str]]:
    """In case files the sick and the healthy may alternate, so that counting would score."""
    draw = random.Random(seed)
    while some := list(itertools.islice(texts, _SHUFFLED_TOGETHER)):
        yield from draw.sample(some, len(some))


def requested_items(
    benchmark: SupMimicDataset, stays: Sequence[str], limit: int | None, seed: int
) -> list[Item]:
    """The items that `--stays` and `--limit` leave. Neither ever splits a pair."""
    items = list(benchmark.items)
    if stays:
        items = _involving(benchmark, stays)
    if limit is None:
        return items
    if limit < 1:
        raise InputError(f"--limit is {limit}. Give a number of items, 1 or more.")
    kept = _spread(items, limit, seed)
    return [item for item in items if item in kept]


def _checked_systems(benchmark: SupMimicDataset, systems: Sequence[str]) -> tuple[str, ...]:
    for system in systems:
        if system not in SYSTEMS:
            raise InputError(
                f"SUP-MIMIC has no system '{system}'. Choose from: {', '.join(SYSTEMS)}."
            )
    if FOREST in systems and all(item.forest is None for item in benchmark.items):
        raise InputError(
            f"{benchmark.folder} has no other patients to train `forest` on, as happens with "
            "imported case files. Leave that system out, or build from a store or a whole table."
        )
    return tuple(systems) or (MODEL,)


def _check_outcomes_are_wanted(benchmark: SupMimicDataset) -> None:
    """0.1.0 kept such columns without being asked to."""
    if benchmark.shows_outcomes and benchmark.manifest.icubench_version == "0.1.0":
        raise InputError(
            f"{benchmark.folder} would show the model columns that are named like outcomes: "
            f"{', '.join(outcome_columns(benchmark.columns))}. Build it again into a new folder, "
            "which leaves them out unless you give --keep-outcomes."
        )


def _involving(benchmark: SupMimicDataset, stays: Sequence[str]) -> list[Item]:
    known = {str(item.stay_id) for item in benchmark.items}
    wanted = set()
    for name in stays:
        stay = name if name in known else name.partition("_")[2]  # <subject_id>_<stay_id>
        if stay not in known:
            raise InputError(
                f"No item of {benchmark.folder} is about stay {name}. "
                "Give a stay_id from its items.parquet."
            )
        wanted.add(stay)
    units = {item.unit for item in benchmark.items if str(item.stay_id) in wanted}
    return [item for item in benchmark.items if item.unit in units]


def _spread(items: Sequence[Item], limit: int, seed: int) -> set[Item]:
    """Take two items at a time, from each task and diagnosis in turn; from each task at least once.

    Two items are a pair, or a positive and a negative of BA, where they alternate.
    """
    diagnoses = sorted({item.diagnosis for item in items})
    random.Random(seed).shuffle(diagnoses)
    turn = {diagnosis: place for place, diagnosis in enumerate(diagnoses)}
    couples: dict[str, defaultdict[tuple[int, int], list[Item]]] = {
        task: defaultdict(list) for task in TASKS
    }
    for item in items:
        lap = (item.number + 1) // 2 if item.task == "BA" else item.number
        couples[item.task][lap, turn[item.diagnosis]].append(item)
    queues = [[queue[place] for place in sorted(queue)] for queue in couples.values()]

    kept: set[Item] = set()
    for step, from_each_task in enumerate(itertools.zip_longest(*queues)):
        for couple in filter(None, from_each_task):
            if step and len(kept) + len(couple) > limit:
                return kept
            kept.update(couple)
    return kept
