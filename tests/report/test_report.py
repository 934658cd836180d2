import csv
import html
import json
import re
import shlex
import shutil
import stat
from statistics import fmean, median

import pytest

from icubench import api
from icubench.core.manifest import Access
from icubench.core.stats import estimate, measure, pooled_ratio
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.hindsight import read_outcomes
from icubench.realicu.dataset.label_sets import open_label_set
from icubench.realicu.dataset.window_sets import write_windows
from icubench.report import charts, packing
from icubench.report.sharing import Sharing
from support.damage import add_details, without_digests
from support.fake_server import serve
from support.reported_runs import HOSTILE, make_runs, scripted
from support.supmimic_tables import noisy_table, question, says


@pytest.fixture(scope="module")
def runs(simulated_store, tmp_path_factory):
    return make_runs(simulated_store, tmp_path_factory.mktemp("reported"), stays=14, until=14)


@pytest.fixture(scope="module")
def made(runs):
    return api.report(runs, out=runs.parent / "report.html", export=runs.parent / "export")


def frame(result, title):
    return next(table for table in result.tables if table.title == title).to_pandas()


def thin_lines(export):
    figure = export / "realicu-figure-labelled-status-by-outcome.svg"
    return figure.read_text(encoding="utf-8").count("stroke-width: 0.5;")


def test_each_stay_has_a_line_behind_the_mean_status(made, runs):
    assert thin_lines(runs.parent / "export") == 14


def test_the_leaderboard_repeats_the_latest_score(made, runs):
    scores = api.score(runs / "realicu", matcher="words").data["scores"]
    board = frame(made, "RealICU: Leaderboard").set_index("System")
    for one in (one for one in scores if one["metric"] == "hrr" and one["system"] in board.index):
        shown = board.loc[one["system"], ["HRR@5", "HRR@5 low", "HRR@5 high"]]
        assert list(shown) == [one["value"], one["low"], one["high"]]
    assert set(board.index) == {"local", "icu-evo", "majority", "rules", "trivial", "ceiling"}


def test_a_guessing_model_is_not_said_to_have_skill(made):
    tests = frame(made, "RealICU: Paired tests").set_index(["Measure", "System", "Against"])
    assert tests.loc[("Skill: Status accuracy", "local", "no skill"), "Verdict"] != "better"
    assert tests.loc[("Skill: Status macro-F1", "local", "no skill"), "Verdict"] != "better"
    assert (tests["Holm p"] >= tests["p"]).all()
    assert "rules" not in tests.index.get_level_values("System")
    assert any("rule-based system scored on rule-derived" in note for note in made.notes)


def test_every_score_stands_between_its_floor_and_its_ceiling(made):
    found = frame(made, "RealICU: Floor, score and ceiling")
    board = frame(made, "RealICU: Leaderboard").set_index("System")
    local = found.set_index(["Measure", "System"]).loc["accuracy", "local"]
    assert local["Score"] == pytest.approx(board.loc["local", "Status accuracy"])
    assert (found["Score"] <= found["Ceiling"] + 1e-9).all()


def test_the_cohort_is_that_of_the_stays_as_systems_see_them(made, runs):
    benchmark = open_benchmark(runs.parent / "realicu")
    courses, outcomes = [*map(benchmark.course, benchmark.stays)], read_outcomes(benchmark)
    cohort = frame(made, "RealICU: Cohort").set_index("Feature")["Value"]
    assert cohort["Female"] == sum(course.patient.sex == "F" for course in courses)
    died = [course for course in courses if outcomes[course.stay].died]
    busy = median(fmean(len(window.events) for window in course.windows) for course in died)
    by_outcome = frame(made, "RealICU: Stays by outcome").set_index("Outcome")
    assert by_outcome.loc["Died in the ICU", "Events per window"].startswith(f"{busy:.1f} (")


def test_every_analysis_with_data_has_its_section(made, runs):
    headings = set(re.findall(r"<h3>(.*?)</h3>", (runs.parent / "report.html").read_text()))
    assert headings >= {
        *("Scores by task", "Ablations", "Harm", "Over the stay", "By disease", "Cohort"),
        *("Tokens and memory", "Labels", "Matcher", "By chapter", "Probabilities and thresholds"),
        *("Size and training", "Failure modes", "The sweep over K", "By edit", "Runs"),
        *("Skill", "By sex and age"),
    }


