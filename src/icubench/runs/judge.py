"""Independent questions for a model, with a run's log, cache, budget and data policy."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Generic

from pydantic_core import to_jsonable_python

from icubench.core.calls import CURRENT_CALL
from icubench.core.errors import InputError
from icubench.core.files import private_folder
from icubench.core.manifest import Access, Plan, find_manifest, write_manifest
from icubench.core.progress import progress
from icubench.core.result import Result
from icubench.models.exchange import Reply, Request
from icubench.models.interface import Answer, Outcome, Prompt, ReplyT
from icubench.models.policy import Policy
from icubench.models.prices import find_price
from icubench.models.spec import BATCH_PATHS
from icubench.runs.asking import JobModel
from icubench.runs.beginning import writing
from icubench.runs.estimate import Estimate
from icubench.runs.exchanges import ExchangeLog, paid_replies
from icubench.runs.folder import EXPORTED
from icubench.runs.options import RunOptions, reply_settings
from icubench.runs.same_code import OwnCode
from icubench.runs.schedule import for_each
from icubench.runs.session import Session, StandIn, summarise
from icubench.runs.summary import Accounts


@dataclass(frozen=True)
class Question(Generic[ReplyT]):
    name: str  # questions under one name go to one server, to keep its cache warm
    prompts: Iterable[Prompt]  # ever shorter: the next is tried if one overflows the context
    reply_type: type[ReplyT]


@dataclass
class Rehearsal:
    """A dry run that `batch` repeats, to be shown the open requests of the judge in `folder`."""

    folder: Path
    access: Access
    stand_in: StandIn
    met_its_judge: bool = False


REHEARSAL = ContextVar[Rehearsal | None]("rehearsal", default=None)


def judge_logs(folder: Path, spec: str) -> tuple[Path, Path]:
    """A judge's replies and exported requests. A budget counts a log at one model's price."""
    name = re.sub(r"[^\w.-]+", "-", spec)[-100:]
    return folder / f"{name}.jsonl", folder / f"{name}.{EXPORTED}"


class Judge:
    """Each model's replies have a log in `folder`. `summary` covers every question so far."""

    def __init__(
        self, spec: str, options: RunOptions, access: Access, folder: Path, role: str = "judge"
    ) -> None:
        for flag, is_given in (("--repeats", options.repeats != 1), ("--ray", options.ray)):
            if is_given:
                raise InputError(f"A {role} answers once, from this machine. Drop {flag}.")
        self._model = options.model(spec)
        self.spec, self.options, self.folder, self.role = str(self._model), options, folder, role
        self._policy = Policy(access, options.allow_remote)
        self._log, exported = judge_logs(folder, self.spec)
        # After a batch there may be nothing to send. If there is, the connection checks the host.
        if not (options.dry_run or exported.exists()):
            self._policy.check_model(self._model)
        # Checked now, since verdicts that were saved may leave nothing to ask.
        has_answers, cure = self._log.exists(), "To ask the new code, give it another name."
        names = self._model.own_code if has_answers or not options.dry_run else ()
        record = self._log.with_suffix(".code.json")
        self._own_code = OwnCode(names, record, has_answers, options.same_code, cure)
        self._code = self._own_code.check()
        if has_answers and options.same_code:
            self._own_code.save(self._code)
        self._estimate = Estimate() if options.dry_run else None
        self._open_keys: set[str] = set()  # of the requests that a dry run made up a reply to
        self._accounts, self._calls = Accounts(), 0
        self.summary = summarise(self._accounts, None)
        self.shares_budget_with: Judge | None = None

        self._show: StandIn | None = None
        rehearsal = REHEARSAL.get()
        if rehearsal and (rehearsal.folder, rehearsal.access) == (folder.resolve(), access):
            self._show, rehearsal.met_its_judge = rehearsal.stand_in, True

    def ask_all(
        self, prompts: Sequence[Prompt], reply_type: type[ReplyT], purpose: str
    ) -> list[Answer[ReplyT]]:
        questions = (Question(str(n), [prompt], reply_type) for n, prompt in enumerate(prompts))
        return self.ask_each(questions, len(prompts), purpose)

    def ask_each(
        self, questions: Iterable[Question[ReplyT]], count: int, purpose: str
    ) -> list[Answer[ReplyT]]:
        """The answers, in order. In a dry run, those that are not on record are MISSING."""
        answers: list[Answer[ReplyT]] = [Answer(Outcome.MISSING, None, "Dry run.")] * count
        if not count:
            return answers

        async def ask(numbered: tuple[int, Question[ReplyT]]) -> None:
            number, question = numbered
            model = JobModel(session, self.role, question.name, 1, None, self._accounts)
            for prompt in question.prompts:
                answer = await model.ask(prompt, question.reply_type, purpose=purpose)
                if answer.outcome is not Outcome.OVERFLOW:
                    break
            if answer.key not in self._open_keys:
                answers[number] = answer
            advance(1)

        with self._holding_folder(), progress(f"Asking {self.spec}", count) as advance:
            stand_in = self._note_open_request if self._estimate else None
            session = Session(self._model, self.options, self._policy, self._log, None, stand_in)
            session.calls, session.budget.paid_elsewhere = self._calls, self._paid_elsewhere()
            for_each(enumerate(questions), ask, self.options.concurrency, session)
        self._calls, self.summary = session.calls, summarise(self._accounts, session)
        if self._estimate:
            self.summary = self._estimate.summary(self.summary, session)
        return answers

    def account(self) -> Result:
        """What the judge cost; after a dry run, what it would cost, and how to use a batch."""
        spent = self.summary.as_result()
        notes = list(spent.notes)
        if self._open_keys and self._model.provider in BATCH_PATHS:
            notes.append(
                f"To send the {self.role}'s requests as a batch: "
                f"icubench batch export {shlex.quote(str(self.folder))} FILE"
            )
        data = {self.role: {**spent.data, "folder": str(self.folder)}}
        return replace(spent, data=data, notes=notes)

    def _paid_elsewhere(self) -> float:
        """What the other model under this budget has cost, earlier attempts included."""
        if (other := self.shares_budget_with) is None or self.options.budget is None:
            return 0
        price = find_price(other._model, other.options.price, needed=True)
        return sum(map(price, paid_replies(ExchangeLog(other._log)))) if price else 0

    def _budget_for_batches(self) -> float | None:
        """An export cannot know what another folder has out, so each takes half of a shared one."""
        if (budget := self.options.budget) is None or self.shares_budget_with is None:
            return budget
        return max(0, min(budget / 2, budget - self._paid_elsewhere()))

    def _note_open_request(self, key: str, request: Request) -> Reply:
        assert self._estimate
        self._open_keys.add(key)
        if self._show:
            self._show(key, request)
        return self._estimate(key, request)

    @contextmanager
    def _holding_folder(self) -> Iterator[None]:
        if REHEARSAL.get():  # it writes nothing, and `batch` holds the lock
            yield
            return
        with writing(self.folder):
            # `find_manifest` comes first, since it refuses a newer format.
            if find_manifest(self.folder) is None or self.options.dry_run:
                self._write_manifest()
            with self._own_code.running(self._code):
                yield

    def _write_manifest(self) -> None:
        """With the model's settings as a run's manifest has them, and a dry run's command."""
        settings = {"model": self.spec, "repeats": 1, **asdict(reply_settings(self.options))}
        details: dict[str, Any] = {
            "servers": self._model.servers,
            "price": self.options.price,
            "budget": self._budget_for_batches(),
            "no_cache": self.options.no_cache,
        }
        if self.options.dry_run and (call := CURRENT_CALL.get()):
            saved_call = to_jsonable_python(call._asdict(), fallback=str)
            details |= {"dry_run": saved_call, "working_folder": str(Path.cwd())}
        access = self._policy.access
        plan = Plan(kind="judge", access=access, input_fingerprint="", settings=settings)
        write_manifest(private_folder(self.folder), plan, details)


def with_judge(
    work: Callable[[Judge | None], Result],
    spec: str | None,
    options: RunOptions,
    access: Access,
    folder: Path,
    beside: Judge | None = None,
) -> Result:
    """Do the work with the judge that `spec` names, if any, and add what the judge cost.

    One budget covers this judge and the one `beside` it.
    """
    if spec is None:
        if flag := options.first_flag_given:
            raise InputError(f"{flag} is for a model, and none is asked without --judge. Drop it.")
        return work(None)
    if options.context_tokens:
        raise InputError("A judge's prompts are short, and never fitted. Drop --context-tokens.")
    judge = Judge(spec, options, access, folder)
    if beside:
        judge.shares_budget_with, beside.shares_budget_with = beside, judge
    return with_account(work(judge), judge)


def with_account(result: Result, judge: Judge) -> Result:
    account = judge.account()
    if judge.options.dry_run:  # not all was judged, so the figures would be wrong
        return account
    cost = f"{judge.role.capitalize()} {judge.spec}. {account.text}"
    return replace(
        result, data={**result.data, **account.data}, notes=[*result.notes, cost, *account.notes]
    )
