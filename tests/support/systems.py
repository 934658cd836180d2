"""Building a benchmark from tiny raw tables, and running systems on it against a fake server."""

from dataclasses import dataclass

from icubench import api
from icubench.models.encoders import WORDS
from icubench.realicu.dataset.prediction_files import prediction_file, read_predictions
from icubench.realicu.systems.catalogue import SYSTEMS
from icubench.runs.folder import Run, open_run
from support.fake_server import serve

MODEL_SYSTEMS = [name for name, system in SYSTEMS.items() if system.needs_model]


def build(raw, folder, *, stays=None, **options):
    """A benchmark of the stays in the `RawTables`; by default, of all."""
    store = raw.ingest(folder)
    stays = stays or [stay.stay_id for stay in store.stays]
    api.realicu_build(store.folder, out=folder / "bench", stays=stays, **options)
    return folder / "bench"


@dataclass(frozen=True)
class Ran:
    run: Run
    requests: list

    def predictions(self, system):
        return read_predictions(self.run.path(prediction_file(system)))

    def prediction(self, system, task, end_hour):
        (found,) = (p for p in self.predictions(system) if (p.task, p.end_hour) == (task, end_hour))
        return found

    def prompt(self, system, task, end_hour):
        return self.run.exchange(self.prediction(system, task, end_hour).request_key).prompt.user

    def asked(self, reply_type):
        return [request.user for request in self.requests if request.reply_type == reply_type]


def run_systems(bench, out, systems, reply=None, *, settings=None, options=None, **choices):
    with serve(reply) as server:
        api.run(
            bench,
            out=out,
            system=systems,
            model="openai/fake",
            set=[f"{name}={value}" for name, value in (settings or {}).items()],
            base_url=server.url,
            no_cache=True,
            **options or {},
            **{"retriever": WORDS} | choices,
        )
    return Ran(open_run(out), server.requests)
