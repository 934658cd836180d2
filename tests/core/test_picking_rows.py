"""Picking some patients' rows must give what loading all rows and filtering them gives."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icubench.core.errors import InputError
from icubench.core.tables.layout import layout_of
from icubench.core.tables.reading import read_chunks
from icubench.core.user_files import user_file

LAYOUT = layout_of("subject_id", texts="note")
WANTED = [7, 12]


def only_chunk(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    [chunk] = read_chunks(user_file(folder / "t.csv"), LAYOUT)
    return chunk


def wanted_of(rows):
    return [row for row in rows.to_pylist() if row["subject_id"] in WANTED]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_other_patients_lines_are_passed_over_and_counted(tmp_path, separator, end):
    lines = ["n,subject_id,note", "7,71,a", '1,7,"b ""c"""', "12,1,d", "3,012,", "4,5,e", "5,6,f"]
    chunk = only_chunk(tmp_path, (end.join(lines) + end).replace(",", separator))
    rows, lines_read = chunk.pick("subject_id", pa.array(WANTED))
    assert rows.to_pydict() == {"subject_id": [7, 12, 6], "note": ['b "c"', None, "f"]}
    assert lines_read == 6


IDS = ["7", "12", "1", "71", "7", "1", '"7"', " 7", "7.0", ""]
NOTES = ["x", "", '"a,b"', "x", '"a\n7,b"', '"a\n1,b\n1,c"', '5"', '"""q"""', ' "z"']
ENDS = ["\n", "\n", "\n", "\r\n", "\r", "\n\n"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*map(st.sampled_from, (IDS, NOTES, ENDS))), max_size=4))
def test_picking_agrees_with_loading_or_declines(tmp_path_factory, rows):
    body = "".join(f"{subject},{note}{end}" for subject, note, end in rows)
    chunk = only_chunk(tmp_path_factory.getbasetemp(), f"subject_id,note\n{body}")
    if picked := chunk.pick("subject_id", pa.array(WANTED)):
        whole = chunk.load()
        assert (wanted_of(picked.rows), picked.picked_from) == (wanted_of(whole), len(whole))


def test_a_file_that_is_cut_in_another_patients_row_is_still_refused(tmp_path):
    chunk = only_chunk(tmp_path, "subject_id,note,more\n7,a,b\n1,a")
    assert chunk.pick("subject_id", pa.array(WANTED)) is None
    with pytest.raises(InputError, match="line 3"):
        chunk.load()
