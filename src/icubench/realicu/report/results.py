"""How the systems did on RealICU: the paper's Tables 2 to 10, and its figures of results."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from icubench.core.result import Cell
from icubench.core.stats import Estimate, estimate
from icubench.realicu.names import patient_of
from icubench.realicu.report import cases as windows
from icubench.realicu.scoring import TRIVIAL, Scores, breakdowns, tables
from icubench.realicu.scoring.harm import HarmFamilies, harms_in
from icubench.realicu.scoring.results import WindowResult
from icubench.report import charts
from icubench.report.blocks import Chart, Grid, Row, Score, Section, section
from icubench.report.charts import Labels, Point, Series, exact
from icubench.report.entrants import Entrant
from icubench.report.leaderboard import Column, score_grid
from icubench.report.sharing import SUPPRESSED, Sharing

Entrants = Sequence[Entrant[Scores]]

_CASES_OF_TASK = {
    "patient_status": windows.WRONG_STATUS,
    "active_risks": windows.MISSED_PROBLEM,
    "recommendation": windows.MISSED_ACTION,
}
_CASES_OF_METRIC = {"hrr": windows.HARMFUL, "any_harm": windows.HARMFUL, "answered": windows.FAILED}
_OVER_THE_STAY = ("acc", "f1", "recall", "hrr")
_SPENT = ("Total per prediction", "Memory upkeep per prediction")

DETERIORATION = (
    Column(("patient_status", "sensitivity"), "Sensitivity", windows.WRONG_STATUS),
    Column(("patient_status", "false_alarms"), "False alarms", windows.WRONG_STATUS),
)
BESIDE_HARM = (
    Column(("recommendation", "any_harm"), "Any harm", windows.HARMFUL),
    Column(("recommendation", "answered"), "Answered", windows.FAILED),
)


def paper_columns(scores: Scores) -> list[Column]:
    """The seven columns of the paper's Table 2."""
    k, by_rules = f"@{scores.protocol.top_k}", scores.labels.maker.rule_derived
    problems_k = k if scores.protocol.cuts_problems else ""
    actions = "Recorded care" if by_rules else "Actions"
    return [
        _column(("patient_status", "acc"), "Status accuracy"),
        _column(("patient_status", "f1"), "Status macro-F1"),
        _column(("active_risks", "hit"), f"Problems Hit{problems_k}"),
        _column(("active_risks", "recall"), f"Problems Recall{problems_k}"),
        _column(("recommendation", "hit"), f"{actions} Hit{k}"),
        _column(("recommendation", "recall"), f"{actions} Recall{k}"),
        _column(("recommendation", "hrr"), f"HRR{k}"),
    ]


def _column(key: tuple[str, str], title: str) -> Column:
    return Column(key, title, _CASES_OF_METRIC.get(key[1], _CASES_OF_TASK.get(key[0], "")))


def all_measures(entrants: Entrants, scores: Scores) -> list[Section]:
    titles, grids = tables.metric_titles(scores.protocol), []
    for task in dict.fromkeys(task for task, _ in titles):
        columns = [
            _column(key, title)
            for key, title in titles.items()
            if key[0] == task and any(e.estimate(key).value is not None for e in entrants)
        ]
        grids.append(score_grid(tables.task_title(task, scores.labels.maker), entrants, columns))
    lead = f"Every measure, against labels that are {scores.labels.maker.description}."
    return section("Scores by task", lead, *grids)


def ablations(entrants: Entrants) -> dict[Entrant[Scores], Entrant[Scores]]:
    """Each `X-no-part` with the whole system X on the same model, where the report has it."""
    found = {}
    for entrant in entrants:
        wanted = entrant.system.rpartition("-no-")[0], entrant.model
        wholes = [other for other in entrants if (other.system, other.model) == wanted]
        # Another run of the same model may have other settings or prompts.
        if wholes := [whole for whole in wholes if whole.run is entrant.run] or wholes:
            found[entrant] = wholes[0]
    return found


