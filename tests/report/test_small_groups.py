"""The rule on small groups counts patients, and what it hides cannot be worked out."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from icubench import api
from icubench.core.manifest import Access
from icubench.core.stats import measure, pooled_ratio
from icubench.report import charts
from icubench.report.sharing import Sharing
from support.fake_server import serve
from support.marked_hospital import build_hospital
from support.supmimic_tables import noisy_table, run_scripted

RESTRICTED = Sharing(Access.RESTRICTED, with_cases=False)


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """A report's tables by title. Its figures take most of the time, so they stay blank."""
    monkeypatch.setattr(charts, "image", lambda chart, file_type: b"")

    def of(run, **flags):
        result = api.report(run, out=tmp_path / "report.html", **flags)
        return {table.title.partition(": ")[2]: table.to_pandas() for table in result.tables}

    return of


def shared_keys(run, system):
    api.share(run, out=run.with_suffix(".json"))
    [shared] = json.loads(run.with_suffix(".json").read_text())["runs"]
    rows = [*shared["scores"], *shared["skill"]]
    return {(row["task"], row["metric"]) for row in rows if row["system"] == system}


@pytest.mark.parametrize(
    ("counts", "shown"),
    [([30, 20, 11], [30, 20, 11]), ([30, 20, 1], [30]), ([30, 20, 1, 1], [30]), ([30, 6, 6], [30])],
)
def test_hidden_counts_never_add_up_to_a_small_group(counts, shown):
    things = [(str(kind), f"{kind}/{n}") for kind, count in enumerate(counts) for n in range(count)]
    assert list(filter(None, RESTRICTED.counts(things).values())) == shown


def test_two_hidden_groups_of_the_same_six_patients_are_still_six():
    things = [(kind, str(n)) for kind in ("early", "late") for n in range(6)]
    things += [(kind, f"{kind}{n}") for kind, size in (("a", 20), ("b", 30)) for n in range(size)]
    assert RESTRICTED.counts(things) == {"b": 30, "a": None, "early": None, "late": None}


@given(st.lists(st.tuples(st.integers(0, 39), st.sampled_from("aaaabbbc-")), min_size=40))
def test_the_whole_less_the_shown_parts_is_never_a_small_group(windows):
    rows = [(f"{group}{n}", str(patient), (1, 1)) for n, (patient, group) in enumerate(windows)]
    groups = {name: [item for item, *_ in rows if item[0] == name] for name in "abc"}

    parts = RESTRICTED.split(measure("task", "share", pooled_ratio, rows), groups).values()

    shown = {item for part in parts for item in part.items}
    rest = {patient for item, patient, _ in rows if item not in shown}
    assert all(len(set(part.clusters)) not in range(1, 11) for part in parts)
    assert not shown or len(rest) not in range(1, 11)


def test_a_patients_stays_count_once_in_a_report(tables, tmp_path):
    """Six women and six men, with four stays each."""
    bench, run = build_hospital(tmp_path, patients=12, stays_each=4), tmp_path / "run"
    api.run(bench, out=run, system="random", until=4)
    api.score(run, matcher="words")

    hidden, whole = tables(run), tables(run, with_cases=True)

    def women(found):
        return found["Cohort"].set_index("Feature")["Value"]["Female"]

    assert (women(whole), women(hidden)) == (24, "suppressed")
    assert "Scores by sex" in whole.keys() - hidden.keys()
    stays = whole["Commonest labels"].set_index("Label")["Stays"]
    assert stays["deteriorating"] >= 11
    assert "Commonest labels" not in hidden  # the other statuses' shares would give it away
    metrics = {metric for _, metric in shared_keys(run, "random")}
    assert metrics & {"acc", "sensitivity", "false_alarms"} == {"acc"}


def test_a_small_task_of_supmimic_cannot_be_had_from_the_others(tables, tmp_path):
    """Two diagnoses with two pairs each: at most 8 patients in DDT, and about 40 in BA."""
    noisy_table(tmp_path / "table", ["428", "584"])
    bench, run = tmp_path / "bench", tmp_path / "run"
    api.supmimic_build(tmp_path / "table", out=bench, adapt=True, pairs=2, ba_items=20, drop_top=0)
    run_scripted(bench, run)
    with serve() as server:
        api.score(run, judge="openai/judge", base_url=server.url)

    keys, hidden, whole = shared_keys(run, "model"), tables(run), tables(run, with_cases=True)

    assert {task for task, _ in keys} == {"overall"}
    assert ("overall", "srs") in keys
    assert ("overall", "srs_from_accuracy") not in keys
    assert whole["Leaderboard"]["BA accuracy"].notna().all()
    assert "BA accuracy" not in hidden["Leaderboard"].dropna(axis="columns", how="all")
    assert "Accuracy by chapter" in whole.keys() - hidden.keys()
    errors = [found["Errors by failure mode"].iloc[0, 1:].dropna() for found in (whole, hidden)]
    assert errors[0].min() < 11
    assert (errors[1] >= 11).all()
