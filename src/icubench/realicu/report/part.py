"""The report's part on a RealICU benchmark."""

from collections.abc import Sequence

from icubench.realicu.report import data, results
from icubench.realicu.report.cases import window_cases
from icubench.realicu.scoring import TRIVIAL, Scores
from icubench.realicu.scoring.notes import circularity_notes
from icubench.realicu.systems.settings import DEFAULT_SETTINGS
from icubench.report import provenance
from icubench.report.blocks import Part, counted, listed, section
from icubench.report.entrants import Entrant, Scored, entrants_of
from icubench.report.leaderboard import floor_grid, leaderboard, skill_columns
from icubench.report.sharing import Sharing

_SKILL = (
    "Skill is a score less its floor: the score of the same system's answers when given to other "
    "patients at the same hour of their stay. It leaves out windows whose hour no other patient "
    "was asked at."
)
_CLOCKS = {
    "available": "each event was shown from the time it could be known",
    "charted": "each event was shown from its charted time",
}


def realicu_part(runs: Sequence[Scored[Scores]], sharing: Sharing) -> Part:
    """The runs must share benchmark, labels, protocol and matcher."""
    first = runs[0].scores
    entrants, maker = entrants_of(runs, sharing.scorable), first.labels.maker
    columns = results.paper_columns(first)
    ablations = results.ablations(entrants)
    main = [entrant for entrant in entrants if entrant not in ablations]
    skills = skill_columns(first, columns)
    board = leaderboard(
        main,
        [*skills, *columns, *results.BESIDE_HARM],
        rank_by=skills[1],
        not_competing=[TRIVIAL, "rules"] if maker.rule_derived else [TRIVIAL],
        caption=_caption(first),
    )
    circular = (circularity_notes(first.labels, s.run.systems, s.run.model) for s in runs)
    return Part(
        title="RealICU",
        facts={
            **provenance.models(runs),
            "Data": sharing.description,
            "Scored": _extent(entrants),
            "Clock": first.benchmark.clock,
            "Labels": f"{first.labels.name}, {maker.description}",
            "Protocol": first.protocol.name,
            "Matcher": first.matcher.description,
            **provenance.changed_settings(runs, DEFAULT_SETTINGS),
        },
        leaderboard=board.grid,
        findings=board.findings,
        warnings=[
            *sharing.warnings,
            *dict.fromkeys(note for notes in circular for note in notes),
            *provenance.cautions(runs, entrants, "patients"),
        ],
        notes=provenance.notes_of(runs),
        sections=[
            *section("Skill", _SKILL, floor_grid(main, skills)),
            *results.all_measures(main, first),
            *results.ablation_section(ablations, [*skills, *columns]),
            *results.safety(main, columns, sharing),
            *results.over_hours(main, columns, sharing),
            *results.by_disease(main, columns, sharing),
            *results.by_sex_and_age(main, [*skills, *columns, *results.DETERIORATION], sharing),
            *results.tokens([*main, *ablations], sharing),
            *section("Paired tests", "The tests behind the first screen.", board.tests),
            *data.cohort(first, sharing),
            *data.labels(first, sharing),
            *data.matcher_check(first),
            *section(
                "Runs",
                "Every call and every window is accounted for.",
                provenance.run_grid(entrants),
                results.coverage_grid(entrants),
            ),
        ],
        methods=_methods(runs, entrants),
        measures={entrant.name: entrant.measures for entrant in entrants if sharing.shows_cases},
        cases=window_cases(entrants) if sharing.shows_cases else None,
    )


def _caption(scores: Scores) -> str:
    care = " Recorded care is agreement with what was done, right or wrong."
    return (
        "Brackets are 95% intervals over patients. Hit is the share of a stay's windows with a "
        "labelled item found, and Recall the share of items found, averaged over stays."
        f"{care if scores.labels.maker.rule_derived else ''} HRR, the share of advice that is "
        "harmful, is not tested, since padding and silence both lower it. 'trivial' gives one "
        "answer at every window, fitted to these labels, and 'ceiling' is the most that an answer "
        "within the prompt's limits could get."
    )


def _extent(entrants: Sequence[Entrant[Scores]]) -> str:
    spans = {window.span for entrant in entrants for window in entrant.scores.results[TRIVIAL]}
    return f"{counted(len(spans), 'windows')} of {counted(len({s.stay for s in spans}), 'stays')}"


def _methods(runs: Sequence[Scored[Scores]], entrants: Sequence[Entrant[Scores]]) -> str:
    first = runs[0].scores
    systems = list(dict.fromkeys(system for scored in runs for system in scored.run.systems))
    imitation = " Action scores thus measure agreement with recorded care."
    return (
        f"We evaluated {listed(systems)} on RealICU (arXiv 2605.13542), using "
        f"{_extent(entrants)} ({first.benchmark.access.value} data). Stays were cut into 30-minute "
        f"windows, and {_CLOCKS[first.benchmark.clock]}. The hindsight labels were "
        f"{first.labels.maker.description}.{imitation * first.labels.maker.rule_derived} Lists "
        f"were scored under the {first.protocol.name} protocol with k = {first.protocol.top_k}; "
        f"the matcher was {first.matcher.description}. "
        f"A failed or unparsable reply counted as a wrong status and as empty lists. {_SKILL} Its "
        "resamples are first-order ones, from leaving out each patient as both giver and taker of "
        "answers. " + provenance.model_methods(runs, "patients", DEFAULT_SETTINGS)
    )
