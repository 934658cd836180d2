"""Running the Oracle over a benchmark, and saving what it said as a label set."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.templates import Templates, load_templates
from icubench.models.interface import estimate_tokens
from icubench.realicu.benchmark import Benchmark
from icubench.realicu.hindsight import read_hindsight
from icubench.realicu.label_files import StayLabels
from icubench.realicu.label_sets import LabelSet, Maker, existing_label_set, write_label_set
from icubench.realicu.labelling.oracle import LABEL, RECORDS, OracleJob
from icubench.realicu.window_sets import WindowSet
from icubench.runs.execute import execute
from icubench.runs.folder import open_run
from icubench.runs.job import Work
from icubench.runs.options import RunOptions
from icubench.runs.summary import RunSummary

ASSUMED_CONTEXT = 128_000
_LEAST_ROOM = 1000


def label_by_oracle(
    benchmark: Benchmark, name: str, chosen: WindowSet, spec: str, options: RunOptions
) -> tuple[LabelSet | None, RunSummary]:
    """The label set (None after a dry run) and the account of the calls that made it."""
    if options.repeats != 1:
        raise InputError("A label set is one pass. Drop --repeats, and label under several names.")
    templates, maker = load_templates(__package__), Maker(kind="model", name=spec)
    tokens = _room(templates, options)
    settings: dict[str, JsonValue] = {
        "windows": chosen.fingerprint[:12],
        "prompts": digest(templates.sources)[:12],
        "prompt_tokens": tokens,
        **asdict(options.settings),
    }
    if existing := existing_label_set(benchmark, name, maker, settings):
        if not options.retry_failed:
            return existing, RunSummary(True, 0, 0, {"input": 0, "output": 0}, 0.0)
        raise InputError(
            f"The label set '{name}' is finished, and scores may rest on it. To ask again about "
            f"its failures, delete {benchmark.folder / name} and repeat this command. "
            f"The replies in {replies_folder(benchmark, name)} are kept and cost nothing again."
        )

    def jobs() -> Iterator[OracleJob]:
        for stay in chosen.spans:
            known = read_hindsight(benchmark, stay)
            yield OracleJob(known, chosen.windows_of(known.course), templates, tokens)

    work = Work(
        benchmark=benchmark.folder,
        input_fingerprint=benchmark.fingerprint,
        access=benchmark.access,
        systems=("oracle",),
        jobs=jobs,
        job_count=len(chosen.spans),
        needs_model=True,
        call_count=sum(map(len, chosen.spans.values())),
        settings=settings,
    )
    summary = execute(work, replies_folder(benchmark, name), spec, options)
    if not summary.finished:
        return None, summary
    rows = list(open_run(replies_folder(benchmark, name)).records(RECORDS))
    if not any("label" in row for row in rows):
        raise InputError(
            f"The Oracle labelled none of {len(rows)} windows; the first ended as "
            f"{rows[0]['outcome']} ({rows[0]['detail']}). Use another --name with a larger "
            "--max-tokens, the true --context-tokens or another model."
        )
    stays, details = _stays(benchmark, rows), _account(rows, tokens)
    return write_label_set(
        benchmark, name, maker, stays, settings=settings, details=details
    ), summary


def replies_folder(benchmark: Benchmark, name: str) -> Path:
    """Beside the label set, so that paid replies outlive it."""
    return benchmark.folder / f"{name}.replies"


def _room(templates: Templates, options: RunOptions) -> int:
    context = options.context_tokens or ASSUMED_CONTEXT
    room = context - options.max_tokens - estimate_tokens(templates.render("system"))
    if room < _LEAST_ROOM:
        raise InputError(
            f"A context of {context} tokens leaves no room for the record beside the instructions "
            f"and a reply of {options.max_tokens}. Lower --max-tokens or raise --context-tokens."
        )
    return room


def _stays(benchmark: Benchmark, rows: Sequence[Mapping[str, Any]]) -> Iterator[StayLabels]:
    windows = defaultdict(list)
    for row in rows:
        if "label" in row:
            windows[row["stay"]].append(LABEL.validate_python(row["label"]))
    for stay in map(benchmark.stay, windows):
        yield StayLabels(stay.name, stay.enter, stay.leave, tuple(windows[stay.name]))


def _account(rows: Sequence[Mapping[str, Any]], tokens: int) -> dict[str, Any]:
    labelled = [row for row in rows if "label" in row]
    return {
        "unlabelled": dict(Counter(row["outcome"] for row in rows if "label" not in row)),
        "invented_citations": sum(row["invented_citations"] for row in labelled),
        "ungraded_actions": sum(row["ungraded_actions"] for row in labelled),
        "refitted": sum(row["room"] < tokens for row in labelled),
        "outlined": sum(bool(row["block_hours"]) for row in labelled),
        "shortened": dict(Counter(title for row in labelled for title in row["shortened"])),
    }
