"""Saving a review as a label set, and measuring the automatic labellers against it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

from icubench.core.errors import InputError
from icubench.core.estimates import estimate_text
from icubench.core.files import digest
from icubench.core.result import Cell, Result, Table
from icubench.core.stats import estimate
from icubench.realicu.agreement.measures import agreement_measures
from icubench.realicu.agreement.overlap import Labels
from icubench.realicu.agreement.summary import TITLES, compare_sets
from icubench.realicu.answers import WindowLabel
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import StayLabels, label_file_text
from icubench.realicu.dataset.label_sets import (
    LabelSet,
    Maker,
    label_set_names,
    open_label_set,
    set_folder,
    write_label_set,
)
from icubench.realicu.matching.choice import matcher_flags
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.review.comparison import Comparison
from icubench.report.cases import Json
from icubench.review.study import Export


def export_gold(
    benchmark: RealIcuDataset, compared: Comparison, choices: Export, prefilled_from: str
) -> Result:
    ruled = compared.adjudicated if choices.adjudicated else {}
    if not (labels := {**compared.consensus.labels, **ruled}):
        raise InputError("There is nothing to export until two reviewers agree on something.")
    parts = {
        choices.name + re.sub(r"[^\w.-]+", "-", f" {reviewer}"): reviewer_labels
        for reviewer, reviewer_labels in compared.sets.items()
        if choices.each_reviewer
    }
    if taken := [name for name in (choices.name, *parts) if set_folder(benchmark, name).exists()]:
        raise InputError(f"The name '{taken[0]}' is taken. Choose another: nothing is replaced.")

    part = Maker(kind="clinicians" if choices.clinicians else "test", prefilled_from=prefilled_from)
    whole = Maker(kind="consensus", parts=(part,) * len(compared.sets))
    matcher = compared.matcher
    how = {"adjudicated": len(ruled), "matcher": matcher.name, "threshold": matcher.threshold}
    gold = _write(
        benchmark, choices.name, whole, labels, {**how, "agreement": asdict(compared.table)}
    )
    for name, reviewer_labels in parts.items():
        _write(benchmark, name, part, reviewer_labels, {})

    unsettled = sum(
        bool(dispute.about) and not (dispute.settled and choices.adjudicated)
        for dispute in compared.disputes.values()
    )
    lapsed = (
        f" Adjudications not used, because a reviewer has since changed a label: "
        f"{len(compared.outdated):,}. Finish those again, and export under a new name."
        if choices.adjudicated and compared.outdated
        else ""
    )
    validation, left_out = _validation(benchmark, gold, matcher)
    same_matcher = shlex.join(chain.from_iterable(matcher_flags(matcher).items()))
    folder, name = shlex.quote(str(benchmark.folder)), shlex.quote(gold.name)
    return Result(
        data={
            "labels": gold.name,
            "windows": len(labels),
            # An earlier run is unlikely to have predicted these very windows.
            "commands": [
                f"icubench run {folder} --out RUN --windows {name} --system local --model SPEC",
                f"icubench score RUN --labels {name} {same_matcher}",
            ],
        },
        text=(
            f"Saved as '{gold.name}': {whole.description}. Windows: {len(labels):,}; adjudicated: "
            f"{len(ruled):,}; with disputed labels dropped: {unsettled:,}. Left out until two "
            f"reviewers have finished them: {compared.windows_left:,}.{lapsed}"
        ),
        tables=[validation],
        notes=left_out,
    )


def _write(
    benchmark: RealIcuDataset, name: str, maker: Maker, labels: Labels, details: Json
) -> LabelSet:
    by_stay: dict[str, list[WindowLabel]] = {}
    for span in sorted(labels):
        by_stay.setdefault(span.stay, []).append(labels[span])
    stays = [
        StayLabels(stay.name, stay.enter, stay.leave, tuple(by_stay[stay.name]))
        for stay in benchmark.stays
        if stay.name in by_stay
    ]
    settings = {"review": digest([label_file_text(stay, name) for stay in stays])}
    return write_label_set(benchmark, name, maker, stays, settings=settings, details=details)


def _validation(
    benchmark: RealIcuDataset, gold: LabelSet, matcher: Matcher
) -> tuple[Table, list[str]]:
    """The second column of the paper's Table 1, and why any labeller is missing from it."""
    rows: list[list[Cell]] = []
    notes = []
    for labels in _automatic_sets(benchmark, gold):
        if pairs := compare_sets([labels, gold], matcher).independent:
            f1 = {m.task: estimate(m) for m in agreement_measures(pairs) if m.metric == "f1"}
            who = f"{labels.name}, {labels.maker.description}"
            rows.append([who, *(estimate_text(f1[task]) for task in TITLES), len(pairs[0].windows)])
        else:
            notes.append(f"'{labels.name}' gets no F1, as its model pre-filled these labels.")
    if not rows and not notes:
        notes.append("The Oracle has labelled none of these windows, so it has no F1 yet.")
    return Table(f"F1 against '{gold.name}'", ("Labels", *TITLES.values(), "Windows"), rows), notes


def _automatic_sets(benchmark: RealIcuDataset, gold: LabelSet) -> Iterator[LabelSet]:
    for name in label_set_names(benchmark):
        try:
            labels = open_label_set(benchmark, name)
            if labels.maker.kind in ("model", "rules") and labels.windows.keys() & gold.windows:
                yield labels
        except InputError:  # a set that is damaged or belongs elsewhere must not spoil the export
            continue
