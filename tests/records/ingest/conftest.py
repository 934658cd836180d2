import pytest

from icubench import api


@pytest.fixture(scope="session")
def demo_meds_store(real_data, tmp_path_factory):
    store = tmp_path_factory.mktemp("demo-meds") / "store"
    api.ingest(real_data / "mimic-iv-demo-meds", out=store, dictionary=real_data / "mimic-iv-demo")
    return store
