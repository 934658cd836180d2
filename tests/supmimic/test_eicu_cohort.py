"""SUP-MIMIC on invented eICU tables: diagnoses from the staff's list, and scores by hospital."""

from random import Random

import pytest

from icubench import api
from icubench.supmimic.dataset import open_benchmark
from support.eicu_tables import EicuTables

HOSPITALS = [1] * 30 + [2] * 25 + [3] * 5


@pytest.mark.parametrize("ba_labels", ["balanced", "natural"])
def test_every_negative_is_from_the_hospital_of_a_positive(tmp_path, ba_labels):
    """Only the first two of four hospitals ever code anaemia."""
    raw, draw = EicuTables(), Random(0)
    for stay_id in range(48):
        raw.stay(stay_id, hospital=stay_id // 12).problem(30, "a|b|hypertension", "401.9")
        raw.lab(10, "Hgb", draw.uniform(6, 14))
        if stay_id < 24 and stay_id % 2:
            raw.problem(30, "a|b|anemia", "285.1")
    settings = {"split": "all", "completeness": 0, "drop_top": 0, "min_positives": 10}
    store = raw.ingest(tmp_path).folder
    api.supmimic_build(store, out=tmp_path / "bench", ba_labels=ba_labels, **settings)
    benchmark = open_benchmark(tmp_path / "bench")
    assert sum(item.task == "BA" for item in benchmark.items) == 10
    assert max(item.stay_id for item in benchmark.items) < 24
    alike = [pair for pair in benchmark.pairs if pair.task == "DDT"]
    assert {pair.stay_a // 12 - pair.stay_b // 12 for pair in alike} == {0}


def test_codes_decide_the_labels_and_scores_break_down_by_hospital(tmp_path):
    raw, draw = EicuTables(), Random(0)
    for stay_id, hospital in enumerate(HOSPITALS):
        raw.stay(stay_id, hospital=hospital).problem(30, "a|b|hypertension", "401.9, I10")
        raw.lab(10, "Hgb", draw.uniform(6, 14)).monitor(10, heartrate=draw.randint(60, 120))
        if stay_id % 2:
            raw.problem(30, "blood|red cells|anemia|acute blood loss anemia", "285.1, D62")
        elif stay_id % 10 == 0:
            raw.problem(30, "blood|red cells|anemia")
    raw.stay(99, unitstaytype="stepdown/other").problem(30, "a|b|anemia", "285.1")
    store = raw.ingest(tmp_path)
    settings = {"split": "all", "completeness": 0, "drop_top": 0, "min_positives": 10}
    api.supmimic_build(store.folder, out=tmp_path / "bench", ba_items=48, **settings)

    benchmark = open_benchmark(tmp_path / "bench")
    anemia = benchmark.diagnoses["285"]
    assert (anemia.positives, anemia.negatives) == (30, 24)  # six have it listed without a code
    assert all(item.label == bool(item.stay_id % 2) for item in benchmark.items)
    assert "staff's own problem list" in benchmark.manifest.details["labels"]
    assert not any("anemia" in text for _, text in benchmark.texts())

    api.run(tmp_path / "bench", out=tmp_path / "run", system="forest")
    scored = api.score(tmp_path / "run", breakdowns=True).data
    for key in ("breakdowns", "skill_breakdowns"):
        # Hospital 3 is too small to show, and would follow from the whole if 2 were shown.
        assert {row["group"] for row in scored[key]} == {"1"}
    in_first = [item for item in benchmark.items if HOSPITALS[item.stay_id] == 1]
    right = [(item.forest >= 0.5) == item.label for item in in_first]
    found = {(row["system"], row["metric"]): row["value"] for row in scored["breakdowns"]}
    assert found["forest", "accuracy"] == sum(right) / len(right)

    report = api.report(tmp_path / "run", out=tmp_path / "report.html")
    [table] = (table for table in report.tables if table.title.endswith("Scores by hospital"))
    shown = table.to_pandas().set_index(["Hospital", "Measure"])["Score"]
    assert set(shown.index) == {("1", "accuracy"), ("1", "ROC AUC")}
    assert shown["1", "accuracy"] == sum(right) / len(right)
