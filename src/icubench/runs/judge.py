"""Independent questions for a model, with a run's log, cache, budget and data policy."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.core.files import private_folder, write_text
from icubench.core.manifest import Access, Plan, find_manifest, read_saved, write_manifest
from icubench.core.progress import progress
from icubench.core.result import Result
from icubench.models.interface import Answer, Outcome, Prompt, ReplyT
from icubench.models.policy import Policy
from icubench.models.spec import parse_spec
from icubench.runs.asking import JobModel
from icubench.runs.estimate import Estimate
from icubench.runs.folder import writing
from icubench.runs.options import RunOptions
from icubench.runs.schedule import for_each
from icubench.runs.session import Session, summarise
from icubench.runs.summary import Accounts


class Judge:
    """Each model's replies have a log in `folder`. `summary` covers every question so far."""

    def __init__(self, spec: str, options: RunOptions, access: Access, folder: Path) -> None:
        for flag, is_given in (("--repeats", options.repeats != 1), ("--ray", options.ray)):
            if is_given:
                raise InputError(f"A judge answers once, from this machine. Drop {flag}.")
        self._model = parse_spec(spec, options.base_url)
        self.spec, self.options, self.folder = str(self._model), options, folder
        self._policy = Policy(access, options.allow_remote)
        if not options.dry_run:
            self._policy.check_model(self._model)
        self._estimate = Estimate() if options.dry_run else None
        self._accounts, self._calls = Accounts(), 0
        self.summary = summarise(self._accounts, None)

    def ask_all(
        self, prompts: Sequence[Prompt], reply_type: type[ReplyT], purpose: str
    ) -> list[Answer[ReplyT]]:
        """One answer for each prompt, in order. In a dry run every one is MISSING."""
        answers: list[Answer[ReplyT]] = [Answer(Outcome.MISSING, None, "Dry run.")] * len(prompts)
        if not prompts:
            return answers

        async def ask(number: int) -> None:
            model = JobModel(session, "judge", str(number), 1, advance, self._accounts)
            answer = await model.ask(prompts[number], reply_type, purpose=purpose)
            if not self._estimate:
                answers[number] = answer

        with writing(self.folder), progress(f"Asking {self.spec}", len(prompts)) as advance:
            session = self._session()
            session.calls = self._calls
            for_each(range(len(prompts)), ask, self.options.concurrency, session)
        self._calls, self.summary = session.calls, summarise(self._accounts, session)
        if self._estimate:
            self.summary = self._estimate.summary(self.summary, session)
        return answers

    def _session(self) -> Session:
        if find_manifest(self.folder) is None:  # a newer format is refused here
            plan = Plan(kind="judge", access=self._policy.access, input_fingerprint="")
            write_manifest(private_folder(self.folder), plan, {})
        # A log for each model, since a budget counts a whole log at one model's price.
        log = self.folder / (re.sub(r"[^\w.-]+", "-", self.spec)[-100:] + ".jsonl")
        return Session(self._model, self.options, self._policy, log, None, self._estimate)


class Verdicts(BaseModel):
    """What a judge found. It is kept in the run, so that later scores and reports need no model."""

    FILE: ClassVar[str]

    judge: str

    @classmethod
    def saved(cls, run_folder: Path) -> Self | None:
        return read_saved(run_folder / cls.FILE, cls, "Delete it, then score with --judge again.")

    @classmethod
    def so_far(cls, spec: str, run_folder: Path) -> Self:
        """The saved verdicts if the judge `spec` gave them, or else an empty set to add to."""
        saved = cls.saved(run_folder)
        return saved if saved and saved.judge == spec else cls(judge=spec)

    def save(self, run_folder: Path) -> None:
        write_text(run_folder / self.FILE, self.model_dump_json(indent=1) + "\n")


def with_judge(
    work: Callable[[Judge | None], Result],
    spec: str | None,
    options: RunOptions,
    access: Access,
    folder: Path,
) -> Result:
    """Do the work with the judge that `spec` names, if any, and add what the judge cost."""
    if spec is None:
        if flag := options.first_flag_given:
            raise InputError(f"{flag} is for a model, and none is asked without --judge. Drop it.")
        return work(None)
    if options.context_tokens:
        raise InputError("A judge's prompts are short, and never fitted. Drop --context-tokens.")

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
