"""Reports on shared files: what is pooled, what is not, and what a file cannot do to a report."""

import gzip
import json
import shutil

import numpy as np
import pytest
from statsmodels.stats.meta_analysis import combine_effects

from icubench import api
from icubench.records.store import open_store
from icubench.report.shared import part
from support import marked_hospital
from support.marked_hospital import FIRST_ID, build_hospital, run_marked, write_records
from support.reported_runs import HOSTILE
from support.supmimic_tables import noisy_table, write_csv

LOCAL = "local · asked"
BY_SITE = "RealICU across sites: Skill and harm by site"
MANY_KEYS = "".join(f'"key {number}": 0, ' for number in range(100))


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Without figures, which take most of the time."""
    monkeypatch.setattr(part, "forest", lambda *drawn: None)
    return lambda *sources: api.report(*sources, out=tmp_path / "report.html")


@pytest.fixture
def other_site(hospital_file, tmp_path):
    """Writes the same results as those of other patients, after `edit(run)`."""

    def write(name, edit=lambda run: None):
        content, mark = json.loads(hospital_file.read_text()), name.encode().hex().ljust(16, "0")
        [run] = content["runs"]
        run["fingerprints"] = {"records": [mark], "content": mark, "benchmark": mark}
        edit(run)
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
        return tmp_path / f"{name}.json"

    return write


def by_site(result, system=LOCAL):
    table = next(table for table in result.tables if table.title == BY_SITE).to_pandas()
    return table[table["System"].str.startswith(system)].set_index("Site")


def findings(result):
    return " ".join(result.data["findings"])


def test_two_hospitals_are_pooled_as_statsmodels_pools_them(hospital_file, tmp_path):
    bench, run, file = build_hospital(tmp_path, patients=15, seed=1), tmp_path / "run", "s.json"
    run_marked(bench, run, system="local,random", until=4)
    api.share(run, out=tmp_path / file, matcher="words", site="South")

    page, export = tmp_path / "report.html", tmp_path / "export"
    result = api.report(hospital_file, tmp_path / file, out=page, export=export)

    rows = [
        row
        for path in (hospital_file, tmp_path / file)
        for row in json.loads(path.read_text())["runs"][0]["skill"]
        if (row["system"], row["metric"]) == ("local", "acc")
    ]
    values, errors = np.array([(r["value"], (r["high"] - r["low"]) / 3.92) for r in rows]).T
    expected = combine_effects(values, errors**2, method_re="pm", atol=1e-7).mean_effect_re
    table = by_site(result)
    assert dict(table["Patients"]) == {"north": 24, "South": 15, "Pooled": 39}
    assert list(table["Skill in accuracy"]) == pytest.approx([*values, expected])
    assert "pooled over 2 sites and 39 patients" in findings(result)
    figure = next(export.glob("*figure-skill-in-accuracy*.svg")).read_text()
    assert all(words in figure for words in ("north", "South", "Pooled (I²", f"{expected:.3f}"))


def test_the_report_says_how_much_sites_differ(report, other_site):
    def with_skill(value):
        def edit(run):
            for row in run["skill"]:
                row.update(value=value, low=value - 0.039, high=value + 0.039, standard_error=0.02)

        return edit

    result = report(*(other_site(f"s{n}", with_skill(v)) for n, v in enumerate((0.1, 0.2, 0.3))))

    # The values' variance is 0.01, of which chance explains 0.0004; t is 4.303.
    assert "0.200 [-0.05, 0.45]" in findings(result)
    assert "standard deviation of 0.098 (I² = 96%)" in findings(result)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda run: run.update(scoring_version=99), "scoring version (99 against"),
        (lambda run: run.update(access="simulated"), "simulated patients (yes against no)"),
        (lambda run: run["method"].update(protocol="paper"), "protocol (paper against strict)"),
        (lambda run: run["method"].update(matcher="other"), "matcher (other against words)"),
        (lambda run: run["method"].update(labels="made by clinicians"), "against rule-derived"),
        (lambda run: run["method"].update(until=None), "until (none against 4"),
        (lambda run: run["method"].pop("history"), "history (not stated against yes)"),
        (lambda run: run["model"].update(prompts="0" * 16), "prompts"),
        (lambda run: run["model"].update(answered_by="newer"), "model that answered (newer"),
        (lambda run: run["model"]["settings"].update(temperature=1.0), "temperature (1.0"),
    ],
)
def test_what_was_made_differently_is_not_pooled(report, hospital_file, other_site, edit, reason):
    result = report(hospital_file, other_site("west", edit))
    assert list(by_site(result).index) == ["north", "west"]
    assert "west are not pooled with those of north" in findings(result)
    assert reason in findings(result)


def test_a_baseline_is_pooled_whatever_model_ran_beside_it(report, hospital_file, other_site):
    result = report(hospital_file, other_site("west", lambda run: run["model"].update(asked="new")))
    assert list(by_site(result, "local").index) == ["north", "west"]
    assert list(by_site(result, "random").index) == ["north", "west", "Pooled"]


@pytest.mark.parametrize("spread", [0, 0.001])
def test_a_site_whose_patients_agree_does_not_take_all_the_weight(report, other_site, spread):
    def with_harm(value, high, error):
        def edit(run):
            harm = {"system": "local", "task": "recommendation", "metric": "any_harm", "n": 40}
            run["scores"] = [harm | {"value": value, "low": 0, "high": high}]
            run["scores"][0]["standard_error"] = error

        return edit

    agreeing = other_site("a", with_harm(0, 0.196, spread))
    pooled = by_site(report(agreeing, other_site("b", with_harm(0.06, 0.196, 0.05)))).loc["Pooled"]
    assert (pooled["Any harm"], pooled["Any harm low"]) == (pytest.approx(0.03), 0)


def test_a_file_is_not_pooled_with_its_own_run(report, hospital_run, hospital_file):
    result = report(hospital_run, hospital_file)
    table = by_site(result)
    assert list(table.index) == ["north", "here"]
    assert table["Skill in accuracy"].nunique() == 1
    assert "a patient could count twice" in findings(result)
    assert any(table.title.startswith("RealICU: ") for table in result.tables)


def test_a_copy_of_a_file_adds_no_patient(report, hospital_file, other_site, tmp_path):
    copy = shutil.copy(hospital_file, tmp_path / "copy.json")
    table = by_site(report(hospital_file, copy, hospital_file, other_site("west")))
    assert dict(table["Patients"]) == {"north": 24, "copy": 24, "west": 24, "Pooled": 48}


def test_two_cohorts_from_the_same_records_are_not_pooled(report, hospital, tmp_path):
    raw = next(hospital.parent.glob("raw-*"))
    listed = write_csv(
        tmp_path / "ids.csv", ["subject_id"], [[FIRST_ID + 500 + n] for n in range(20)]
    )
    api.ingest(raw, out=tmp_path / "store", mapping=raw / "mapping.csv", subjects=listed)
    api.realicu_build(tmp_path / "store", out=tmp_path / "bench")
    api.realicu_label(tmp_path / "bench", by="rules")
    for name, bench in (("all", hospital), ("some", tmp_path / "bench")):
        api.run(bench, out=tmp_path / name, system="random", until=4)
        api.share(tmp_path / name, out=tmp_path / f"{name}.json", matcher="words")

    result = report(tmp_path / "all.json", tmp_path / "some.json")

    assert list(by_site(result, "random").index) == ["all", "some"]
    assert "come from the same records" in findings(result)


def shared_from(raw, *, site=None, **ingest):
    """The file of a baseline's run on the records in `raw`."""
    store, bench, run, file = (raw.with_suffix(end) for end in (".s", ".b", ".r", ".json"))
    api.ingest(raw, out=store, mapping=raw / "mapping.csv", **ingest)
    api.realicu_build(store, out=bench, stays=[stay.stay_id for stay in open_store(store).stays])
    api.realicu_label(bench, by="rules")
    api.run(bench, out=run, system="random", until=4)
    api.share(run, out=file, matcher="words", site=site)
    return file


