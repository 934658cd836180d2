"""The systems on a real stay with a real, tiny model. This proves plumbing, nothing clinical."""

from icubench import api
from icubench.realicu.answers import Failure
from icubench.realicu.prediction_files import prediction_file, read_predictions
from icubench.runs.folder import open_run
from icubench.runs.options import RunOptions

SYSTEMS = ["local", "icu-evo"]  # on two cores, all eight would take ten minutes
QUIET_STAY = 32506122


def test_the_predictor_and_the_agents_get_parsed_answers(demo_store, llm_url, tmp_path):
    api.realicu_build(demo_store, out=tmp_path / "bench", stays=[QUIET_STAY])
    api.run(
        tmp_path / "bench",
        out=tmp_path / "run",
        system=SYSTEMS,
        model="openai/small",
        limit=1,
        set=["assessment_every=4", "insight_every=4"],
        options=RunOptions(base_url=llm_url, concurrency=1),
    )

    run = open_run(tmp_path / "run")
    for system in SYSTEMS:
        answers = [p.answer for p in read_predictions(run.path(prediction_file(system)))]
        assert len(answers) == 2
        assert not any(isinstance(answer, Failure) for answer in answers), answers
    upkeep = {usage.purpose: dict(usage.outcomes) for usage in run.summary.usage}
    steps = ("history", "assessment", "insight")
    assert [upkeep[step] for step in steps] == [{"ok": 1}] * len(steps)
