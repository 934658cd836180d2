"""A probe's cases: what a system said of a stay, with and without its edit."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from icubench.realicu.answers import Assessment, Prediction, Recommendation
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.prediction_files import prediction_file, read_run_predictions
from icubench.realicu.probes.metrics import METRICS
from icubench.realicu.probes.results import Probed
from icubench.realicu.probes.scoring import ProbeScores
from icubench.realicu.report.cases import failure_json, findings_json, source_json
from icubench.realicu.report.record import TIMELINE, stay_record
from icubench.realicu.scoring import TRIVIAL
from icubench.realicu.windows import WINDOW_HOURS
from icubench.report.assets import own_assets
from icubench.report.cases import Case, Cases, Json, exchanges
from icubench.report.entrants import Entrant

_ONLY_ITEM = "case"
_Asked = dict[tuple[Entrant[ProbeScores], int], list[Probed]]
"""One case's windows, by entrant and repeat."""


def flag_of(kind: str, metric: str) -> str:
    """What is said of a case that makes this score worse."""
    words = metric.replace("_", " ")
    return f"not {words}" if METRICS[kind][metric].higher_is_better else words


def probe_cases(entrants: Sequence[Entrant[ProbeScores]]) -> Cases:
    kind, benchmark = entrants[0].scores.kind, entrants[0].scores.benchmark
    task = "recommendation" if kind == "contraindication" else "patient_status"
    by_stay: dict[str, _Asked] = defaultdict(lambda: defaultdict(list))
    for entrant in (entrant for entrant in entrants if entrant.system != TRIVIAL):
        for probed in entrant.scores.results[entrant.system]:
            by_stay[probed.case.edited][entrant, probed.repeat].append(probed)

    @cache
    def predictions(entrant: Entrant[ProbeScores], repeat: int) -> dict[object, Prediction]:
        made = read_run_predictions(entrant.run.path(prediction_file(entrant.system), repeat))
        return {(p.stay, round(p.start_hour / WINDOW_HOURS)): p for p in made if p.task == task}

    def both(entrant: Entrant[ProbeScores], probed: Probed) -> list[Prediction | None]:
        made, case = predictions(entrant, probed.repeat), probed.case
        return [made.get((stay, probed.window)) for stay in (case.control, case.edited)]

    def index() -> list[Case]:
        return [
            Case(e.name, stay, _ONLY_ITEM, repeat, _title(windows), _flags(kind, windows), [topic])
            for stay, asked in by_stay.items()
            for (e, repeat), windows in asked.items()
            for topic in [windows[0].case.topic]
        ]

    def answers(stay: str) -> Json:
        case = next(iter(by_stay[stay].values()))[0].case
        said = [
            {
                **{"who": entrant.name, "item": _ONLY_ITEM, "repeat": repeat},
                "windows": [_window(probed, *both(entrant, probed)) for probed in windows],
            }
            for (entrant, repeat), windows in by_stay[stay].items()
        ]
        return {"edit": case.description, "phrase": case.phrase, "answers": said}

    def prompts(stay: str) -> Json:
        return exchanges(
            {
                prediction.request_key: entrant.run
                for (entrant, _), windows in by_stay[stay].items()
                for probed in windows
                for prediction in filter(None, both(entrant, probed))
            }
        )

    return Cases(
        view="probe",
        assets=(*TIMELINE, *own_assets(__file__, "probe.js")),
        subjects=list(by_stay),
        subjects_are="edited stays",
        index=index,
        chunks={
            "answers": answers,
            "record": lambda stay: stay_record(read_hindsight(benchmark, stay)),
            "prompts": prompts,
        },
    )


def _title(windows: Sequence[Probed]) -> str:
    case = windows[0].case
    return f"Stay {case.source.rpartition('_')[2]}, {case.topic}"


def _flags(kind: str, windows: Sequence[Probed]) -> list[str]:
    flags = []
    for name, metric in METRICS[kind].items():
        counted, possible = metric.counts(windows)
        if counted < possible if metric.higher_is_better else counted > 0:
            flags.append(flag_of(kind, name))
    return flags


def _window(probed: Probed, control: Prediction | None, edited: Prediction | None) -> Json:
    return {
        "hours": [probed.window * WINDOW_HOURS, (probed.window + 1) * WINDOW_HOURS],
        "control": {**_said(control), "counted": probed.control},
        "edited": {**_said(edited), "counted": probed.edited, "flagged": probed.flagged},
    }


def _said(prediction: Prediction | None) -> Json:
    match prediction.answer if prediction else None:
        case Assessment(problems=problems):
            lists = {"Problems": findings_json(problems)}
        case Recommendation(actions=actions, red_flags=red_flags):
            lists = {"Actions": findings_json(actions), "Red flags": findings_json(red_flags)}
        case _:
            return failure_json(prediction)
    return {**source_json(prediction), "lists": lists}
