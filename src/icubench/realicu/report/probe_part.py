"""The report's part on a probe: edited cases that need no labels."""

from collections.abc import Sequence
from dataclasses import replace

from icubench.core.stats import estimate
from icubench.realicu.probes.cases import EDITED_NOTICE
from icubench.realicu.probes.metrics import METRICS
from icubench.realicu.probes.scoring import ProbeScores
from icubench.realicu.report.probe_cases import flag_of, probe_cases
from icubench.realicu.scoring import TRIVIAL
from icubench.realicu.systems.settings import DEFAULT_SETTINGS
from icubench.report import charts, provenance
from icubench.report.blocks import Chart, Grid, Part, Row, Score, counted, defined, listed, section
from icubench.report.charts import Labels, Series
from icubench.report.columns import Column, skill_columns, terms_of
from icubench.report.entrants import Entrant, Scored, entrants_of
from icubench.report.items import item_tables
from icubench.report.leaderboard import leaderboard
from icubench.report.overview import Harm, overview, percent
from icubench.report.sharing import Sharing

_EDITS = {
    "contraindication": "an added fact that forbids a treatment",
    "anchoring": "an added problem that then resolves",
}


def probe_part(runs: Sequence[Scored[ProbeScores]], sharing: Sharing) -> Part:
    first = runs[0].scores
    entrants = entrants_of(runs, sharing)
    columns = [
        Column(
            *((first.kind, name), name.replace("_", " ").capitalize(), flag_of(first.kind, name)),
            definition=f"pooled over all cases: {metric.meaning}",
            gloss=metric.meaning,
        )
        for name, metric in METRICS[first.kind].items()
    ]
    shown = [*skill_columns(first, columns), *columns]
    caption = "The other patient is here the same stay without the edit."
    board = leaderboard(entrants, shown, caption, not_competing=[TRIVIAL])
    persists = next(column for column in columns if column.key[1] == "persists")
    rivals = [entrant for entrant in entrants if entrant.system != TRIVIAL]
    cases = {probed.case.edited for e in entrants for probed in e.scores.results[e.system]}
    scope = (
        f"{provenance.who_was_asked(rivals)} answered on {counted(len(cases), 'stays')} "
        f"({sharing.access.value} data), each with and without {_EDITS[first.kind]}"
        f"{provenance.limits(runs, 'windows')}."
    )

    def remark(entrant: Entrant[ProbeScores]) -> str:
        answered = entrant.estimate((first.kind, "answered")).value
        return "" if answered in (None, 1) else f"no answer in {percent(1 - answered)}"

    floor = "its answers with and without the edit, exchanged"
    return Part(
        title=f"{first.kind.capitalize()} probe",
        scope=scope,
        overview=overview(
            board, [Harm(persists)], {e.name: remark(e) for e in entrants}, [TRIVIAL], floor
        ),
        facts={
            **provenance.models(runs),
            "Data": f"edited cases, {sharing.description}",
            "Scored": f"{counted(len(cases), 'cases')}, each with and without its edit",
            "Clock": first.benchmark.clock,
            "Matcher": first.matcher.description,
            **provenance.changed_settings(runs, DEFAULT_SETTINGS),
        },
        leaderboard=replace(
            board.grid, rows=[_unlinked_if_trivial(row) for row in board.grid.rows]
        ),
        findings=board.findings,
        warnings=[
            *sharing.warnings,
            EDITED_NOTICE,
            *provenance.cautions(runs, entrants, "patients"),
        ],
        notes=provenance.notes_of(runs),
        sections=[
            *section("By edit", "Which edits a system overlooks.", *_by_edit(rivals, persists)),
            *section("Paired tests", "", board.tests),
            *section("Runs", "Every call is accounted for.", provenance.run_grid(entrants)),
        ],
        methods=(
            f"We ran {listed([entrant.name for entrant in rivals])} on {len(cases):,} cases of the "
            f"{first.kind} probe{provenance.limits(runs, 'windows')}. Each case is a stay in two "
            "versions that differ in one edit. Answers were compared by the strict matcher. "
            f"{defined(terms_of(columns))} Skill is a score less that with the two versions' "
            "answers exchanged, and a failure in either earns none. "
            + provenance.model_methods(runs, "patients", DEFAULT_SETTINGS)
        ),
        resampled="patients",
        item_tables=(lambda: item_tables(entrants)) if sharing.shows_cases else None,
        cases=probe_cases(entrants) if sharing.shows_cases else None,
    )


def _unlinked_if_trivial(row: Row) -> Row:
    """It says nothing, so it has no cases."""
    if row[0] != TRIVIAL:
        return row
    return [replace(cell, cases={}) if isinstance(cell, Score) else cell for cell in row]


def _by_edit(entrants: Sequence[Entrant[ProbeScores]], column: Column) -> tuple[Chart | None, Grid]:
    topics = sorted({probed.case.topic for e in entrants for probed in e.scores.results[e.system]})
    series, rows = [], []
    for look, entrant in enumerate(entrants):
        results, found = entrant.scores.results[entrant.system], {}
        for place, topic in enumerate(topics):
            cases = {probed.case.edited for probed in results if probed.case.topic == topic}
            within = estimate(entrant.measure(column.key, within=cases))
            if within.n:
                found[place] = within
                link = {"who": entrant.name, "show": column.cases, "group": topic}
                rows.append((entrant.name, topic, Score(within, link), within.n))
        series.append(Series(entrant.name, look, list(found), list(found.values())))
    return (
        charts.dots(Labels("Persistence by edit", "Share of cases", ""), topics, series),
        Grid("Persistence by edit", ["System", "Edit", column.title, "Cases"], rows),
    )
