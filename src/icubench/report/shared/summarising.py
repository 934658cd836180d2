"""From a scored run to its record in a shared file. Only the fields named here get in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.stats import Measure, estimate, standard_error
from icubench.core.templates import load_templates
from icubench.models.interface import Outcome
from icubench.models.rewordings import Rewording
from icubench.records.origin import PUBLISHED_DATASETS
from icubench.report.entrants import Key, Scored
from icubench.report.shared.facts import Facts, Value, encoder_name, model_name, public_name
from icubench.report.shared.file_format import (
    Fingerprints,
    Headline,
    Model,
    Row,
    SharedRun,
    System,
    Table,
)
from icubench.report.sharing import Screen, Sharing
from icubench.runs.folder import Run
from icubench.runs.job import OWN_CODE
from icubench.runs.request import RunRequest

_DECIMALS = 6
_TELLING = (  # the other rewordings cannot change an answer
    *(Rewording.NO_TEMPERATURE, Rewording.NO_SYSTEM_ROLE, Rewording.NO_LIMITS),
    *(Rewording.NO_SCHEMA, Rewording.NO_JSON_MODE),
)


def summarise(
    scored: Scored[Any], facts: Facts, sharing: Sharing, open_track: Mapping[str, str]
) -> SharedRun:
    """`open_track` has the names of its benchmarks, by their fingerprints."""
    run, scores = scored.run, scored.scores
    screens = {
        system: sharing.screen(scores, [*measures, *facts.grades.get(system, ())])
        for system, measures in scores.measures.items()
    }

    def rows(by_system: Mapping[str, Sequence[Measure]]) -> list[Row]:
        return [
            row
            for system, measures in by_system.items()
            for row in _rows(measures, screens[system], public_name(system))
        ]

    fingerprint = benchmark_fingerprint(facts.content, facts.labels)
    headlines: dict[Table, Mapping[Key, str]] = {
        "skill": scores.headline,
        "scores": {**scores.headline, **facts.harms},
        "grades": facts.graded_harms if facts.grades else {},
    }
    return SharedRun(
        benchmark=facts.title,
        open_track=open_track.get(fingerprint) if facts.is_whole else None,
        dataset=next((name for name in PUBLISHED_DATASETS if name in facts.origins), None),
        access=run.manifest.access,
        run_by_icubench=run.manifest.icubench_version,
        prompt_version=int(str(run.manifest.settings.get("prompt_version", 1))),
        scoring_version=scores.scoring_version,
        fingerprints=Fingerprints(
            records=sorted(map(_short, facts.origins)),
            content=_short(facts.content),
            benchmark=fingerprint,
        ),
        method=dict(facts.method),
        extent={**facts.extent, "repeats": run.repeats, "seed": run.manifest.seed},
        patients=scores.patients,
        model=_model(run, facts),
        grader=facts.grader,
        systems=[_system(run, system) for system in run.systems],
        cautions=[*run.manifest.access.notices, *facts.cautions],
        headlines=[
            Headline(table=table, task=task, metric=metric, title=title)
            for table, titles in headlines.items()
            for (task, metric), title in titles.items()
        ],
        skill=rows(scores.skill),
        scores=rows(scores.measures),
        ceiling=_rows(scores.ceiling, sharing.screen(scores, scores.ceiling), None),
        grades=rows(facts.grades),
    )


def benchmark_fingerprint(content: str, labels: str) -> str:
    return _short([content, labels])


def templates_of(run: Run, package: str, *, with_own: bool) -> dict[str, str | None]:
    """The templates as written, with nothing filled in. None stands for a text that is left out.

    A run records only a fingerprint of the user's own, so those are read again where they were.
    """
    if run.is_outdated:  # it had those of the release that ran it
        return {}
    if not (fingerprint := run.settings.get("prompts")):
        return dict(sorted(load_templates(package).sources.items()))
    with suppress(InputError, OSError):
        found = load_templates(package, RunRequest.stored_in(run.manifest).prompt_folder)
        if found.fingerprint == fingerprint:
            return {
                name: text if with_own or name not in found.replaced else None
                for name, text in sorted(found.sources.items())
            }
    return {}


def _rows(measures: Iterable[Measure], screen: Screen, system: str | None) -> list[Row]:
    """There is no row for a score that is undefined or may not be shown."""
    return [
        Row(
            system=system,
            task=measure.task,
            metric=measure.metric,
            value=round(found.value, _DECIMALS),
            low=_rounded(found.low),
            high=_rounded(found.high),
            standard_error=_rounded(standard_error(measure)),
            n=found.n,
        )
        for measure in map(screen, measures)
        if (found := estimate(measure)).value is not None
    ]


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, _DECIMALS)


def _model(run: Run, facts: Facts) -> Model | None:
    if run.model is None:
        return None
    asked, summary = run.manifest.settings, run.summary
    settings: dict[str, Value] = {
        "temperature": float(str(asked["temperature"])),
        "max_tokens": int(str(asked["max_tokens"])),
        "reasoning": public_name(str(asked["reasoning"])) if asked["reasoning"] else None,
        # It may hold anything, such as the name of an account.
        "extra_body": _short(asked["extra_body"]) if asked["extra_body"] else None,
        "retriever": encoder_name(str(asked["retriever"])) if asked["retriever"] else None,
        "refused_by_the_server": ", ".join(r for r in _TELLING if r in summary.rewordings) or None,
    }
    prompts = [facts.template_package, asked.get("prompt_version"), asked.get("prompts")]
    return Model(
        asked=model_name(run.model),
        answered_by=public_name(summary.public_author) if summary.public_author else None,
        settings=settings,
        prompts=_short(prompts),
    )


def _system(run: Run, system: str) -> System:
    usage = [used for used in run.summary.usage if used.system == system]
    outcomes = sum((Counter(used.outcomes) for used in usage), Counter[str]())
    return System(
        name=public_name(system),
        code=run.settings.get(OWN_CODE, {}).get(system),
        calls=sum(used.calls for used in usage),
        outcomes={kind.value: outcomes[kind.value] for kind in Outcome if outcomes[kind.value]},
        input_tokens=sum(used.input_tokens for used in usage),
        output_tokens=sum(used.output_tokens for used in usage),
    )


def _short(value: object) -> str:
    return digest(value)[:16]
