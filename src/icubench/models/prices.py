"""What a reply costs in US dollars, by the user's prices or the table that genai-prices ships."""

import math
from collections.abc import Callable
from functools import lru_cache

from icubench.core.errors import InputError
from icubench.models.exchange import Reply
from icubench.models.spec import IN_PROCESS, ModelSpec

Price = Callable[[Reply], float]


def find_price(spec: ModelSpec, given: str | None, *, needed: bool = False) -> Price | None:
    """None if the price is unknown, which is not the same as free."""
    if given is not None:
        return _given_price(given)
    price = None if spec.provider in IN_PROCESS else _listed_price(spec)
    if price is None and needed:
        raise InputError(f"--budget needs a price, and {spec} has none. Give --price IN,OUT.")
    return price


def _given_price(given: str) -> Price:
    try:
        per_input, per_output = (float(part.strip(" $")) / 1e6 for part in given.split(","))
    except ValueError:
        per_input = per_output = math.nan
    if not (0 <= per_input < math.inf and 0 <= per_output < math.inf):
        raise InputError(
            f"--price is '{given}'. Give US dollars for a million input tokens and for a "
            "million output tokens, as in --price 0.15,0.60."
        )
    return lambda reply: reply.input_tokens * per_input + reply.output_tokens * per_output


def _listed_price(spec: ModelSpec) -> Price | None:
    from genai_prices import Usage, calc_price

    try:
        listed = calc_price(Usage(), spec.name, provider_id=spec.provider)
    except LookupError:
        return None

    @lru_cache(maxsize=1024)  # each reply is priced for the budget, and again for the accounts
    def price(read: int, written: int, cached: int) -> float:
        usage = Usage(input_tokens=read, output_tokens=written, cache_read_tokens=min(cached, read))
        return float(listed.model.calc_price(usage, listed.provider).total_price)

    return lambda reply: price(reply.input_tokens, reply.output_tokens, reply.cached_tokens)
