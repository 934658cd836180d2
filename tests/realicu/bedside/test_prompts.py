"""What prompts hold: the admission summary, every running infusion, and no bookkeeping."""

import csv
import gzip
import re
from collections import defaultdict
from datetime import datetime
from statistics import median

import pytest

from icubench import api
from icubench.models.interface import estimate_tokens
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.windows import WINDOW
from icubench.records.events import Kind
from support.charted_stays import benchmark, event, infusion, measured, stay, vitals
from support.systems import MODEL_SYSTEMS, run_systems

BEFORE_ENTRY = [
    event(-5000, Kind.ADMISSION, "ELECTIVE", hadm_id=1),
    event(
        -4900, Kind.DIAGNOSIS, "Pain in left shoulder", 2, hadm_id=1, code="DIAGNOSIS//ICD//9//1"
    ),
    event(-4900, Kind.DIAGNOSIS, "Cirrhosis of liver, unspecified", 1, hadm_id=1),
    measured(-4950, "creatinine", 1.2),
    event(-4, Kind.CHART, "Chief complaint", text="Melaena"),
    event(-2, Kind.ADMISSION, "URGENT", text="EMERGENCY ROOM", hadm_id=2),
    event(-2, Kind.HOME_MEDICATION, "Warfarin"),
    measured(-3, "creatinine", 6.6),
    measured(-1, "potassium", 6.9, known=1),  # drawn before entry, and known only after it
]
SUMMARY = """\
## Known at ICU entry
Arrival: admitted as URGENT from EMERGENCY ROOM (2 h before); Chief complaint: Melaena
Coded in earlier admissions: Cirrhosis of liver; Pain in left shoulder
Home medicines: Warfarin
Medians from over a week before entry: Creatinine 1.2 mg/dL
Last results: 3 h before: Creatinine 6.6 mg/dL

"""
TASKS = ("patient_status", "recommendation")


@pytest.mark.parametrize("history", [True, False])
def test_every_system_but_local_starts_from_the_same_summary(tmp_path, history):
    bench = benchmark(tmp_path / "bench", [stay([*BEFORE_ENTRY, *vitals(0, 2)], 2)])
    ran = run_systems(bench, tmp_path / "run", MODEL_SYSTEMS, settings={"history": history})

    for system in MODEL_SYSTEMS:
        for prompt in (ran.prompt(system, task, 2) for task in TASKS):
            assert (SUMMARY in prompt) == (history and system != "local"), system
            if not history and not system.startswith("icu-evo"):
                assert "6.6" not in prompt
    # ICU-Evo alone writes a summary of its own, as in the released code, and only without ours.
    assert ["6.6" in asked for asked in ran.asked("HistoryReply")] == ([] if history else [True])


def test_the_summary_holds_nothing_that_became_known_after_entry(tmp_path):
    later = [event(0.1, Kind.CHART, "Chief complaint", text="Syncope"), measured(1, "sodium", 121)]
    bench = benchmark(tmp_path / "bench", [stay([*BEFORE_ENTRY, *later], 2)])
    prompt = run_systems(bench, tmp_path / "run", "bedside").prompt("bedside", "patient_status", 2)

    summary, _, state = prompt.partition("## Bedside state")
    assert summary.endswith(SUMMARY)
    assert [word for word in ("Potassium 6.9", "Syncope", "Sodium 121") if word not in state] == []


def test_the_end_of_an_order_is_shown_only_if_the_drug_ends_with_it(tmp_path):
    names = ["PHENYLEPHrine", "Metoprolol", "Metoprolol Tartrate", "Cefepime"]
    events = [event(0, Kind.PRESCRIPTION, name, order_id=n) for n, name in enumerate(names)]
    events += [event(1.7, Kind.PRESCRIPTION_END, names[n], order_id=n) for n in (0, 1, 3)]
    bench = benchmark(tmp_path / "bench", [stay(events + infusion("Phenylephrine", {0: 1}), 2)])

    prompt = run_systems(bench, tmp_path / "run", "local").prompt("local", "patient_status", 2)
    assert re.search(r"Order ended: \[\d+] Cefepime\n", prompt)


def test_icu_evos_trends_follow_treatment_urine_and_consciousness(tmp_path):
    events = infusion("Norepinephrine", {0: 0.1, 3: 0.3, 6: 0})
    events += infusion("Vasopressin", {4: 2.4, 6: 0}, "units/hour", link=2)
    events += [measured(hour + 0.5, "urine", 60 - 5 * hour) for hour in range(8)]
    events += [measured(0, "fio2", 40), measured(7, "fio2", 80), measured(7, "peep", 12)]
    events += [measured(1, f"gcs_{part}", 4) for part in ("eyes", "motor", "verbal")]
    events += [measured(7, "gcs_eyes", 1), measured(7, "gcs_motor", 4)]
    events += [measured(7, "gcs_verbal", text="No Response-ETT")]
    ran = run_systems(benchmark(tmp_path / "bench", [stay(events, 8)]), tmp_path / "run", "icu-evo")

    trends = ran.prompt("icu-evo", "patient_status", 8).partition("## Trends")[2]
    assert [row.partition(";")[0] for row in trends.splitlines()[3:9]] == [
        "Vasopressors, as norepinephrine (mcg/kg/min): 0.1 0.1 0.1 0.3 0.4 0.4 0 0",
        "Urine (mL/h): 60 55 50 45 40 35 30 25",
        "GCS: - 12 - - - - - -",
        "GCS eyes and motor, with a tube (2 to 10): - - - - - - - 5",
        "FiO2 (%): 40 - - - - - - 80",
        "PEEP (cmH2O): - - - - - - - 12",
    ]


def raw_infusions(source):
    """By stay, each row of inputevents as its name, start, end and rate."""

    def rows(table):
        with gzip.open(source / "icu" / f"{table}.csv.gz", "rt") as file:
            yield from csv.DictReader(file)

    names = {item["itemid"]: item["label"] for item in rows("d_items")}
    found = defaultdict(list)
    for row in rows("inputevents"):
        span = (datetime.fromisoformat(row[end]) for end in ("starttime", "endtime"))
        found[int(row["stay_id"])].append((names[row["itemid"]], *span, row["rate"]))
    return found


def test_every_infusion_of_the_raw_tables_is_in_both_prompts(real_data, demo_store, tmp_path):
    """The stays have bags that run for days, bag changes, and infusions from before entry."""
    stays = [32119961, 37293400, 34617352]
    api.realicu_build(demo_store, out=tmp_path / "bench", stays=stays)
    ran = run_systems(tmp_path / "bench", tmp_path / "run", "bedside")
    bench, raw = open_benchmark(tmp_path / "bench"), raw_infusions(real_data / "mimic-iv-demo")

    checked, sizes = 0, []
    for prediction in ran.predictions("bedside"):
        prompt = ran.run.exchange(prediction.request_key).prompt.user
        running = re.search(r"^Infusions running: .*", prompt, re.MULTILINE)[0]
        known = bench.stay(prediction.stay)
        start = known.enter + WINDOW * round(prediction.start_hour * 2)
        for name, began, ended, rate in raw[known.stay_id]:
            if began < start and ended >= start + WINDOW:
                shown = re.findall(rf"{re.escape(name)}(?: ([\d.]+))?", running)
                wanted = pytest.approx(float(rate), rel=0.011) if rate else 0
                assert wanted in [float(n or 0) for n in shown], (prediction.stay, start, name)
                checked += 1
        sizes.append(estimate_tokens(prompt.partition("## Task")[0]))
    assert checked > 500
    assert median(sizes) < 2100  # of the sickest patients
