"""How the systems did on RealICU: the paper's Tables 2 to 10, and its figures of results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from icubench.core.result import Cell
from icubench.realicu.names import patient_of
from icubench.realicu.report.columns import metric_columns
from icubench.realicu.scoring import TRIVIAL, Scores, tables
from icubench.realicu.scoring.harm import HarmFamilies, harms_in
from icubench.realicu.systems.icu_evo.saved import stays_with_hypotheses
from icubench.report import charts
from icubench.report.blocks import Chart, Grid, Row, Score, Section, section
from icubench.report.charts import Labels, Point, Series, exact
from icubench.report.columns import Column, grid_of, score_grid, with_values
from icubench.report.entrants import Entrant
from icubench.report.sharing import Sharing

Entrants = Sequence[Entrant[Scores]]

_SPENT = ("Total per prediction", "Memory upkeep per prediction")


def all_measures(entrants: Entrants, scores: Scores) -> list[Section]:
    columns = metric_columns(scores)
    grids = (
        score_grid(
            tables.task_title(task, scores.labels.maker),
            entrants,
            [column for key, column in columns.items() if key[0] == task],
        )
        for task in tables.TASK_TITLES
    )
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
    columns = with_values(columns, wholes)
    shown = dict.fromkeys(entrant for part, whole in wholes.items() for entrant in (whole, part))
    changes: list[Row] = [
        (part.name, *(Score(c.difference(part, whole)) for c in columns))
        for part, whole in wholes.items()
    ]
    return section(
        "Ablations",
        "Each row leaves one part of the system out.",
        score_grid("Ablation scores", shown, columns),
        grid_of(
            "Change from the whole system", ["System"], columns, changes, "Paired, and uncorrected."
        ),
    )


def safety(
    entrants: Entrants, paper: Sequence[Column], harms: Sequence[Column], sharing: Sharing
) -> list[Section]:
    recall, harm = paper[-2:]
    caption = "More advice finds more right actions, and risks more harm. Lower right is best."
    trade_off = charts.points(
        Labels("Recall against harm", recall.title, f"{harm.title} (share of advice)", caption),
        [
            Point(e.name, look_of(e, entrants), e.estimate(recall.key), e.estimate(harm.key))
            for e in entrants
        ],
    )
    lead = "Saying nothing matches no red flag, so read harm beside what was left unsaid."
    grid = score_grid("Harm and silence", entrants, harms)
    return section("Harm", lead, trade_off, grid, *_harm_families(entrants, sharing))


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
        Series(
            e.name, look_of(e, entrants), places, [exact(tally.get(name, 0)) for name in families]
        )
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
    return sharing.counts(
        (sorter.family(harm), patient_of(window.span.stay))
        for window in entrant.scores.results[entrant.system]
        for harm in harms_in(window)
    )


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
            found.append(Point(entrant.name, look_of(entrant, entrants), spent, f1))
        if kept := entrant.scores.hypotheses:
            # Only the long stays have any, and finding them means reading the memory again.
            stays = (
                () if sharing.shows_cases else stays_with_hypotheses(entrant.run, entrant.system)
            )
            shown = [] if sharing.is_small(list(map(patient_of, stays))) else kept.rows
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


def look_of(entrant: Entrant[Scores], entrants: Entrants) -> int | None:
    """Its colour and marker, the same in every figure."""
    return None if entrant.system == TRIVIAL else entrants.index(entrant)
