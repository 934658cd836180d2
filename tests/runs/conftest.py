import pytest

from icubench import api


@pytest.fixture(scope="session")
def realicu_bench(simulated_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "bench"
    api.realicu_build(simulated_store, out=folder, size=4)
    api.realicu_label(folder, by="rules")
    return folder
