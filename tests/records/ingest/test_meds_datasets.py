"""A MEDS dataset must give the store that the raw tables give, as far as it has the facts."""

import shutil
from dataclasses import replace

import duckdb
import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.records.ingest.meds_dataset.names import dictionaries
from icubench.records.ingest.mimic.items import describe_items
from icubench.records.ingest.readers import open_source
from icubench.records.store import open_store
from support.meds_export import DIALECTS, export_meds

VITALS = """concept IN ('heart_rate', 'sbp', 'dbp', 'mbp', 'resp_rate', 'spo2', 'temperature')
    AND code LIKE 'CHART//%'"""
INPUTS = "kind IN ('bolus', 'infusion_start', 'infusion_change', 'infused', 'infusion_end')"
FACTS = "subject_id, time, code, numeric_value, text_value, unit"


def rows(store, where, columns=FACTS):
    with open_store(store).connect() as db:
        query = f"SELECT {columns} FROM events JOIN codes USING (code) WHERE {where}"
        found = set(db.sql(query).fetchall())
    assert found
    return found


@pytest.fixture(scope="module")
def exports(simulated_source, tmp_path_factory):
    return {d: export_meds(simulated_source, tmp_path_factory.mktemp("meds"), d) for d in DIALECTS}


@pytest.fixture(scope="module")
def stores(exports, simulated_source, tmp_path_factory):
    made = {dialect: tmp_path_factory.mktemp("meds") / "store" for dialect in DIALECTS}
    for dialect, store in made.items():
        api.ingest(exports[dialect], out=store, dictionary=simulated_source)
    return made


@pytest.mark.parametrize("dialect", ["0.0", "0.1"])
def test_same_stays_and_events_as_the_raw_tables(stores, simulated_store, dialect):
    store = stores[dialect]
    assert open_store(store).stays == open_store(simulated_store).stays
    ends = "kind IN ('death', 'icu_exit', 'discharge', 'procedure_end', 'prescription_end')"
    for where in (VITALS, INPUTS, ends, "kind IN ('output', 'procedure', 'outpatient')"):
        assert rows(store, where) == rows(simulated_store, where)
    diagnoses = ("kind = 'diagnosis'", "hadm_id, time, code, description")
    assert rows(store, *diagnoses) == rows(simulated_store, *diagnoses)


def test_labs_without_result_times_wait_and_say_so(stores, simulated_store):
    labs = ("kind = 'lab' AND numeric_value IS NOT NULL", f"{FACTS}, specimen_type")
    assert rows(stores["0.0"], *labs) == rows(simulated_store, *labs)
    waits = rows(stores["0.0"], "kind = 'lab'", "concept, date_diff('hour', time, available_time)")
    assert {("lactate", 2), ("creatinine", 6)} <= waits
    assert min(hours for _, hours in waits) == 2
    assert "no result or charting times" in open_store(stores["0.0"]).manifest.details["notes"][0]


def test_results_keep_their_time_and_find_their_draw(stores, simulated_store):
    lactate = ("concept = 'lactate'", f"{FACTS}, available_time, specimen_type")
    ours, raw = rows(stores["0.1"], *lactate), rows(simulated_store, *lactate)
    assert ours <= raw
    assert len(ours) > 0.97 * len(raw)  # a result without a time is lost


def test_meds_etl_stays_come_from_transfers(stores, simulated_store):
    def outline(store):
        stays = open_store(store).stays
        return {replace(stay, stay_id=0) for stay in stays}

    store = stores["meds_etl"]
    assert outline(store) == outline(simulated_store)
    for where, columns in [
        ("concept = 'norepinephrine' AND kind IN ('infusion_start', 'infusion_change')", FACTS),
        ("concept = 'invasive_ventilation'", FACTS),
        ("kind = 'diagnosis'", FACTS),
        (VITALS, "subject_id, code, numeric_value"),
        ("concept = 'troponin_t'", "subject_id, numeric_value, text_value"),
    ]:
        assert rows(store, where, columns) == rows(simulated_store, where, columns)
    assert ("Furosemide (Lasix)",) in rows(store, "kind = 'administration'", "description")
    assert rows(store, "code = 'PARTIAL_FLUIDS'", "hadm_id") == {
        (stay.hadm_id,) for stay in open_store(store).stays
    }


def test_without_a_dictionary_concepts_stay_and_unnamed_items_are_counted(
    exports, stores, tmp_path
):
    source = shutil.copytree(exports["0.0"], tmp_path / "meds")
    described = """FROM (VALUES ('INFUSION_START//222168', 'propofol injection'),
        ('LAB//220615//mg/dL', 'Creatinine (serum)')) AS codes(code, description)"""
    duckdb.sql(described).write_parquet(str(source / "metadata" / "codes.parquet"))
    result = api.ingest(source, out=tmp_path / "store")
    assert rows(tmp_path / "store", VITALS) == rows(stores["0.0"], VITALS)
    others = rows(tmp_path / "store", f"{INPUTS} AND concept IS NULL", "description")
    assert others == {("propofol injection",)}
    # The chart's copy of a lab result is dated at the draw, so it would show the result early.
    assert ("Creatinine (serum)",) not in rows(tmp_path / "store", "kind = 'chart'", "description")
    assert result.data["rows"]["chartevents"]["dropped"]["unknown item"] > 1000
    assert result.data["rows"]["other_events"]["dropped"]["code not used: ED_REGISTRATION"] > 0
    assert any("--dictionary" in note for note in result.notes)


