import openpyxl
import pytest

from icubench.core.errors import InputError
from icubench.core.tables.rows import read_table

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
