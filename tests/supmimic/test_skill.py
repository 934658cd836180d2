"""Skill on SUP-MIMIC: against every swap written out, and against blind answers."""

import json
from itertools import pairwise, permutations
from random import Random
from statistics import fmean

import pytest

from icubench import api
from icubench.core.stats import estimate, point_value
from icubench.supmimic.dataset import Item, open_benchmark
from icubench.supmimic.scoring.metrics import ItemResult
from icubench.supmimic.scoring.skill import skill_measures
from icubench.supmimic.systems import Prediction

PAIRS = [("DDT", (True, False)), ("DCT", (True, True))] * 2


def answered(probability_of, diagnoses=12):
    """The later diagnoses have more sick patients. None is a failure."""
    results = []
    for number in range(diagnoses):
        basic = [("BA", (n <= number,)) for n in range(8)]
        for unit, (task, labels) in enumerate([*basic, *PAIRS]):
            for label in labels:
                item = Item(str(number), task, unit, len(results), label)
                chance = probability_of(item)
                verdict = None if chance is None else chance >= 0.5
                said = Prediction("", 1, item.diagnosis, item.stay_id, "", verdict, chance)
                results.append(ItemResult(item, said))
    return results


def skill(results, hospitals=None):
    return {(found.task, found.metric): found for found in skill_measures(results, hospitals or {})}


def test_a_pairs_floor_is_the_mean_over_every_two_other_patients():
    draw = Random(1)
    results = answered(lambda _: draw.choice([0.2, 0.9, 0.9, None]), diagnoses=1)
    for task in ("DDT", "DCT"):
        gains = []
        for unit in {result.item.unit for result in results if result.item.task == task}:
            pair = [result for result in results if result.item.unit == unit]
            others = [result.prediction.verdict for result in results if result not in pair]
            labels = tuple(result.item.label for result in pair)
            floor = fmean(two == labels for two in permutations(others, 2))
            gains.append(all(result.correct for result in pair) - floor)
        assert point_value(skill(results)[task, "pdra"]) == pytest.approx(fmean(gains))


@pytest.mark.parametrize(
    "blind",
    [
        lambda item: 1.0,
        lambda item: int(item.diagnosis) / 12,  # its ROC AUC is well above 0.5
        lambda item: None if int(item.diagnosis) % 2 else 0.1,
    ],
)
def test_an_answer_that_goes_by_the_diagnosis_has_no_skill(blind):
    assert set(map(point_value, skill(answered(blind)).values())) == {0}


def test_an_answer_that_goes_by_the_hospital_has_no_skill():
    draw = Random(0)
    results = answered(lambda _: 0)
    # The later hospitals code more, and some have one patient for a diagnosis.
    hospitals = {r.item.stay_id: str(draw.randrange(4) + 3 * r.item.label) for r in results}
    results = answered(lambda item: int(hospitals[item.stay_id]) / 6)
    assert point_value(skill(results)["overall", "roc_auc"]) > 0.3
    assert set(map(point_value, skill(results, hospitals).values())) == {0}


def test_within_a_hospital_the_floor_is_the_mean_over_every_shuffle():
    results = answered(lambda item: float(item.label), diagnoses=1)
    hospitals = {r.item.stay_id: r.item.unit for r in results}  # each pair has its own
    found = skill(results, hospitals)
    assert [point_value(found[task, "pdra"]) for task in ("DDT", "DCT")] == [0.5, 0]


@pytest.mark.parametrize("says_yes", [0.25, 0.75])
def test_the_intervals_of_a_biased_coin_cover_0(says_yes):
    draw, covered = Random(0), []
    for _ in range(20):
        found = skill(answered(lambda _: float(draw.random() < says_yes)))
        covered += [e.low <= 0 <= e.high for e in map(estimate, found.values())]
    assert fmean(covered) > 0.9


def test_the_interval_of_a_coin_covers_0_with_two_diagnoses_of_which_one_lacks_a_task():
    """As `--limit 10` leaves them."""
    draw, found = Random(0), []
    for _ in range(60):
        results = answered(lambda _: float(draw.random() < 0.5), diagnoses=2)
        kept = [r for r in results if (r.item.diagnosis, r.item.task) != ("1", "DCT")]
        found.append(estimate(skill(kept)["overall", "adr"]))
    assert fmean(adr.low <= 0 <= adr.high for adr in found) > 0.85
    assert all(-1 <= adr.low <= adr.value <= adr.high <= 1 for adr in found)


def test_reading_the_patient_is_skill_on_every_measure():
    found = skill(answered(lambda item: float(item.label), diagnoses=30))
    assert all(estimate(found[key]).low > 0 for key in found if key[0] == "overall")


def test_the_order_of_case_files_tells_a_system_nothing(made_up, tmp_path):
    """In exported files the sick and the healthy mostly alternate."""
    api.supmimic_export(made_up.folder, out=tmp_path / "cases")
    api.supmimic_build(tmp_path / "cases", out=tmp_path / "bench")
    api.run(tmp_path / "bench", out=tmp_path / "run", system="yes", concurrency=1)
    lines = (tmp_path / "run" / "predictions.jsonl").read_text().splitlines()
    items = open_benchmark(tmp_path / "bench").items
    is_sick = {(item.diagnosis, item.stay_id): item.label for item in items}
    asked = [is_sick[line["diagnosis"], line["stay_id"]] for line in map(json.loads, lines)]
    assert fmean(first != second for first, second in pairwise(asked)) < 0.6
