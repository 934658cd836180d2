"""From the ICD-9 and ICD-10 codes of an admission to the diagnoses of the benchmark."""

import bisect
import csv
import itertools
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NamedTuple

from icubench.core.errors import InputError
from icubench.core.tables.rows import Row, read_table
from icubench.records.icd_equivalences import equivalence_rows

UNGROUPED = "Ungrouped"

_CHAPTERS = {  # by last category
    "139": "Infectious",
    "239": "Neoplasms",
    "279": "Endocrine and metabolic",
    "289": "Blood",
    "319": "Mental",
    "389": "Nervous system and senses",
    "459": "Circulatory",
    "519": "Respiratory",
    "579": "Digestive",
    "629": "Genitourinary",
    "679": "Pregnancy and childbirth",
    "709": "Skin",
    "739": "Musculoskeletal",
    "759": "Congenital",
    "779": "Perinatal",
    "799": "Symptoms and signs",
    "999": "Injury and poisoning",
}

_CODE_SHAPES = {9: r"(\d{3}|V\d\d|E\d{3})\.?\d{0,2}", 10: r"[A-Z]\d\w\.?\w{0,4}"}

Route = Literal["direct", "mapped", "mapped_by_parent", "unmapped"]

_Reading = list[list[str]]
"""One way to say an ICD-10 code in ICD-9: it takes one code from each of the inner lists."""


class Name(NamedTuple):
    diagnosis: str
    title: str
    chapter: str


class Meaning(NamedTuple):
    """A code makes a patient positive for `certain`, and no negative for `possible`."""

    certain: frozenset[str]
    possible: frozenset[str]
    route: Route


@dataclass(frozen=True)
class Grouping:
    """Diagnoses, and the code prefixes that belong to them."""

    names: Mapping[str, Name]
    prefixes: Mapping[tuple[int, str], frozenset[str]]  # (ICD version, prefix) -> diagnoses
    too_mixed: frozenset[str] = frozenset()  # to name in a question; never one that a user listed

    def meaning(self, version: int, code: str) -> Meaning:
        code = _bare(code)
        direct = self._listed(version, code)
        if version == 9:
            return Meaning(direct, direct | self._mapped_back.get(code, direct), "direct")
        readings, route = _in_icd9(code)
        options = [[[self._listed(9, c) for c in choices] for choices in r] for r in readings]
        possible = _any_of(groups for reading in options for part in reading for groups in part)
        certain = _all_of(_any_of(map(_all_of, reading)) for reading in options)
        # Whoever lists ICD-10 codes for a diagnosis has said which of them count.
        certain -= self._listed_in[10]
        return Meaning(direct | certain, direct | possible, "direct" if direct else route)

    @cached_property
    def _listed_in(self) -> Mapping[int, frozenset[str]]:
        """For each ICD version, the diagnoses that have codes in it."""
        return {
            version: _any_of(names for key, names in self.prefixes.items() if key[0] == version)
            for version in (9, 10)
        }

    @cached_property
    def _mapped_back(self) -> Mapping[str, frozenset[str]]:
        """The ICD-9 codes that may mean a diagnosis which is listed in ICD-10 alone."""
        found: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
        for (_, prefix), names in self.prefixes.items():
            if only_in_icd10 := names - self._listed_in[9]:
                for reading in _in_icd9(prefix)[0]:
                    for code in itertools.chain(*reading):
                        found[code] |= only_in_icd10
        return dict(found)

    def _listed(self, version: int, code: str) -> frozenset[str]:
        starts = ((version, code[:length]) for length in range(1, len(code) + 1))
        return _any_of(self.prefixes[start] for start in starts if start in self.prefixes)


@cache
def icd9_categories() -> Grouping:
    """The 928 three-digit categories of ICD-9-CM, version 32. V and E codes have none."""
    text = (files(__package__) / "icd9_categories.csv").read_text(encoding="utf-8")
    rows = list(csv.reader(text.splitlines()))[1:]
    grouping = _of_categories(Name(code, title, _chapter(code)) for code, title in rows)
    return replace(grouping, too_mixed=frozenset(_scopes()["too_mixed"].split()))


def included_in(name: Name) -> str:
    """What makes a patient positive for an ICD-9 category, where its title does not say."""
    is_category = name == icd9_categories().names.get(name.diagnosis)
    return str(_scopes()["includes"].get(name.diagnosis, "")) if is_category else ""


@cache
def _scopes() -> Mapping[str, Any]:
    return tomllib.loads((files(__package__) / "icd9_scope.toml").read_text(encoding="utf-8"))


def name_of(diagnosis: str) -> Name:
    """A user's diagnosis. If it is a category's number or title, it gets the rest from there."""
    name = _category(diagnosis) or Name(diagnosis, diagnosis, UNGROUPED)
    return name._replace(diagnosis=diagnosis)


