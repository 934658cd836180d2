"""What every system really asks, pinned by the keys under which its replies are kept.

A changed key makes users pay for a reply again, so a prompt or schema changes only on purpose.
After such a change, pin the new keys by running this file with PYTHONPATH=tests.
"""

import json
import tempfile
from pathlib import Path

from icubench import api
from icubench.core.files import digest
from icubench.records.simulation import simulate
from support.fake_server import serve
from support.reported_runs import scripted
from support.systems import MODEL_SYSTEMS

PINNED = Path(__file__).with_name("request_keys.json")
STAY = 70000001


def keys_by_system(folder):
    """For each system: how many requests it made, and a digest of their keys."""
    store, realicu, supmimic = folder / "store", folder / "realicu", folder / "supmimic"
    simulate(folder / "raw", patients=20, seed=0)
    api.ingest(folder / "raw", out=store)
    api.realicu_build(store, out=realicu, stays=[STAY])
    api.realicu_sample(realicu, name="sample", per_stay=2)
    api.supmimic_build(store, out=supmimic, adapt=True, size=2, pairs=1, ba_items=2, split="all")
    with serve(scripted) as server:
        served = {"base_url": server.url, "no_cache": True}
        asking = {"model": "openai/scripted", **served}
        for system in MODEL_SYSTEMS:
            out = folder / "runs" / system
            api.run(realicu, out=out, system=system, until=14, retriever="words", **asking)
        api.run(supmimic, out=folder / "runs" / "supmimic", **asking)
        api.realicu_label(realicu, by="openai/scripted", windows="sample", **served)
    found = {}
    for run in [*sorted(folder.glob("runs/[!.]*")), realicu / "oracle.replies"]:
        lines = (run / "replies.jsonl").read_text(encoding="utf-8").splitlines()
        keys = sorted({json.loads(line)["key"] for line in lines})
        found[run.name] = f"{len(keys)} requests, {digest(keys)[:16]}"
    return found


def test_every_system_asks_what_it_is_pinned_to_ask(tmp_path):
    assert keys_by_system(tmp_path) == json.loads(PINNED.read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PINNED.write_text(json.dumps(keys_by_system(Path(scratch)), indent=2) + "\n")
