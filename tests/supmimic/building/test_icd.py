import pytest

from icubench.core.errors import InputError
from icubench.supmimic.building.icd import icd9_categories, read_grouping


@pytest.mark.parametrize(
    ("version", "code", "certain", "possible", "route"),
    [
        (9, "42823", {"428"}, {"428"}, "direct"),
        (9, "0389", {"038"}, {"038"}, "direct"),
        (9, "V4581", set(), set(), "direct"),
        (9, "E8801", set(), set(), "direct"),  # a fall
        (10, "E8801", {"273"}, {"273"}, "mapped"),  # alpha-1-antitrypsin deficiency
        (10, "I5023", {"428"}, {"428"}, "mapped"),
        (10, "A419", {"038", "995"}, {"038", "995"}, "mapped"),  # ICD-9 needs both codes
        (10, "F329", set(), {"296", "311"}, "mapped"),  # ICD-9 would have one or the other
        (10, "Z951", set(), set(), "mapped"),  # to a V code
        (10, "I48.20", {"427"}, {"427"}, "mapped_by_parent"),
        (10, "I21A1", {"410"}, {"410"}, "mapped_by_parent"),
        (10, "U071", set(), set(), "unmapped"),
    ],
)
def test_what_a_code_means(version, code, certain, possible, route):
    assert icd9_categories().meaning(version, code) == (certain, possible, route)


def test_categories_fall_into_17_chapters():
    names = icd9_categories().names
    assert len({name.chapter for name in names.values()}) == 17
    assert names["428"][1:] == ("Heart failure", "Circulatory")
    assert (names["459"].chapter, names["460"].chapter) == ("Circulatory", "Respiratory")


@pytest.mark.parametrize(
    "text",
    ["038\n428\n", "\ufeff38\r\n\r\nheart failure\r\n", "My list\nDiagnosis;Note\n038;a\n428;b\n"],
)
def test_a_list_of_categories(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    assert list(read_grouping(tmp_path / "list.csv").names) == ["038", "428"]


def test_a_users_grouping(tmp_path):
    (tmp_path / "own.csv").write_text(
        "diagnosis,icd_version,icd_code\n"
        "Atrial fibrillation,10,I48.0\natrial fibrillation,9,427.31\nHeart failure,9,428\n"
    )
    grouping = read_grouping(tmp_path / "own.csv")
    assert grouping.names["Atrial fibrillation"].chapter == "Circulatory"
    assert grouping.meaning(9, "42731").certain == {"Atrial fibrillation"}
    assert grouping.meaning(9, "42732").possible == set()
    assert grouping.meaning(10, "I480").certain == {"Atrial fibrillation"}
    # A group without ICD-10 codes gets them by mapping. In one with them, the rest are unsure.
    assert grouping.meaning(10, "I509").certain == {"Heart failure"}
    assert grouping.meaning(10, "I4891")[:2] == (set(), {"Atrial fibrillation"})


def test_a_group_in_icd10_alone_makes_no_negative_of_its_icd9_patients(tmp_path):
    (tmp_path / "own.csv").write_text("diagnosis,icd_version,icd_code\nHeart failure,10,I50\n")
    grouping = read_grouping(tmp_path / "own.csv")
    assert grouping.meaning(9, "42823")[:2] == (set(), {"Heart failure"})
    assert grouping.meaning(9, "486").possible == set()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no diagnosis"),
        ("428\nV45\n", "line 2: 'V45' is not"),
        ("diagnosis,icd_code\nSepsis,038\n", "no column 'icd_version'"),
        ("diagnosis,icd_version,icd_code\nSepsis,9,38.9\n", "leading zeros"),
        ("diagnosis,icd_version,icd_code\nSepsis,11,1G40\n", "Write 9 or 10"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, message):
    (tmp_path / "own.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_grouping(tmp_path / "own.csv")
