from collections import Counter

import pytest

from icubench import api
from icubench.core.errors import InputError
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.window_sets import open_window_set
from icubench.records.events import Kind, Relevance
from support.charted_stays import benchmark, event, measured, stay


def half_busy(name, hours=20):
    """Windows on the hour hold one action in two shown events; the next hold one in three."""
    events = []
    for hour in range(hours):
        events += [event(h, Kind.BOLUS, "Furosemide", 20) for h in (hour, hour + 0.5)]
        events += [measured(h, "heart_rate", 80) for h in (hour, hour + 0.5, hour + 0.6)]
        events.append(event(hour, Kind.CHART, "Alarms On", relevance=Relevance.ROUTINE))
    return stay(events, hours + 5, name=name)  # the last five hours are empty


@pytest.fixture
def bench(tmp_path):
    return benchmark(tmp_path / "bench", [half_busy(f"{n}_{n}0") for n in range(1, 7)])


def spans(bench, name="gold"):
    return [s for own in open_window_set(open_benchmark(bench), name).spans.values() for s in own]


def test_ten_windows_a_stay_eight_of_them_dense_and_none_empty(cli, bench):
    printed = cli("realicu", "sample", bench, "--name", "gold", "--json").json
    drawn = Counter((span.stay, span.start_hour % 1 == 0) for span in spans(bench))
    assert drawn == {
        (f"{n}_{n}0", dense): 8 if dense else 2 for n in range(1, 7) for dense in (0, 1)
    }
    assert max(span.end_hour for span in spans(bench)) <= 20
    assert any("With 6 patients" in note for note in printed["notes"])


@pytest.mark.parametrize(
    ("totals", "sizes", "dense"),
    [
        ({"windows": 25}, [5, 10, 10], 20),
        ({"windows": 5, "per_stay": 1}, [1] * 5, 4),
        ({"windows": 90}, [15] * 6, 72),
    ],
)
def test_the_user_sets_the_totals(bench, totals, sizes, dense):
    api.realicu_sample(bench, name="gold", **totals)
    assert sorted(Counter(span.stay for span in spans(bench)).values()) == sizes
    assert sum(span.start_hour % 1 == 0 for span in spans(bench)) == dense


def test_shortfalls_are_filled_where_possible_and_reported(bench):
    notes = " ".join(api.realicu_sample(bench, name="gold", per_stay=50).notes)
    assert "240 windows of the 300 wanted" in notes
    assert "50% of the windows are dense" in notes


def test_the_seed_decides_the_draw(bench):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        api.realicu_sample(bench, name=name, seed=seed)
    assert spans(bench, "a") == spans(bench, "b") != spans(bench, "c")


def test_a_label_set_stands_for_its_windows(bench):
    api.realicu_sample(bench, name="gold", windows=12)
    api.realicu_label(bench, by="rules", windows="gold")
    assert spans(bench, "rules") == spans(bench)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("sample", "--name", "../out"), "cannot name"),
        (("sample", "--name", "trajectories"), "already holds other files"),
        (("sample", "--name", "x", "--per-stay", "0"), "above 0"),
        (("sample", "--name", "gold", "--windows", "7"), "made differently"),
        (("label", "--by", "rule"), "Give the word rules"),
        (("label", "--by", "rules", "--name", "gold"), "already holds a window set"),
        (("label", "--by", "rules", "--windows", "silver"), "it has: gold"),
    ],
)
def test_mistakes_are_refused(cli, bench, words, message):
    api.realicu_sample(bench, name="gold")
    assert message in cli("realicu", words[0], bench, *words[1:], expect=2).err


@pytest.mark.parametrize(
    ("row", "message"),
    [("9_90,1,1.5", "no stay '9_90'"), ("10,1.2,1.7", "not a window"), ("10,25,25.5", "hour 25")],
)
def test_a_wrong_row_in_a_users_own_list_is_named(bench, row, message):
    (bench / "own").mkdir()
    (bench / "own/windows.csv").write_text(f"stay,start_hour,end_hour\n10,0,0.5\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        spans(bench, "own")
