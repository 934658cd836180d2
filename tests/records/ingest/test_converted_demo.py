"""The open demo as three outside converters write it, beside its raw tables."""

from datetime import timedelta

import numpy as np
import pytest

from icubench import api
from icubench.records.first_day import first_day_features
from icubench.records.store import open_store

FOLDERS = {
    "clif": "clif-mimic-demo",
    "mimic_iv_meds": "mimic-iv-demo-meds-0.2",
    "meds_etl": "mimic-iv-demo-meds-etl",
}
MEASURES = [
    "heart_rate_mean",
    "creatinine_last",
    "gcs_motor_min",
    "urineoutput",
    "norepinephrine_rate_max",
]


@pytest.fixture(scope="module")
def converted(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    for converter, name in FOLDERS.items():
        dictionary = None if converter == "clif" else real_data / "mimic-iv-demo"
        api.ingest(real_data / name, out=folder / converter, dictionary=dictionary)
    return {converter: open_store(folder / converter) for converter in FOLDERS}


def first_days(store, clock, hours_ahead=0):
    """By patient and time of entry, since stay ids differ."""
    days = first_day_features(store, clock=clock).to_pandas()
    entries = {stay.stay_id: stay.enter - timedelta(hours=hours_ahead) for stay in store.stays}
    return days.set_index(["subject_id", days["stay_id"].map(entries)])


@pytest.fixture(scope="module")
def raw_days(demo_store):
    return {clock: first_days(open_store(demo_store), clock) for clock in ("available", "charted")}


# meds_etl keeps only when a volume was stored, and the others only when it was measured.
@pytest.mark.parametrize(
    ("converter", "clock", "hours_ahead"),
    [("clif", "charted", 5), ("mimic_iv_meds", "charted", 0), ("meds_etl", "available", 0)],
)
def test_the_first_day_is_within_a_twentieth_of_the_raw_tables(
    converted, raw_days, converter, clock, hours_ahead
):
    days = first_days(converted[converter], clock, hours_ahead)
    raw, days = raw_days[clock].align(days, join="inner", axis=0)
    assert len(days) >= 138
    assert (days["race"] == raw["race"]).mean() >= 0.95
    for name in MEASURES:
        agrees = np.isclose(days[name], raw[name], rtol=0.05)[raw[name].notna()]
        assert agrees.mean() >= 0.94, name
        assert days[name].mean() == pytest.approx(raw[name].mean(), rel=0.05), name


def count(store, where):
    with store.connect() as db:
        return db.sql(f"SELECT count(*) FROM events WHERE {where}").fetchall()[0][0]


def test_doses_equal_volumes_and_the_vessels_of_gases_are_kept(converted, demo_store):
    for converter, where, least in [
        ("mimic_iv_meds", "code LIKE 'ADMINISTRATION//%'", 0.99),
        ("meds_etl", "concept = 'urine'", 0.999),
        ("meds_etl", "concept = 'po2' AND specimen_type = 'arterial'", 0.95),
    ]:
        share = count(converted[converter], where) / count(open_store(demo_store), where)
        assert least <= share <= 1.001, where


def results_in_the_icu(store, hours_ahead=0):
    """When each laboratory result that was drawn in a stay, or the day before, is first shown."""
    with store.connect() as db:
        results = db.sql(f"""
            SELECT subject_id, time - INTERVAL {hours_ahead} HOUR, coalesce(concept, code),
                numeric_value, min(available_time) - INTERVAL {hours_ahead} HOUR
            FROM events JOIN codes USING (code) JOIN stays USING (subject_id)
            WHERE kind = 'lab' AND time BETWEEN enter - INTERVAL 24 HOUR AND leave
            GROUP BY subject_id, time, coalesce(concept, code), numeric_value
        """).fetchall()
    return {tuple(result): shown for *result, shown in results}


# MIMIC_IV_MEDS links no result to its draw, so a few are shown on time but beside another draw.
@pytest.mark.parametrize(
    ("converter", "hours_ahead", "most_early"),
    [("clif", 5, 0), ("mimic_iv_meds", 0, 0.001), ("without_result_times", 0, 0.015)],
)
def test_results_are_not_shown_before_the_raw_tables_stored_them(
    converted, demo_meds_store, demo_store, converter, hours_ahead, most_early
):
    stored = results_in_the_icu(open_store(demo_store))
    store = converted.get(converter) or open_store(demo_meds_store)
    shown = results_in_the_icu(store, hours_ahead)
    is_early = [time < stored[result] for result, time in shown.items() if result in stored]
    assert len(is_early) > 15_000
    assert np.mean(is_early) <= most_early


@pytest.mark.parametrize(
    "build", [("realicu", "build", "--size", 4), ("supmimic", "build", "--adapt", "--size", 2)]
)
@pytest.mark.parametrize("converter", ["clif", "mimic_iv_meds"])
def test_both_benchmarks_run(cli, converted, converter, tmp_path, build):
    bench, run = tmp_path / "bench", tmp_path / "run"
    cli(*build, converted[converter].folder, "--out", bench)
    system, labels = "yes", ()
    if build[0] == "realicu":
        cli("realicu", "label", bench, "--by", "rules", "--name", "rules")
        system, labels = "majority", ("--labels", "rules", "--matcher", "words")
    cli("run", bench, "--out", run, "--system", system)
    assert any(score["n"] > 0 for score in cli("score", run, *labels, "--json").json["scores"])
