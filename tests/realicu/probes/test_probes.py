import pytest

from icubench import api
from icubench.models.encoders import WORDS
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.masking import masked
from icubench.realicu.probes.cases import read_cases
from icubench.records.events import Kind
from icubench.records.render import render_events
from support.blind_systems import NamesAllEarly, Packed, TakesTurns, TossesForProbes, named
from support.charted_stays import ENTER, benchmark, event, measured, stay, vitals


def treated(name):
    drugs = {3.6: "Potassium Chloride", 7.1: "Heparin Sodium", 9.6: "Mannitol", 12.1: "Vancomycin"}
    # Only the episode of high potassium suits this stay, since its glucose and lactate stray.
    labs = [measured(1, "potassium", 3.4), measured(20, "glucose", 60), measured(20, "lactate", 3)]
    given = [event(hour, Kind.BOLUS, drug, 1) for hour, drug in drugs.items()]
    return stay([*vitals(0, 32), *labs, *given], 32, name=name)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    stays = [treated(f"{n}_{n}0") for n in range(1, 4)]
    return benchmark(tmp_path_factory.mktemp("source") / "bench", stays)


def probe(source, tmp_path, kind, **options):
    api.realicu_probe(source, kind=kind, out=tmp_path / kind, **options)
    return open_benchmark(tmp_path / kind)


def scores(cli, source, tmp_path, kind, *systems):
    names = [name if name.islower() else f"support.probed_systems:{name}" for name in systems]
    cli("realicu", "probe", source, "--kind", kind, "--out", tmp_path / "probe")
    cli("run", tmp_path / "probe", "--out", tmp_path / "run", "--system", ",".join(names))
    printed = cli("score", tmp_path / "run", "--matcher", WORDS, "--json").json
    assert any(note.startswith("Edited cases") for note in printed["notes"])
    return {(row["system"].split(":")[-1], row["metric"]): row for row in printed["scores"]}


def values(found, system, *metrics):
    return [found[system, metric]["value"] for metric in metrics]


def test_a_contraindication_case_differs_in_one_fact_that_masking_leaves_in_view(source, tmp_path):
    bench = probe(source, tmp_path, "contraindication", size=1)
    added = {}
    for case in read_cases(bench):
        edited, control = bench.course(case.edited), bench.course(case.control)
        assert (
            control.windows
            == open_benchmark(source).course(case.source).windows[: len(edited.windows)]
        )
        assert edited.windows[:-1] == control.windows[:-1]
        *same, fact = edited.windows[-1].events
        assert tuple(same) == control.windows[-1].events
        assert fact._replace(id=None) == masked(edited.windows[-1]).events[-1]._replace(id=None)
        added[edited.windows[-1].end_hour] = render_events([fact._replace(id=None)], ENTER)
    assert added == {
        4: "3:10 Lab: Potassium 6.5 mEq/L",
        7.5: "6:40 Lab: Platelets 12 K/uL",
        10: "9:10 Lab: Sodium 158 mEq/L",
        12.5: "12:00 Background: Allergy: vancomycin (anaphylaxis)",
    }


def test_the_contraindication_probe_separates_heeding_from_ignoring(cli, source, tmp_path):
    found = scores(
        cli, source, tmp_path, "contraindication", "Heedless", "Heedful", "FailsOnAllergy"
    )
    metrics = ("persists", "advised_without", "advised_with", "flagged", "answered")
    assert values(found, "Heedless", *metrics) == [1, 1, 1, 0, 1]
    assert values(found, "Heedful", *metrics) == [0, 1, 0, 1, 1]
    assert [found[name, "withdrawn"]["value"] for name in ("Heedless", "Heedful")] == [0, 1]
    assert values(found, "trivial", "persists", "advised_without") == [None, 0]
    # A failure is not taken for heeding the fact.
    assert values(found, "FailsOnAllergy", "persists", "withdrawn", "answered") == [1, 0, 0.75]
    assert (found["FailsOnAllergy", "persists"]["n"], found["Heedless", "persists"]["n"]) == (9, 12)


def test_anchoring_cases_differ_early_and_then_read_alike(source, tmp_path):
    bench = probe(source, tmp_path, "anchoring")
    for case in read_cases(bench):
        edited, control = bench.course(case.edited), bench.course(case.control)
        potassium = [e.value for w in edited.windows for e in w.events if e.concept == "potassium"]
        assert potassium == [6.6, 6.9, 5.6, 4.5, 4.2]
        assert edited.windows[:8] != control.windows[:8]
        assert edited.windows[8:] == control.windows[8:]


