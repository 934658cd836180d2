"""Running the Oracle over a benchmark, and saving what it said as a label set."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.integrity import missing_files
from icubench.core.manifest import Manifest
from icubench.core.result import Result
from icubench.core.templates import load_templates
from icubench.realicu.dataset.folder import RealIcuDataset, open_benchmark
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.label_files import StayLabels
from icubench.realicu.dataset.label_sets import LabelSet, Maker, existing_label_set, write_label_set
from icubench.realicu.labelling.oracle import LABEL, RECORDS, OracleJob
from icubench.realicu.labelling.sampling import windows_to_label
from icubench.realicu.labelling.summary import describe_labels
from icubench.realicu.systems.tokens import ASSUMED_CONTEXT, room_for_record
from icubench.runs.beginning import own_code_of
from icubench.runs.execute import execute
from icubench.runs.folder import Run, find_benchmark, open_run
from icubench.runs.job import RunPlan
from icubench.runs.options import RunOptions, reply_settings
from icubench.runs.summary import RunSummary

_SUFFIX = ".replies"


@dataclass(frozen=True)
class OracleChoice:
    """What the Oracle is to label. It is saved with the replies, so `batch` can plan it again."""

    name: str  # of the label set
    windows: str | None
    prompts: str | None
    context_tokens: int | None
    max_tokens: int


def label_by_oracle(
    benchmark: RealIcuDataset, choice: OracleChoice, spec: str, options: RunOptions
) -> tuple[LabelSet | None, RunSummary]:
    """The label set (None after a dry run) and the account of the calls that made it."""
    if options.repeats != 1:
        raise InputError("A label set is one pass. Drop --repeats, and label under several names.")
    work, name = _plan(benchmark, choice), choice.name
    settings = {**work.settings, **asdict(reply_settings(options))}
    replies = benchmark.folder / f"{name}{_SUFFIX}"  # beside the label set, so as to outlive it
    if existing := existing_label_set(benchmark, name, Maker(kind="model", name=spec), settings):
        if not options.retry_failed:
            if replies.is_dir():
                names = options.model(spec).own_code
                own_code_of(replies, names, is_vouched_for=options.same_code).check()
            if existing.manifest and missing_files(existing.folder.parent, existing.manifest):
                existing = save_labels(benchmark, open_run(replies))
            return existing, RunSummary(True, 0, 0, {"input": 0, "output": 0}, 0.0)
        raise InputError(
            f"The label set '{name}' is finished, and scores may rest on it. To ask again about "
            f"its failures, delete {benchmark.folder / name} and repeat this command. "
            f"The replies in {replies} are kept and cost nothing again."
        )
    details = {"oracle": asdict(choice), "label_set": {"model": spec, "settings": settings}}
    summary = execute(work, replies, spec, options, details)
    return save_labels(benchmark, open_run(replies)) if summary.finished else None, summary


def planned_again(folder: Path, manifest: Manifest) -> RunPlan:
    """The work that a folder of the Oracle's replies was begun with."""
    benchmark = open_benchmark(find_benchmark(folder, manifest))
    return _plan(benchmark, OracleChoice(**manifest.details["oracle"]))


def finished(folder: Path, calls: Result) -> Result:
    """For `batch import`, once the last reply is in: write the label set, and describe it."""
    run = open_run(folder)
    benchmark = open_benchmark(run.benchmark)
    return describe_labels(benchmark, save_labels(benchmark, run), calls)


def save_labels(benchmark: RealIcuDataset, run: Run) -> LabelSet:
    """Write the label set from the Oracle's finished run."""
    rows = list(run.records(RECORDS))
    if not any("label" in row for row in rows):
        raise InputError(
            f"The Oracle labelled none of {len(rows)} windows; the first ended as "
            f"{rows[0]['outcome']} ({rows[0]['detail']}). Use another --name with a larger "
            "--max-tokens, the true --context-tokens or another model."
        )
    name, wanted = run.manifest.details["oracle"]["name"], run.manifest.details["label_set"]
    return write_label_set(
        benchmark,
        name,
        Maker(kind="model", name=wanted["model"]),
        _stays(benchmark, rows),
        settings=wanted["settings"],
        details=_account(rows),
    )


def _plan(benchmark: RealIcuDataset, choice: OracleChoice) -> RunPlan:
    chosen = windows_to_label(benchmark, choice.windows)
    templates = load_templates(__package__, Path(choice.prompts) if choice.prompts else None)
    tokens = room_for_record(choice.context_tokens, choice.max_tokens, templates.render("system"))

    def jobs() -> Iterator[OracleJob]:
        for stay in chosen.spans:
            known = read_hindsight(benchmark, stay)
            yield OracleJob(known, chosen.windows_of(known.course), templates, tokens)

    return RunPlan(
        benchmark=benchmark.folder,
        input_fingerprint=benchmark.fingerprint,
        access=benchmark.access,
        systems=("oracle",),
        jobs=jobs,
        job_count=len(chosen.spans),
        needs_model=True,
        call_count=sum(map(len, chosen.spans.values())),
        settings={
            "windows": chosen.fingerprint[:12],
            "prompts": templates.fingerprint or None,
            "context_tokens": choice.context_tokens or ASSUMED_CONTEXT,
        },
    )


def _stays(benchmark: RealIcuDataset, rows: Sequence[Mapping[str, Any]]) -> Iterator[StayLabels]:
    windows = defaultdict(list)
    for row in rows:
        if "label" in row:
            windows[row["stay"]].append(LABEL.validate_python(row["label"]))
    for stay in map(benchmark.stay, windows):
        yield StayLabels(stay.name, stay.enter, stay.leave, tuple(windows[stay.name]))


def _account(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    labelled = [row for row in rows if "label" in row]
    return {
        "unlabelled": dict(Counter(row["outcome"] for row in rows if "label" not in row)),
        "invented_citations": sum(row["invented_citations"] for row in labelled),
        "ungraded_actions": sum(row["ungraded_actions"] for row in labelled),
        "refitted": sum(row["refitted"] for row in labelled),
        "outlined": sum(bool(row["block_hours"]) for row in labelled),
        "shortened": dict(Counter(title for row in labelled for title in row["shortened"])),
    }
