"""Users' tables, and the authors' case files in both directions."""

import csv
import json
import re

import pyarrow.parquet as pq
import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.records.first_day.features import catalogue
from icubench.supmimic.dataset import open_benchmark
from icubench.supmimic.outcome_columns import outcome_columns
from support.damage import without_digests
from support.fake_server import serve
from support.supmimic_tables import write_csv

TABLE = """subject_id,stay_id,Lactate,site,diseased
1,11,1.5,Zürich,1
2,12,2.25,Bern,1
3,13,,Bern,0
4,14,4,,0
4,15,9,Bern,0
"""


def build_table(tmp_path, content, positives="stay_id\n11\n12.0\n"):
    (tmp_path / "table").mkdir()
    encoded = content.encode() if isinstance(content, str) else content
    (tmp_path / "table" / "all.csv").write_bytes(encoded)
    (tmp_path / "table" / "Sepsis.csv").write_text(positives)
    api.supmimic_build(tmp_path / "table", out=tmp_path / "bench", min_positives=2)
    return open_benchmark(tmp_path / "bench")


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace(".", ",").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        "Our cohort\n\n" + TABLE.replace("stay_id", " Stay ID ").replace("13,,", "13,NA,") + ",,\n",
        "".join(f"{n or ''},{line}\n" for n, line in enumerate(TABLE.splitlines())),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, content):
    benchmark = build_table(tmp_path, content)
    assert benchmark.values([11, 12, 13, 14, 15]) == {
        11: {"Lactate": 1.5, "site": "Zürich"},
        12: {"Lactate": 2.25, "site": "Bern"},
        13: {"Lactate": None, "site": "Bern"},
        14: {"Lactate": 4, "site": None},
    }
    assert "Lactate" not in dict(benchmark.texts())[13]  # imputed for mining, but never shown
    assert benchmark.manifest.access == "restricted"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("stay_id,age\n", "has no rows"),
        ("stay_id\n11\n12\n13\n", "no column but ids"),
        (TABLE.replace("site", "lactate"), "two columns named"),
        (TABLE.replace("2.25", "<0.5"), "'Lactate' holds '<0.5' among numbers"),
        (TABLE.replace("2.25", '"2,250"'), "thousands separator"),
        ("stay_id;lactate;platelets\n11;1,5;1.250\n", "holds '1.250'"),
        (TABLE.replace("2.25", "inf"), "holds 'inf'"),
        ("stay_id,troponin\n11,<0.01\n12,<0.01\n13,0.4\n", "holds '<0.01'"),
        (TABLE + ",Total,16.75,,2\n", "a row named 'Total'"),
        ('stay_id,site\n11,Bern\n12,"Bern\n13,Bern\n', "never closed"),
        (TABLE.replace(",15,", ",14,"), "2 rows for stay 14"),
        (TABLE.replace(",15,", ",,"), "'stay_id' is empty"),
        (TABLE.replace(",12,", ",120,"), "Sepsis.csv lists 1 stays that all.csv lacks"),
        (TABLE.replace("Zürich", "Zürich,CH"), "line 2: it has 6 cells"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        build_table(tmp_path, content)
    assert not (tmp_path / "bench").exists()


def test_a_list_of_positives_that_holds_negatives_is_refused(tmp_path):
    with pytest.raises(InputError, match="has negatives in its column 'diseased'"):
        build_table(tmp_path, TABLE, "stay_id,Diseased\n11,1\n12,1\n13,0\n")


def test_columns_named_like_outcomes_are_left_out(tmp_path):
    table = "stay_id,los_icu,blood_loss,hospital_expire_flag\n11,3,0,0\n12,9,50,1\n13,1,20,0\n"
    benchmark = build_table(tmp_path, table, "stay_id,label\n11,1\n12,1\n")
    assert any("like outcomes: los_icu, hospital_expire_flag." in note for note in benchmark.notes)
    texts = pq.read_table(benchmark.folder / "texts.parquet")["text"].to_pylist()
    assert set(re.findall(r"(\w+): ", "".join(texts))) == {"blood_loss"}


def test_outcomes_are_known_in_the_usual_spellings_and_first_day_values_are_not():
    later = (
        "los|ICULOS|HospitalLOS|losicu|LOS (days)|icu_days|Hospital stay duration|vent_free_days|"
        "days_in_hospital|is_icu_dead|28d_mort|Deceased|aliveAt90|vital_status|expired|dod|"
        "unitDischargeStatus|disposition|readmitted_30d|icu_outtime|drg_code|icd9_code|long_title"
    )
    known = (
        "blood_loss|dead_space|expired_tidal_volume|studied|pre_icu_los|preiculos|preICULOS|"
        "icd_in_place|alos|glucose|urine_output|care_unit|ventilation_hours|timeout_done"
    )
    known_names = [*known.split("|"), *(feature.name for feature in catalogue())]
    assert outcome_columns([*later.split("|"), *known_names]) == later.split("|")


def test_case_files_show_their_outcomes_only_when_asked_to(cli, tmp_path):
    cases, header = tmp_path / "cases", ["case_id", "sofa", "ICU LOS", "died", "diseased"]
    rows = [[f"c{number}", number, 2 + number, number % 2, number % 2] for number in range(12)]
    write_csv(cases / "Gout" / "A_class_basic_assessment.csv", header, rows)

    def built(source, name, **flags):
        api.supmimic_build(source, out=tmp_path / name, **flags)
        api.run(tmp_path / name, out=tmp_path / f"{name}-run", system="coin")
        api.share(tmp_path / f"{name}-run", out=tmp_path / "site.json")
        benchmark = open_benchmark(tmp_path / name)
        shown = set(re.findall(r"(.+): ", "\n".join(dict(benchmark.texts()).values())))
        [shared] = json.loads((tmp_path / "site.json").read_text())["runs"]
        return benchmark, shown, " ".join(shared["cautions"])

    safe, shown, cautions = built(cases, "safe")
    assert (shown, cautions) == ({"sofa"}, "")
    assert any("like outcomes: ICU LOS, died." in note for note in safe.notes)
    kept, shown, cautions = built(cases, "kept", keep_outcomes=True)
    assert shown == {"sofa", "ICU LOS", "died"}
    assert "may inflate scores" in cautions
    assert kept.manifest.settings == {}  # as 0.1.0 recorded them, so its folder is up to date
    assert "keep_outcomes" in cli("supmimic", "build", cases, "--out", kept.folder, expect=2).err
    api.supmimic_export(kept.folder, out=tmp_path / "exported")
    again, shown, _ = built(tmp_path / "exported", "again")
    assert shown == {"sofa"}
    assert not any("Models read" in note for note in again.notes)


def test_no_new_run_shows_the_outcomes_that_the_first_release_kept(cli, tmp_path):
    cases, bench = tmp_path / "cases", tmp_path / "bench"
    rows = [[f"c{number}", number, number % 2, number % 2] for number in range(12)]
    header = ["case_id", "sofa", "died", "diseased"]
    write_csv(cases / "Gout" / "A_class_basic_assessment.csv", header, rows)
    api.supmimic_build(cases, out=bench, keep_outcomes=True)
    with serve() as server:
        run = ("run", bench, "--model", "openai/any", "--base-url", server.url, "--out")
        cli(*run, tmp_path / "knowingly")
        without_digests(bench, icubench_version="0.1.0")
        server.requests.clear()
        assert "named like outcomes: died" in cli(*run, tmp_path / "new", expect=2).err
    assert not server.requests


def test_export_has_the_authors_layout_and_imports_unchanged(cli, made_up, tmp_path):
    cli("supmimic", "export", made_up.folder, "--out", tmp_path / "cases")
    with (tmp_path / "cases" / "Heart failure" / "B_class_ddt_pairs.csv").open() as file:
        rows = list(csv.DictReader(file))
    ends = [name for name in rows[0] if name not in made_up.benchmark.columns]
    assert ends == ["case_id", "diseased", "pair_id", "similarity", "task"]
    assert [row["pair_id"] for row in rows[:3]] == ["DDT_001", "DDT_001", "DDT_002"]
    original = made_up.benchmark
    nearest = next(pair for pair in original.pairs if pair[:2] == ("428", "DDT"))
    assert float(rows[0]["similarity"]) == round(1 / (1 + nearest.distance), 6)

    def content(benchmark):
        texts, about = dict(benchmark.texts()), benchmark.diagnoses
        return sorted(
            (*about[i.diagnosis][1:4], i.task, i.number, i.label, texts[i.stay_id])
            for i in benchmark.items
        )

    cli("supmimic", "build", tmp_path / "cases", "--out", tmp_path / "again")
    assert content(open_benchmark(tmp_path / "again")) == content(original)
    run = ("run", tmp_path / "again", "--out", tmp_path / "run", "--system")
    assert "no other patients" in cli(*run, "forest", expect=2).err
    cli(*run, "yes")


def test_an_export_stays_simulated_only_while_it_is_unchanged(simulated_store, tmp_path):
    flags = {"adapt": True, "size": 1, "admission_codes": True}
    api.supmimic_build(simulated_store, out=tmp_path / "bench", **flags)
    api.supmimic_export(tmp_path / "bench", out=tmp_path / "cases")
    same = api.supmimic_build(tmp_path / "cases", out=tmp_path / "same")
    assert any("--admission-codes" in note for note in same.notes)
    edited = next((tmp_path / "cases").glob("*/A_class*"))
    edited.write_text("\n".join(edited.read_text().splitlines()[:-1]))
    api.supmimic_build(tmp_path / "cases", out=tmp_path / "edited")
    classes = [open_benchmark(tmp_path / name).manifest.access for name in ("same", "edited")]
    assert classes == ["simulated", "restricted"]


def test_a_users_text_is_neither_a_heading_nor_a_formula(tmp_path):
    benchmark = build_table(tmp_path, TABLE.replace("Zürich", '"=1+1\n## Scores"'))
    assert dict(benchmark.texts())[11] == "## Recorded values\nLactate: 1.5\nsite: =1+1 ## Scores"
    api.supmimic_export(benchmark.folder, out=tmp_path / "cases")
    assert "'=1+1" in (tmp_path / "cases/Sepsis/A_class_basic_assessment.csv").read_text()


def import_pairs(tmp_path, rows):
    header = ["case_id", "pair_id", "diseased", "task", "similarity", "gender", "sofa"]
    write_csv(tmp_path / "cases" / "Sepsis" / "B_class_ddt_pairs.csv", header, rows)
    api.supmimic_build(tmp_path / "cases", out=tmp_path / "bench")
    return open_benchmark(tmp_path / "bench")


def test_import_reads_columns_by_name_and_hides_the_answers(tmp_path):
    rows = [["a", "DDT_001", 0, "DDT", 0.8, "F", 3], ["b", "DDT_001", 1, "DDT", 0.8, "M", 4]]
    benchmark = import_pairs(tmp_path, rows)
    assert benchmark.pairs == (("Sepsis", "DDT", 1, "Sepsis/b", "Sepsis/a", 0.25),)
    assert list(benchmark.columns) == ["gender", "sofa"]
    assert pq.read_schema(benchmark.folder / "items.parquet").field("forest").type == "double"


@pytest.mark.parametrize("flag", [{"pairs": 1}, {"size": 200}, {"reuse": True}, {"seed": 1}])
def test_an_import_refuses_the_flags_of_mining(tmp_path, flag):
    write_csv(tmp_path / "cases" / "Gout" / "A_class_basic_assessment.csv", ["case_id"], [])
    with pytest.raises(InputError, match=f"Leave out --{min(flag)}"):
        api.supmimic_build(tmp_path / "cases", out=tmp_path / "bench", **flag)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", 1, 1, 3), ("b", 1, 1, 3)], "line 2: the pair 1 is not a positive and a negative"),
        ([("a", 1, 1, 3)], "the pair 1 is not"),
        ([("a", 1, 1, 3), ("b", 1, 0, 3), ("a", 2, 1, 9), ("c", 2, 0, 3)], "Sepsis/a differ"),
        ([("a", 1, 1, 3), ("b", 1, 0, 3), ("b", 2, 1, 3), ("c", 2, 0, 3)], "Sepsis/b differ"),
    ],
)
def test_faulty_case_files_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        import_pairs(tmp_path, [[*row[:3], "DDT", 0.8, "F", row[3]] for row in rows])


