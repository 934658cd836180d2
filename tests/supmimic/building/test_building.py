import csv
import gzip
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.records.splits import split_of
from icubench.supmimic.dataset import open_benchmark
from support.raw_tables import RawTables
from support.supmimic_tables import FIRST_STAY, noisy_table, write_table


def build(source, out, **flags):
    result = api.supmimic_build(source, out=out, **flags)
    return open_benchmark(out), result


def removed(benchmark):
    with (benchmark.folder / "removed.csv").open(encoding="utf-8") as file:
        return {row["diagnosis"]: row["reason"] for row in csv.DictReader(file)}


def graded_table(folder, positives_of, stays=60):
    values = np.random.default_rng(0).normal(size=stays)
    sick = {name: range(count) for name, count in positives_of.items()}
    return write_table(folder, {"value": values}, sick)


def test_items_have_the_right_labels_and_counts(made_up):
    benchmark = made_up.benchmark
    assert all(i.label == (i.stay_id in made_up.sick[i.diagnosis]) for i in benchmark.items)
    counts = Counter((i.task, i.label) for i in benchmark.items if i.diagnosis == "428")
    assert counts == {
        ("BA", True): 5, ("BA", False): 5, ("DDT", True): 3, ("DDT", False): 3, ("DCT", True): 6,
    }  # fmt: skip
    assert max(Counter((i.diagnosis, i.task, i.stay_id) for i in benchmark.items).values()) == 1
    columns = set(pq.read_schema(made_up.folder / "pairs.parquet").names)
    assert columns >= {"diagnosis", "task", "stay_a", "stay_b", "distance"}


def test_no_clock_is_claimed_for_a_users_table(made_up):
    assert "clock" not in made_up.benchmark.manifest.settings


def test_the_forest_ranks_the_informative_feature_first(made_up):
    firsts = [diagnosis.features[0] for diagnosis in made_up.benchmark.diagnoses.values()]
    assert firsts == [f"marker_{number}" for number in range(6)]


def test_the_baseline_learns_but_never_from_the_patients_it_is_asked_about(tmp_path):
    def accuracy(benchmark):
        return np.mean([(i.forest >= 0.5) == i.label for i in benchmark.items if i.task == "BA"])

    noisy_table(tmp_path / "table", ["Gout"], stays=600, positives=300)
    assert accuracy(build(tmp_path / "table", tmp_path / "bench", ba_items=200)[0]) > 0.68
    # On pure noise, a forest that had seen its items would be right nearly every time.
    random = np.random.default_rng(1)
    columns = {f"noise_{n}": random.normal(size=80) for n in range(30)}
    for positives, cross_fitted in ((40, False), (10, True)):
        sick = {f"D{n}": random.choice(80, positives, replace=False) for n in range(6)}
        table = write_table(tmp_path / f"table{positives}", columns, sick)
        benchmark, result = build(table, tmp_path / f"bench{positives}", min_positives=2)
        assert accuracy(benchmark) < 0.68
        assert any("other items" in note for note in result.notes) == cross_fitted


def test_a_seed_decides_the_benchmark_and_other_diagnoses_do_not(made_up, tmp_path):
    (tmp_path / "list.txt").write_text("428\n")
    flags = {"min_positives": 20, "pairs": 3, "top_features": 4, "diagnoses": tmp_path / "list.txt"}
    alone, _ = build(made_up.table, tmp_path / "alone", **flags)
    assert list(alone.items) == [i for i in made_up.benchmark.items if i.diagnosis == "428"]
    assert build(made_up.table, tmp_path / "other", seed=1, **flags)[0].items != alone.items


@pytest.mark.parametrize(
    ("ba_labels", "positives", "warning"),
    [
        ("balanced", 4, None),  # of 7
        ("positive", 7, "BA is not balanced: always saying yes gets 100% of it right"),
    ],
)
def test_ba_says_when_it_is_not_balanced(tmp_path, ba_labels, positives, warning):
    noisy_table(tmp_path / "table", ["Gout"])
    flags = {"min_positives": 2, "ba_items": 7, "ba_labels": ba_labels}
    benchmark, built = build(tmp_path / "table", tmp_path / "bench", **flags)
    labels = [item.label for item in benchmark.items if item.task == "BA"]
    assert (len(labels), sum(labels)) == (7, positives)

    api.supmimic_export(benchmark.folder, out=tmp_path / "cases")
    _, imported = build(tmp_path / "cases", tmp_path / "again")
    for result in (built, imported):
        said = [note.partition(".")[0] for note in result.notes if "balanced" in note]
        assert said == [warning] * bool(warning)