def test_samples_of_records_that_were_packed_anew_are_not_pooled(report, tmp_path):
    plain, packed = tmp_path / "plain", tmp_path / "packed"
    for raw in (plain, packed):
        write_records(raw, patients=16)
    header, *rows = (packed / "stays.csv").read_bytes().splitlines(keepends=True)
    (packed / "stays.csv.gz").write_bytes(gzip.compress(b"".join([header, *reversed(rows)])))
    (packed / "stays.csv").unlink()

    result = report(shared_from(plain, patients=12), shared_from(packed, patients=13, seed=1))

    assert list(by_site(result, "random").index) == ["plain", "packed"]
    assert "come from the same records" in findings(result)


def test_two_extracts_of_mimic_are_not_pooled(report, tmp_path, monkeypatch):
    monkeypatch.setattr(marked_hospital, "YEAR", 2150)
    for name, first_id in (("a", 10_000_000), ("b", 10_000_004)):
        monkeypatch.setattr(marked_hospital, "FIRST_ID", first_id)
        write_records(tmp_path / name, patients=11)
    files = [shared_from(tmp_path / name) for name in "ab"]

    result = report(*files)

    assert list(by_site(result, "random").index) == ["a", "b"]
    assert "the same records (MIMIC-IV)" in findings(result)


