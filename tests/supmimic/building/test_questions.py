"""A question names what its label means."""

import csv
import re

import pytest

from icubench import api
from icubench.supmimic.building.icd import icd9_categories, included_in, name_of
from icubench.supmimic.dataset import open_benchmark
from support.fake_server import serve
from support.raw_tables import RawTables

FLAGS = {"min_positives": 2, "drop_top": 0, "completeness": 0, "split": "all"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    raw = RawTables()
    codes = [("2875", "79029", "79902"), ("2874", "99739"), ("5119", "7907"), ("51181", "9971")]
    for subject, coded in enumerate(codes * 2, start=1):
        raw.stay(subject).chart(220045, 1, 60 + subject)
        for code in coded:
            raw.diagnosis(code, 9)
    return raw.ingest(tmp_path_factory.mktemp("coded")).folder


def test_every_patient_is_asked_in_the_same_words_what_a_category_includes(store, tmp_path):
    api.supmimic_build(store, out=tmp_path / "bench", **FLAGS)
    reply = '{"rationale": "", "verdict": "no", "probability": 0}'
    with serve(lambda request: reply) as server:
        api.run(tmp_path / "bench", out=tmp_path / "run", model="openai/m", base_url=server.url)
    asked = [re.search("Candidate diagnosis: .*", request.text)[0] for request in server.requests]
    pleurisy, purpura = sorted(set(asked))
    assert len(asked) == 16
    assert "pleural effusion" in pleurisy
    assert "thrombocytopenia" in purpura


def test_mixed_categories_are_left_out_and_listed_unless_asked_for(store, tmp_path):
    api.supmimic_build(store, out=tmp_path / "bench", **FLAGS)
    with (tmp_path / "bench" / "removed.csv").open(encoding="utf-8") as file:
        reasons = {row["diagnosis"]: row["reason"] for row in csv.DictReader(file)}
    assert [reasons[category] for category in ("790", "799", "997")] == ["too_mixed"] * 3

    (listed := tmp_path / "list.txt").write_text("790\n287\n")
    api.supmimic_build(store, out=tmp_path / "listed", diagnoses=listed, **FLAGS)
    diagnoses = open_benchmark(tmp_path / "listed").diagnoses
    assert set(diagnoses) == {"790", "287"}
    assert "thrombocytopenia" in diagnoses["287"].wording


def test_no_residual_category_is_asked_about_by_its_title_alone():
    grouping = icd9_categories()
    vague = re.compile(r"(Other|Certain|Disorders|Diseases|Symptoms|Nonspecific|General)\b")
    unnamed = [
        name.title
        for name in grouping.names.values()
        if vague.match(name.title) and name.chapter != "Perinatal"
        if not included_in(name) and name.diagnosis not in grouping.too_mixed
    ]
    assert unnamed == []


def test_a_users_own_name_gets_no_categorys_wording():
    assert included_in(name_of("Low platelets")) == ""