def read_grouping(path: Path) -> Grouping:
    """A user's list of categories, or table of `diagnosis`, `icd_version` and `icd_code`."""
    rows = read_diagnoses(path)
    if "icd_code" not in rows[0].cells:
        return _of_categories(map(_listed_category, rows))

    names: dict[str, Name] = {}
    prefixes: defaultdict[tuple[int, str], frozenset[str]] = defaultdict(frozenset)
    for row in rows:
        title, (version, code) = " ".join(row.text("diagnosis").split()), _listed_code(row)
        chapter = row.cells.get("chapter") or (_chapter(code) if version == 9 else UNGROUPED)
        key = unicodedata.normalize("NFKC", title).casefold().rstrip(".")
        name = names.setdefault(key, Name(title, title, chapter))
        if name.chapter == UNGROUPED:
            names[key] = name._replace(chapter=chapter)
        prefixes[version, code] |= {name.diagnosis}
    return Grouping({name.diagnosis: name for name in names.values()}, dict(prefixes))


def read_diagnoses(path: Path) -> list[Row]:
    """The rows of a `--diagnoses` file. A plain list needs no header."""
    if rows := _read_rows(path):
        return rows
    raise InputError(f"{path} names no diagnosis. Write one a line, such as the category 428.")


def _read_rows(path: Path) -> list[Row]:
    try:
        return read_table(path, ["diagnosis", "icd_version", "icd_code"])
    except InputError:
        rows = read_table(path, ["diagnosis"], may_be_list=True)
        if rows and rows[0].cells.keys() & {"icd_version", "icd_code"}:
            raise
        return rows


def _listed_category(row: Row) -> Name:
    cell = row.text("diagnosis")
    if name := _category(cell.zfill(3)):  # spreadsheets turn 038 into 38
        return name
    raise row.error(
        f"'{cell}' is not the number or title of a three-digit ICD-9 category. For groups of "
        "your own, give the columns diagnosis, icd_version and icd_code."
    )


def _listed_code(row: Row) -> tuple[int, str]:
    version, code = row.integer("icd_version"), _bare(row.text("icd_code"))
    if version not in _CODE_SHAPES:
        raise row.error(f"icd_version is {version}. Write 9 or 10.")
    if not re.fullmatch(_CODE_SHAPES[version], row.text("icd_code").upper()):
        raise row.error(
            f"'{row.text('icd_code')}' is not an ICD-{version} code or its first three or more "
            "characters. Write one a row, with any leading zeros (038, not 38)."
        )
    return version, code


def _category(number_or_title: str) -> Name | None:
    wanted, names = number_or_title.casefold(), icd9_categories().names.values()
    return next((name for name in names if wanted in (name.diagnosis, name.title.casefold())), None)


def _of_categories(names: Iterable[Name]) -> Grouping:
    by_code = {name.diagnosis: name for name in names}
    return Grouping(by_code, {(9, code): frozenset({code}) for code in by_code})


def _chapter(code: str) -> str:
    return next((name for last, name in _CHAPTERS.items() if code[:3] <= last), UNGROUPED)


def _in_icd9(code: str) -> tuple[list[_Reading], Route]:
    """A code that is newer than the table may mean whatever its nearest parent's codes mean."""
    table, codes = _equivalences()
    if code in table:
        return table[code], "mapped" if table[code] else "unmapped"
    for length in range(len(code), 2, -1):
        parent = code[:length]
        kin = codes[bisect.bisect_left(codes, parent) : bisect.bisect_left(codes, parent + "~")]
        if readings := [reading for other in kin for reading in table[other]]:
            return readings, "mapped_by_parent"
    return [], "unmapped"


@cache
def _equivalences() -> tuple[dict[str, list[_Reading]], list[str]]:
    """CMS's general equivalence mapping from ICD-10-CM to ICD-9-CM, and its codes in order."""
    table: dict[str, list[_Reading]] = {}
    combined: defaultdict[tuple[str, str], dict[str, list[str]]] = defaultdict(dict)
    for code, target, _, _, no_map, combination, scenario, choice_list in equivalence_rows(10):
        readings = table.setdefault(code, [])
        if combination == "1":
            combined[code, scenario].setdefault(choice_list, []).append(target)
        elif no_map == "0":
            readings.append([[target]])
    for (code, _), choice_lists in combined.items():
        table[code].append(list(choice_lists.values()))
    return table, sorted(table)


def _bare(code: str) -> str:
    return code.strip().upper().replace(".", "")


def _any_of(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)


def _all_of(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    listed = list(sets)
    return frozenset.intersection(*listed) if listed else frozenset()
