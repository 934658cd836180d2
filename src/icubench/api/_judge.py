"""The `--judge` option, which several commands share."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.core.errors import InputError
from icubench.core.result import Result
from icubench.runs.options import RunOptions

if TYPE_CHECKING:
    from icubench.core.manifest import Access
    from icubench.runs.judge import Judge


def with_judge(
    work: Callable[["Judge | None"], Result],
    spec: str | None,
    options: RunOptions,
    access: "Access",
    folder: Path,
) -> Result:
    """Do the work with the judge that `spec` names, if any, and add what the judge cost."""
    if spec is None:
        if flag := options.first_flag_given:
            raise InputError(f"{flag} is for a model, and none is asked without --judge. Drop it.")
        return work(None)
    if options.context_tokens:
        raise InputError("A judge's prompts are short, and never fitted. Drop --context-tokens.")

    from icubench.runs.judge import Judge

    judge = Judge(spec, options, access, folder)
    result = work(judge)
    account = judge.summary.as_result()
    if options.dry_run:  # nothing was judged, so the figures would be wrong
        return replace(account, data={"judge": account.data})
    return replace(
        result,
        data={**result.data, "judge": account.data},
        notes=[*result.notes, f"Judge {judge.spec}. {account.text}", *account.notes],
    )


def check_judge_matches(spec: str | None, matcher: str | None) -> None:
    """For work in which deciding matches is all that a judge could do."""
    if spec is not None and matcher != "judge":
        raise InputError(
            "--judge has nothing to do here unless it decides the matches. "
            "Give --matcher judge, or leave out --judge."
        )
