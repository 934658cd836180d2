"""Repeating the command of a finished run: it is left as it is, and never paid for again."""

from dataclasses import replace
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.integrity import is_intact
from icubench.core.manifest import find_manifest
from icubench.models.exchange import Reply, Request
from icubench.runs.folder import Run, begun, has_finished_before, is_outdated, open_run
from icubench.runs.log import EMBEDDINGS, REPLIES
from icubench.runs.options import RunOptions
from icubench.runs.session import StandIn
from icubench.runs.summary import RunSummary


def already_done(out: Path, options: RunOptions) -> RunSummary | None:
    """The account of the run in `out`, if no job has to run again."""
    if not ((manifest := begun(out)) and has_finished_before(out)):
        return None
    if is_outdated(manifest) and options.retry_failed:
        raise InputError(
            f"{out} was made by icubench {manifest.icubench_version}, whose prompts differ, so "
            "--retry-failed would ask everything again. Use that version, or another folder."
        )
    try:
        run = open_run(out)
    except InputError:
        return None
    as_saved = not options.retry_failed and options.price == run.manifest.details["price"]
    if not ((as_saved or run.is_outdated) and _is_whole(run)):
        return None
    notes = [*run.manifest.access.notices]
    if run.is_outdated:
        notes.append(
            f"{out} holds the answers to the prompts and defaults of icubench "
            f"{run.manifest.icubench_version}. For today's, or for code of your own that has "
            "changed since, give another folder."
        )
    if log := damaged_log(out):
        notes.append(
            f"{log} is damaged. The answers are whole, so nothing was asked again, but a report "
            "cannot show the replies that it has lost."
        )
    replies = sum(usage.calls for usage in run.summary.usage)
    return replace(run.summary, calls=0, cached=replies, notes=tuple(notes))


def is_a_replay(out: Path, options: RunOptions) -> bool:
    """Whether the jobs may use saved replies only, to mend a file or to apply another price."""
    return has_finished_before(out) and not options.retry_failed and not _may_ask_again(out)


def damaged_log(out: Path) -> Path | None:
    """A log that is no longer as it was when the run finished."""
    manifest = find_manifest(out)
    logs = (log for log in (REPLIES, EMBEDDINGS) if not is_intact(out, manifest, log))
    return next((out / log for log in logs), None)


def _may_ask_again(out: Path) -> bool:
    """Only for what a damaged log has lost, and only if the questions are still the same."""
    manifest = find_manifest(out)
    return bool(manifest and not is_outdated(manifest) and damaged_log(out))


def no_new_question(out: Path) -> StandIn:
    """Otherwise an upgrade or an edit would have a finished run paid for again, and replaced."""

    def refuse(key: str, request: Request) -> Reply:
        raise InputError(
            f"{out} cannot be written again from its replies, since its systems now ask other "
            "questions than its log answers, as they may after an upgrade, an edit or damage. "
            "Nothing was sent. Restore it from a copy, repeat the command with the code that "
            "made it or, to ask the new questions, give another folder."
        )

    return refuse


def _is_whole(run: Run) -> bool:
    try:
        for name in run.summary.files:
            run.checked(name)
            if run.manifest.files is None:  # without a digest, a garbled line shows only when read
                for _ in run.records(name):
                    pass
    except InputError:
        return False
    return True
