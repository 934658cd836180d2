"""`icubench batch export` and `icubench batch import`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from icubench.api._arguments import StrPath, as_path, command
from icubench.api._choice import RunRequest
from icubench.api._realicu_label import oracle_result, oracle_work
from icubench.core.errors import InputError
from icubench.core.result import Result

if TYPE_CHECKING:
    from icubench.runs.batch import Batches


@command
def batch_export(
    run: StrPath, file: StrPath, /, *, limit: int | None = None, allow_remote: str | None = None
) -> Result:
    """Write a run's open requests as an OpenAI-style batch file.

    Args:
        run: An unfinished run, or the Oracle's BENCHMARK/NAME.replies. `run` and `realicu label`
            make one with --dry-run.
        file: The JSON Lines file to write.
        limit: Most requests in the file, for services that cap a batch.
        allow_remote: Give `batch` to let restricted data into the file.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit is {limit}. Give a number above 0.")
    done = _batches(run, allow_remote).export(as_path(file), limit)
    none_open = "No request is open. If the run is unfinished, repeat it without --dry-run."
    text = f"Wrote {done.requests:,} requests to {file}." if done.requests else none_open
    notes = []
    if done.waiting:
        notes.append(f"About {done.waiting:,} more follow: import the replies, then export again.")
    if done.repeated:
        notes.append(
            f"{done.repeated:,} of them were exported before and have no reply yet. If that file "
            "is still being served, import its replies first, or you pay for them twice."
        )
    data = {"file": str(file) if done.requests else None, **asdict(done)}
    return Result(data, text, notes=notes)


@command
def batch_import(run: StrPath, file: StrPath, /, *, allow_remote: str | None = None) -> Result:
    """Save the replies in a batch output file, and finish the run if it can.

    Args:
        run: The run that the requests were exported from.
        file: The output or error file that the service returned.
        allow_remote: The host of the run's embeddings endpoint, if it has a remote one.
    """
    batches = _batches(run, allow_remote)
    imported = batches.import_(as_path(file))
    data = {
        "run": str(run),
        "imported": imported.saved,
        "errors": imported.errors.total(),
        "open": imported.open_requests,
        "finished": imported.summary is not None,
    }
    text = f"Saved {imported.saved:,} replies."
    notes = [f"{count:,} failed: {error}" for error, count in imported.errors.most_common(3)]
    if imported.summary is None:
        text += f" About {imported.open_requests:,} requests are open: export again, or run."
        return Result(data, text, notes=notes)
    run_result = imported.summary.as_result()
    if "oracle" in batches.manifest.details:
        run_result = oracle_result(as_path(run), run_result)
    text += f" {run_result.text}"
    return Result({**run_result.data, **data}, text, run_result.tables, [*notes, *run_result.notes])


def _batches(run: StrPath, allow_remote: str | None) -> "Batches":
    from icubench.core.manifest import read_manifest
    from icubench.runs.batch import Batches
    from icubench.runs.folder import find_benchmark

    folder = as_path(run)
    manifest = read_manifest(folder, "run")
    if "oracle" in manifest.details:
        work = oracle_work(folder, manifest)
    else:
        choice = RunRequest(**manifest.details["choice"])
        work = choice.work(find_benchmark(folder, manifest), has_model="model" in manifest.settings)
    return Batches(work, folder, manifest, allow_remote)
