"""The `icubench realicu` commands that make a benchmark, its labels and its probes."""

from dataclasses import replace
from typing import Unpack

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.realicu.names import ProbeKind
from icubench.records.events import Clock
from icubench.records.splits import Split
from icubench.runs.options import ModelOptions, run_options


@command
def realicu_build(
    store: StrPath,
    /,
    *,
    out: StrPath,
    size: int | None = None,
    stays: Names | None = None,
    split: Split | None = None,
    clock: Clock = "available",
    routine: bool = False,
    seed: int = 0,
) -> Result:
    """Choose ICU stays and cut them into the 30-minute windows of RealICU.

    Args:
        store: The folder made by `icubench ingest`.
        out: The folder for the benchmark.
        size: How many stays to draw, balanced by outcome and length. By default the paper's 94.
        stays: Use exactly these stays, in place of a drawn cohort.
        split: The patients to draw from: test (the default), or dev for tuning prompts.
        clock: Show an event once it could be known (available), or as it happened (charted).
        routine: Keep routine charting (alarm limits, restraints, care plans), as the paper does.
        seed: Seed of the draw.
    """
    from icubench.realicu.dataset.build import PAPER_SIZE, build_benchmark
    from icubench.realicu.dataset.cohort import Stratum
    from icubench.records.store import open_store

    names = () if stays is None else as_names(stays)
    if stays is not None and (not names or size is not None or split is not None or seed):
        raise InputError(
            "Give --stays one or more stays, and leave out --size, --split and --seed."
        )
    if size is not None and size < 1:
        raise InputError(f"--size is {size}. Ask for at least one stay.")
    manifest = build_benchmark(
        open_store(as_path(store)),
        as_path(out),
        size=size or PAPER_SIZE,
        stays=names,
        split=split or "test",
        clock=clock,
        routine=routine,
        seed=seed,
    )
    details = dict(manifest.details)
    notes = list(details.pop("notes"))
    details.pop("origins", None)
    if details["cut_early"]:
        notes.append(
            f"In {details['cut_early']:,} of the stays the windows end early, before an event "
            "that would give the outcome away, such as comfort care."
        )
    if details["passed_over"]:
        notes.append(
            f"Passed over {details['passed_over']} of the stays drawn, in which an "
            "outcome-revealing event left under 4 hours of windows."
        )
    if details["empty_when_masked"]:
        empty, masked = (
            details[key] / details["predicted_windows"]
            for key in ("empty_windows", "empty_when_masked")
        )
        notes.append(
            f"{empty:.0%} of the windows to predict hold no event, and {masked:.0%} none once "
            "their actions are hidden. They are scored, though `local` has nothing to go on in "
            "them, unlike `bedside`."
        )
    strata = [(str(Stratum(s["died"], s["long"])), s["stays"]) for s in details["strata"]]
    return Result(
        data={"benchmark": str(as_path(out)), "clock": clock, **details},
        text=(
            f"{as_path(out)} holds {details['stays']:,} stays with {details['windows']:,} windows "
            f"({details['predicted_windows']:,} to predict) on the {clock} clock.\n"
            f"Next: icubench realicu label {out} --by rules, then icubench run {out} --out RUN"
        ),
        tables=[Table("Cohort", ["stratum", "stays"], strata)],
        notes=[*notes, *manifest.access.notices],
    )


@command
def realicu_sample(
    benchmark: StrPath,
    /,
    *,
    name: str,
    windows: int | None = None,
    per_stay: int | None = None,
    donors_for: str | None = None,
    seed: int = 0,
) -> Result:
    """Choose windows as for RealICU-Gold: 80% where at least half the events are actions.

    Args:
        benchmark: A RealICU benchmark.
        name: Name of the new window set, for --windows in label, run and review.
        windows: How many windows in all: a count, not a set. Without it, every stay is sampled.
        per_stay: Most windows from one stay. Without it 10, or more if --windows needs more.
        donors_for: A window or label set. The new set is that one with two more patients at each
            hour that only one has, so that a run on it can be scored for skill.
        seed: Seed of the draw.
    """
    from icubench.core.stats import FEW_CLUSTERS
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.labelling.sampling import DENSE_SHARE, add_donors, sample_windows
    from icubench.report.blocks import counted

    opened = open_benchmark(as_path(benchmark))
    place = {"name": name, "window_set": str(opened.folder / name)}
    if donors_for:
        if windows is not None or per_stay is not None:
            raise InputError("--donors-for adds to a set. Drop --windows and --per-stay.")
        found = add_donors(opened, name, donors_for, seed).details
        text = (
            f"Window set '{name}': '{donors_for}' and {found['donors']} windows that lend their "
            f"answers. Run with --windows {name}. The added windows need no labels."
        )
        return Result({**place, **found}, text, notes=opened.access.notices)
    found = sample_windows(opened, name, total=windows, per_stay=per_stay, seed=seed).details
    count, patients, share = found["windows"], found["patients"], found["dense"] / found["windows"]
    notes = list(opened.access.notices)
    if count < found["wanted"]:
        notes.append(f"The stays gave {count} windows of the {found['wanted']} wanted.")
    if abs(found["dense"] - DENSE_SHARE * count) > max(1, 0.02 * count):
        notes.append(
            f"{share:.0%} of the windows are dense in actions, not {DENSE_SHARE:.0%}: "
            "some stays have too few windows of one sort."
        )
    if patients < FEW_CLUSTERS:
        notes.append(
            f"With {counted(patients, 'patients')}, intervals are only a rough guide. "
            f"Aim for {FEW_CLUSTERS}: lower --per-stay, raise --windows or build more stays."
        )
    size = f"{counted(count, 'windows')} of {counted(patients, 'patients')}"
    text = f"Window set '{name}': {size}, {share:.0%} action-dense."
    return Result({**place, **found}, text, notes=notes)


