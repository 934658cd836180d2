"""A download as people save it gives the clean store; a broken one gives one clear message."""

import csv
import gzip
import io
import re
import shutil
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from icubench.core.errors import InputError
from icubench.records.ingest.mimic.items import describe_items
from icubench.records.store import open_store
from support.raw_tables import RawTables, at

TIME = re.compile(r"(\d{4})-(\d\d)-(\d\d) (\d\d:\d\d):00")


def tables():
    raw = RawTables().stay(1).chart(220045, 1, 88).chart(223762, 2, 36.6).chart(220048, 2, "SR, AF")
    raw.lab(50813, 1, 2.25, stored=2, hadm_id=None).lab(51003, 2, None, comments='<0.01.  "a"\nb')
    raw.infusion(221906, 1, 3, rate=0.125, amount=1.5).diagnosis("0389", 9).diagnosis("4280", 9)
    raw.add("prescriptions", drug="Lorazepam", dose_val_rx="0.5", starttime=at(1))
    raw.add("d_icd_diagnoses", icd_code="0389", icd_version=9, long_title="Septicaemia")
    return raw.stay(2, died=30).output(226559, 1, 40).lab(50813, 3, 4).stay(3)


def content(store):
    store = open_store(store)
    return store.stays, [store.events(stay.subject_id) for stay in store.stays]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return content(tables().ingest(tmp_path_factory.mktemp("clean")).folder)


@pytest.fixture
def source(tmp_path):
    return tables().write(tmp_path / "raw")


def text_of(path):
    return gzip.decompress(path.read_bytes()).decode()


def rewrite(source, change, only="*", encoding="utf-8"):
    """Replace tables with plain CSV files that hold `change(text)`."""
    for path in list(source.glob(f"*/{only}.csv.gz")):
        path.with_suffix("").write_bytes(change(text_of(path)).encode(encoding))
        path.unlink()
    return source


def with_cells(change, **dialect):
    def change_text(text):
        out = io.StringIO()
        rows = ([change(cell) for cell in row] for row in csv.reader(io.StringIO(text)))
        csv.writer(out, **dialect).writerows(rows)
        return out.getvalue()

    return change_text


def zipped(source):
    return shutil.make_archive(source.parent / "download", "zip", source.parent, "raw")


def unpacked_by_a_browser(source):
    for path in list(source.glob("*/*.gz")):
        path.with_suffix("").mkdir()
        (path.with_suffix("") / path.stem).write_text(text_of(path))
        path.unlink()
    return source.parent


def flat_and_upper_case(source):
    for path in list(source.glob("*/*.gz")):
        header, _, rows = text_of(path).partition("\n")
        (source / path.name.upper()).write_text(f"{header.upper()}\n{rows}")  # unpacked, same name
        path.unlink()
    return source


def from_a_european_spreadsheet(source):
    def cell(text):
        return re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", TIME.sub(r"\3.\2.\1 \4", text))

    semicolons = with_cells(cell, delimiter=";")
    return rewrite(source, lambda text: f"\ufeffExport;;\r\n\r\n{semicolons(text)};;;\r\n\r\n")


def from_an_american_spreadsheet(source):
    def cell(text):
        return TIME.sub(lambda t: f"{int(t[2])}/{int(t[3])}/{t[1]} {t[4].removeprefix('0')}", text)

    return rewrite(source, with_cells(cell))


def as_unicode_text(source):
    return rewrite(source, with_cells(str, delimiter="\t"), encoding="utf-16")


def from_an_old_mac(source):
    return rewrite(source, with_cells(str, lineterminator="\r", quoting=csv.QUOTE_ALL))


def from_pandas(source):
    return rewrite(source, lambda t: pd.read_csv(io.StringIO(t), dtype={"icd_code": str}).to_csv())


def as_parquet(source):
    for path in list(source.glob("*/*.gz")):
        table = pd.read_csv(path, dtype={"icd_code": str})
        for name in table.filter(regex="time$"):
            table[name] = pd.to_datetime(table[name])
        table.to_parquet(path.with_suffix("").with_suffix(".parquet"))
        path.unlink()
    return source


def in_another_order(source):
    raw = tables()
    for rows in raw.rows.values():
        rows.reverse()
    return raw.write(source)


@pytest.mark.parametrize(
    "save",
    [
        zipped,
        unpacked_by_a_browser,
        flat_and_upper_case,
        from_a_european_spreadsheet,
        from_an_american_spreadsheet,
        as_unicode_text,
        from_an_old_mac,
        from_pandas,
        as_parquet,
        in_another_order,
    ],
)
def test_a_variant_gives_the_clean_store(cli, source, clean, tmp_path, save):
    cli("ingest", save(source), "--out", tmp_path / "store")
    assert content(tmp_path / "store") == clean


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-12])


