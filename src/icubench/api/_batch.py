"""`icubench batch export` and `icubench batch import`."""

from typing import TYPE_CHECKING

from icubench.api._arguments import StrPath, as_path
from icubench.api._run import Choice
from icubench.core.errors import InputError
from icubench.core.result import Result

if TYPE_CHECKING:
    from icubench.runs.batch import Batches


def batch_export(
    run: StrPath, file: StrPath, /, *, limit: int | None = None, allow_remote: str | None = None
) -> Result:
    """Write a run's open requests as an OpenAI-style batch file.

    Args:
        run: An unfinished run. `icubench run --dry-run` makes one without calling a model.
        file: The JSON Lines file to write.
        limit: Most requests in the file, for services that cap a batch.
        allow_remote: Give `batch` to let restricted data into the file.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit is {limit}. Give a number above 0.")
    count, is_all = _batches(run, allow_remote).export(as_path(file), limit)
    none_open = "No request is open. If the run is unfinished, repeat it without --dry-run."
    text = f"Wrote {count:,} requests to {file}." if count else none_open
    more = "More requests follow: import the replies, then export again."
    return Result({"requests": count, "all": is_all}, text, notes=() if is_all else (more,))


def batch_import(run: StrPath, file: StrPath, /, *, allow_remote: str | None = None) -> Result:
    """Save the replies in a batch output file, and finish the run if it can.

    Args:
        run: The run that the requests were exported from.
        file: The output or error file that the service returned.
        allow_remote: The host of the run's embeddings endpoint, if it has a remote one.
    """
    imported = _batches(run, allow_remote).import_(as_path(file))
    data = {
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
    text += f" {run_result.text}"
    return Result({**run_result.data, **data}, text, run_result.tables, [*notes, *run_result.notes])


def _batches(run: StrPath, allow_remote: str | None) -> "Batches":
    from icubench.core.manifest import read_manifest
    from icubench.runs.batch import Batches
    from icubench.runs.folder import find_benchmark

    folder = as_path(run)
    manifest = read_manifest(folder, "run")
    if "choice" not in manifest.details:
        raise InputError(f"{folder} was not made by `icubench run`. Give a folder that was.")
    choice = Choice(**manifest.details["choice"])
    work = choice.work(find_benchmark(folder, manifest), has_model="model" in manifest.settings)
    return Batches(work, folder, manifest, allow_remote)