def test_a_site_is_not_pooled_with_itself_unless_the_datasets_differ(report, other_site):
    def named(file, site):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"site": site}))
        return file

    old, new = named(other_site("old"), "North"), named(other_site("new"), "north")
    mimic = named(other_site("mimic", lambda run: run.update(dataset="MIMIC-IV")), "North")

    assert "one site's own records" in findings(result := report(old, new))
    assert "Pooled" not in by_site(result).index
    assert "Pooled" in by_site(report(old, mimic)).index


def test_a_table_is_known_in_any_form_and_case_files_only_by_their_export(report, tmp_path):
    def shared(source, name, **flags):
        api.supmimic_build(source, out=tmp_path / name, **flags)
        api.run(tmp_path / name, out=tmp_path / f"{name}-run", system="coin")
        api.share(tmp_path / f"{name}-run", out=tmp_path / f"{name}.json")
        return tmp_path / f"{name}.json"

    table, cases = tmp_path / "table", tmp_path / "cases"
    noisy_table(table, ["410", "486"], stays=60, positives=20)
    first = shared(table, "first", min_positives=5)
    (table / "all.csv").write_text((table / "all.csv").read_text().replace(",", "\t"))
    second = shared(table, "second", min_positives=5, seed=1)
    assert "come from the same records" in findings(report(first, second))

    imported = []
    for name in ("first", "second"):
        api.supmimic_export(tmp_path / name, out=cases / name)
        imported.append(shared(cases / name, f"{name}-imported"))
    assert "come from the same records" in findings(report(*imported))
    (cases / "second" / "manifest.json").unlink()
    unknown = shared(cases / "second", "unknown")
    assert "does not say where" in findings(report(imported[0], unknown))


def test_a_files_text_stays_text(hospital_file, tmp_path):
    content = json.loads(hospital_file.read_text().replace('"local"', json.dumps(HOSTILE)))
    [run] = content["runs"]
    content["site"] = run["benchmark"] = run["model"]["answered_by"] = HOSTILE
    run["cautions"], run["method"][HOSTILE] = [HOSTILE], HOSTILE
    run["headlines"] = [run["headlines"][0] | {"title": HOSTILE}]
    file, page, export = tmp_path / "hostile.json", tmp_path / "report.html", tmp_path / "export"
    file.write_text(json.dumps(content))

    api.report(file, out=page, export=export)

    html = page.read_text(encoding="utf-8")
    assert "&lt;img src=x" in html
    assert "<img src=x" not in html
    for path in export.glob("*.*"):
        text = path.read_bytes().decode(errors="ignore")
        unsafe = {".csv": (",=1+1", '"=1+1'), ".tex": ("\\input{x}",), ".svg": ("<img",)}
        assert not any(words in text for words in unsafe.get(path.suffix, ())), path
    assert {path.suffix for path in export.iterdir()} >= {".csv", ".tex", ".svg"}


def on_nine_benchmarks(text):
    content = json.loads(text)
    return json.dumps(
        content | {"runs": [content["runs"][0] | {"benchmark": n} for n in "ABCDEFGHI"]}
    )


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda text: text[:-200], "is not valid JSON"),
        (lambda text: "[]", "was not written by `icubench share`"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
        (lambda text: text.replace('"patients": 24', '"patients": -1'), "runs[0].patients"),
        (lambda text: text.replace('"site"', '"row": 1, "site"'), "row is wrong"),
        (lambda text: text.replace('"n": 48', '"n": 48, "value": NaN'), "finite"),
        (lambda text: text.replace('"n": 48', '"n": 48, "low": 7'), "has no interval"),
        (lambda text: text + " " * (5 << 20), "past the limit of 4 MiB"),
        (lambda text: "[" * 5000, "nested deeper"),
        (lambda text: text.replace('"site"', MANY_KEYS + '"site"'), "limit of 100 keys"),
        (on_nine_benchmarks, "limit of 8 kinds of benchmark"),
    ],
)
def test_a_faulty_file_is_refused_by_name(cli, hospital_file, tmp_path, change, problem):
    (tmp_path / "bad.json").write_text(change(hospital_file.read_text()))
    refused = cli("report", tmp_path / "bad.json", "--out", tmp_path / "report.html", expect=2)
    assert "bad.json" in refused.err
    assert problem in refused.err
    assert not (tmp_path / "report.html").exists()