def test_a_natural_ba_has_the_prevalence_and_its_scores_say_what_that_gives_away(tmp_path):
    sick = noisy_table(tmp_path / "table", ["Gout"], stays=200, positives=20)["Gout"]
    flags = {"min_positives": 2, "ba_items": 200, "ba_labels": "natural"}
    benchmark, _ = build(tmp_path / "table", tmp_path / "bench", **flags)
    basic = [item for item in benchmark.items if item.task == "BA"]
    assert len({item.stay_id for item in basic}) == 200
    assert {item.stay_id for item in basic if item.label} == sick
    assert 4 <= sum(item.label for item in basic[:100]) <= 16  # so --limit keeps the prevalence

    api.run(benchmark.folder, out=tmp_path / "run", system="no")
    result = api.score(tmp_path / "run")
    scores = {(s["system"], s["task"], s["metric"]): s["value"] for s in result.data["scores"]}
    assert (scores["no", "BA", "accuracy"], scores["no", "overall", "srs"]) == (0.9, 0)
    assert any("always saying no gets 90% of it right" in note for note in result.notes)


def test_each_filter_lists_what_it_removed(tmp_path):
    circulatory = {str(code): code - 400 for code in range(420, 427)}
    table = graded_table(tmp_path / "table", {**circulatory, "401": 40, "486": 12, "507": 4})
    benchmark, _ = build(table, tmp_path / "bench", min_positives=10, size=3)
    assert "486" in benchmark.diagnoses  # its chapter's only one, so it is always drawn
    reasons = removed(benchmark)
    assert reasons.pop("401") == "too_frequent"
    assert reasons.pop("507") == "with_too_few_positives"
    assert list(reasons.values()) == ["not_drawn"] * 5


def test_thresholds_adapt_only_on_request_and_say_how(cli, tmp_path):
    table = graded_table(tmp_path / "table", {f"D{count}": count for count in range(3, 13)})
    words = ("supmimic", "build", table, "--out", tmp_path / "bench", "--size", 3)
    assert "--adapt" in cli(*words, expect=2).err
    printed = cli(*words, "--adapt", "--json").json
    assert printed["adapted"] == {"min_positives": 9}
    assert "Adapted to 60 patients: --min-positives is 9, not 100." in printed["notes"]
    assert set(open_benchmark(tmp_path / "bench").diagnoses) == {"D9", "D10", "D11"}

    _, result = build(table, tmp_path / "wide", adapt=True)
    assert result.data["diagnoses"] == 8
    assert "--drop-top is 0, not 0.1" in result.notes[0]


def test_too_few_pairs_are_reported_and_never_padded(tmp_path):
    table = write_table(tmp_path / "table", {"value": [2, 3, 5, 9, 50, 60]}, {"Gout": range(4)})
    benchmark, result = build(table, tmp_path / "bench", min_positives=2)
    assert [pair[1:5] for pair in benchmark.pairs] == [("DCT", 1, FIRST_STAY, FIRST_STAY + 3)]
    assert result.data["shortfalls"] == {"BA": {"Gout": 4}, "DDT": {"Gout": 0}, "DCT": {"Gout": 1}}


def test_pairs_that_are_alike_by_imputation_are_counted(tmp_path):
    columns = {"troponin": [None, 2, 30, 90, None, 2.5]}
    table = write_table(tmp_path / "table", columns, {"Gout": range(4)})
    benchmark, _ = build(table, tmp_path / "bench", min_positives=2)
    assert any(note.startswith("In 1 of 2 DDT pairs") for note in benchmark.notes)


