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

_PATIENTS, _STAYS, _DIAGNOSES, _HOURS = 120, 24, 12, 24
_BASELINES = ["majority", "random", "rules"]
_A_SERVED_MODEL = "--model openai/NAME --base-url http://127.0.0.1:8000/v1"
_NO_MODEL = "Only baselines ran: one fixed answer (majority), guesses (random), rules and a forest."
_REPORT = "report.html"
_CONTENTS = {"source", "store", "realicu", "supmimic", "runs", _REPORT}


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
    from icubench.core.manifest import SIMULATED_NOTICE, find_manifest

    options = run_options(model_options)
    if options.base_url and not model:
        raise InputError("--base-url needs --model. Name the served model as openai/NAME.")
    folder = _folder_for_stages(as_path(out))
    if data is not None and find_manifest(folder / "source"):  # a download would overwrite it
        raise InputError(f"{out} holds the demo on simulated patients. Give another --out.")
    store, realicu, supmimic = (folder / name for name in ("store", "realicu", "supmimic"))
    _say(api.ingest(_source(data, folder / "source"), out=store))
    _say(api.realicu_build(store, out=realicu, size=_STAYS))
    _say(api.realicu_label(realicu, by="rules"))
    _say(api.supmimic_build(store, out=supmimic, adapt=True, size=_DIAGNOSES))

    runs = folder / "runs" / re.sub(r"[^\w.]+", "-", f"{model}-{limit}" if model else "baselines")
    window_run, item_run = runs / realicu.name, runs / supmimic.name
    run = partial(api.run, model=model, limit=limit if model else None, **model_options)
    systems = ["bedside", "local", *_BASELINES] if model else _BASELINES
    finished = [
        run(realicu, out=window_run, system=systems, until=_HOURS),
        run(supmimic, out=item_run, system=["model", "forest"] if model else ["forest"]),
    ]
    calls = [_summary(result) for result in finished] if model or options.dry_run else []
    if options.dry_run:
        return Result({"runs": [result.data for result in finished]}, "\n".join(calls))

    matcher, matcher_notes = _matcher()
    if matcher_notes:  # `report` and `review` follow the latest score, and so work offline later
        api.score(window_run, labels="rules", matcher=matcher)
    page = as_path(out) / _REPORT
    made = api.report(window_run, item_run, out=page, labels="rules", matcher=matcher)
    # The report gives each caution beside the figure that it limits.
    notices = [remark for remark in made.notes if remark == SIMULATED_NOTICE]
    failures = [remark for result in finished for remark in result.notes] if model else []
    next_step = _next_step(data, model)
    return Result(
        data={"report": str(page), "findings": made.data["findings"], "matcher": matcher},
        text="\n".join(["", *(calls or [_NO_MODEL]), f"Open {page} in a browser.", next_step]),
        notes=[*dict.fromkeys([*failures, *notices, *matcher_notes])],
    )


def _folder_for_stages(out: Path) -> Path:
    """Another release builds other stages. They are kept, and this one's go in a folder inside."""
    from importlib.metadata import version

    from icubench.core.manifest import find_manifest

    releases = {path.name for path in out.glob("release-*")}
    own_folder(out, _CONTENTS | releases)
    made = find_manifest(out / "source") or find_manifest(out / "store")
    if made and made.icubench_version != version("icubench"):
        return own_folder(out / f"release-{version('icubench')}", _CONTENTS)
    return out


def _next_step(data: StrPath | None, model: str | None) -> str:
    if model is None:
        return f"Next, add a model: icubench demo {_A_SERVED_MODEL}"
    if data is None:
        return "Next, try real patients: add --data open-demo --out open-demo"
    return "Next, run a whole benchmark: docs/guides/first-model.md"


def _source(data: StrPath | None, folder: Path) -> Path:
    if data is None:
        from icubench.records.simulation import simulate

        note("Simulating patients ...")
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


def _say(step: Result) -> None:
    note(_summary(step))


def _summary(step: Result) -> str:
    """Without the step that it suggests, which the demo takes itself."""
    return step.text.partition("Next: ")[0].strip()