@pytest.mark.parametrize(
    ("files", "rows", "columns", "limit"),
    [(3001, 0, 0, "3,000 files"), (1, 200_001, 1, "200,000 rows"), (3, 1, 1700, "5,000 columns")],
)
def test_case_files_have_limits_together(tmp_path, files, rows, columns, limit):
    for file in range(files):
        header = ["case_id", "diseased", *(f"value {file} {n}" for n in range(columns))]
        cases = ([row, *[1] * (columns + 1)] for row in range(rows))
        write_csv(tmp_path / "cases" / str(file) / "A_class_basic_assessment.csv", header, cases)
    with pytest.raises(InputError, match=f"past the limit of .*{limit}"):
        api.supmimic_build(tmp_path / "cases", out=tmp_path / "bench")


def test_percentages_flags_and_gaps_leave_a_column_numbers(tmp_path):
    rows = ["11,94%,4.2 H,#DIV/0!,F", "12,99 %,None,#DIV/0!,f", "13,88%,\\N,0.4,f", "14,,-,,\\N"]
    benchmark = build_table(
        tmp_path, "\n".join(["stay_id,spo2,lactate,trop,sex", *rows, "15,97,1,2,M"])
    )
    assert [list(values.values()) for values in benchmark.values([11, 12, 13]).values()] == [
        [94, 4.2, None, "f"],
        [99, None, None, "f"],
        [88, None, 0.4, "f"],
    ]


def test_text_that_starts_like_a_formula_survives_export_and_import(tmp_path):
    grades = ["++", "-", "'+", "=x"]
    rows = [f"{stay},{stay},{grade}" for stay, grade in enumerate(["++", "-", "''+", "=x"], 11)]
    benchmark = build_table(tmp_path, "\n".join(["stay_id,age,+protein", *rows]))
    api.supmimic_export(benchmark.folder, out=tmp_path / "cases")
    api.supmimic_build(tmp_path / "cases", out=tmp_path / "again")
    texts = [text for _, text in open_benchmark(tmp_path / "again").texts()]
    assert sorted(text.rpartition("\n")[2] for text in texts) == sorted(
        f"+protein: {g}" for g in grades
    )
