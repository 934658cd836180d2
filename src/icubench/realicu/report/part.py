"""The report's part on a RealICU benchmark."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from icubench.realicu.report import columns, data, grades, results
from icubench.realicu.report.cases import window_cases
from icubench.realicu.report.grader_agreement import grader_agreement
from icubench.realicu.report.groups import group_sections
from icubench.realicu.report.items import window_tables
from icubench.realicu.report.misses import has_failed
from icubench.realicu.scoring import TRIVIAL, Scores
from icubench.realicu.scoring.notes import JUDGE_NOTE, circularity_notes, is_judge
from icubench.realicu.scoring.results import WindowResult
from icubench.realicu.systems.settings import DEFAULT_SETTINGS
from icubench.report import provenance
from icubench.report.blocks import Part, counted, defined, listed, section
from icubench.report.columns import Column, skill_columns, terms_of, with_values
from icubench.report.entrants import Entrant, Scored, entrants_of
from icubench.report.leaderboard import leaderboard
from icubench.report.overview import Harm, overview, percent
from icubench.report.sharing import Sharing

_SKILL = (
    "Skill is a score less its floor: the score of the same system's answers when given to other "
    "patients of the same hospital, at the same hour of their stay. It leaves out windows for "
    "which no such patient was asked."
)
_BLIND = {"majority": "always gives the same answer", "random": "guesses"}
_CAPTION = (
    "Harm is not tested, since padding lowers HRR and silence lowers any harm too. 'trivial' gives "
    "one answer at every window, fitted to these labels, and 'ceiling' is the most that an answer "
    "within the prompt's limits could get."
)
_CLOCKS = {
    "available": "each event was shown from the time it could be known",
    "charted": "each event was shown from its charted time",
}


def realicu_part(runs: Sequence[Scored[Scores]], sharing: Sharing) -> Part:
    """The runs must share benchmark, labels, protocol and matcher."""
    first, maker = runs[0].scores, runs[0].scores.labels.maker
    entrants, graded = _entrants_and_grades(runs, sharing)
    scored = list({w.span: w for run in runs for w in run.scores.results[TRIVIAL]}.values())
    ablations = results.ablations(entrants)
    main = [entrant for entrant in entrants if entrant not in ablations]
    paper = columns.paper_columns(first)
    skills, shown = skill_columns(first, paper), [*paper, *columns.beside_harm(first)]
    not_competing = [TRIVIAL, "rules"] if maker.rule_derived else [TRIVIAL]
    caption = f"{JUDGE_NOTE} {_CAPTION}" if is_judge(first.matcher) else _CAPTION
    board = leaderboard(main, [*skills, *shown], caption, not_competing)
    by_labels = columns.labelled_harms(first)
    harms = _headline_harms(by_labels, main, graded)
    asked = [entrant for entrant in entrants if entrant.system != TRIVIAL]
    return Part(
        title="RealICU",
        scope=f"{provenance.who_was_asked(asked)} assessed the patient and gave advice at "
        f"{_extent(scored)} ({sharing.access.value} data){provenance.limits(runs, 'windows')}.",
        findings=board.findings,
        overview=overview(board, harms, {e.name: _remark(e) for e in main}, leave_out=[TRIVIAL]),
        warnings=[*sharing.warnings, *_cautions(runs, entrants, graded, harms)],
        facts={
            **provenance.models(runs),
            "Data": sharing.description,
            "Clock": first.benchmark.clock,
            "Labels": f"{first.labels.name}, {maker.description}",
            "Protocol": first.protocol.name,
            "Matcher": first.matcher.description,
            **provenance.changed_settings(runs, DEFAULT_SETTINGS),
        },
        leaderboard=board.grid,
        sections=[
            *section("Skill", _about_skill(first), board.floors),
            *grades.grade_section(entrants, graded),
            *grader_agreement(runs, sharing),
            *results.safety(
                main,
                paper,
                [by_labels[0].column, columns.NO_ADVICE, columns.MISSED_DETERIORATION],
                sharing,
            ),
            *results.all_measures(main, first),
            *results.ablation_section(ablations, [*skills, *paper]),
            *group_sections(main, scored, skills, paper, sharing),
            *results.tokens([*main, *ablations], sharing),
            *section("Paired tests", "", board.tests),
            *data.cohort(first, scored, sharing),
            *data.labels(first, scored, sharing),
            *data.matcher_check(first),
            *section(
                "Runs",
                "Every call and every window is accounted for.",
                provenance.run_grid(entrants),
                results.coverage_grid(entrants),
            ),
        ],
        notes=provenance.notes_of(runs),
        methods=_methods(runs, scored, with_values(shown, main), graded),
        resampled="patients",
        item_tables=(lambda: window_tables(entrants)) if sharing.shows_cases else None,
        cases=window_cases(entrants, graded) if sharing.shows_cases else None,
    )


def _about_skill(scores: Scores) -> str:
    return f"{_SKILL} {JUDGE_NOTE}" if is_judge(scores.matcher) else _SKILL


def _entrants_and_grades(
    runs: Sequence[Scored[Scores]], sharing: Sharing
) -> tuple[list[Entrant[Scores]], grades.Grades]:
    found = entrants_of(runs, sharing)
    graded, entrants = grades.grades_of(found), []
    for entrant in found:
        of_grades = graded[entrant.name].measures[entrant.system] if entrant.name in graded else ()
        entrants.append(entrant.screened(sharing, [*columns.harm_measures(entrant), *of_grades]))
    return entrants, graded


def _headline_harms(
    by_labels: Sequence[Harm], entrants: results.Entrants, graded: grades.Grades
) -> list[Harm]:
    """Grades see omissions too, so they come first. Red flags stay for whoever has no grades."""
    if not graded:
        return list(by_labels)
    are_all_graded = all(e.name in graded for e in entrants if e.system != TRIVIAL)
    return grades.HARMS if are_all_graded else [*grades.HARMS, by_labels[0]]


def _remark(entrant: Entrant[Scores]) -> str:
    if entrant.system == "rules" and entrant.scores.labels.maker.rule_derived:
        return "inflated: these are the labels' own rules"
    if entrant.system in _BLIND:
        return _BLIND[entrant.system]
    failed = fmean(map(has_failed, entrant.scores.results[entrant.system]))
    return f"an answer failed in {percent(failed)}" if failed else ""


def _cautions(
    runs: Sequence[Scored[Scores]],
    entrants: results.Entrants,
    graded: grades.Grades,
    harms: Sequence[Harm],
) -> Iterator[str]:
    """The gravest first."""
    scores = runs[0].scores
    maker = scores.labels.maker
    if maker.rule_derived:
        yield (
            "The labels come from rules, not from clinical judgement. Their actions are the "
            "recorded care, right or wrong."
        )
    elif maker.kind == "charted" and not maker.edited:
        yield (
            "The labels are the staff's own lists, which have gaps and no status. Their actions "
            "are the recorded care, right or wrong."
        )
    elif maker.edited or maker.models or {p.kind for p in maker.parts or [maker]} != {"clinicians"}:
        yield f"The labels are {maker.description}. Scores are only as right as they are."
    circular = (circularity_notes(scores.labels, s.run.systems, s.run.model) for s in runs)
    yield from dict.fromkeys(note for notes in circular for note in notes)
    if not with_values((harm.column for harm in harms), entrants):
        yield "Harm was not measured on these labels. A grader (--grade) can measure it."
    yield from provenance.cautions(runs, entrants, "patients")
    yield from grades.grade_cautions(graded)
    if is_judge(scores.matcher):
        yield JUDGE_NOTE
    if scores.matcher.notes:  # their cures are in the notes
        yield " ".join(note.partition(". ")[0].rstrip(".") + "." for note in scores.matcher.notes)


def _extent(scored: Sequence[WindowResult]) -> str:
    stays = {window.span.stay for window in scored}
    return f"{counted(len(scored), 'half-hour windows')} of {counted(len(stays), 'ICU stays')}"


def _methods(
    runs: Sequence[Scored[Scores]],
    scored: Sequence[WindowResult],
    shown: Sequence[Column],
    graded: grades.Grades,
) -> str:
    first = runs[0].scores
    systems = list(dict.fromkeys(system for run in runs for system in run.run.systems))
    maker = first.labels.maker
    imitation = " Action scores thus measure agreement with recorded care."
    return (
        f"We evaluated {listed(systems)} on RealICU (arXiv 2605.13542), using {_extent(scored)} "
        f"({first.benchmark.access.value} data){provenance.limits(runs, 'windows')}. In them, "
        f"{_CLOCKS[first.benchmark.clock]}. The hindsight labels were {maker.description}."
        f"{imitation if maker.records_care else ''} Lists were scored under the "
        f"{first.protocol.name} protocol with k = {first.protocol.top_k}; the matcher was "
        f"{first.matcher.description}. {defined(terms_of(shown))} A failed or unparsable reply "
        f"counted as a wrong status and as empty lists. {grades.grade_methods(graded)}"
        f"{_about_skill(first)} Its resamples are first-order ones, from leaving out each patient "
        "as both giver and taker of answers. "
        + provenance.model_methods(runs, "patients", DEFAULT_SETTINGS)
    )