@command
def realicu_label(
    benchmark: StrPath,
    /,
    *,
    by: str,
    name: str | None = None,
    windows: str | None = None,
    prompts: StrPath | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Label windows in hindsight, by rules, from the chart, or by a model (the Oracle).

    Args:
        benchmark: A RealICU benchmark.
        by: The word rules, the word charted (the lists that eICU's staff kept), or a model such as
            openai/NAME.
        name: Name of the new label set. Without it, rules, charted or oracle.
        windows: A window set or label set to label. Without it, every fourth window, or for
            charted those in which a list was saved.
        prompts: A folder of templates that replace the Oracle's of the same name.
    """
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.labelling.charted import CAVEAT, label_by_chart
    from icubench.realicu.labelling.oracle_run import OracleChoice, label_by_oracle
    from icubench.realicu.labelling.rule_labels import label_by_rules, notes_on
    from icubench.realicu.labelling.sampling import windows_to_label
    from icubench.realicu.labelling.summary import describe_labels

    options = run_options(model_options)
    opened = open_benchmark(as_path(benchmark))
    flag = "--prompts" if prompts else options.first_flag_given
    if by.lower() == "charted":
        if flag:
            raise InputError(f"Charted labels need no model and cost nothing. Leave out {flag}.")
        chosen = windows_to_label(opened, windows) if windows else None
        labels = label_by_chart(opened, name or "charted", chosen)
        return describe_labels(opened, labels, Result({}, notes=[CAVEAT]))
    if by.lower() == "rules":
        if flag:
            raise InputError(f"Rules call no model and cost nothing. Leave out {flag}.")
        labels = label_by_rules(opened, name or "rules", windows_to_label(opened, windows))
        return describe_labels(opened, labels, Result({}, notes=[*notes_on(labels)]))

    if "/" not in by:
        raise InputError(
            f"--by is '{by}'. Give the word rules, or a model such as openai/NAME. For eICU, "
            "there is also the word charted."
        )
    choice = OracleChoice(
        name=name or "oracle",
        windows=windows,
        prompts=str(as_path(prompts).resolve()) if prompts else None,
        context_tokens=options.context_tokens,
        max_tokens=options.max_tokens,
    )
    by_model, summary = label_by_oracle(opened, choice, by, options)
    calls = summary.as_result()
    if by_model is None:
        return replace(calls, data={**calls.data, "name": choice.name})
    return describe_labels(opened, by_model, calls)


@command
def realicu_amend(benchmark: StrPath, /, *, labels: str, reason: str) -> Result:
    """Accept labels that you have edited. Every score and report then says so.

    Args:
        benchmark: A RealICU benchmark.
        labels: The label set whose files you have changed, added or deleted.
        reason: What was changed and why, in a few words. It is shown beside the scores.
    """
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.dataset.label_sets import amend_label_set

    amended, changed = amend_label_set(open_benchmark(as_path(benchmark)), labels, reason)
    found = f"Files changed: {len(changed):,}." if changed else "No file has changed."
    return Result(
        {"name": amended.name, "changed": changed, "edits": list(amended.maker.edits)},
        f"{found} The labels '{amended.name}' are {amended.maker.description}.",
    )


@command
def realicu_probe(
    benchmark: StrPath,
    /,
    *,
    kind: ProbeKind,
    out: StrPath,
    size: int | None = None,
    seed: int = 0,
) -> Result:
    """Make a benchmark of edited cases, which any system runs on and which needs no labels.

    Args:
        benchmark: The RealICU benchmark whose stays are edited.
        kind: contraindication adds one decisive fact; anchoring, a problem that then resolves.
        out: Folder for the probe.
        size: Most stays to edit. Without it, all that suit the probe.
        seed: Seed for the choice of stays, windows and edits.
    """
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.probes.build import build_probe
    from icubench.realicu.probes.cases import EDITED_NOTICE

    source, folder = open_benchmark(as_path(benchmark)), as_path(out)
    found = build_probe(source, kind, folder, size=size, seed=seed).details
    cases, by_topic = len(found["cases"]), found["by_topic"]
    return Result(
        {"benchmark": str(folder), "kind": kind, "cases": cases}
        | {"windows": found["windows"], "by_topic": by_topic},
        f"{folder}: {cases} cases, {found['windows']} windows to predict. "
        f"Next: icubench run {folder} --out RUN",
        [Table("Cases", ("edit", "cases"), list(by_topic.items()))],
        [EDITED_NOTICE, *source.access.notices],
    )