def replacing(table, old, new):
    return lambda source: rewrite(source, lambda text: text.replace(old, new), table)


MISTAKES = {
    "no chartevents table": lambda source: (source / "icu/chartevents.csv.gz").unlink(),
    "does not exist": shutil.rmtree,
    "holds no MIMIC-IV tables": lambda source: [path.unlink() for path in source.glob("*/*")],
    "labevents.csv has no column 'storetime'": replacing("labevents", "storetime", "stored"),
    "chartevents.csv.gz is truncated": lambda source: cut_short(source / "icu/chartevents.csv.gz"),
    "chartevents.parquet is truncated": lambda source: cut_short(
        as_parquet(source) / "icu/chartevents.parquet"
    ),
    "labevents.csv.gz is truncated": lambda source: (source / "hosp/labevents.csv.gz").write_text(
        ""
    ),
    "cells and the header has": lambda source: rewrite(source, lambda t: t[:-30], "outputevents"),
    "quote that is never closed": replacing("chartevents", 'AF"', "AF"),
    "1 MiB for a row": replacing("chartevents", "SR", "x" * (20 << 20)),
    "holds MIMIC-III": lambda source: rewrite(
        source, lambda _: "ROW_ID,SUBJECT_ID,GENDER,DOB\n", "patients"
    ),
    "use 3.1 or 2.2": replacing("d_labitems", "Absolute", "Relative"),
    "two patients tables": lambda source: shutil.copy(source / "hosp/patients.csv.gz", source),
    "the day or the month comes first": replacing("chartevents", "2150-03-14", "03/04/2150"),
    "lost its century": replacing("chartevents", "2150-03-14", "3/14/50"),
    "'389', which has lost its leading zeros": replacing("diagnoses_icd", "0389", "389"),
    "without a point": replacing("diagnoses_icd", "4280", "428.0"),
    "'2.2E+05', which is not a plain whole number": replacing("chartevents", "220045", "2.2E+05"),
    "thousands or decimals": replacing("outputevents", ",40,", ',"1,400",'),
    "'1.400', where the mark": lambda source: rewrite(
        source, lambda text: text.replace(",", ";").replace(";40;", ";1.400;"), "outputevents"
    ),
    "the limit is 1,000": replacing("icustays", "2150-03-16", "2250-03-16"),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_and_leaves_no_store(cli, source, tmp_path, cause):
    MISTAKES[cause](source)
    assert cause in cli("ingest", source, "--out", tmp_path / "out" / "store", expect=2).err
    assert not [path for path in tmp_path.glob("out/*") if path.is_dir()]


def test_a_table_that_a_spreadsheet_cut_off_is_refused(cli, source, tmp_path):
    rewrite(source, lambda header: header + "9,1,1,,,\n" * 1_048_575, "emar_detail")
    assert "spreadsheet cuts" in cli("ingest", source, "--out", tmp_path / "store", expect=2).err


def test_version_3_0_is_refused(cli, tmp_path):
    source = tables().write(tmp_path / "mimiciv" / "3.0")
    assert "MIMIC-IV 3.0" in cli("ingest", source, "--out", tmp_path / "store", expect=2).err


def test_a_release_is_refused_only_for_relabelled_main_items():
    def notes(labels):
        rows = [{"itemid": itemid, "label": label} for itemid, label in labels.items()]
        return describe_items(pa.Table.from_pylist(rows), pa.table({}))[1]

    assert len(notes({52546: "Creat.", 52623: "Na", 53154: "Lactic acid", 50813: "Lactate"})) == 3
    with pytest.raises(InputError, match="3 item ids do not mean"):
        notes({50912: "Urea", 50983: "Zinc", 50813: "Lithium"})


def test_a_truncated_zip_is_refused(cli, source, tmp_path):
    zipped(source)
    cut_short(tmp_path / "download.zip")
    assert not zipfile.is_zipfile(tmp_path / "download.zip")
    assert "zip file" in cli("ingest", tmp_path / "download.zip", "--out", tmp_path, expect=2).err


def test_a_folder_that_holds_something_else_is_left_alone(cli, source):
    before = {path: path.read_bytes() for path in source.glob("*/*")}
    assert "already holds other files" in cli("ingest", source, "--out", source, expect=2).err
    assert {path: path.read_bytes() for path in source.glob("*/*")} == before


def test_what_a_source_lacks_is_said(cli, source, tmp_path):
    (source / "hosp/microbiologyevents.csv.gz").unlink()
    rewrite(source, lambda text: text.replace("Lactate,", "Urea,"), "d_lab*")
    notes = " ".join(cli("ingest", source, "--out", tmp_path / "store", "--json").json["notes"])
    assert "the store has no cultures" in notes
    assert "item 50813 is labelled 'Urea'" in notes
    assert "lactate" not in pq.read_table(tmp_path / "store/data")["concept"].to_pylist()
