"""What a shared file says of a run on RealICU or on a probe."""

from collections.abc import Iterator

from icubench.core.files import digest
from icubench.realicu.dataset.fingerprints import content_fingerprint, label_fingerprint
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_sets import LabelSet, Maker
from icubench.realicu.grading.run import grade_run
from icubench.realicu.matching.interface import Matcher, matcher_settings
from icubench.realicu.probes.cases import EDITED_NOTICE
from icubench.realicu.probes.scoring import ProbeScores
from icubench.realicu.scoring import TRIVIAL, Scores
from icubench.realicu.scoring.notes import JUDGE_NOTE, is_judge
from icubench.realicu.systems.settings import DEFAULT_SETTINGS
from icubench.report.entrants import Scored
from icubench.report.shared.facts import Facts, Value, encoder_name, model_name
from icubench.runs.folder import Run

_TEMPLATES = "icubench.realicu"
_LABELLED_WITH = ("rules", "prompts", "prompt_version")  # in a label set's manifest
_HARMS = {("recommendation", "any_harm"): "any harm"}
_GRADED_HARMS = {("harm", "severe"): "severe harm, as graded"}


def realicu_facts(scored: Scored[Scores]) -> Facts:
    run, scores, graded = scored.run, scored.scores, grade_run(scored.run)
    labels = label_fingerprint(scores.labels)
    return Facts(
        title="RealICU",
        content=content_fingerprint(scores.benchmark),
        origins=scores.benchmark.origins,
        labels=labels,
        is_whole=len(scores.results[TRIVIAL]) == len(scores.labels.windows),
        method={
            **_labelling(scores.labels, labels),
            "protocol": scores.protocol.name,
            "top_k": scores.protocol.top_k,
            **_matching(scores.matcher),
            "windows": "a chosen set" if run.settings["windows"] else "every fourth",
            **_asking(run, scores.benchmark),
        },
        extent={"scored_windows": len(scores.results[TRIVIAL]), **_narrowing(run)},
        cautions=list(_cautions(scored)),
        harms=_HARMS,
        template_package=_TEMPLATES,
        grader=model_name(graded.grader) if graded else None,
        grades=graded.measures if graded else {},
        graded_harms=_GRADED_HARMS,
    )


def probe_facts(scored: Scored[ProbeScores]) -> Facts:
    run, scores = scored.run, scored.scores
    cases = {probed.case.edited for probed in scores.results[TRIVIAL]}
    return Facts(
        title=f"{scores.kind.capitalize()} probe",
        content=content_fingerprint(scores.benchmark),
        origins=scores.benchmark.origins,
        method={**_matching(scores.matcher), **_asking(run, scores.benchmark)},
        extent={"scored_cases": len(cases), **_narrowing(run)},
        cautions=[EDITED_NOTICE],
        template_package=_TEMPLATES,
    )


def _labelling(labels: LabelSet, fingerprint: str) -> dict[str, Value]:
    """Neither the set's name, nor a reviewer's, nor the reason for an edit."""
    settings = labels.manifest.settings if labels.manifest else {}
    # Two sets of unstated origin are of one kind only if they are the same set.
    unstated = fingerprint if labels.maker.kind == "unknown" else None
    made_with = [unstated, *(settings.get(name) for name in _LABELLED_WITH)]
    return {
        "labels": _without_names(labels.maker).description,
        "labels_edited": labels.maker.edited,
        "labelling_rules": digest(made_with)[:12] if any(made_with) else None,
    }


def _without_names(maker: Maker) -> Maker:
    return Maker(
        kind=maker.kind,
        name=model_name(maker.name) if maker.kind == "model" else "",
        prefilled_from=model_name(maker.prefilled_from),
        parts=tuple(sorted(map(_without_names, maker.parts), key=lambda part: part.description)),
    )


def _matching(matcher: Matcher) -> dict[str, Value]:
    if judge := matcher_settings(matcher)["judge"]:
        return {"matcher": f"the judge {model_name(str(judge))}", "threshold": None}
    return {"matcher": encoder_name(matcher.choice), "threshold": matcher.threshold}


def _asking(run: Run, benchmark: RealIcuDataset) -> dict[str, Value]:
    """Each of these is a number, a fixed word or, for the experience bank, a fingerprint."""
    recorded = ("until", "context_tokens", *DEFAULT_SETTINGS)
    return {
        "clock": benchmark.clock,
        "routine": bool(benchmark.manifest and benchmark.manifest.settings.get("routine")),
        **{name: run.settings[name] for name in recorded if name in run.settings},
    }


def _narrowing(run: Run) -> dict[str, Value]:
    return {"limit": run.settings["limit"], "chosen_stays": bool(run.settings["stays"])}


def _cautions(scored: Scored[Scores]) -> Iterator[str]:
    maker = scored.scores.labels.maker
    if is_judge(scored.scores.matcher):
        yield JUDGE_NOTE
    if maker.kind == "test":
        yield "These are test labels, not clinicians' work."
    if maker.kind == "charted":
        yield "The labels are the staff's own lists, and their actions are recorded care."
    if maker.rule_derived:
        yield "Rule-derived labels are not clinical judgement, and their actions are recorded care."
        if "rules" in scored.run.systems:
            yield "'rules' shares its criteria with rule-derived labels, which inflates its scores."
    if scored.run.model in maker.models:
        yield "The model had a hand in the labels that it is scored on, which may favour it."
