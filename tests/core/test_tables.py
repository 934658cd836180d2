import csv
import re
from datetime import datetime
from zipfile import ZipFile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icubench.core.errors import InputError
from icubench.core.tables.layout import layout_of
from icubench.core.tables.reading import read_chunks, read_whole
from icubench.core.tables.rows import read_table
from icubench.core.user_files import user_file
from icubench.records.ingest.subjects import read_subjects
from icubench.supmimic.building.icd import read_grouping

ROWS = [(7, "Müller, A", 1.5), (8, "x", 2.0)]


def read(path):
    rows = read_table(path, ("stay_id", "name", "dose"))
    return [(row.integer("stay_id"), row.text("name"), row.number("dose")) for row in rows]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('stay_id,name,dose\n7,"Müller, A",1.5\n8,x,2\n', "utf-8"),
        ('Stay ID,NAME,Dose\r\n7,"Müller, A",1.5\r\n\r\n,,\r\n8,x,2\r\n', "utf-8-sig"),
        ("My cohort\n\nstay_id;name;dose\n7;Müller, A;1,5\n8;x;2\n", "cp1252"),
        ("stay_id\tname\tdose\n7\tMüller, A\t1.5\n8\tx\t2\n", "utf-16"),
        ('"Seen\rby",stay_id,name,dose\r,7,"Müller, A",1.5\r,8,x,2\r', "utf-8"),
        (',stay_id,name,dose\n0,7.0,"Müller, A",1.5\n1,8.0,x,2.0\n', "utf-8"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "t.csv") == ROWS


def test_a_workbook_is_searched_for_the_sheet_with_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [("stay_id", "name", "dose"), *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == ROWS

    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="on two sheets"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("stay_id,name\n7,x\n", "has no column 'dose'"),
        ("stay_id;name;dose\n7;x;1,500\n", "line 2: .* thousands or decimals"),
        ("stay_id,name,dose\n7,Müller, A,1.5\n", "line 2: it has 4 cells"),
        ('stay_id,dose,name\n7,1,"x\n8,2,y\n', "line 2: .* never closed"),
        ("stay_id,name,dose\n3.1E+07,x,1\n", "line 2: .* whole number"),
    ],
)
def test_a_wrong_or_ambiguous_table_is_refused(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read(tmp_path / "t.csv")


def column(tmp_path, cells, kind="times", delimiter="\t"):
    rows = "".join(f"{number}{delimiter}{cell}\n" for number, cell in enumerate(cells))
    (tmp_path / "t.csv").write_text(f"id{delimiter}x\n{rows}", encoding="utf-8")
    return read_whole(user_file(tmp_path / "t.csv"), layout_of("id", **{kind: "x"}))[
        "x"
    ].to_pylist()


@pytest.mark.parametrize(
    "cell",
    [
        "2031-03-14 08:10 PM",
        "3/14/2031 8:10:00 p.m.",
        "14-Mar-2031 20:10",
        "14MAR2031:20:10:00",  # SAS
        "14mar2031 20:10:00",  # Stata
        "14-MAR-2031 08.10.00.000000 PM",  # Oracle
        "Mar 14 2031  8:10:00:000PM",  # SQL Server
        "2031-03-14 20:10:00.0000000",
        "2031-03-14-20.10.00.000000",  # Db2
        "20310314201000",  # HL7
        "20310314T2010",
        "Friday, March 14, 2031 8:10 PM",
        "14. 3. 2031 20:10",
        "2031-03-14T20:10:00Z",
        "2031-03-14 20:10:00+01",
        "2031-03-14 20:10:00 -05:00",
        "2031-03-14 20:10:00 UTC",
    ],
)
def test_a_time_is_read_as_programs_export_it(tmp_path, cell):
    assert column(tmp_path, [cell, "NULL", ""]) == [datetime(2031, 3, 14, 20, 10), None, None]


def test_noon_and_midnight_on_a_clock_of_12_hours(tmp_path):
    times = column(tmp_path, ["2031-03-14 12:05 AM", "2031-03-14 12:05 PM", "2031-03-13 24:00"])
    assert [(time.day, time.hour) for time in times] == [(14, 0), (14, 12), (14, 0)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/04/2031 08:10"], "the day or the month"),
        (["14/03/2031 08:10", "03/15/2031 08:10"], "not a time"),
        (["14MAR31:08:10:00"], "lost its century"),
        (["2031-02-30 08:10"], "not a time"),
        (["2031-03-14 14:10 AM"], "not a time"),
        (["47921.34"], "not a time"),
        (["#VALUE!"], "not a time"),
        (["2031-03-14 08:10Z", "2031-03-14 08:10+01:00"], "differing offsets"),
    ],
)
def test_an_unclear_time_is_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, cells)


