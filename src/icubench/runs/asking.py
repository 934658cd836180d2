"""The `Model` that a job is handed: it parses, asks again where that may help, and keeps count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from icubench.models.exchange import Reply, Request
from icubench.models.interface import Answer, Outcome, Prompt, ReplyT, Vectors
from icubench.models.parsing import parse_reply
from icubench.runs.keys import retry_key
from icubench.runs.session import Session
from icubench.runs.summary import Accounts, Usage

MOST_TRIES = 3
# The number makes each try a different request, which matters at temperature 0.
_AGAIN = (
    "\n\nThis is try {number}. Your last reply could not be read ({problem}). "
    "Reply with the JSON object alone."
)


def asked_again(prompt: Prompt, number: int, problem: str) -> Prompt:
    return replace(prompt, user=prompt.user + _AGAIN.format(number=number, problem=problem))


@dataclass(frozen=True)
class JobModel:
    model_session: Session | None
    system: str
    name: str
    repeat: int
    advance: Callable[[float], None] | None = None
    accounts: Accounts = field(default_factory=Accounts)

    @property
    def session(self) -> Session:
        if self.model_session is None:
            raise TypeError(f"{self.system} asks a model, but its work says that it needs none.")
        return self.model_session

    async def ask(self, prompt: Prompt, reply: type[ReplyT], *, purpose: str) -> Answer[ReplyT]:
        answer, replies = await self._tries(prompt, reply, anew=False)
        if answer.outcome is not Outcome.OK and self.session.options.retry_failed:
            answer, replies = await self._tries(prompt, reply, anew=True)
        price = self.session.price
        usage = Usage(
            self.system,
            purpose,
            calls=len(replies),
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
            cost=sum(map(price, replies)) if price else None,
            outcomes={answer.outcome.value: 1},
            reasoning_tokens=sum(reply.reasoning_tokens for reply in replies),
            seconds=sum(reply.seconds for reply in replies),
            capped=int(answer.capped),
        )
        self.accounts.add(usage)
        if self.advance:
            self.advance(1)
        return replace(answer, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        return await self.session.embed(texts)

    async def _tries(
        self, prompt: Prompt, reply_type: type[ReplyT], *, anew: bool
    ) -> tuple[Answer[ReplyT], list[Reply]]:
        request, replies = Request(prompt, reply_type), []
        first = self.session.key(request, self.repeat)
        for number in range(1, MOST_TRIES + 1):
            key = first if number == 1 else retry_key(first, number)
            replies.append(await self.session.reply(key, request, self.name, anew=anew))
            answer = parse_reply(replies[-1], reply_type)
            if answer.outcome is not Outcome.UNPARSABLE:
                break
            request = Request(asked_again(prompt, number + 1, answer.detail), reply_type)
        return replace(answer, key=key), replies
