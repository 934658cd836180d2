"""The open track's published fingerprints.

After a change to what it builds, run this file as a script, with ICUBENCH_TEST_DATA set. That
writes the new fingerprints into the code and the manual.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import duckdb

from icubench import api
from icubench.api import _open_track
from icubench.api._open_track import PUBLISHED

MANUAL = Path(__file__).parents[1] / "docs" / "sharing.md"
LARGEST_TO_SHUFFLE = 1_000_000  # bytes, to save time
STORE_TIMES = "REPLACE (charttime::TIMESTAMP + INTERVAL 47 MINUTE AS storetime)"


def repacked(demo, out):
    """In other folders, with names in lower case, rows shuffled, and chart entries stored late."""
    out.mkdir()
    for file in demo.rglob("*.csv.gz"):
        is_chart = file.name == "chartevents.csv.gz"
        if file.stat().st_size > LARGEST_TO_SHUFFLE and not is_chart:
            shutil.copyfile(file, out / file.name.lower())
            continue
        rows = f"read_csv('{file}', all_varchar = true, quote = '\"', escape = '\"') AS source"
        shuffled = f"SELECT * {STORE_TIMES if is_chart else ''} FROM {rows} ORDER BY hash(source)"
        duckdb.sql(shuffled).write_csv(str(out / file.stem.lower()))
    return out


def test_the_manual_gives_the_published_fingerprints():
    rows = MANUAL.read_text(encoding="utf-8").splitlines()
    for name, fingerprint in PUBLISHED.items():
        assert any(f"`{name}`" in row and f"`{fingerprint}`" in row for row in rows)


def test_other_records_are_refused(cli, simulated_source, tmp_path):
    flags = ("--mimic", simulated_source, "--eicu", simulated_source)
    refused = cli("open-track", tmp_path / "track", *flags, expect=2)
    assert "does not hold the open MIMIC-IV demo" in refused.err


def test_repacked_demos_give_the_published_track(real_data, tmp_path):
    mimic = repacked(real_data / "mimic-iv-demo", tmp_path / "first")
    eicu = repacked(real_data / "eicu-crd-demo", tmp_path / "second")
    track, runs = tmp_path / "track", tmp_path / "runs"

    built = api.open_track(track, mimic=mimic, eicu=eicu).data

    assert {row["name"]: row["fingerprint"] for row in built["benchmarks"]} == PUBLISHED
    for name in PUBLISHED:
        realicu = {"system": "random", "windows": "track"}
        flags = {"system": "forest"} if name.endswith("supmimic") else realicu
        api.run(track / name, out=runs / name, **flags)
    api.share(runs, out=tmp_path / "ours.json", matcher="words")
    shared = json.loads((tmp_path / "ours.json").read_text())["runs"]
    assert {run["open_track"]: run["fingerprints"]["benchmark"] for run in shared} == PUBLISHED
    records = {run["open_track"]: set(run["fingerprints"]["records"]) for run in shared}
    assert records["eicu-realicu"] & records["eicu-supmimic"]
    assert not records["eicu-realicu"] & records["mimic-realicu"]


if __name__ == "__main__":
    data = Path(os.environ["ICUBENCH_TEST_DATA"])
    with tempfile.TemporaryDirectory() as folder:
        result = api.open_track(folder, mimic=data / "mimic-iv-demo", eicu=data / "eicu-crd-demo")
    for path in (Path(_open_track.__file__), MANUAL):
        text = path.read_text(encoding="utf-8")
        for row in result.data["benchmarks"]:
            text = text.replace(row["published"], row["fingerprint"])
        path.write_text(text, encoding="utf-8")
    print(result.tables[0])