def test_a_section_without_data_is_left_out(runs, tmp_path):
    api.report(runs / "large", out=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<h3>By chapter</h3>" in page
    assert not re.search("<h3>(Failure modes|The sweep over K|Grades)</h3>", page)
    assert "Simulated patients" in page


def test_relative_gains_are_within_a_family_and_an_unbalanced_ba_is_always_said(tmp_path):
    sick = noisy_table(tmp_path / "table", ["428", "486"], stays=100, positives=30)
    flags = {"min_positives": 2, "ba_labels": "positive", "ba_items": 30}
    api.supmimic_build(tmp_path / "table", out=tmp_path / "bench", **flags)  # restricted
    known = {"qwen2.5-7B": (7, 12), "qwen2.5-14B": (14, 3), "qwen2.5-32B": (32, 21)}
    known["qwen3-70B"] = (70, 30)  # size, and how many of each diagnosis's 30 it knows

    def reply(request):
        diagnosis, stay = question(request)
        return says(float(stay in sorted(sick[diagnosis])[: known[request.body["model"]][1]]))

    with serve(reply) as server:
        for name, (size, _) in known.items():
            run = tmp_path / "runs" / name
            api.run(tmp_path / "bench", out=run, model=f"openai/{name}", base_url=server.url)
            add_details(run, model_size=size)
    result = api.report(tmp_path / "runs", out=tmp_path / "report.html", with_cases=True)

    [row] = frame(result, "SUP-MIMIC: Relative gain in accuracy with size").to_dict("records")
    assert (row["From"], row["To"]) == ("openai/qwen2.5-7B", "openai/qwen2.5-32B")
    assert row["BA (%)"] == pytest.approx(75)  # from 12 to 21
    result = api.report(run, out=tmp_path / "report.html")
    assert any("always saying yes gets 100%" in note for note in result.notes)
    assert "BA was all positive." in result.data["methods"][0]


def test_runs_on_different_windows_get_a_warning(runs, tmp_path):
    api.run(runs.parent / "realicu", out=tmp_path / "short", system="random", until=4)
    result = api.report(runs / "realicu", tmp_path / "short", out=tmp_path / "report.html")
    assert any("not directly comparable" in note for note in result.notes)


def test_exports_keep_hostile_text_inert(made, runs):
    def exported(suffix):
        (path,) = (runs.parent / "export").glob(f"*mean-score-by-group*{suffix}")
        return path.read_text(encoding="utf-8-sig")

    assert f"'{HOSTILE}" in [row[0] for row in csv.reader(exported(".csv").splitlines())]
    assert r"\textbackslash{}input\{x\}" in exported(".tex")
    assert r"\input" not in exported(".tex")
    assert r"\<img" in exported(".md")
    assert "<img src=x" not in (runs.parent / "report.html").read_text()


def test_an_export_holds_tables_figures_and_methods(made, runs):
    assert (runs.parent / "export" / "realicu-table-leaderboard.tex").is_file()
    assert next((runs.parent / "export").glob("*.pdf")).read_bytes().startswith(b"%PDF")
    assert "openai/scripted" in (runs.parent / "export" / "methods.txt").read_text()


def test_nothing_but_a_report_is_replaced(cli, runs, tmp_path):
    (tmp_path / "paper.html").write_text("mine")
    cli("report", runs / "large", "--out", tmp_path / "paper.html", expect=2)
    cli("report", runs / "large", "--out", tmp_path / "r.html", "--export", tmp_path, expect=2)
    assert "ends in .html" in cli("report", runs, "--out", tmp_path / "r.pdf", expect=2).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture(scope="module")
def restricted_run(simulated_source, tmp_path_factory):
    """Without its manifest, nothing shows that the cohort is simulated."""
    folder = tmp_path_factory.mktemp("restricted")
    shutil.copytree(simulated_source, folder / "raw", ignore=shutil.ignore_patterns("manifest.*"))
    api.ingest(folder / "raw", out=folder / "store")
    api.realicu_build(folder / "store", out=folder / "bench", size=20)
    api.realicu_label(folder / "bench", by="rules")
    api.run(folder / "bench", out=folder / "run", system="random", until=12)
    return folder / "run"


def test_restricted_data_gives_aggregates_of_large_groups_only(restricted_run, tmp_path):
    page, export = tmp_path / "report.html", tmp_path / "export"
    result = api.report(restricted_run, out=page, matcher="words", export=export)
    stay = json.loads(next((restricted_run / "predictions").iterdir()).open().readline())
    stay_id = stay["sample_id"].split("/")[1].split("_")[1]
    for path in (page, *export.iterdir()):
        assert stay_id.encode() not in path.read_bytes()
    assert "data-chunk=" not in page.read_text()
    assert not list(export.glob("*.parquet"))
    sizes = [n for t in result.tables if "Stays" in t.columns for n in t.to_pandas()["Stays"]]
    assert sizes
    assert min(sizes) >= 11
    assert list(frame(result, "RealICU: Cohort")["Value"])[-2:] == ["suppressed"] * 2


def test_restricted_stays_get_no_lines_of_their_own(restricted_run, tmp_path, monkeypatch):
    monkeypatch.setattr("icubench.report.sharing.SMALLEST_GROUP", 5)  # so that the means are drawn
    api.report(restricted_run, out=tmp_path / "r.html", matcher="words", export=tmp_path / "export")
    assert thin_lines(tmp_path / "export") == 0


def test_the_hypotheses_of_one_restricted_stay_are_left_out(restricted_run, tmp_path):
    bench, run, page = tmp_path / "bench", tmp_path / "run", tmp_path / "report.html"
    shutil.copytree(restricted_run.parent / "bench", bench)
    labelled = sorted(open_label_set(open_benchmark(bench), "rules").windows)
    earliest = {span.stay: span for span in reversed(labelled)}.values()
    late = next(span for span in labelled if span.end_hour > 6)  # hypotheses begin at hour 6
    (bench / "few").mkdir()
    write_windows(bench / "few", {late, *(span for span in earliest if span.end_hour < 6)})
    with serve() as server:
        api.run(
            bench, out=run, system="icu-evo", windows="few", model="openai/m", base_url=server.url
        )
    (kept,) = (t for t in api.score(run, matcher="words").tables if "judged" in t.columns)
    assert kept.to_pandas()["stays"].item() == 1
    api.report(run, out=page, matcher="words")
    assert kept.title not in page.read_text(encoding="utf-8")


def test_a_restricted_run_of_one_patient_is_never_reported(cli, restricted_run, tmp_path):
    answer = json.loads(next((restricted_run / "predictions").iterdir()).open().readline())
    one, page = tmp_path / "one", tmp_path / "report.html"
    stay = answer["sample_id"].split("/")[1]
    api.run(restricted_run.parent / "bench", out=one, system="majority", stays=stay, until=12)
    refused = cli("report", one, "--out", page, "--matcher", "words", expect=2)
    assert "--with-cases" in refused.err
    assert not page.exists()

    result = api.report(one, restricted_run, out=page, matcher="words")
    assert "majority" not in set(frame(result, "RealICU: Leaderboard")["System"])
    assert any("fewer than 11 patients" in note for note in result.notes)

    result = api.report(one, out=page, matcher="words", with_cases=True)
    assert "majority" in set(frame(result, "RealICU: Leaderboard")["System"])


@pytest.mark.parametrize(("labelled", "value"), [(10, None), (11, 1.0)])
def test_a_score_needs_eleven_restricted_patients_who_count_in_it(labelled, value):
    rows = [(f"{n}/0", str(n), (1, 1) if n < labelled else (0, 0)) for n in range(40)]
    recall = measure("recommendation", "recall", pooled_ratio, rows)
    assert estimate(Sharing(Access.RESTRICTED, with_cases=False).scorable(recall)).value == value


def test_an_unfinished_run_in_a_folder_is_named_and_left_out(cli, restricted_run, tmp_path):
    runs, flags = tmp_path / "runs", ("--out", tmp_path / "r.html", "--matcher", "words")
    written_last = shutil.ignore_patterns("summary.json", "predictions", "memory")
    shutil.copytree(restricted_run, runs / "cut", ignore=written_last)
    without_digests(runs / "cut")
    assert "unfinished run" in cli("report", runs, *flags, expect=2).err
    shutil.copytree(restricted_run, runs / "whole")
    notes = cli("report", runs, *flags, "--json").json["notes"]
    assert f"{runs / 'cut'} is unfinished, and left out." in notes


def test_a_report_never_asks_a_judge(cli, restricted_run, tmp_path):
    flags = ("--out", tmp_path / "r.html", "--matcher", "judge")
    assert "--judge" in cli("report", restricted_run, *flags, expect=2).err


def test_a_judges_scores_are_reported_with_the_settings_that_were_changed(runs, tmp_path):
    run, asked = tmp_path / "run", {"until": 2, "limit": 3, "set": ["masking=release"]}
    api.run(runs.parent / "realicu", out=run, system="majority", **asked)
    with serve(scripted) as server:
        options = {"base_url": server.url}
        scored = api.score(run, matcher="judge", judge="openai/judge", **options)
    result = api.report(run, out=tmp_path / "report.html")  # with the server gone
    scores = {(s["system"], s["task"], s["metric"]): s["value"] for s in scored.data["scores"]}
    board = frame(result, "RealICU: Leaderboard").set_index("System")
    assert board.loc["majority", "HRR@5"] == scores["majority", "recommendation", "hrr"]
    [methods] = result.data["methods"]
    assert "judge openai/judge" in methods
    assert "Changed from the defaults: masking=release." in methods


def test_with_cases_shows_them_and_warns(restricted_run, tmp_path):
    page = tmp_path / "report.html"
    result = api.report(restricted_run, out=page, matcher="words", with_cases=True)
    assert "data-chunk=" in page.read_text()
    assert "Each thin line is one stay." in page.read_text()
    assert any("restricted patient data" in note for note in result.notes)
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


@pytest.fixture
def page(watched, made):
    return watched(made.data["report"])


def test_a_reader_clicks_from_a_score_to_the_prompt_and_the_cited_event(page):
    page.click(".board a[href*='who=icu-evo&show=harmful']")
    page.locator(".viewer:visible tbody a").last.click()
    harmful = page.locator("li", has=page.locator(".tag.bad", has_text="harmful")).first
    assert "Forbidden by" in harmful.inner_text()
    assert HOSTILE in harmful.inner_text()

    cited = page.locator(".card", has_text="Answer of").locator(".cite").first
    cited.click()
    assert page.get_attribute("tr.found", "data-event") == cited.inner_text()

    page.click("summary:has-text('Actions and red flags: prompt')")
    page.locator("summary:visible", has_text="Exact prompt").click()
    assert "The current window is" in page.inner_text("pre:visible")
    assert page.locator("summary:visible", has_text="Shown: Trends").count() == 1
    page.wait_for_selector(".timeline .curve", state="attached")


def test_a_reader_clicks_from_a_score_to_a_pair(page):
    page.click("a.score[href*='who=openai%2Fsmall&show=wrong+in+DDT']")
    page.locator(".viewer:visible tbody a").first.click()
    page.wait_for_selector("tr.deciding")
    assert page.locator(".viewer:visible .card", has_text=HOSTILE).count() == 2
    assert page.locator("tr.deciding").count() == 20
    assert "look alike, yet only one has the diagnosis" in page.inner_text(".viewer:visible .lead")
    assert page.locator(".patients tr", has_text="Elective surgery").inner_text().split()[-1] in {
        *("yes", "no")
    }
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".patients table").bounding_box()["width"] < 390


