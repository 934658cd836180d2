"""SUP-MIMIC's cases: a BA item or a pair, with the patients side by side."""

from collections import defaultdict
from collections.abc import Sequence

from icubench.report.assets import own_assets
from icubench.report.cases import Case, Cases, Json, exchanges
from icubench.report.entrants import Entrant
from icubench.supmimic.dataset import StayId, SupMimicDataset
from icubench.supmimic.scoring import ItemResult, Scores

WRONG = "wrong"
MISSED = "missed diagnosis"
FALSE_ALARM = "false alarm"
FAILED = "no answer"

_Units = dict[tuple[Entrant[Scores], str, int], list[ItemResult]]
"""The answers to one BA item or pair, by entrant, its name and the repeat."""

PAIR_VIEW = own_assets(__file__, "pair.js", "pair.css")


def wrong_in(task: str) -> str:
    return f"wrong in {task}"


def pair_cases(entrants: Sequence[Entrant[Scores]]) -> Cases:
    benchmark = entrants[0].scores.benchmark
    by_diagnosis: dict[str, _Units] = defaultdict(lambda: defaultdict(list))
    for entrant in entrants:
        for result in entrant.scores.results[entrant.system]:
            item, repeat = result.item, result.prediction.repeat
            unit = f"{item.task} {item.number}"
            by_diagnosis[item.diagnosis][entrant, unit, repeat].append(result)

    def index() -> list[Case]:
        return [
            Case(e.name, name, unit, repeat, f"{about.title}, {unit}", flags, [about.chapter])
            for name, units in by_diagnosis.items()
            for about in [benchmark.diagnoses[name]]
            for (e, unit, repeat), pair in units.items()
            for flags in [_flags(e, pair)]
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
        index=index,
        chunks={
            "answers": lambda name: _answers(by_diagnosis[name]),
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
            str(stay): [_rounded(patient.get(column.name)) for column in shown]
            for stay, patient in values.items()
        },
    }


def _rounded(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _flags(entrant: Entrant[Scores], results: Sequence[ItemResult]) -> list[str]:
    wrong = [result for result in results if not result.correct]
    flags = {
        WRONG: bool(wrong),
        wrong_in(results[0].item.task): bool(wrong),
        MISSED: any(result.item.label for result in wrong),
        FALSE_ALARM: any(not result.item.label for result in wrong),
        FAILED: any(result.prediction.verdict is None for result in wrong),
    }
    if entrant.model and (judged := entrant.scores.attributions):
        flags |= {judged.mode(result.prediction).replace("_", " "): True for result in wrong}
    return [flag for flag, raised in flags.items() if raised]


def _answers(units: _Units) -> Json:
    return {
        "answers": [
            {"who": e.name, "item": unit, "repeat": repeat, "patients": [_said(e, r) for r in pair]}
            for (e, unit, repeat), pair in units.items()
        ]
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
