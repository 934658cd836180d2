"""Labels from the staff's lists, and their scores by hospital, on invented eICU tables."""

import pytest

from icubench import api
from icubench.realicu.answers import ALREADY_STATED
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import open_label_set
from support.eicu_tables import EicuTables

PNEUMONIA = "pulmonary|pulmonary infections|pneumonia"
HYPERKALEMIA = "renal|electrolyte imbalance|hyperkalemia"
HYPONATREMIA = "renal|electrolyte imbalance|hyponatremia"
AMIODARONE = "cardiovascular|arrhythmias|antiarrhythmics|class III antiarrhythmic|amiodarone"
CULTURES = "infectious diseases|cultures / immuno-assays|cultures|blood"
PATIENTS = {1: 14, 2: 12, 3: 7, 4: 5}  # by hospital


def labelled(raw, folder):
    store = raw.ingest(folder)
    api.realicu_build(
        store.folder, out=folder / "bench", stays=[str(s.stay_id) for s in store.stays]
    )
    api.realicu_label(folder / "bench", by="charted")
    return folder / "bench"


def marked(items):
    return items and {item.name: item.reason.startswith(ALREADY_STATED) for item in items}


def test_problems_are_the_list_as_saved_and_actions_are_first_entries(tmp_path):
    raw = EicuTables().stay(minutes=600).admitted_for(20, "Embolus, pulmonary")
    raw.problem(40, PNEUMONIA).problem(40, f"{PNEUMONIA}|aspiration").treatment(40, CULTURES)
    raw.problem(40, "pulmonary|vasculature|pulmonary embolism", priority="Primary")
    raw.rate(100, "Amiodarone (mg/min)", 1).rate(185, "Heparin (units/hr)", 900)
    raw.problem(190, HYPERKALEMIA).treatment(190, CULTURES).treatment(190, AMIODARONE)
    raw.treatment(190, "cardiovascular|vascular disorders|anticoagulant|heparin")
    raw.treatment(300, AMIODARONE).problem(700, HYPONATREMIA)

    first, second = open_label_set(open_benchmark(labelled(raw, tmp_path))).stays[0].windows
    assert (first.index, second.index) == (1, 6)
    assert [*marked(first.problems).items()] == [
        ("Pulmonary embolism", True),
        ("Pneumonia, aspiration", False),
    ]
    assert marked(first.actions) == {"Cultures, blood": False}
    assert marked(second.problems) == {"Hyperkalemia": False}
    assert marked(second.actions) == {"Amiodarone": True, "Heparin": False}  # its start is masked
    assert (first.status, first.red_flags) == (None, None)


def test_a_benchmark_without_lists_is_refused(cli, tmp_path):
    store = EicuTables().stay().monitor(5, heartrate=80).ingest(tmp_path)
    api.realicu_build(store.folder, out=tmp_path / "bench", stays=["1"])
    refusal = cli("realicu", "label", tmp_path / "bench", "--by", "charted", expect=2)
    assert "tables diagnosis and treatment" in refusal.err


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """All have a stated pneumonia, and one salt that shows in the results, but in hospital 2."""
    raw, folder = EicuTables(), tmp_path_factory.mktemp("charted")
    for hospital, patients in PATIENTS.items():
        for number in range(patients):
            raw.stay(100 * hospital + number, hospital=hospital, minutes=250)
            raw.admitted_for(5, "Pneumonia, bacterial").problem(70, PNEUMONIA)
            raw.problem(70, (HYPERKALEMIA, HYPONATREMIA)[number % 2]).treatment(70, CULTURES)
            if hospital != 2:
                raw.lab(10, *(("potassium", 6.8), ("sodium", 115))[number % 2])
    api.run(labelled(raw, folder), out=folder / "run", system="rules", windows="charted")
    return folder / "run"


def values(rows, **wanted):
    wanted = {"system": "rules", "task": "active_risks", **wanted}
    found = (row for row in rows if wanted.items() <= row.items())
    return {row.get("group", row["metric"]): row["value"] for row in found}


def test_what_is_stated_is_scored_apart(run):
    scored = api.score(run, matcher="words")
    found = values(scored.data["scores"])
    assert (found["recall_stated"], found["recall"]) == (0, pytest.approx(13 / 38))
    assert found["recall_unstated"] == pytest.approx(26 / 38)
    assert values(scored.data["skill"])["recall_unstated"] == pytest.approx(13 / 38, abs=0.1)
    assert values(scored.data["scores"], task="patient_status")["acc"] is None
    assert not [table for table in scored.tables if table.title.startswith(("Patient", "Harm"))]
    assert scored.data["settings"]["labels_made_by"] == "charted"
    assert "staff's own lists" in " ".join(scored.notes)


def test_small_hospitals_of_restricted_data_count_as_one(run):
    scored = api.score(run, matcher="words", breakdowns=True).data
    by_hospital = {"by": "hospital", "metric": "recall"}
    assert values(scored["breakdowns"], **by_hospital) == {
        "1": 0.5,
        "2": 0,
        "Smaller hospitals": 0.5,
    }
    skill = values(scored["skill_breakdowns"], **by_hospital)
    assert skill["2"] == 0 < skill["1"]


def test_the_report_and_a_shared_file_say_whose_labels_they_are(run, tmp_path):
    api.report(run, out=tmp_path / "report.html", matcher="words")
    api.share(run, out=tmp_path / "shared.json")
    assert "own lists" in (tmp_path / "shared.json").read_text()
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("own lists", "recorded care", "not yet stated"))
