"""Gold holds a grade for an event exactly when its reviewers agreed or the coordinator ruled."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icubench.core.files import digest
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.label_sets import open_label_set
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.review.comparison import Comparison
from icubench.realicu.review.form import Form
from icubench.review.database import Item
from icubench.review.study import Finished
from support.labelled_windows import STAY, two_stay_benchmark
from support.reviewers import A, B
from support.saved_work import SAVED

EVENTS = (11, 12, 13, 14)
GRADES = ("best_practice", "acceptable", "potentially_harmful", "insufficient_data", "routine")
# Wordings that are equal, alike or empty, so that pairing by them would go wrong.
WORDINGS = st.sampled_from(["Start Magnesium Sulfate", "Give Magnesium Sulfate", "Diurese", ""])
ORDERS = [{"id": event, "name": "Start Magnesium Sulfate", "shown": ""} for event in EVENTS]
ITEM = Item(1, "window", "", "", {"span": Span(STAY, 0, 0.5), "actions": ORDERS})


@st.composite
def forms(draw):
    actions = [
        {"id": event, "name": draw(WORDINGS), "grade": draw(st.sampled_from(GRADES))}
        for event in EVENTS
    ]
    missed = [{"name": name} for name in draw(st.lists(WORDINGS, max_size=2))]
    return Form(status="stable", actions=actions, missed=missed).model_dump()


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return open_benchmark(two_stay_benchmark(tmp_path_factory.mktemp("gold")))


def agreed_grade(grades):
    """What more than half gave. Whoever says "best practice" also finds it acceptable."""
    for grade in GRADES:
        backers = grades.count(grade) + (
            grades.count("best_practice") if grade == "acceptable" else 0
        )
        if backers > len(grades) / 2:
            return grade
    return None


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(forms(), min_size=2, max_size=4), st.none() | forms())
def test_gold_grades_an_event_exactly_when_agreed_or_ruled(benchmark, bodies, ruling):
    answers = {1: {f"reviewer-{n}": body for n, body in enumerate(bodies)}}
    matcher = load_matcher("words", strict=True)
    compared = Comparison(benchmark, Finished({1: ITEM}, answers, {}), matcher)
    votes = [[body["actions"][place]["grade"] for body in bodies] for place in range(len(EVENTS))]
    expected = list(map(agreed_grade, votes))
    offered = compared.starting_point(ITEM)
    assert [action.grade for action in offered.actions] == expected
    assert None not in expected or "Actions taken" in compared.disputes[1].about

    if ruling:
        rulings = {1: ruling | {"basis": offered.basis}}
        compared = Comparison(benchmark, Finished({1: ITEM}, answers, rulings), matcher)
        expected = [action["grade"] for action in ruling["actions"]]
    [gold] = {**compared.consensus.labels, **compared.adjudicated}.values()
    found = [(a.event_id, a.grade) for a in gold.actions or () if a.event_id is not None]
    pairs = zip(EVENTS, expected, strict=True)
    assert found == [(event, grade) for event, grade in pairs if grade not in (None, "routine")]


def test_the_answers_and_rulings_of_the_first_release_still_give_gold(tmp_path, start):
    shutil.unpack_archive(SAVED / "0.1.0.zip", tmp_path)
    bench = tmp_path / "realicu"

    def stored():
        with closing(sqlite3.connect(bench / "reviews" / "sample.sqlite")) as database:
            tables = ("answers", "items", "people", "assignments")
            return [database.execute(f"SELECT * FROM {name}").fetchall() for name in tables]

    before, links = stored(), start(bench, windows="sample", matcher="words")
    assert stored() == before
    coordinator, first = links["coordinator"], links[A].items()[0]
    coordinator.export(name="agreed")
    [label] = open_label_set(open_benchmark(bench), "agreed").windows.values()
    assert (label.status, label.problems, label.red_flags) == (None, None, ())

    bodies = {name: links[name].get(f"items/{first}")["answer"]["body"] for name in (A, B)}
    coordinator.answer(first, status="stable", basis=digest(bodies))  # as that release wrote it
    coordinator.export(name="ruled", adjudicated=True)
    [label] = open_label_set(open_benchmark(bench), "ruled").windows.values()
    assert label.status == "stable"
