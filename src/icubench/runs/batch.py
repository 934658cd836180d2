"""Passing requests through a batch file in OpenAI's format, which vLLM also reads."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import digest
from icubench.core.manifest import Manifest
from icubench.core.user_files import read_lines
from icubench.core.user_json import parse_json
from icubench.models.client import Client, counted, now
from icubench.models.exchange import Exchange, Json, Reply, Request
from icubench.models.faults import COUNTED, FaultError, classify
from icubench.models.interface import Outcome, estimate_tokens
from icubench.models.policy import Policy
from icubench.models.providers.base import understood
from icubench.models.rewordings import Rewording
from icubench.models.spec import BATCH_PATHS, parse_spec
from icubench.runs.authorship import author_name
from icubench.runs.batch_files import batch_files, refuse_existing
from icubench.runs.beginning import writing
from icubench.runs.budget import Budget
from icubench.runs.estimate import made_up_reply
from icubench.runs.exchanges import ExchangeLog
from icubench.runs.options import RunOptions
from icubench.runs.session import Session, StandIn
from icubench.runs.summary import RunSummary

# A file gets no second try, so it uses the spelling that every OpenAI model and vLLM take.
_REWORDINGS = frozenset({Rewording.COMPLETION_TOKENS})
_NO_REPLY = Reply(Outcome.MISSING)
# Set in a task once it has gone on without a reply. The tasks that it starts later inherit it.
_LACKS_A_REPLY = ContextVar("lacks_a_reply", default=False)


@dataclass(frozen=True)
class Exported:
    files: Sequence[str]
    requests: int
    repeated: int  # of those, how many an earlier file holds too
    waiting: int  # about how many are left for later files
    over_budget: int = 0  # of those, how many were ready


@dataclass(frozen=True)
class Imported:
    saved: int
    errors: Counter[str]  # the requests behind them are still open
    open_requests: int
    summary: RunSummary | None  # if a run is now finished


class Batches(ABC):
    """The open requests of a folder, with the model and settings that its manifest names."""

    def __init__(
        self, out: Path, manifest: Manifest, policy: Policy, replies: Path, exported: Path
    ) -> None:
        settings: dict[str, Any] = manifest.settings
        if (model := settings.get("model", "")).partition("/")[0] not in BATCH_PATHS:
            raise InputError(f"Batch files are for openai/ and azure/ models, and {out} has none.")
        self.out, self.manifest = out, manifest
        self._policy, self._replies, self._exported = policy, replies, exported
        self.spec = parse_spec(model, ",".join(manifest.details["servers"]))
        self.options = RunOptions(
            **{
                name: settings[name]
                for name in ("max_tokens", "temperature", "reasoning", "repeats")
            },
            extra_body=json.dumps(settings["extra_body"]),
            price=manifest.details["price"],
            budget=manifest.details.get("budget"),
            no_cache=manifest.details["no_cache"],
        )

    @abstractmethod
    def rehearse(self, stand_in: StandIn) -> None:
        """Ask every question, and have `stand_in` answer those without a saved reply."""

    def finished_before(self) -> RunSummary | None:
        return None

    def finish(self) -> RunSummary | None:
        """Write what the replies give, unless that is left to the command that asked for them."""
        return None

    def export(self, file: Path, limit: int | None) -> Exported:
        """Write the open requests that wait on no other reply, so that none is paid for in vain."""
        self._policy.check_unseen("batch")
        refuse_existing(file)
        with writing(self.out):
            if self.finished_before() or not (open_keys := self._open_requests()):
                return Exported([], 0, 0, 0)
            exported, path = ExchangeLog(self._exported), BATCH_PATHS[self.spec.provider]
            # The budget may have been lowered since a request first went out.
            budget_of_this_export = self.session(no_reply).budget
            budget = self._budget_less_what_is_out(exported)
            written, over_budget = set[str](), set[str]()
            with batch_files(file) as files:

                def write(key: str, request: Request, body: Json) -> None:
                    if key in written or len(written) == limit:
                        return
                    is_new = exported.whole(key) is None
                    budgets = [budget, budget_of_this_export] if is_new else [budget_of_this_export]
                    if not all(room.reserve(request.estimated_tokens) for room in budgets):
                        over_budget.add(key)
                        return
                    if is_new:
                        exported.add(key, {"sent": body})
                    written.add(key)
                    files.add({"custom_id": key, "method": "POST", "url": path, "body": body})

                self._visit_ready_requests(open_keys, write)
                exported.sync()  # without its record, a paid reply could not be imported
        if over_budget and not written:
            raise StoppedError(
                f"The budget of ${self.options.budget:g} has no room for a request that uses all "
                "of --max-tokens. Repeat the dry run with a larger --budget, then export again."
            )
        repeated = sum(not exported.is_new(key) for key in written)
        waiting = len(open_keys) - len(written)
        return Exported([*map(str, files.paths)], len(written), repeated, waiting, len(over_budget))

    def _budget_less_what_is_out(self, exported: ExchangeLog) -> Budget:
        """A request in an earlier file may yet be paid for, so its room stays taken."""
        session = self.session(no_reply)
        for record in exported if self.options.budget is not None else ():
            key = record["key"]
            if session.log.get(key) is None and (request := exported.whole(key)):
                prompt = Exchange(_NO_REPLY, request["sent"], None, "batch").prompt
                session.budget.reserve(estimate_tokens(prompt.system + prompt.user), anyway=True)
        return session.budget

    def _visit_ready_requests(
        self, open_keys: set[str], visit: Callable[[str, Request, Json], None]
    ) -> None:
        """Give `visit` every request, with its key and body, that no missing reply could change.

        Only a task's first open request is ready, since its later ones may quote that reply. A
        request may quote another task's reply too. So the jobs run here with no replies, and a
        request counts only if it is also in `open_keys`, which were asked on made-up replies.
        """

        def visit_if_ready(key: str, request: Request) -> Reply:
            if key in open_keys and not _LACKS_A_REPLY.get():
                visit(key, request, provider.body(request, _REWORDINGS))
            _LACKS_A_REPLY.set(True)
            return _NO_REPLY

        provider = self.session(no_reply).client.provider
        self.rehearse(visit_if_ready)

    def import_(self, file: Path) -> Imported:
        with writing(self.out):
            exported, session = ExchangeLog(self._exported), self.session(no_reply)
            for number, line in _lines(file):  # all are checked before any is saved
                if exported.get(line["custom_id"]) is None:
                    raise InputError(
                        f"{file}, line {number}: {self.out} exported no such request. "
                        "Import the file into the folder that it was exported from. If that is a "
                        "judge's, its last dry run must be of the same model."
                    )
            saved, errors, other_models = 0, Counter[str](), Counter[str]()
            for _, line in _lines(file):
                key = line["custom_id"]
                if session.log.get(key) is not None:
                    continue
                # A paid reply is kept even if damage has cost the text of its request.
                sent = (exported.whole(key) or {}).get("sent", {})
                try:
                    exchange = _exchange(line, sent, session.client)
                except FaultError as fault:
                    errors[str(fault)] += 1
                    continue
                if session.authorship.admits(exchange.reply):
                    session.admit(key, exchange)
                    saved += 1
                    continue
                other_models[author_name(exchange.reply)] += 1
                if session.log.get(aside := digest(line)) is None:  # it was paid for only once
                    session.set_aside(aside, exchange)
            session.log.sync()
            if not other_models:
                return self._imported(saved, errors)
        raise StoppedError(
            f"The model has changed: {author_name(session.authorship)} gave the replies in "
            f"{self.out}, and {' and '.join(other_models)} gave {other_models.total():,} of those "
            f"in {file}. These are not used; {saved:,} others were saved. Export again and have "
            "the first model answer, or start again in another folder."
        )

    def _imported(self, saved: int, errors: Counter[str]) -> Imported:
        if not saved and (done := self.finished_before()):
            return Imported(saved, errors, 0, done)
        still_open = self._open_requests()
        return Imported(saved, errors, len(still_open), None if still_open else self.finish())

    def _open_requests(self) -> set[str]:
        keys = set()

        def note(key: str, request: Request) -> Reply:
            keys.add(key)
            return made_up_reply(key, request)

        self.rehearse(note)
        return keys

    def session(self, stand_in: StandIn, retriever: str | None = None) -> Session:
        return Session(self.spec, self.options, self._policy, self._replies, retriever, stand_in)


def no_reply(key: str, request: Request) -> Reply:
    return _NO_REPLY


def _lines(file: Path) -> Iterator[tuple[int, Json]]:
    return ((number, _line(text, f"{file}, line {number}")) for number, text in read_lines(file))


def _line(text: str, place: str) -> Json:
    try:
        line = parse_json(text, place)
    except ValueError:
        raise InputError(f"{place} is not whole JSON. Download the file again.") from None
    if not (
        isinstance(line, dict)
        and isinstance(line.get("custom_id"), str)
        and isinstance(line.get("response") or line.get("error"), dict | str)
    ):
        raise InputError(f"{place} is not a batch reply. Give the file that the service returned.")
    return line


def _exchange(line: Json, sent: Json, client: Client) -> Exchange:
    """A `FaultError` if the line holds neither a reply nor a failure that is the request's own."""
    exchange = Exchange(_NO_REPLY, sent, line, "batch")
    response = line["response"] if isinstance(line.get("response"), dict) else {}
    status = response.get("status_code", 200 if response else 500)
    if status == 200 and not line.get("error"):
        reply = understood(client.provider.read, response.get("body"))
        return replace(exchange, reply=counted(replace(reply, at=now()), exchange.prompt))
    said = json.dumps(line.get("error") or response.get("body"))
    fault = classify(status if isinstance(status, int) else 500, {}, said, json.dumps(sent))
    if fault.kind not in COUNTED:
        raise fault
    return replace(exchange, reply=client.failed(exchange.prompt, COUNTED[fault.kind], fault))
