"""Scoring a run: every system in it, and the trivial baseline, against one label set."""

import shlex
from collections.abc import Sequence

from icubench.core.errors import InputError, NoLabelsError
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.progress import progress
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.hindsight import read_outcomes
from icubench.realicu.dataset.label_sets import label_set_names, open_label_set
from icubench.realicu.dataset.prediction_files import prediction_file, read_run_predictions
from icubench.realicu.dataset.window_sets import requested_windows
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.scoring.anticipation import Anticipations, judge_hypotheses
from icubench.realicu.scoring.harm import HarmFamilies, sort_harms
from icubench.realicu.scoring.protocols import scoring_rules
from icubench.realicu.scoring.results import (
    Repeat,
    pooled_results,
    score_windows,
)
from icubench.realicu.scoring.scores import Scores
from icubench.realicu.scoring.trivial import TRIVIAL, trivial_predictions
from icubench.runs.folder import Run
from icubench.runs.judge import Judge
from icubench.runs.scored_with import ScoreSettings


@rare_garbage_collection()
def score_run(run: Run, settings: ScoreSettings, judge: Judge | None = None) -> Scores:
    """The labels may be left out if there is one set. A judge sorts harms and hypotheses."""
    _refuse_oracle(run)
    protocol = scoring_rules(settings.protocol, settings.top_k)
    benchmark = open_benchmark(run.benchmark)
    if benchmark.fingerprint != run.manifest.input_fingerprint:
        raise InputError(
            f"{benchmark.folder} is no longer the benchmark that {run.folder} was run on. "
            "Restore it, or build it again with the same settings."
        )
    if settings.labels is None and not label_set_names(benchmark):
        raise NoLabelsError(f"{benchmark.folder} has no labels yet. {_labelling_cure(run)}")
    label_set = open_label_set(benchmark, settings.labels)
    requested = set().union(*requested_windows(benchmark, run.settings).values())
    asked = {span: label for span, label in label_set.windows.items() if span in requested}
    if not asked:
        raise NoLabelsError(
            f"None of the windows of {run.folder} has a label in '{label_set.name}'. "
            f"{_labelling_cure(run)} Or make a run with --windows {label_set.name}."
        )
    groups = {stay: outcome.disease_group for stay, outcome in read_outcomes(benchmark).items()}
    loaded = load_matcher(
        settings.matcher,
        strict=protocol.reads_meaning,
        threshold=settings.threshold,
        judge=judge,
        run_folder=run.folder,
    )

    def scored(made: Sequence[Prediction], repeat: int = 1) -> Repeat:
        found = score_windows(asked, made, protocol, loaded, repeat=repeat, disease_groups=groups)
        return Repeat(found, made)

    repeats: dict[str, list[Repeat]] = {system: [] for system in run.systems}
    with progress("Matching answers with labels", len(run.systems) * run.repeats) as advance:
        for system in run.systems:
            for repeat in range(1, run.repeats + 1):
                made = read_run_predictions(run.path(prediction_file(system), repeat))
                repeats[system].append(scored(made, repeat))
                advance(1)
        repeats[TRIVIAL] = [scored(trivial_predictions(asked, protocol, loaded))]

    results = pooled_results(repeats)
    families = sort_harms(results, judge, run.folder) if judge else HarmFamilies.saved(run.folder)
    anticipations = judge_hypotheses(run, judge) if judge else Anticipations.saved(run.folder)
    return Scores(
        run, benchmark, label_set, protocol, loaded, repeats, requested, families, anticipations
    )


def _refuse_oracle(run: Run) -> None:
    if run.systems == ("oracle",):
        name = run.folder.resolve().name.removesuffix(".replies")
        raise InputError(
            f"{run.folder} holds the Oracle's replies, which are labels and not predictions. "
            f"Score a run against them with --labels {name}, or compare them with another label "
            "set with `icubench realicu agree`."
        )


def _labelling_cure(run: Run) -> str:
    """Labelling the run's windows can be free, while a new run is paid for again."""
    words = ["icubench", "realicu", "label", str(run.benchmark), "--by", "rules"]
    windows = run.settings["windows"]
    name = f"rules-{windows or 'all'}" if windows or (run.benchmark / "rules").exists() else "rules"
    words += ["--windows", windows, "--name", name] if windows else ["--name", name]
    return (
        f"For free rule-derived labels of this run's windows, run `{shlex.join(words)}`, or give "
        f"--by a model. Then score with --labels {name}."
    )
