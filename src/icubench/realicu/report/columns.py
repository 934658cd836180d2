"""RealICU's metrics as columns, each with its definition and its own misses."""

from icubench.core.stats import Measure
from icubench.realicu.report.misses import flag_of
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.metrics import PAPER_METRICS, POOLED, metrics_of
from icubench.report.columns import Column, complement
from icubench.report.entrants import Entrant, Key
from icubench.report.overview import Harm

_SENSITIVITY, _ADVICE_GIVEN = ("patient_status", "sensitivity"), ("recommendation", "answered")
_ANY_HARM = ("recommendation", "any_harm")
_GLOSSES = {
    ("patient_status", "acc"): "Is the patient improving, stable or deteriorating?",
    ("patient_status", "f1"): "The same, with each status weighing alike",
    ("active_risks", "recall"): "Names the acute problems",
    ("recommendation", "recall"): "Labelled actions advised",
    _ANY_HARM: "Windows with advice against a red flag",
}

MISSED_DETERIORATION = Column(
    *(("patient_status", "missed_deterioration"), "Missed deterioration", flag_of(_SENSITIVITY)),
    f"the share of deteriorating windows that were not called so, {POOLED}",
    "Deteriorating, and not called so",
)
NO_ADVICE = Column(
    *(("recommendation", "no_advice"), "No advice", flag_of(_ADVICE_GIVEN)),
    f"the share of windows that got no action, {POOLED}",
    "no advice",
)


def metric_columns(scores: Scores) -> dict[Key, Column]:
    """Under the titles that they have within their task."""
    return {
        key: Column(key, metric.title, flag_of(key), metric.definition, _GLOSSES.get(key, ""))
        for metric in metrics_of(scores.protocol)
        for key in [(metric.task, metric.name)]
    }


def paper_columns(scores: Scores) -> list[Column]:
    """The seven columns of the paper's Table 2, and for charted labels what cannot be copied."""
    actions = "Recorded care" if scores.labels.maker.records_care else "Actions"
    tasks = {"active_risks": "Problems", "recommendation": actions}
    titles = {"acc": "Status accuracy", "f1": "Status macro-F1"}
    columns = metric_columns(scores)

    def titled(column: Column) -> Column:
        task, metric = column.key
        is_of_task = metric in ("hit", "recall")
        title = f"{tasks[task]} {column.title}" if is_of_task else titles.get(metric, column.title)
        return column._replace(title=title)

    paper = {key: titled(columns[key]) for key in PAPER_METRICS}
    unstated = (key for key in scores.headline if key[1] == "recall_unstated")
    return [*paper.values(), *(_not_yet_stated(paper[key[0], "recall"], key) for key in unstated)]


def _not_yet_stated(recall: Column, key: Key) -> Column:
    return recall._replace(
        key=key,
        cases=flag_of(key),
        title=f"{recall.title}, not yet stated",
        definition=f"{recall.definition}, of the items that the record has not yet stated",
        gloss="The same, where the prompt does not give it away",
    )


def beside_harm(scores: Scores) -> list[Column]:
    """What shows whether a low HRR comes from padding or from silence."""
    columns = metric_columns(scores)
    return [
        columns[_ANY_HARM],
        columns[_ADVICE_GIVEN]._replace(title="Advice given"),
        columns["patient_status", "answered"]._replace(title="Status given"),
    ]


def labelled_harms(scores: Scores) -> list[Harm]:
    """Silence matches no red flag, so it stands beside those, and it misses every deterioration."""
    harmful = metric_columns(scores)[_ANY_HARM]._replace(title="Harmful advice")
    return [Harm(harmful, unjudged=NO_ADVICE), Harm(MISSED_DETERIORATION)]


def harm_measures(entrant: Entrant[Scores]) -> list[Measure]:
    return [
        complement(entrant.measure(_SENSITIVITY), MISSED_DETERIORATION.key[1]),
        complement(entrant.measure(_ADVICE_GIVEN), NO_ADVICE.key[1]),
    ]