def test_a_zipped_dataset_and_a_dictionary_in_one_file(exports, tmp_path):
    (tmp_path / "names.csv").write_text("\ufeffItemID;Label;Category\r\n221794.0;Frusemide;\r\n")
    archive = shutil.make_archive(tmp_path / "meds", "zip", exports["0.0"])
    api.ingest(archive, out=tmp_path / "store", dictionary=tmp_path / "names.csv")
    assert rows(tmp_path / "store", "kind = 'bolus'", "description") == {("Frusemide",)}


def test_a_dictionary_in_one_file_says_which_fluid_a_test_is_of(tmp_path):
    (tmp_path / "names.csv").write_text("itemid,label,category,fluid\n51478,Glucose,,Urine\n")
    names = dictionaries(None, tmp_path / "names.csv")
    items, _ = describe_items(names["d_items"], names["d_labitems"])
    assert [i["name"] for i in items.to_pylist() if i["itemid"] == 51478] == ["Glucose (urine)"]


@pytest.mark.parametrize("given", ["d_items.csv", ""])
@pytest.mark.parametrize(
    ("rows", "letters", "limit"), [(250_001, 1, "250,000 rows"), (1, 1001, "1,000 characters")]
)
def test_an_oversized_dictionary_is_refused(tmp_path, given, rows, letters, limit):
    entries = f"1,{'x' * letters},Labs,chartevents\n" * rows
    (tmp_path / "d_items.csv").write_text(f"itemid,label,category,linksto\n{entries}")
    with pytest.raises(InputError, match=f"d_items.csv is past the limit of {limit}"):
        dictionaries(None, tmp_path / given)


@pytest.mark.parametrize("given", ["", "output"])
def test_a_converters_stage_folders_are_not_taken_for_raw_tables(exports, tmp_path, given):
    output = shutil.copytree(exports["0.1"], tmp_path / "output")
    staged = output / "convert_to_MEDS_events" / "train"
    for copy in ("0/icu/icustays.parquet", "1/icu/icustays.parquet", "icustays/0.parquet"):
        (staged / copy).parent.mkdir(parents=True)
        shutil.copy(output / "data" / "train" / "0.parquet", staged / copy)
    shutil.copytree(exports["0.1"], output / "finalize_MEDS_data")
    assert open_source(tmp_path / given, dictionary=None, mapping=None).name == "MIMIC-IV (MEDS)"


def test_raw_tables_beside_a_meds_copy_are_preferred(exports, simulated_source, tmp_path):
    both = shutil.copytree(exports["0.1"], tmp_path / "both")
    for module in ("hosp", "icu"):
        (both / module).symlink_to(simulated_source / module)
    assert open_source(both, dictionary=None, mapping=None).name == "MIMIC-IV"


def test_other_meds_datasets_are_pointed_to_the_mapping(cli, tmp_path):
    for folder, name in (("data", "0"), ("metadata", "codes")):
        (tmp_path / "meds" / folder).mkdir(parents=True)
        row = "SELECT 1 AS subject_id, TIMESTAMP '2020-01-01' AS time, 'LOINC/8867-4' AS code"
        duckdb.sql(row).write_parquet(str(tmp_path / "meds" / folder / f"{name}.parquet"))
    assert "--mapping" in cli("ingest", tmp_path / "meds", "--out", tmp_path / "s", expect=2).err


def test_flags_and_folders_that_do_not_fit_are_refused(
    cli, exports, simulated_source, simulated_store, tmp_path
):
    def refusal(*words):
        return cli("ingest", *words, "--out", tmp_path / "store", expect=2).err

    assert "already a store" in refusal(simulated_store)
    assert "only for a MEDS dataset" in refusal(simulated_source, "--dictionary", simulated_source)
    assert "with a d_items table" in refusal(exports["0.0"], "--dictionary", tmp_path)
    (names := tmp_path / "names.csv").write_text("itemid,label\n220615,Creatinine (serum)\n")
    assert "no column 'category'" in refusal(exports["0.0"], "--dictionary", names)


def test_the_demo_as_meds_has_the_raw_demos_stays_and_vital_signs(demo_meds_store, demo_store):
    assert open_store(demo_meds_store).stays == open_store(demo_store).stays
    assert rows(demo_meds_store, VITALS) == rows(demo_store, VITALS)
    assert rows(demo_meds_store, INPUTS) == rows(demo_store, INPUTS)
