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
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set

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


def test_a_run_asks_the_tracks_windows_and_only_a_whole_one_bears_its_name(
    simulated_store, tmp_path, monkeypatch
):
    monkeypatch.setattr(_open_track, "_STAYS", 3)
    bench, file = tmp_path / "bench", tmp_path / "ours.json"
    _, fingerprint = _open_track._realicu(simulated_store, bench, by="rules")
    monkeypatch.setitem(PUBLISHED, "mimic-realicu", fingerprint)
    api.realicu_sample(bench, name="other", windows=5)

    def hours_asked(name, **flags):
        api.run(bench, out=tmp_path / name, system="random", **flags)
        lines = (tmp_path / name / "predictions" / "random.jsonl").read_text().splitlines()
        return {json.loads(line)["icubench"]["end_hour"] for line in lines}

    assert hours_asked("default") == hours_asked("default", windows="track") == {6, 18}
    assert hours_asked("early", until=6) == {6}
    assert hours_asked("other", windows="other") - {6, 18}
    for name, tracks in (("default", ["mimic-realicu"]), ("early", [])):
        assert api.share(tmp_path / name, out=file, matcher="words").data["open_track"] == tracks
    api.realicu_label(bench, by="rules", name="again")
    labelled = open_label_set(open_benchmark(bench), "again").windows
    assert {span.end_hour for span in labelled} == {6, 18}


def test_repacked_demos_give_the_published_track(real_data, tmp_path):
    mimic = repacked(real_data / "mimic-iv-demo", tmp_path / "first")
    eicu = repacked(real_data / "eicu-crd-demo", tmp_path / "second")
    track, runs = tmp_path / "track", tmp_path / "runs"

    built = api.open_track(track, mimic=mimic, eicu=eicu).data

    assert {row["name"]: row["fingerprint"] for row in built["benchmarks"]} == PUBLISHED
    for name in PUBLISHED:
        system = "forest" if name.endswith("supmimic") else "random"
        api.run(track / name, out=runs / name, system=system)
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
