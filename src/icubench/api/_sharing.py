"""`icubench share`: results that can leave a hospital."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from icubench.api._arguments import StrPath, as_path, command
from icubench.api._scoring_again import scored_again
from icubench.core.errors import InputError
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.result import Result
from icubench.realicu.names import ProtocolName

if TYPE_CHECKING:
    from icubench.report.entrants import Scored
    from icubench.report.shared.facts import Facts
    from icubench.report.shared.file_format import SharedRun


@command
@rare_garbage_collection()
def share(
    *runs: StrPath,
    out: StrPath,
    site: str | None = None,
    with_prompts: bool = False,
    labels: str | None = None,
    protocol: ProtocolName | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
) -> Result:
    """Write one JSON file of aggregates, which holds nothing of any patient.

    Args:
        runs: Finished runs, or folders that hold them, of either benchmark.
        out: The JSON file, for `icubench report` anywhere.
        site: Your hospital's name in reports, which never pool it with itself. Default: the file's.
        with_prompts: Include the text of your own templates although the data is restricted.
        labels: The label set. This and the next three default to those of the latest `score`.
        protocol: `strict`, `paper` or `release`.
        matcher: Embedding model, by hub name or folder; or `judge`, once `score` has asked one.
        threshold: The cosine from which two phrases match.
    """
    from icubench.report.find_runs import find_runs
    from icubench.report.shared import file_format
    from icubench.report.shared.facts import LONGEST_NAME
    from icubench.report.shared.summarising import templates_of
    from icubench.report.sharing import Sharing, without_small_groups

    file_format.check_replaceable(target := as_path(out))
    if site is not None and not (0 < len(site.strip()) <= LONGEST_NAME and site.isprintable()):
        raise InputError(f"Give --site a name of 1 to {LONGEST_NAME} characters, on one line.")
    if not runs:
        raise InputError("Name at least one run to share.")
    found, unfinished = find_runs([as_path(run) for run in runs])
    if len(found) > file_format.MOST_RUNS:
        raise InputError(
            f"These are {len(found)} runs, and a file holds up to {file_format.MOST_RUNS}. Write "
            "several files with one --site."
        )
    every = scored_again(
        found, labels=labels, protocol=protocol, matcher=matcher, threshold=threshold
    )
    kept, too_small = without_small_groups(every, with_cases=False)
    if not kept:
        raise InputError(f"{too_small[0]} Run more patients.")

    with_own = with_prompts or Sharing.of((s.run for s in kept), with_cases=False).shows_cases
    records, notes = [], [*unfinished, *too_small]
    templates: dict[str, dict[str, str | None]] = {}
    for scored, facts, record in summaries(kept, with_cases=False):
        records.append(record)
        if record.model and facts.template_package:
            texts = templates_of(scored.run, facts.template_package, with_own=with_own)
            templates.setdefault(record.model.prompts, {}).update(texts)
            notes += _template_notes(scored, list(texts.values()))
    shared = file_format.SharedFile(
        icubench_version=version("icubench"),
        site=site and site.strip(),
        runs=records,
        templates=templates,
    )
    file_format.write_shared(shared, target)
    tracks = list(dict.fromkeys(record.open_track for record in records if record.open_track))
    return Result(
        {"file": str(target), "runs": len(records), "open_track": tracks},
        f"Wrote {target}, with aggregates of {len(records)} of {len(found)} runs."
        + (f" On the open track: {', '.join(tracks)}." if tracks else ""),
        notes=notes,
    )


def summaries(
    runs: Sequence["Scored[Any]"], *, with_cases: bool
) -> Iterator[tuple["Scored[Any]", "Facts", "SharedRun"]]:
    from icubench.api._open_track import PUBLISHED
    from icubench.registry import benchmark_of
    from icubench.report.shared.summarising import summarise
    from icubench.report.sharing import Sharing

    names = {fingerprint: name for name, fingerprint in PUBLISHED.items()}
    for scored in runs:
        facts = benchmark_of(scored.run.benchmark).facts(scored)
        yield scored, facts, summarise(scored, facts, Sharing.of([scored.run], with_cases), names)


def _template_notes(scored: "Scored[Any]", texts: Sequence[str | None]) -> Iterator[str]:
    run = scored.run
    if not texts:
        why = "an earlier icubench made it" if run.is_outdated else "they have moved or changed"
        yield f"The file has only a fingerprint of the templates of {run.folder}, since {why}."
    elif None in texts:
        yield (
            f"The file has only a fingerprint of your own templates for {run.folder}, since they "
            "could quote a patient. If they do not, --with-prompts includes them."
        )
    elif run.settings.get("prompts"):
        yield f"The file holds your own templates for {run.folder}. Read them before you send it."
