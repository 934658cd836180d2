"""Where each score comes from: the runs, what they cost, and whether they can be compared."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.metadata import version

from icubench.core.result import Cell
from icubench.core.stats import FEW_CLUSTERS, RESAMPLES
from icubench.report.blocks import Grid, counted, listed
from icubench.report.entrants import Entrant, ReportedScores, Scored
from icubench.runs.folder import Run

_SAME_WHATEVER_THEIR_VALUE = {"model", "systems", "own_code", "window_set", "stays", "retriever"}


def run_grid(entrants: Sequence[Entrant[ReportedScores]]) -> Grid:
    rows: list[list[Cell]] = []
    for entrant in entrants:
        if usage := entrant.usage:
            failures = _failures(entrant)
            costs = [used.cost for used in usage if used.cost is not None]
            rows.append(
                [
                    *(entrant.name, entrant.model, entrant.run.repeats),
                    sum(used.calls for used in usage),
                    ", ".join(f"{n:,} {kind}" for kind, n in failures.most_common()) or "none",
                    sum(used.input_tokens for used in usage),
                    sum(used.output_tokens for used in usage),
                    sum(costs) if costs else None,
                ]
            )
    columns = ["System", "Model", "Repeats", "Calls", "Failures", "Input tokens", "Output tokens"]
    caption = "All of a system's calls count, and a cached reply counts at its full price."
    return Grid("Calls, failures and cost", [*columns, "US dollars"], rows, caption)


def _failures(entrant: Entrant[ReportedScores]) -> Counter[str]:
    outcomes = sum((Counter(used.outcomes) for used in entrant.usage), Counter[str]())
    del outcomes["ok"]
    return outcomes


def cautions(
    runs: Sequence[Scored[ReportedScores]],
    entrants: Sequence[Entrant[ReportedScores]],
    cluster: str,
) -> Iterator[str]:
    """Warnings for a leaderboard."""
    widest = {e.name: max(e.measures, key=lambda measure: len(measure.items)) for e in entrants}
    if (clusters := min(len(set(measure.clusters)) for measure in widest.values())) < FEW_CLUSTERS:
        outcome = "intervals and tests are a rough guide" if clusters > 1 else "nothing is tested"
        yield f"With only {counted(clusters, cluster)} to resample, {outcome}."
    failed = {entrant.name: _failures(entrant).total() for entrant in entrants}
    if counts := [f"{name} {count:,}" for name, count in failed.items() if count]:
        yield f"Some calls gave no usable answer ({', '.join(counts)}); see Runs for the kinds."
    if len({frozenset(measure.items) for measure in widest.values()}) > 1:
        sizes = ", ".join(f"{name}: {len(measure.items):,}" for name, measure in widest.items())
        yield (
            f"These scores are not directly comparable, as they cover different items ({sizes}). "
            "The paired tests use shared items only."
        )
    settings = [scored.run.manifest.settings for scored in runs if scored.run.model]
    names = {name for chosen in settings for name in chosen} - _SAME_WHATEVER_THEIR_VALUE
    if differing := [
        n for n in sorted(names) if len({repr(chosen.get(n)) for chosen in settings}) > 1
    ]:
        yield f"The runs differ in more than model and system: {listed(differing)}."


def models(runs: Sequence[Scored[ReportedScores]]) -> dict[str, str]:
    """The fact "Model" if all runs share a model; otherwise the rows name theirs."""
    names = {scored.run.model for scored in runs if scored.run.model}
    return {"Model": names.pop()} if len(names) == 1 else {}


def changed_settings(
    runs: Sequence[Scored[ReportedScores]], defaults: Mapping[str, object]
) -> dict[str, str]:
    """A fact on what the runs changed from the defaults, if they changed anything."""
    changes = [
        (scored.run.folder.resolve().name, _changes(scored.run, defaults)) for scored in runs
    ]
    if len({what for _, what in changes}) == 1:
        text = changes[0][1]
    else:
        text = "; ".join(f"{what} (run {run})" for run, what in changes if what)
    return {"Changed from the defaults": text} if text else {}


def _changes(run: Run, defaults: Mapping[str, object]) -> str:
    changed = [
        f"{name}={value}"
        for name, value in run.settings.items()
        if name in defaults and value != defaults[name]
    ]
    if run.settings.get("prompts"):
        changed.append("prompt templates")
    if run.is_outdated:
        lacking = [name for name in defaults if name not in run.settings]
        without = f" (before the setting {listed(lacking)})" if lacking else ""
        changed.append(
            f"the systems and prompts of icubench {run.manifest.icubench_version}{without}"
        )
    return ", ".join(changed)


def notes_of(runs: Sequence[Scored[ReportedScores]], but_for: Collection[str] = ()) -> list[str]:
    """Every run's notes. One that does not hold for all says which run it is about."""
    counts = Counter(note for scored in runs for note in set(scored.scores.notes))
    notes = (
        note if counts[note] == len(runs) else f"Run {scored.run.folder.resolve().name}: {note}"
        for scored in runs
        for note in (*scored.scores.notes, *_rewordings(scored))
        if note not in but_for
    )
    return list(dict.fromkeys(notes))


def _rewordings(scored: Scored[ReportedScores]) -> list[str]:
    return [f"The server refused a setting: {what}." for what in scored.run.summary.rewordings]


def model_methods(
    runs: Sequence[Scored[ReportedScores]], cluster: str, defaults: Mapping[str, object]
) -> str:
    """The sentences of a methods paragraph that hold for any benchmark."""
    described = dict.fromkeys(_model(scored.run) for scored in runs if scored.run.model)
    asked = f"We asked {listed(list(described))}. " if described else ""
    asked += "".join(f"{name}: {what}. " for name, what in changed_settings(runs, defaults).items())
    return (
        f"{asked}Intervals are 95% "
        f"expanded-percentile bootstrap intervals from {RESAMPLES:,} resamples of {cluster}. "
        "Skill was tested against 0, and between systems on shared items, by t-tests on the "
        "bootstrap's standard error, with Holm's correction. Scores were computed with icubench "
        f"{version('icubench')} (scoring version {runs[0].scores.scoring_version})."
    )


def _model(run: Run) -> str:
    settings, summary = run.manifest.settings, run.summary
    shown = ("temperature", "max_tokens", "reasoning", "repeats")
    given = [f"{n.replace('_', ' ')} {settings[n]}" for n in shown if settings.get(n) is not None]
    if summary.public_author:
        given.insert(0, f"answered by {summary.public_author}")
    if days := sorted({at[:10] for at in (summary.first_reply_at, summary.last_reply_at) if at}):
        given.append(f"asked {' to '.join(days)}")
    return f"{run.model} ({', '.join(given)})"