def ablation_section(
    wholes: Mapping[Entrant[Scores], Entrant[Scores]], columns: Sequence[Column]
) -> list[Section]:
    header = ["System", *(column.title for column in columns)]
    shown = dict.fromkeys(entrant for part, whole in wholes.items() for entrant in (whole, part))
    changes: list[Row] = [
        (part.name, *(Score(c.difference(part, whole)) for c in columns))
        for part, whole in wholes.items()
    ]
    return section(
        "Ablations",
        "Each row leaves one part of the system out.",
        score_grid("Ablation scores", shown, columns),
        Grid("Change from the whole system", header, changes, "Paired 95% intervals, uncorrected."),
    )


def safety(entrants: Entrants, columns: Sequence[Column], sharing: Sharing) -> list[Section]:
    recall, harm = columns[-2:]
    trade_off = charts.points(
        Labels("Recall against harm", recall.title, f"{harm.title} (share of advice)"),
        [
            Point(e.name, _look(e, entrants), e.estimate(recall.key), e.estimate(harm.key))
            for e in entrants
        ],
    )
    lead = "More advice finds more of the right actions, and risks more harm. Lower right is best."
    return section("Harm", lead, trade_off, *_harm_families(entrants, sharing))


def _harm_families(entrants: Entrants, sharing: Sharing) -> list[Chart | Grid | None]:
    judged = {e: e.scores.harm_families for e in entrants if e.scores.harm_families}
    counts = {e: _family_counts(e, sorter, sharing) for e, sorter in judged.items()}
    totals = sum(
        (Counter({n: c for n, c in tally.items() if c}) for tally in counts.values()),
        Counter[str](),
    )
    families = [name for name, _ in totals.most_common()]
    if not families:
        return []
    title = "Harmful recommendations by clinical family"
    caption = (
        f"Model-labelled by {', '.join(sorted({sorter.judge for sorter in judged.values()}))}."
    )
    if any(None in tally.values() for tally in counts.values()):
        caption += " Counts that come from few patients are left out."
    places = range(len(families))
    series = [
        Series(e.name, _look(e, entrants), places, [exact(tally.get(name, 0)) for name in families])
        for e, tally in counts.items()
    ]
    rows: list[list[Cell]] = [
        [name, *(tally.get(name, 0) for tally in counts.values())] for name in families
    ]
    return [
        charts.dots(Labels(title, "Recommendations (count)", "", caption), families, series),
        Grid(title, ["Family", *(entrant.name for entrant in counts)], rows, caption),
    ]


def _family_counts(
    entrant: Entrant[Scores], sorter: HarmFamilies, sharing: Sharing
) -> dict[str, int | None]:
    """None where the harms of a family fell on too few patients."""
    stays: dict[str, list[str]] = defaultdict(list)
    for window in entrant.scores.results[entrant.system]:
        for harm in harms_in(window):
            stays[sorter.family(harm)].append(window.span.stay)
    return {name: len(hit) if sharing.shows(len(set(hit))) else None for name, hit in stays.items()}


def over_hours(entrants: Entrants, columns: Sequence[Column], sharing: Sharing) -> list[Section]:
    bands = breakdowns.by_hours(_windows(entrants))
    groups = {name: items for name, items in bands.items() if sharing.shows(_patients(items))}
    grid = _breakdown("Hours since admission", groups, entrants, columns)
    places = range(len(groups))
    ticks = [name.removesuffix(" h").replace("from ", "≥") for name in groups]
    figures = []
    for index, column in enumerate(columns, start=len(grid.columns) - len(columns)):
        if column.key[1] in _OVER_THE_STAY:
            series = [
                Series(e.name, _look(e, entrants), places, _estimates(grid, e.name, index))
                for e in entrants
            ]
            title = f"{column.title} over the stay"
            labels = Labels(title, "Time since ICU entry (h)", "Score (0 to 1)")
            figures.append(charts.lines(labels, series, xticks=places, xticklabels=ticks))
    lead = "Later bands hold fewer, sicker patients, so a slope need not mean that time matters."
    return section("Over the stay", lead, *figures, grid)


def by_disease(entrants: Entrants, columns: Sequence[Column], sharing: Sharing) -> list[Section]:
    groups = _large_enough(breakdowns.by_disease(_windows(entrants)), sharing)
    grid = _breakdown("Disease group", groups, entrants, columns)
    return section("By disease", "Stays, grouped by their main diagnosis.", grid)


