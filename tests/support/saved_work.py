"""What a user would store with one version, and what any later version must read from it.

Run at a release, from the repository's root:  PYTHONPATH=tests python -m support.saved_work
"""

import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from icubench import api
from icubench.core.seals import sealed
from icubench.records.simulation import simulate
from icubench.systems import memory_after
from support.fake_server import serve
from support.reported_runs import scripted
from support.reviewers import A, B, Link, entries

SAVED = Path(__file__).parents[1] / "compatibility" / "saved"
STAY = 70000001
RUNS = ("realicu", "probe", "supmimic")


def build(folder):
    """The steps that ask no model. Repeated on saved work, they must find it up to date."""
    store, realicu = folder / "store", folder / "realicu"
    api.realicu_build(store, out=realicu, stays=[STAY, 70000011])
    api.realicu_sample(realicu, name="sample", per_stay=2)
    api.realicu_label(realicu, by="rules")
    api.realicu_probe(realicu, kind="contraindication", out=folder / "probe", size=1)
    api.supmimic_build(
        store, out=folder / "supmimic", adapt=True, size=2, pairs=1, ba_items=2, split="all"
    )


def ask(folder, url):
    """The steps that ask a model. Repeated on saved work, they must send nothing."""
    realicu, runs = folder / "realicu", folder / "runs"
    served = {"base_url": url, "price": (1, 4), "no_cache": True}
    asking = {"model": "openai/scripted", **served}
    api.realicu_label(realicu, by="openai/scripted", windows="sample", **served)
    api.run(realicu, out=runs / "realicu", system="local,icu-evo", until=8, **asking)
    api.run(realicu, out=runs / "sampled", windows="sample", **asking)
    api.run(folder / "probe", out=runs / "probe", **asking)
    api.run(folder / "supmimic", out=runs / "supmimic", **asking)


def make(folder):
    simulate(folder / "raw", patients=20, seed=0)
    api.ingest(folder / "raw", out=folder / "store")
    shutil.rmtree(folder / "raw")
    build(folder)
    with serve(scripted) as server:
        ask(folder, server.url)
        served = {"base_url": server.url, "price": (1, 4), "no_cache": True}
        scoring = {"labels": "rules", "matcher": "words", "judge": "openai/scripted"}
        api.score(folder / "runs" / "realicu", **scoring, **served)
        api.score(folder / "runs" / "sampled", **scoring, grade="openai/scripted", **served)
    api.share(folder / "runs", out=folder / "shared.json", site="North")
    with reviewing(folder) as links:
        first, second, *_ = links[A].items()
        links[A].answer(first, status="stable", problems=entries("Sepsis"))
        links[A].answer(second, done=False, status="improving")
        links[B].answer(first, status="deteriorating")


def read(folder):
    """Plain values from every stored thing. Intervals are left out: they hang on NumPy's draws."""
    found = {"timeline": api.timeline(folder / "store", stay=STAY, until=1).data["events"]}
    for name, labels in (("realicu", "rules"), ("sampled", "oracle"), ("supmimic", None)):
        scored = api.score(folder / "runs" / name, labels=labels, matcher="words", protocol="paper")
        found[f"scores of {name} by {labels or 'ICD codes'}"] = by_name(scored.data["scores"])
        if grades := scored.data.get("grades"):
            found[f"grades of {name}"] = by_name(grades)
    calls = api.read_replies(folder / "runs" / "realicu")
    bodies = json.dumps([[call["sent"], call["received"]] for call in calls], sort_keys=True)
    found["digest of the bodies"] = hashlib.sha256(bodies.encode()).hexdigest()
    memory = memory_after(folder / "runs" / "realicu", stay=STAY, window=15)
    found["memory"] = [asdict(part) for part in (*memory.episodes, *memory.hypotheses)]
    with reviewing(folder) as links:
        found["answers"] = {
            f"{person}/{item}": links[person].get(f"items/{item}")["answer"]
            for person in (A, B)
            for item in links[person].items()
        }
    return json.loads(json.dumps(found, default=str))


def by_name(scores):
    return {"/".join((s["system"], s["task"], s["metric"])): [s["value"], s["n"]] for s in scores}


@contextmanager
def reviewing(folder):
    started = api.review(folder / "realicu", windows="sample", reviewers=[A, B], port=0)
    try:
        yield {person: Link(url) for person, url in started.data["links"].items()}
    finally:
        started.service.stop()


def save():
    name = version("icubench")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ICUBENCH_CACHE"] = f"{scratch}/cache"
        folder = Path(scratch).resolve() / "work"
        make(folder)
        with zipfile.ZipFile(SAVED / f"{name}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(path for path in folder.rglob("[!.]*") if path.is_file()):
                content = file.read_bytes()
                if file.name == "manifest.json":  # which says where the work was done
                    moved = json.loads(content.replace(bytes(folder), b"/elsewhere"))
                    content = json.dumps(sealed(moved), indent=2)
                archive.writestr(file.relative_to(folder).as_posix(), content)
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in read(folder).items())
        (SAVED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    save()