@pytest.mark.parametrize("cells", [["0", "1", "0", "1"], ["a", "b", "c", "d"]])
def test_a_feature_that_all_but_determines_a_label_is_named(made_up, tmp_path, cells):
    random = np.random.default_rng(0)
    telling = [cells[2 * random.integers(2) + (row < 40)] for row in range(120)]
    columns = {"noise": random.normal(size=120), "telling": telling}
    table = write_table(tmp_path / "table", columns, {"Sepsis": range(41)})
    benchmark, _ = build(table, tmp_path / "bench", min_positives=2)
    assert any("telling for Sepsis" in note for note in benchmark.notes)
    assert made_up.benchmark.manifest.details["determining_features"] == {}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"pairs": 0}, "--pairs is 0"),
        ({"drop_top": 10}, "--drop-top"),
        ({"split": "dev", "look_back_hours": 0}, "Leave out --split, --look-back-hours"),
        ({"allow_remote": "localhost"}, "Leave out --allow-remote"),
    ],
)
def test_faulty_flags_are_refused(made_up, tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        build(made_up.table, tmp_path / "bench", **flags)
    assert not (tmp_path / "bench").exists()


def test_the_cohort_of_a_store(tmp_path):
    patients = [subject for subject in range(1, 40) if split_of(subject) == "test"]
    in_dev = next(subject for subject in range(1, 40) if split_of(subject) == "dev")
    raw = RawTables()

    def stay(subject, *codes, start=0, charted=True):
        raw.stay(subject, start=start)
        for version, code in codes:
            raw.diagnosis(code, version)
        if charted:
            raw.chart(220045, start + 1, 60 + subject)
        return raw.ids["stay_id"]

    depressed = {stay(patients[0], (9, "311")), stay(patients[1], (9, "311"), (10, "F329"))}
    unsure = stay(patients[2], (10, "F329"), (10, "U071"))
    others = {stay(patients[3], (10, "I509")), stay(patients[4], (9, "4280"))}
    stay(patients[3], (9, "311"), start=500)  # a second stay
    stay(patients[5])  # never coded, so no negative
    stay(patients[6], (9, "311"), charted=False)
    stay(in_dev, (9, "311"))
    store = raw.ingest(tmp_path).folder

    flags = {"min_positives": 2, "drop_top": 0, "completeness": 0.1, "admission_codes": True}
    benchmark, result = build(store, tmp_path / "bench", **flags)
    labels = {(i.stay_id, i.label) for i in benchmark.items if i.diagnosis == "311"}
    assert labels == {(s, True) for s in depressed} | {(s, False) for s in others}
    assert {i.stay_id for i in benchmark.items if i.diagnosis == "428" and i.label} == others
    assert benchmark.diagnoses["428"].negatives == len({*depressed, unsure})
    counts = result.data["counts"]
    assert [count for name, count in counts.items() if "stays" in name] == [9, 1, 1, 1, 1, 5]
    assert counts["codes_unmapped"] == 1
    assert any("--admission-codes" in note for note in benchmark.notes)
    assert "coded in this admission\nHeart failure\n" in dict(benchmark.texts())[min(others)]
    everyone, _ = build(store, tmp_path / "all", split="all", **flags)
    assert everyone.diagnoses["311"].positives == len(depressed) + 1


def test_simulated_patients_build_run_and_score(cli, simulated_store, tmp_path):
    bench, run = tmp_path / "bench", tmp_path / "run"
    built = cli("supmimic", "build", simulated_store, "--out", bench, "--adapt", "--size", 3)
    assert "Simulated" in built.out + built.err
    cli("run", bench, "--out", run, "--system", "forest")
    assert any("Simulated" in note for note in api.score(run).notes)


def test_heart_failure_in_the_real_demo_counts_both_icd_versions(real_data, demo_store, tmp_path):
    def table(name):
        with gzip.open(real_data / "mimic-iv-demo" / name, "rt") as file:
            return list(csv.DictReader(file))

    first = {}
    for row in sorted(table("icu/icustays.csv.gz"), key=lambda row: row["intime"]):
        if split_of(int(row["subject_id"])) == "test":
            first.setdefault(row["subject_id"], row["hadm_id"])
    coded = [row for row in table("hosp/diagnoses_icd.csv.gz") if row["hadm_id"] in first.values()]
    old, new = (
        {row["hadm_id"] for row in coded if row["icd_code"].startswith(prefix)}
        for prefix in ("428", "I50")
    )
    (tmp_path / "list.txt").write_text("428\n")
    flags = {"diagnoses": tmp_path / "list.txt", "min_positives": 5, "completeness": 0}
    benchmark, _ = build(demo_store, tmp_path / "bench", **flags)
    assert len(old) < len(old | new) == benchmark.diagnoses["428"].positives
