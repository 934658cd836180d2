"""The report's part on a SUP-MIMIC benchmark."""

from collections.abc import Sequence
from statistics import fmean

import pyarrow as pa

from icubench.report import provenance
from icubench.report.blocks import Part, counted, defined, listed, section
from icubench.report.columns import score_grid, skill_columns, terms_of
from icubench.report.entrants import Entrant, Scored, entrants_of
from icubench.report.items import item_tables
from icubench.report.leaderboard import leaderboard
from icubench.report.overview import Harm, overview, percent
from icubench.report.sharing import Sharing
from icubench.supmimic.building.balance import UNBALANCED
from icubench.supmimic.leaks import leaks
from icubench.supmimic.report import columns, groups, results
from icubench.supmimic.report.cases import pair_cases
from icubench.supmimic.report.reviewers import reviewers_section
from icubench.supmimic.scoring import Scores
from icubench.supmimic.systems import TRIVIAL

_UNLISTED = "features that are not listed"
_PAPER_K = 20
_BA = {"balanced": "balanced", "natural": "at natural prevalence", "positive": "all positive"}
_SKILL = (
    "Skill is a score less its floor: the score of the same system's answers when given to other "
    "patients who were asked about the same diagnosis."
)
_WITHHELD = (
    "The benchmark was built with warnings. They may describe small groups, so they are left out "
    "here; `icubench score` prints them."
)


def supmimic_part(swept: Sequence[Scored[Scores]], sharing: Sharing) -> Part:
    """The runs' benchmarks may differ in K alone. The K nearest the paper's is the main one."""
    main_k = min(map(results.top_features, swept), key=lambda k: abs(k - _PAPER_K))
    runs = [scored for scored in swept if results.top_features(scored) == main_k]
    benchmark = runs[0].scores.benchmark
    entrants = [e.screened(sharing, columns.extra_measures(e)) for e in entrants_of(runs, sharing)]
    details = benchmark.manifest.details
    board = leaderboard(
        entrants,
        [*skill_columns(runs[0].scores, columns.HEADLINES), *columns.HEADLINES],
        f"{results.TASKS_IN_WORDS} 'yes', 'no' and 'coin' are the trivial baselines.",
        not_competing=TRIVIAL,
    )
    rivals = [entrant for entrant in entrants if entrant.system not in TRIVIAL] or entrants
    items = {result.item for e in entrants for result in e.scores.results[e.system]}
    diagnoses = counted(len({item.diagnosis for item in items}), "diagnoses")
    extent = f"{counted(len(items), 'items')} of {diagnoses}"
    limits = provenance.limits(runs, "items")
    facts = {
        **provenance.models(runs),
        "Data": sharing.description,
        "Scored": extent,
        "Clock": str(benchmark.manifest.settings.get("clock") or "not stated"),
        "Labels": details["labels"],
        **({"BA": _BA[str(mix)]} if (mix := benchmark.manifest.settings.get("ba_labels")) else {}),
        "Pairs mined on": f"{main_k} of {len(benchmark.columns):,} features"
        if main_k
        else _UNLISTED,
        **provenance.changed_settings(runs, {}),
    }
    # The build's warnings name diagnoses together with how few patients they have.
    built = details["warnings"]
    shown = [warning for warning in built if sharing.shows_cases or warning.startswith(UNBALANCED)]
    return Part(
        title="SUP-MIMIC",
        scope=f"{provenance.who_was_asked(rivals)} said whether a patient has a diagnosis, from "
        f"the first day in the ICU: {extent} ({sharing.access.value} data), in three tasks "
        f"(single patients, look-alike pairs and unlike pairs){limits}.",
        overview=overview(
            board, [*map(Harm, columns.HARMS)], {e.name: _remark(e) for e in entrants}, TRIVIAL
        ),
        facts=facts,
        leaderboard=board.grid,
        findings=board.findings,
        warnings=[
            *sharing.warnings,
            *leaks(benchmark),
            f"The right answers are {details['labels']}.",
            *(warning for warning in shown if warning.startswith(UNBALANCED)),
            *provenance.cautions(runs, entrants, "diagnoses"),
            *(warning for warning in shown if not warning.startswith(UNBALANCED)),
            *([_WITHHELD] if shown != built else []),
        ],
        notes=provenance.notes_of(runs, but_for=built),
        sections=[
            *section("Skill", _SKILL, board.floors),
            *section("Harm", "", score_grid("Harm", entrants, columns.HARMS)),
            *results.main_table(entrants),
            *reviewers_section(benchmark, entrants, sharing),
            *groups.chapters(entrants, sharing),
            *groups.hospitals(entrants),
            *results.thresholds(entrants),
            *results.scaling(entrants),
            *results.failure_modes(entrants, sharing),
            *results.sweep(swept),
            *section("Paired tests", "", board.tests),
            *section("Runs", "Every call is accounted for.", provenance.run_grid(entrants)),
        ],
        methods=(
            f"We evaluated {listed([entrant.name for entrant in entrants])} "
            f"on SUP-MIMIC (arXiv 2608.29582), using {extent} ({sharing.access.value} data; "
            f"clock: {facts['Clock']}; labels: {details['labels']}){limits}. "
            f"{results.TASKS_IN_WORDS} Pairs were mined on {facts['Pairs mined on']} for each "
            "diagnosis. Each request showed one patient. "
            + (f"BA was {facts['BA']}. " if "BA" in facts else "")
            + f"{defined(terms_of(columns.HEADLINES))} "
            f"A failed or unparsable reply counted as a wrong answer. {_SKILL} "
            + provenance.model_methods(runs, "diagnoses", {})
        ),
        resampled="diagnoses",
        item_tables=(lambda: _item_tables(entrants)) if sharing.shows_cases else None,
        cases=pair_cases(entrants) if sharing.shows_cases else None,
    )


def _remark(entrant: Entrant[Scores]) -> str:
    failed = fmean(r.prediction.verdict is None for r in entrant.scores.results[entrant.system])
    return f"no answer in {percent(failed)}" if failed else ""


def _item_tables(entrants: Sequence[Entrant[Scores]]) -> dict[str, pa.Table]:
    """With the answers themselves, since ROC AUC is no ratio."""
    answers = [
        {"system": entrant.name, "item": item.id, "cluster": item.diagnosis, "repeat": said.repeat}
        | {"label": item.label, "verdict": said.verdict, "probability": said.probability}
        for entrant in entrants
        for item, said in entrant.scores.results[entrant.system]
    ]
    return {**item_tables(entrants), "answers": pa.Table.from_pylist(answers)}