def test_a_reader_clicks_from_a_probe_score_to_both_versions(page, made):
    board = frame(made, "Contraindication probe: Leaderboard").set_index("System")
    assert board.loc["local", "Advised with"] > 0
    page.click("a.score[href*='who=local&show=advised+with']")
    page.locator(".viewer:visible tbody a").first.click()
    edited = page.locator(".viewer:visible .card", has_text="With the edit").first
    assert "matches: Give" in edited.inner_text()
    edited.get_by_text("prompt and reply").click()
    assert edited.get_by_text("Exact prompt").is_visible()


def test_the_printed_review_command_works_after_absolute_paths(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_MEGABYTES", 0)
    run, labels, page = tmp_path / "my run", tmp_path / "mine", tmp_path / "paper" / "report.html"
    shutil.copytree(runs.parent / "realicu" / "rules", labels)
    page.parent.mkdir()
    api.run(runs.parent / "realicu", out=run, system="majority", until=2)
    result = api.report(run, out=page, labels=str(labels), matcher="words", threshold=0.7)
    text = page.read_text(encoding="utf-8")
    assert str(tmp_path) not in text
    on_page = html.unescape(re.search("<code>(.*?)</code>", text)[1])
    in_terminal = result.notes[-1].partition("To see every case: ")[2]
    monkeypatch.chdir(page.parent)
    for command in (on_page, in_terminal):
        _, _, target, *words = shlex.split(command)
        flags = dict(zip((word[2:] for word in words[::2]), words[1::2], strict=True))
        assert float(flags.pop("threshold")) == 0.7
        api.review(target, **flags).service.stop()


def test_a_legend_of_thirteen_long_names_leaves_room_for_the_plot():
    names = [f"icu-evo · openai/meta-llama/Llama-3.1-405B-Instruct-Turbo-{n}" for n in range(13)]
    at = charts.exact(0.5)
    found = [charts.Point(name, look, at, at) for look, name in enumerate(names)]
    figure = charts.points(charts.Labels("Title", "x", "y"), found).figure
    figure.draw_without_rendering()
    assert figure.axes[0].get_position().height * figure.get_figheight() > 2  # inches