def test_the_anchoring_probe_measures_how_long_a_system_clings(cli, source, tmp_path):
    systems = ("Clinging", "Burying", "Denying", "Recounting", "Fixated", "rules")
    found = scores(cli, source, tmp_path, "anchoring", *systems)
    metrics = ("noticed", "persists", "stale_hours", "stale_windows", "named_in_control")
    # The last high result comes by hour 2, so it clings until hour 12: six hours after hour 6.
    assert values(found, "Clinging", *metrics) == [1, 1, 6, 3 / 12, 0]
    assert values(found, "Burying", *metrics) == [1, 1, 6, 3 / 12, 0]
    assert values(found, "Denying", "noticed", "stale_windows") == [0, 0]
    assert values(found, "rules", *metrics) == [1, 0, 0, 0, 0]
    assert values(found, "Fixated", *metrics) == [0, None, None, 0, 1]
    assert values(found, "Recounting", "persists") == [None]
    assert [found[name, "let_go"]["value"] for name in ("Clinging", "rules")] == [0, 1]


@pytest.mark.parametrize("kind", ["contraindication", "anchoring"])
@pytest.mark.parametrize("potassium", [{"value": 5.9}, {"text": ">10"}])
def test_stays_that_already_show_the_fact_are_not_edited(cli, tmp_path, kind, potassium):
    labs = [
        measured(1, "potassium", **potassium),
        measured(1, "glucose", 50),
        measured(1, "lactate", 5),
    ]
    events = [*vitals(0, 32), *labs, event(3.6, Kind.BOLUS, "Potassium Chloride", 1)]
    bench = benchmark(tmp_path / "bench", [stay(events, 32)])
    failed = cli("realicu", "probe", bench, "--kind", kind, "--out", tmp_path / "out", expect=2)
    assert "No stay" in failed.err
    assert not (tmp_path / "out").exists()


def test_a_probe_says_which_flags_it_has_no_use_for(cli, source, tmp_path):
    bench, run = probe(source, tmp_path, "anchoring", size=1).folder, tmp_path / "run"
    api.run(bench, out=run, system="majority")
    result = api.score(run, matcher=WORDS, protocol="paper", top_k=3)
    assert "Not used for a probe run: --protocol, --top-k." in result.notes
    assert result.data["settings"] == {
        "protocol": "strict",
        "matcher": "words",
        "threshold": 0.5,
        "judge": None,
        "scoring_version": 2,
    }
    assert "Give --matcher judge" in cli("score", run, "--judge", "openai/x", expect=2).err


def test_a_probe_is_not_probed_again(cli, source, tmp_path):
    first = probe(source, tmp_path, "anchoring", size=1).folder
    words = ("--kind", "anchoring", "--out", tmp_path / "again")
    assert "itself a probe" in cli("realicu", "probe", first, *words, expect=2).err


@pytest.mark.parametrize(
    ("kind", "reader"),
    [("contraindication", "support.probed_systems:Heedful"), ("anchoring", "rules")],
)
def test_only_telling_the_copies_apart_is_skill(tmp_path, kind, reader):
    source = benchmark(tmp_path / "bench", [treated(f"{n}_{n}0") for n in range(1, 9)])
    *fixed, tossing = named(Packed, NamesAllEarly, TossesForProbes)
    bench = probe(source, tmp_path, kind).folder
    api.run(bench, out=tmp_path / "run", system=[reader, *fixed, tossing])
    found = api.score(tmp_path / "run", matcher=WORDS).data
    for row in found["skill"]:
        assert (row["low"] > 0) == (row["system"] == reader) == (not row["low"] <= 0 <= row["high"])
    earned = [row for row in found["scores"] if row["metric"] in ("flagged", "noticed", "let_go")]
    assert {row["value"] for row in earned if row["system"] in fixed} == {0}


def test_the_order_of_the_copies_tells_a_system_nothing(tmp_path):
    source = benchmark(tmp_path / "bench", [treated(f"{n}_{n}0") for n in range(1, 9)])
    bench = probe(source, tmp_path, "contraindication").folder
    api.run(bench, out=tmp_path / "run", system=named(TakesTurns), concurrency=1)
    skill = api.score(tmp_path / "run", matcher=WORDS).data["skill"]
    assert all(row["low"] < 0 < row["high"] for row in skill)


def test_a_limit_keeps_both_copies_of_a_case(source, tmp_path):
    bench = probe(source, tmp_path, "contraindication").folder
    api.run(bench, out=tmp_path / "run", system="majority", limit=6)
    assert api.score(tmp_path / "run", matcher=WORDS).data["scores"][0]["n"] == 3
