"""A dry run: jobs get made-up replies, so that even a memory's later prompts can be counted."""

import json
import random
from dataclasses import replace

from icubench.models.exchange import Reply, Request
from icubench.models.interface import Outcome, estimate_tokens
from icubench.models.schemas import example, whole_schema
from icubench.runs.session import Session
from icubench.runs.summary import RunSummary


def made_up_reply(key: str, request: Request) -> Reply:
    text = json.dumps(example(whole_schema(request.reply_type), random.Random(key)))
    tokens = request.estimated_tokens, estimate_tokens(text)
    return Reply(Outcome.OK, text, input_tokens=tokens[0], output_tokens=tokens[1])


class Estimate:
    """A `StandIn` that notes the calls which a real run would make."""

    def __init__(self) -> None:
        self._calls: dict[str, Reply] = {}

    def __call__(self, key: str, request: Request) -> Reply:
        reply = made_up_reply(key, request)
        self._calls[key] = replace(reply, text="")
        return reply

    def summary(self, made_up: RunSummary, session: Session | None) -> RunSummary:
        if session is None:
            return replace(made_up, finished=False)
        calls, price, max_tokens = self._calls.values(), session.price, session.options.max_tokens
        notes = ["Dry run: nothing was sent. Tokens are estimated from lengths, without reasoning."]
        longest = (replace(call, output_tokens=max_tokens) for call in calls)
        if price and (most := sum(map(price, longest))):
            notes.append(f"If every reply used all of --max-tokens, it would cost ${most:,.4f}.")
        to_embed = session.embeddings.forecast() if session.embeddings else None
        return replace(
            made_up,
            finished=False,
            calls=len(calls),
            cached=max(0, made_up.cached - len(calls)),
            tokens={
                "input": sum(call.input_tokens for call in calls),
                "output": sum(call.output_tokens for call in calls),
            },
            cost=sum(map(price, calls)) if price else None,
            usage=tuple(replace(usage, outcomes={}) for usage in made_up.usage),
            notes=(*notes, str(to_embed)) if to_embed else tuple(notes),
            to_embed=to_embed,
        )
