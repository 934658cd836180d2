"""The simulated cohort, read straight from its files."""

import duckdb
import pytest

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.records.simulation import simulate

MEAN_PRESSURES = "(220052, 220181)"


@pytest.fixture(scope="module")
def ask(simulated_source):
    db = duckdb.connect()
    for path in [*simulated_source.glob("hosp/*"), *simulated_source.glob("icu/*")]:
        name = path.name.removesuffix(".csv.gz")
        db.execute(f"CREATE TABLE {name} AS FROM read_csv('{path}', sample_size = -1)")
    return lambda sql: db.sql(sql).fetchall()


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_seed_alone_decides_the_bytes(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        assert simulate(tmp_path / name, patients=3, seed=seed).access is Access.SIMULATED
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_an_empty_cohort_is_refused(tmp_path):
    with pytest.raises(InputError, match="at least one"):
        simulate(tmp_path / "raw", patients=0, seed=0)


def test_cohort_has_every_stratum_and_both_icd_versions(ask):
    strata = ask("""SELECT hospital_expire_flag, los > 4, count(*)
        FROM icustays JOIN admissions USING (hadm_id) GROUP BY ALL""")
    assert len(strata) == 4
    assert min(count for *_, count in strata) >= 5
    assert ask("""SELECT count(DISTINCT icd_version), count(DISTINCT long_title)
        FROM diagnoses_icd JOIN d_icd_diagnoses USING (icd_code, icd_version) WHERE seq_num = 1
          AND hadm_id IN (SELECT hadm_id FROM icustays)""") == [(2, 6)]


@pytest.mark.parametrize(
    ("codes", "itemid", "sign", "margin"),
    [
        (("0389", "A419"), 51301, 1, 5),  # sepsis raises white cells
        (("42823", "I5023"), 50963, 1, 2000),  # heart failure raises NT-proBNP
        (("5849", "N179"), 50912, 1, 1),  # kidney injury raises creatinine
        (("5789", "K922"), 51222, -1, 3),  # bleeding lowers haemoglobin
    ],
)
def test_a_diagnosis_shows_in_the_labs(ask, codes, itemid, sign, margin):
    worst = dict(
        ask(f"""SELECT hadm_id IN (SELECT hadm_id FROM diagnoses_icd WHERE icd_code IN {codes}),
            avg(worst) FROM (SELECT hadm_id, max({sign} * valuenum) worst FROM labevents
            WHERE itemid = {itemid} AND hadm_id IS NOT NULL GROUP BY 1) GROUP BY 1""")
    )
    assert worst[True] - worst[False] > margin


def test_furosemide_is_followed_by_urine(ask):
    [(before, after)] = ask("""
        SELECT avg(value) FILTER (charttime < starttime), avg(value) FILTER (charttime > starttime)
        FROM inputevents JOIN outputevents USING (stay_id)
        WHERE inputevents.itemid = 221794
          AND abs(date_diff('minute', starttime, charttime)) < 120""")
    assert after > 2 * before


def test_norepinephrine_starts_at_low_pressure_and_never_runs_without_need(ask):
    [(starts, highest)] = ask(f"""
        SELECT count(*), max(valuenum) FROM inputevents ASOF JOIN (
            FROM chartevents WHERE itemid IN {MEAN_PRESSURES}
        ) chart ON chart.stay_id = inputevents.stay_id AND charttime <= starttime
        WHERE inputevents.itemid = 221906 AND orderid = linkorderid""")
    assert starts > 10
    assert highest < 65


def test_those_who_die_end_sicker(ask):
    last = dict(
        ask("""SELECT hospital_expire_flag, avg(rate) FROM admissions JOIN (
            SELECT hadm_id, arg_max(valuenum, charttime) rate FROM labevents WHERE itemid = 50813
            GROUP BY 1) USING (hadm_id) GROUP BY 1""")
    )
    assert last[1] > 2 * last[0]


def test_nobody_allergic_to_penicillin_is_given_it(ask):
    given = ask("""SELECT DISTINCT itemid FROM inputevents JOIN diagnoses_icd USING (subject_id)
        WHERE icd_code IN ('V140', 'Z880') AND itemid IN (225893, 225883)""")
    assert given == [(225883,)]  # meropenem


@pytest.mark.parametrize(
    "quirk",
    [
        "labevents WHERE storetime > charttime + INTERVAL 30 MINUTES",
        "labevents WHERE storetime IS NULL",
        "labevents WHERE hadm_id IS NULL",
        "labevents WHERE value = '___' AND valuenum IS NOT NULL",
        "labevents WHERE value IS NULL AND comments LIKE '<%'",
        "chartevents WHERE storetime < charttime",
        "chartevents WHERE valuenum = 999999",
        "chartevents WHERE itemid = 223835 AND valuenum <= 1",
        "chartevents WHERE value = 'Comfort measures only'",
        "chartevents GROUP BY stay_id, charttime, itemid HAVING count(*) > 1",
        "outputevents WHERE itemid = 227488",
        "inputevents WHERE storetime < endtime AND statusdescription = 'ChangeDose/Rate'",
        "procedureevents WHERE itemid = 225792 AND storetime >= endtime",
        "prescriptions WHERE stoptime < starttime",
        "emar WHERE event_txt = 'Not Given'",
        "icustays JOIN admissions USING (hadm_id) WHERE deathtime < outtime",
        "icustays GROUP BY subject_id HAVING count(*) > 1",
    ],
)
def test_has_the_quirks_of_the_real_tables(ask, quirk):
    assert ask(f"SELECT 1 FROM {quirk}")


def test_headers_and_item_labels_are_the_real_ones(ask, simulated_source, real_data):
    demo = real_data / "mimic-iv-demo"
    for path in [*simulated_source.glob("hosp/*"), *simulated_source.glob("icu/*")]:
        real = demo / path.relative_to(simulated_source)
        assert ask(f"FROM read_csv('{path}', header = false) LIMIT 1") == ask(
            f"FROM read_csv('{real}', header = false) LIMIT 1"
        )
    for table in ("icu/d_items", "hosp/d_labitems"):
        ours, real = table.partition("/")[2], f"'{demo / table}.csv.gz'"
        assert not ask(f"SELECT itemid, label FROM {ours} EXCEPT SELECT itemid, label FROM {real}")
