from types import SimpleNamespace

import pytest

from icubench import api
from icubench.supmimic.dataset import open_benchmark
from support.supmimic_tables import noisy_table


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    """Three circulatory and three respiratory diagnoses, with 10 BA items and 3 pairs a task."""
    folder = tmp_path_factory.mktemp("made-up")
    sick = noisy_table(folder / "table", ["410", "427", "428", "486", "507", "518"])
    api.supmimic_build(
        folder / "table", out=folder / "bench", min_positives=20, pairs=3, top_features=4
    )
    benchmark = open_benchmark(folder / "bench")
    return SimpleNamespace(
        table=folder / "table", folder=benchmark.folder, benchmark=benchmark, sick=sick
    )