def test_one_telling_date_holds_for_the_whole_table(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n03/04/2031 08:10,13/04/2031 08:10\n")
    table = read_whole(user_file(tmp_path / "t.csv"), layout_of("", times="a b"))
    assert table["a"].to_pylist() == [datetime(2031, 4, 3, 8, 10)]


def test_numbers_with_gaps_and_with_marks_that_can_only_be_thousands(tmp_path):
    cells = ["1 200", "1,200.5", "1'200", "1,200,000", "−2.5", "\\N", "None", "#DIV/0!", "."]
    assert column(tmp_path, cells, "numbers") == [1200, 1200.5, 1200, 1.2e6, -2.5, *[None] * 4]
    assert column(tmp_path, ["1.200,5", "0,5"], "numbers", ";") == [1200.5, 0.5]


def test_a_workbook_gives_the_zeros_and_percentages_that_it_shows_and_all_digits(tmp_path):
    shown = {
        (428, "0.0"): "428.0",
        (250, "0.00"): "250.00",
        (38.9, "000.0"): "038.9",
        (389, "0000"): "0389",
        (4.567, "0.0"): "4.567",
        (0.94, "0%"): "94%",
        (0.575, "0%"): "57.5%",
        (1, "0%"): "100%",
        (94, '0"%"'): "94",
    }
    book = openpyxl.Workbook()
    book.active.append(["x"])
    for line, (value, pattern) in enumerate(shown, start=2):
        book.active.cell(line, 1, value).number_format = pattern
    book.save(tmp_path / "t.xlsx")
    assert [row.text("x") for row in read_table(tmp_path / "t.xlsx", ["x"])] == [*shown.values()]


@pytest.mark.parametrize(("saved", "dose"), [("<v>4</v>", 4), ("<v>0</v>", None), ("", None)])
def test_a_formula_needs_its_saved_result(tmp_path, saved, dose):
    book = openpyxl.Workbook()
    for row in [("stay_id", "name", "dose"), (7, "x", "=2*2")]:
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    with ZipFile(tmp_path / "new.xlsx") as new, ZipFile(tmp_path / "t.xlsx", "w") as calculated:
        for name in new.namelist():
            calculated.writestr(name, re.sub(r"<v ?/>|<v></v>", saved, new.read(name).decode()))
    if dose:
        assert read(tmp_path / "t.xlsx") == [(7, "x", dose)]
    else:
        with pytest.raises(InputError, match="line 2: a formula has no saved result"):
            read(tmp_path / "t.xlsx")


def test_a_merged_title_is_read_past_but_a_cell_merged_across_rows_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Doses"], ("stay_id", "name", "dose"), *ROWS]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == ROWS
    book.active.merge_cells("C3:C4")
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="line 3: a cell is merged"):
        read(tmp_path / "t.xlsx")


def test_a_list_needs_no_header_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [[38], [], [None, 428]]:
        book.active.append(row)
    book.save(tmp_path / "list.xlsx")
    assert read_subjects(tmp_path / "list.xlsx") == [38, 428]
    assert list(read_grouping(tmp_path / "list.xlsx").names) == ["038", "428"]


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\r\n"), ("utf-16", "\n"), ("cp1252", "\r")]
)
def test_a_large_table_is_cut_between_rows_and_may_turn_from_ascii_late(tmp_path, encoding, ending):
    notes = [f'"{number}"\n' + "x" * 300 + "\ny" for number in range(30_000)] + ["5 µg, 37 °C"]
    with (tmp_path / "t.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([("id", "note"), *enumerate(notes)])
    chunks = list(read_chunks(user_file(tmp_path / "t.csv"), layout_of("id", texts="note")))
    assert len(chunks) > 1
    assert [note for chunk in chunks for note in chunk.load()["note"].to_pylist()] == notes


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.text('aZµ°é€ ,;"\n|', min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(",;\t|"),
)
def test_any_text_comes_back_by_row_and_in_bulk(tmp_path_factory, texts, encoding, delimiter):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "note"), *enumerate(texts)])
    assert [row.text("note") for row in read_table(path, ["id", "note"])] == texts
    assert read_whole(user_file(path), layout_of("id", texts="note"))["note"].to_pylist() == texts
