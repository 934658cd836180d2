"""`icubench demo`: every stage once, through the same functions that a user calls."""

import re
from functools import partial
from pathlib import Path
from typing import Unpack

from icubench import api
from icubench.api._arguments import StrPath, as_path, command, own_folder
from icubench.core.errors import InputError
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.runs.options import ModelOptions, run_options

_PATIENTS, _STAYS, _DIAGNOSES, _HOURS = 120, 32, 12, 48
_BASELINES = ["majority", "random", "rules"]
_A_SERVED_MODEL = "--model openai/NAME --base-url http://127.0.0.1:8000/v1"
_CONTENTS = {"source", "store", "realicu", "supmimic", "runs", "report.html"}


@command
def demo(
    *,
    data: StrPath | None = None,
    model: str | None = None,
    limit: int = 12,
    out: StrPath = "icubench-demo",
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Run both benchmarks from raw records to a report.

    Args:
        data: A MIMIC-IV folder, or open-demo to download the open demo. Default: simulated.
        model: A model, named as for `icubench run`. Without one, only the baselines run.
        limit: With a model: how many RealICU windows, and SUP-MIMIC items, to ask it about.
        out: The folder for every stage and for report.html.
    """
    from icubench.core.manifest import SIMULATED_NOTICE

    options = run_options(model_options)
    if options.base_url and not model:
        raise InputError("--base-url needs --model. Name the served model as openai/NAME.")
    folder = own_folder(as_path(out), _CONTENTS)
    store, realicu, supmimic = (folder / name for name in ("store", "realicu", "supmimic"))
    _say(api.ingest(_source(data, folder / "source"), out=store))
    _say(api.realicu_build(store, out=realicu, size=_STAYS))
    _say(api.realicu_label(realicu, by="rules"))
    _say(api.supmimic_build(store, out=supmimic, adapt=True, size=_DIAGNOSES))

    runs = folder / "runs" / re.sub(r"[^\w.]+", "-", f"{model}-{limit}" if model else "baselines")
    run = partial(api.run, model=model, **model_options)
    systems, most = (["bedside", "local", *_BASELINES], limit) if model else (_BASELINES, None)
    window_run = runs / (systems[0] if model else realicu.name)
    first = _say(run(realicu, out=window_run, system=systems, until=_HOURS, limit=most))
    systems = ["model", "forest"] if model else ["forest"]
    second = _say(run(supmimic, out=runs / supmimic.name, system=systems, limit=most))
    if options.dry_run:
        return Result({"runs": [first.data, second.data]}, f"{first.text}\n{second.text}")

    matcher, matcher_notes = _matcher()
    api.score(window_run, labels="rules", matcher=matcher)
    made = api.report(window_run, runs / supmimic.name, out=folder / "report.html")
    # The report gives each caution beside the figure that it limits.
    notices = [remark for remark in made.notes if remark == SIMULATED_NOTICE]
    return Result(
        data={"report": made.data["report"], "findings": made.data["findings"], "matcher": matcher},
        text=f"\nOpen {made.data['report']} in a browser.\n{_next_step(data, model)}",
        notes=[*notices, *matcher_notes],
    )


def _next_step(data: StrPath | None, model: str | None) -> str:
    if model is None:
        return f"Next, add a model: icubench demo {_A_SERVED_MODEL}"
    if data is None:
        return "Next, try real patients: add --data open-demo --out open-demo"
    return "Next, run a whole benchmark: docs/guides/first-model.md"


def _source(data: StrPath | None, folder: Path) -> Path:
    if data is None:
        from icubench.records.simulation import simulate

        simulate(folder, patients=_PATIENTS, seed=0)
    elif str(data) == "open-demo":
        _say(api.fetch("open-demo", folder))
    else:
        return as_path(data)
    return folder


def _matcher() -> tuple[str, list[str]]:
    from icubench.models.encoders import MINILM, WORDS, load_encoder

    try:
        load_encoder(MINILM)
    except InputError:
        note = f"{MINILM} could not be downloaded, so phrases were matched by word overlap."
        return WORDS, [note]
    return MINILM, []


def _say(step: Result) -> Result:
    note(step.text.partition("\n")[0])  # a second line names the next step, which the demo takes
    return step
