import pytest

from icubench import api
from support.marked_hospital import MARKER, build_hospital, run_marked


@pytest.fixture(scope="package")
def hospital(tmp_path_factory):
    """A RealICU benchmark of 24 restricted patients."""
    return build_hospital(tmp_path_factory.mktemp(MARKER), patients=24)


@pytest.fixture(scope="package")
def hospital_run(hospital):
    run = hospital.parent / f"run-{MARKER}"
    run_marked(hospital, run, system="local,random", until=4)
    api.score(run, matcher="words")
    return run


@pytest.fixture(scope="package")
def hospital_file(hospital_run):
    api.share(hospital_run, out=hospital_run.parent / "north.json")
    return hospital_run.parent / "north.json"