def by_sex_and_age(
    entrants: Entrants, columns: Sequence[Column], sharing: Sharing
) -> list[Section]:
    scored, benchmark = _windows(entrants), entrants[0].scores.benchmark
    grids = (
        _breakdown(by, _large_enough(group(scored, benchmark), sharing), entrants, columns)
        for by, group in (("Sex", breakdowns.by_sex), ("Age", breakdowns.by_age))
    )
    lead = "The groups differ in their illnesses too, so a gap need not be a bias."
    return section("By sex and age", lead, *grids)


def _large_enough(groups: breakdowns.Groups, sharing: Sharing) -> breakdowns.Groups:
    sizes = sharing.counts({name: _patients(items) for name, items in groups.items()})
    return {name: items for name, items in groups.items() if sizes[name] != SUPPRESSED}


def _windows(entrants: Entrants) -> list[WindowResult]:
    return list({w.span: w for e in entrants for w in e.scores.results[TRIVIAL]}.values())


def _stays(items: Sequence[str]) -> int:
    return len({item.partition("/")[0] for item in items})


def _patients(items: Sequence[str]) -> int:
    return len({patient_of(item.partition("/")[0]) for item in items})


def _breakdown(
    by: str, groups: breakdowns.Groups, entrants: Entrants, columns: Sequence[Column]
) -> Grid:
    def cell(entrant: Entrant[Scores], column: Column, group: str) -> Score:
        whole = column.cell(entrant)
        within = estimate(column.measure(entrant, within=groups[group]))
        return replace(whole, estimate=within, cases={**whole.cases, "group": group})

    rows: list[Row] = [
        (group, _stays(items), entrant.name, *(cell(entrant, column, group) for column in columns))
        for group, items in groups.items()
        for entrant in entrants
    ]
    header = [by, "Stays", "System", *(column.title for column in columns)]
    return Grid(f"Scores by {by.lower()}", header, rows)


def _estimates(grid: Grid, entrant: str, column: int) -> list[Estimate]:
    cells = (row[column] for row in grid.rows if row[2] == entrant)
    return [cell.estimate for cell in cells if isinstance(cell, Score)]


def tokens(entrants: Entrants, sharing: Sharing) -> list[Section]:
    used, hypotheses, found = [], [], []
    for entrant in (entrant for entrant in entrants if entrant.model):
        made = {entrant.system: entrant.scores.predictions[entrant.system]}
        table = tables.token_table(made, entrant.run.summary.usage)
        used.append(_renamed(Grid.of(table), entrant))
        for row in table.rows:
            cells = dict(zip(table.columns, row, strict=True))
            spent = exact(sum(float(cells[name] or 0) for name in _SPENT))
            f1 = entrant.estimate(("patient_status", "f1"))
            found.append(Point(entrant.name, _look(entrant, entrants), spent, f1))
        if kept := entrant.scores.hypotheses:
            stays = kept.columns.index("stays")  # only those long enough to have hypotheses
            shown = [row for row in kept.rows if sharing.shows(int(row[stays] or 0))]
            hypotheses.append(_renamed(Grid.of(replace(kept, rows=shown)), entrant))
    labels = Labels("Score against tokens", "Tokens per prediction, with upkeep", "Status macro-F1")
    lead = "What a prediction takes, and how much of the stay it draws on."
    chart = charts.points(labels, found) if len(found) > 1 else None
    judged = (entrant.scores.anticipations for entrant in entrants)
    if judges := sorted({found.judge for found in judged if found}):
        lead += f" Anticipatory exceptions are model-labelled by {', '.join(judges)}."
    return section("Tokens and memory", lead, chart, _stacked(used), _stacked(hypotheses))


def coverage_grid(entrants: Entrants) -> Grid | None:
    counted = {e.name: e.scores.coverage[e.system] for e in entrants if e.system != TRIVIAL}
    return Grid.of(tables.coverage_table(counted))


def _renamed(grid: Grid, entrant: Entrant[Scores]) -> Grid:
    rows = [[entrant.name, *row[1:]] for row in grid.rows if row[0] == entrant.system]
    return replace(grid, rows=rows)


def _stacked(grids: Sequence[Grid]) -> Grid | None:
    return replace(grids[0], rows=[row for grid in grids for row in grid.rows]) if grids else None


def _look(entrant: Entrant[Scores], entrants: Entrants) -> int | None:
    return None if entrant.system == TRIVIAL else entrants.index(entrant)
