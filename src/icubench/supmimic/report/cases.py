"""SUP-MIMIC's cases: a BA item or a pair, with the patients side by side."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from icubench.records.first_day.features import catalogue
from icubench.report.assets import own_assets
from icubench.report.cases import Case, Cases, Json, exchanges
from icubench.report.entrants import Entrant
from icubench.supmimic.dataset import Column, StayId, SupMimicDataset
from icubench.supmimic.scoring import OVERALL, ItemResult, Scores
from icubench.supmimic.scoring.confidence import is_right_at

WRONG = "wrong"
MISSED = "missed diagnosis"
FALSE_ALARM = "false alarm"
FAILED = "no answer"
MISJUDGED = "probability on the wrong side"

_Units = dict[tuple[Entrant[Scores], str, int], list[ItemResult]]
"""The answers to one BA item or pair, by entrant, its name and the repeat."""

PAIR_VIEW = own_assets(__file__, "pair.js", "pair.css")


def wrong_in(task: str) -> str:
    return f"wrong in {task}"


def misjudged_in(task: str) -> str:
    return f"{MISJUDGED} in {task}"


def at_threshold(flag: str, threshold: str) -> str:
    return f"{flag} at {threshold}"


def pair_cases(entrants: Sequence[Entrant[Scores]]) -> Cases:
    benchmark = entrants[0].scores.benchmark
    by_diagnosis: dict[str, _Units] = defaultdict(lambda: defaultdict(list))
    for entrant in entrants:
        for result in entrant.scores.results[entrant.system]:
            item, repeat = result.item, result.prediction.repeat
            unit = f"{item.task} {item.number}"
            by_diagnosis[item.diagnosis][entrant, unit, repeat].append(result)

    def index() -> list[Case]:
        missed = {entrant: _missed_at_equal_error(entrant) for entrant in entrants}
        return [
            Case(e.name, name, unit, repeat, title, flags, [about.chapter], int(MISSED in flags))
            for name, units in by_diagnosis.items()
            for about in [benchmark.diagnoses[name]]
            for (e, unit, repeat), pair in units.items()
            for title, flags in [(f"{about.title}, {unit}", _flags(e, pair, missed[e]))]
        ]

    def stays(name: str) -> list[StayId]:
        return list({r.item.stay_id: None for pair in by_diagnosis[name].values() for r in pair})

    def prompts(name: str) -> Json:
        units = by_diagnosis[name].items()
        return exchanges({r.prediction.request_key: e.run for (e, *_), pair in units for r in pair})

    return Cases(
        view="pair",
        assets=PAIR_VIEW,
        subjects=list(by_diagnosis),
        subjects_are="diagnoses",
        index=index,
        chunks={
            "answers": lambda name: _answers(benchmark.diagnoses[name].title, by_diagnosis[name]),
            "record": lambda name: patients_record(benchmark, name, stays(name)),
            "prompts": prompts,
        },
    )


def patients_record(benchmark: SupMimicDataset, diagnosis: str, stays: Sequence[StayId]) -> Json:
    """The patients' features, and which of them the diagnosis's pairs were mined on."""
    values, deciding = benchmark.values(stays), benchmark.diagnoses[diagnosis].features
    shown = [
        column
        for name, column in benchmark.columns.items()
        if name in deciding or any(patient.get(name) is not None for patient in values.values())
    ]
    rank = {name: number for number, name in enumerate(deciding, start=1)}
    return {
        "features": [[c.label, c.unit, c.group, rank.get(c.name)] for c in shown],
        "patients": {
            str(stay): [_in_words(column, patient.get(column.name)) for column in shown]
            for stay, patient in values.items()
        },
    }


def _in_words(column: Column, value: object) -> object:
    """A coded value as the word that a model reads. In a user's table, 1 and 0 are yes and no."""
    if not isinstance(value, int | float):
        return value
    flags = {0.0: "no", 1.0: "yes"} if column.type == "categorical" else {}
    levels: Mapping[float, str] = _levels().get((column.name, column.label), flags)
    return levels.get(value) or float(f"{value:.4g}")


@cache
def _levels() -> dict[tuple[str, str], dict[float, str]]:
    coded = (feature for feature in catalogue() if feature.levels)
    return {(f.name, f.label): {float(n): w for n, w in (f.levels or {}).items()} for f in coded}


def _missed_at_equal_error(entrant: Entrant[Scores]) -> set[str]:
    """The items that are wrong at that threshold, in any repeat."""
    recalls = (entrant.measure((OVERALL, f"{who}_recall_at_eer")) for who in ("sick", "healthy"))
    return {
        item
        for recall in recalls
        for item, (right, asked) in zip(recall.items, recall.counts.tolist(), strict=True)
        if right < asked
    }


def _flags(
    entrant: Entrant[Scores], results: Sequence[ItemResult], at_equal_error: Collection[str]
) -> list[str]:
    task, wrong = results[0].item.task, [result for result in results if not result.correct]
    misjudged = [result for result in results if not is_right_at(result)]
    flags = {
        MISSED: any(result.item.label for result in wrong),
        FALSE_ALARM: any(not result.item.label for result in wrong),
        FAILED: any(result.prediction.verdict is None for result in wrong),
        wrong_in(task): bool(wrong),
        WRONG: bool(wrong),
        MISJUDGED: bool(misjudged),
        misjudged_in(task): bool(misjudged),
    }
    beyond = [result for result in results if result.item.id in at_equal_error]
    for threshold, errors in (("0.5", misjudged), ("equal error", beyond)):
        for error in errors:
            flags[at_threshold(MISSED if error.item.label else FALSE_ALARM, threshold)] = True
    if entrant.model and (judged := entrant.scores.attributions):
        flags |= {judged.mode(result.prediction).replace("_", " "): True for result in wrong}
    return [flag for flag, raised in flags.items() if raised]


def _answers(diagnosis: str, units: _Units) -> Json:
    return {
        "diagnosis": diagnosis,
        "answers": [
            {
                **{"who": e.name, "item": unit, "repeat": repeat, "task": pair[0].item.task},
                "patients": [_said(e, result) for result in pair],
            }
            for (e, unit, repeat), pair in units.items()
        ],
    }


def _said(entrant: Entrant[Scores], result: ItemResult) -> Json:
    said, judged = result.prediction, entrant.scores.attributions
    mode = judged.of(said) if judged and entrant.model and not result.correct else None
    return {
        "stay": str(result.item.stay_id),
        "label": result.item.label,
        "verdict": said.verdict,
        "probability": said.probability,
        "rationale": said.rationale,
        "outcome": said.outcome,
        "key": said.request_key,
        "mode": mode and f"{mode.mode.replace('_', ' ')} (model-labelled): {mode.analysis}",
    }
