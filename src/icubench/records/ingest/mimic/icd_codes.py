"""Noticing ICD codes that were saved as numbers: 0389 is sepsis, and 389 is hearing loss."""

from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.layout import Layout
from icubench.core.tables.reading import read_chunks
from icubench.core.user_files import UserFile


def check_icd_codes(file: UserFile, layout: Layout, dictionary: pa.Table) -> None:
    """Judge by the table's first chunk, since a program that rewrites codes rewrites them all."""
    with closing(read_chunks(file, layout)) as chunks:
        if (first := next(chunks, None)) is None:
            return
        codes = _icd_9_codes(first.load())
    if dotted := [code for code in codes if "." in code or "," in code]:
        raise InputError(
            f"{file} has the ICD code '{dotted[0]}', and MIMIC-IV writes codes without a point. "
            "Use the original file, or keep icd_code as text when you save it."
        )
    if any(code.startswith("0") for code in codes):
        return
    known = set(_icd_9_codes(dictionary))
    for code in filter(str.isdigit, codes):
        if len(code) < 3 or (code not in known and known & {f"0{code}", f"00{code}"}):
            raise InputError(
                f"{file} has the ICD-9 code '{code}', which has lost its leading zeros. "
                "Use the original file, or keep icd_code as text when you save it."
            )


def _icd_9_codes(table: pa.Table) -> list[str]:
    codes = table["icd_code"].filter(pc.equal(table["icd_version"], 9))
    return list(codes.drop_null().unique().to_pylist())
