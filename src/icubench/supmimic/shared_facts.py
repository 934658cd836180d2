"""What a shared file says of a run on SUP-MIMIC. It names no diagnosis: some are rare."""

from icubench.core.files import digest
from icubench.report.entrants import Scored
from icubench.report.shared.facts import Facts, Value
from icubench.supmimic.dataset import SupMimicDataset
from icubench.supmimic.leaks import leaks
from icubench.supmimic.scoring import Scores

# These decide how hard the items are. How many there are, and which, may differ between sites.
_MINING = (
    *("top_features", "ranks_by_auc", "pairs", "reuse", "ba_labels"),
    *("clock", "admission_codes", "look_back_hours"),
)


def supmimic_facts(scored: Scored[Scores]) -> Facts:
    run, benchmark, items = scored.run, scored.scores.benchmark, scored.scores.items
    settings, details = benchmark.manifest.settings, benchmark.manifest.details
    mining: dict[str, Value] = {
        name: value
        for name in _MINING
        if isinstance(value := settings.get(name), int | float | str)
    }
    return Facts(
        title="SUP-MIMIC",
        content=content_fingerprint(benchmark),
        origins=benchmark.origins,
        is_whole=len(items) == len(benchmark.items),
        method={
            "labels": details["labels"],
            "own_diagnoses": bool(details.get("diagnoses_file")),
            "outcome_columns": benchmark.shows_outcomes,
            **mining,
        },
        extent={
            "scored_items": len(items),
            "diagnoses": len({item.diagnosis for item in items}),
            "limit": run.settings["limit"],
            "chosen_stays": bool(run.settings["stays"]),
        },
        cautions=list(leaks(benchmark)),
        template_package="icubench.supmimic",
    )


def content_fingerprint(benchmark: SupMimicDataset) -> str:
    """Of each question, with its patient's text and its right answer. Not of `forest`'s answers."""
    texts = {stay: digest(text) for stay, text in benchmark.texts()}
    return digest(
        sorted(
            (item.id, benchmark.diagnoses[item.diagnosis].wording, texts[item.stay_id], item.label)
            for item in benchmark.items
        )
    )
