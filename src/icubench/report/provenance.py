"""Where each score comes from: the runs, what they cost, and whether they can be compared."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.metadata import version

from icubench.core.result import Cell
from icubench.core.stats import FEW_CLUSTERS, RESAMPLES
from icubench.report.blocks import Grid, counted, listed
from icubench.report.entrants import Entrant, ReportedScores, Scored
from icubench.report.overview import percent
from icubench.runs.folder import Run
from icubench.runs.job import OWN_CODE

_SAME_WHATEVER_THEIR_VALUE = {"model", "systems", OWN_CODE, "window_set", "stays", "retriever"}


def run_grid(entrants: Sequence[Entrant[ReportedScores]]) -> Grid:
    rows: list[list[Cell]] = []
    for entrant in entrants:
        if usage := entrant.usage:
            failures = _failures(entrant)
            costs = [used.cost for used in usage if used.cost is not None]
            calls, seconds = sum(u.calls for u in usage), sum(u.seconds for u in usage)
            rows.append(
                [
                    *(entrant.name, entrant.run.summary.public_author or "not stated"),
                    *(entrant.run.repeats, calls),
                    ", ".join(f"{n:,} {kind}" for kind, n in failures.most_common()) or "none",
                    sum(used.input_tokens for used in usage),
                    sum(used.output_tokens for used in usage),
                    sum(used.reasoning_tokens for used in usage),
                    seconds / calls if seconds else None,
                    sum(costs) if costs else None,
                ]
            )
    columns = [
        *("System", "Answered by", "Repeats", "Calls", "Failures", "Input tokens", "Output tokens"),
        *("Of them, reasoning", "Seconds a call", "US dollars"),
    ]
    caption = (
        "All of a system's calls count, and a cached reply counts at its full price. 'Answered by' "
        "is the model as its server named it."
    )
    return Grid("Calls, failures and cost", columns, rows, caption)


def _failures(entrant: Entrant[ReportedScores]) -> Counter[str]:
    outcomes = sum((Counter(used.outcomes) for used in entrant.usage), Counter[str]())
    del outcomes["ok"]
    return outcomes


def failed_share(entrant: Entrant[ReportedScores]) -> float:
    """Of its requests to the model."""
    asked = sum(sum(used.outcomes.values()) for used in entrant.usage)
    return _failures(entrant).total() / max(1, asked)


def cautions(
    runs: Sequence[Scored[ReportedScores]],
    entrants: Sequence[Entrant[ReportedScores]],
    cluster: str,
) -> Iterator[str]:
    """Warnings for a leaderboard, the gravest first."""
    widest = {e.name: max(e.measures, key=lambda measure: len(measure.items)) for e in entrants}
    if len(asked := {frozenset(measure.items) for measure in widest.values()}) > 1:
        yield (
            "These scores are not directly comparable, as the systems were asked different items "
            f"(from {min(map(len, asked)):,} to {max(map(len, asked)):,}). The tests between them "
            "use shared items only."
        )
    if (clusters := min(len(set(measure.clusters)) for measure in widest.values())) < FEW_CLUSTERS:
        outcome = "intervals and tests are a rough guide" if clusters > 1 else "nothing is tested"
        yield f"With only {counted(clusters, cluster)} to resample, {outcome}."
    if failed := {e: share for e in entrants if (share := failed_share(e))}:
        worst = max(failed, key=failed.__getitem__)
        whose = f"{counted(len(failed), 'systems')}, at worst " if len(failed) > 1 else ""
        yield (
            "Some requests got no usable answer, which counts as a wrong one: for "
            f"{whose}{percent(failed[worst])} of those of {worst.name}."
        )
    settings = [scored.run.manifest.settings for scored in runs if scored.run.model]
    names = {name for chosen in settings for name in chosen} - _SAME_WHATEVER_THEIR_VALUE
    if differing := [
        n for n in sorted(names) if len({repr(chosen.get(n)) for chosen in settings}) > 1
    ]:
        yield f"The runs differ in more than model and system: {listed(differing)}."


def models(runs: Sequence[Scored[ReportedScores]]) -> dict[str, str]:
    """A fact on the models in full, with the name that their servers gave if that is another."""
    names = dict.fromkeys(
        model if author in (None, model.partition("/")[2]) else f"{model} (answered by {author})"
        for scored in runs
        if (model := scored.run.model)
        for author in [scored.run.summary.public_author]
    )
    return {"Models" if len(names) > 1 else "Model": ", ".join(names)} if names else {}


def who_was_asked(entrants: Sequence[Entrant[ReportedScores]]) -> str:
    """Such as "2 models with 3 systems each, and 1 system without a model"."""
    systems = Counter(entrant.model for entrant in entrants)
    baselines, sizes = systems.pop(None, 0), set(systems.values())
    who = [f"{counted(baselines, 'systems')} without a model"] if baselines else []
    if sizes:
        size = " to ".join(map(str, sorted({min(sizes), max(sizes)})))
        with_systems = (
            f" with {size} systems{' each' if len(systems) > 1 else ''}" if max(sizes) > 1 else ""
        )
        who.insert(0, f"{counted(len(systems), 'models')}{with_systems}")
    return listed(who)


def limits(runs: Sequence[Scored[ReportedScores]], items: str) -> str:
    """A sentence's last clause, on what the runs were held to. It is empty if to nothing."""
    held = {scored.run.folder.resolve(): _limits(scored.run, items) for scored in runs}
    if len(set(held.values())) == 1:
        text = held.popitem()[1]
        return text and f", limited to {text}"
    alike: dict[str, list[str]] = defaultdict(list)
    for folder, text in held.items():
        alike[text].append(folder.name)
    clauses = [f"to {text} in run {listed(names)}" for text, names in alike.items() if text]
    return f", limited {listed(clauses)}"


def _limits(run: Run, items: str) -> str:
    windows, stays, until, limit = map(run.settings.get, ("windows", "stays", "until", "limit"))
    words = [
        f"at most {limit:,} {items} (--limit)" if limit else items,
        *([f"in the set '{windows}' (--windows)"] if windows else []),
        *([f"of {counted(len(stays), 'chosen stays')} (--stays)"] if stays else []),
        *([f"in the first {until:g} hours of a stay (--until)"] if until is not None else []),
    ]
    return " ".join(words) if words != [items] else ""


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
        "Skill was tested against 0, between models on the same system and between systems on the "
        "same model (a baseline, against all), singly and on average, on shared items, by t-tests "
        "on the bootstrap's standard error, with Holm's correction. Scores were computed with "
        f"icubench {version('icubench')} (scoring version {runs[0].scores.scoring_version})."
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
