"""Repeating the command of a finished run: it is left as it is, and never paid for again."""

from dataclasses import replace
from pathlib import Path

from icubench.core.errors import InputError
from icubench.models.exchange import Reply, Request
from icubench.models.spec import ModelSpec
from icubench.runs.folder import Run, is_settled, open_run
from icubench.runs.options import RunOptions
from icubench.runs.session import StandIn
from icubench.runs.summary import RunSummary


def already_done(out: Path, model: ModelSpec | None, options: RunOptions) -> RunSummary | None:
    """The account of the run in `out`, if no job has to run again."""
    try:
        run = open_run(out)
    except InputError:
        return None
    if run.is_outdated and options.retry_failed:
        raise InputError(
            f"{out} was made by icubench {run.manifest.icubench_version}, whose prompts differ, so "
            "--retry-failed would ask everything again. Use that version, or another folder."
        )
    as_saved = is_a_replay(out, options) and options.price == run.manifest.details["price"]
    if not ((as_saved or run.is_outdated) and _is_whole(run)):
        return None
    notes = [*run.manifest.access.notices]
    if run.is_outdated:
        notes.append(
            f"{out} holds the answers to the prompts and defaults of icubench "
            f"{run.manifest.icubench_version}. For today's, give another folder."
        )
    if model and model.may_change:
        notes.append(
            f"{model} was not asked again. If you have changed it since, use a new folder."
        )
    replies = sum(usage.calls for usage in run.summary.usage)
    return replace(run.summary, calls=0, cached=replies, notes=tuple(notes))


def is_a_replay(out: Path, options: RunOptions) -> bool:
    """Whether the jobs may use saved replies only, to mend a file or to apply another price."""
    return is_settled(out) and not options.retry_failed


def no_new_question(out: Path) -> StandIn:
    """Otherwise an upgrade or an edit would have a finished run paid for again, and replaced."""

    def refuse(key: str, request: Request) -> Reply:
        raise InputError(
            f"{out} cannot be written again from its replies, since its systems now ask other "
            "questions, as they may after an upgrade or an edit. Nothing was sent. Repeat the "
            "command with the code that made it or, to ask the new questions, give another folder."
        )

    return refuse


def _is_whole(run: Run) -> bool:
    try:
        for name in run.summary.files:
            for _ in run.records(name):
                pass
    except InputError:
        return False
    return True
