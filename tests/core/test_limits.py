"""Input past a stated limit of size or nesting is refused with a message that names the limit."""

import gzip
import json
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from icubench.core.errors import InputError
from icubench.core.manifest import read_manifest
from icubench.core.tables.rows import read_table
from icubench.core.templates import load_templates
from icubench.core.user_files import MIB, UserFile, read_lines
from icubench.realicu.dataset.label_files import read_label_file
from icubench.realicu.dataset.prediction_files import read_predictions
from icubench.records.ingest.subjects import read_subjects
from icubench.runs.experiment_file import read_experiment
from icubench.runs.options import RunOptions, as_flag_value, reply_settings


def packed(path, start, filler):
    """A gzip file of a few megabytes that holds 3 GB."""
    path.write_bytes(gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 3000)
    return path


@pytest.mark.parametrize(
    ("read", "start", "filler"),
    [
        (lambda path: read_table(path, ["a"]), b"a\n", b"x"),
        (lambda path: read_table(path, ["a"]), b"a\n", b"x" * 500 + b"\n"),
        (read_subjects, b"subject_id\n", b"1\n"),
        (read_label_file, b"", b" "),
        (read_predictions, b"", b"x"),
        (read_predictions, b"", b" " * 5000 + b"\n"),
        (lambda path: read_experiment(path, {}), b"", b"#"),
    ],
)
def test_a_gzip_of_3_gb(tmp_path, read, start, filler):
    with pytest.raises(InputError, match=r"big\.gz is past the limit of"):
        read(packed(tmp_path / "big.gz", start, filler))


def test_a_zip_member_or_workbook_that_unpacks_to_too_much(tmp_path):
    with ZipFile(path := tmp_path / "t.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(65 * MIB))
    with pytest.raises(InputError, match="past the limit"):
        read_table(path, ["a"])
    member = UserFile(path, 65 * MIB, "xl/sharedStrings.xml")
    with pytest.raises(InputError, match="200 times"), member.open():
        pass


def test_a_parquet_file_of_too_many_rows(tmp_path):
    pq.write_table(pa.table({"a": pa.repeat("x", 1_100_000)}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="1,000,000 rows"):
        read_table(tmp_path / "t.parquet", ["a"])


def test_a_parquet_file_that_repeats_a_long_text(tmp_path):
    repeated = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 100_000])
    pq.write_table(pa.table({"a": repeated}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="200 times"):
        read_table(tmp_path / "t.parquet", ["a"])


@pytest.mark.parametrize(
    ("part", "times", "limit"),
    [(b"<c/>", 3_000_000, "4 MiB for a row"), (b"</row><row>", 1_100_000, "1,048,576 rows")],
)
def test_a_sheet_that_would_take_minutes_to_parse(tmp_path, part, times, limit):
    with ZipFile(path := tmp_path / "t.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b"<row>" + part * times + b"</row>")
    with pytest.raises(InputError, match=limit):
        read_table(path, ["a"])


def test_a_manifest_of_3_gb(tmp_path):
    with (tmp_path / "manifest.json").open("wb") as file:
        file.truncate(3000 * MIB)
    with pytest.raises(InputError, match=r"manifest\.json is past the limit of 32 MiB"):
        read_manifest(tmp_path, "run")


def toml(path):
    return read_experiment(path, {})


@pytest.mark.parametrize("levels", [101, 200_000])
@pytest.mark.parametrize(
    ("read", "nested"),
    [
        (read_label_file, lambda n: "[" * n + "]" * n),
        (read_predictions, lambda n: '{"a":' * n + "1" + "}" * n),
        (toml, lambda n: "a = " + "[" * n + "]" * n),
        (toml, lambda n: "a." * n + "a = 1"),
        (toml, lambda n: "[" + "a." * n + "a]"),
        (
            lambda path: reply_settings(RunOptions(extra_body=path.read_text())),
            lambda n: "[" * n + "]" * n,
        ),
    ],
)
def test_deep_nesting(tmp_path, read, nested, levels):
    (tmp_path / "deep").write_text(nested(levels))
    with pytest.raises(InputError, match="limit of 100 levels"):
        read(tmp_path / "deep")


def test_nesting_is_allowed_up_to_the_limit_and_is_checked_in_python_values_too():
    body = '{"a":' * 100 + "1" + "}" * 100
    assert reply_settings(RunOptions(extra_body=body)).extra_body == json.loads(body)
    with pytest.raises(InputError, match="limit of 100 levels"):
        as_flag_value({"a": json.loads(body)})


@pytest.mark.parametrize(
    "text",
    [
        "{{ " + "(" * 3000 + "1" + ")" * 3000 + " }}",
        "{% for a in b %}" * 30 + "{% endfor %}" * 30,
        "x" * (MIB + 1),
    ],
    ids=["brackets", "loops", "size"],
)
def test_a_template_past_the_limits(tmp_path, text):
    (tmp_path / "system.j2").write_text(text)
    with pytest.raises(InputError, match=r"system\.j2 is .* the limit"):
        load_templates("icubench.realicu", tmp_path)


def test_lines_keep_their_numbers_across_the_pieces_of_a_file(tmp_path):
    lines = [f"{number} é" + "x" * 90 for number in range(1, 5000)]
    (tmp_path / "lines").write_text("\r\n\r\n".join(lines), encoding="utf-8", newline="")
    read = [(number, line.strip()) for number, line in read_lines(tmp_path / "lines")]
    assert read == list(zip(range(1, 10_000, 2), lines, strict=False))
