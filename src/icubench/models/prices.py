"""What a reply costs in US dollars, by the user's prices or the table that genai-prices ships."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from icubench.core.errors import InputError
from icubench.models.exchange import Reply
from icubench.models.spec import IN_PROCESS, ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Price = Callable[[Reply], float]

_CACHE_WRITE_SURCHARGE = 0.25  # Anthropic's, for a prefix that is kept for five minutes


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

    def price(reply: Reply) -> float:
        billed_input = reply.input_tokens + reply.cache_write_tokens * _CACHE_WRITE_SURCHARGE
        return billed_input * per_input + reply.output_tokens * per_output

    return price


def listed_context(spec: ModelSpec) -> int | None:
    listed = _listing(spec)
    return listed.model.context_window if listed else None


def _listing(spec: ModelSpec) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(), spec.name, provider_id=spec.provider)
    except LookupError:
        return None


def _listed_price(spec: ModelSpec) -> Price | None:
    from genai_prices import Usage

    if (listed := _listing(spec)) is None:
        return None

    @lru_cache(maxsize=1024)  # each reply is priced for the budget, and again for the accounts
    def price(read: int, written: int, cached: int, kept: int) -> float:
        cached = min(cached, read)
        usage = Usage(
            input_tokens=read,
            output_tokens=written,
            cache_read_tokens=cached,
            cache_write_tokens=min(kept, read - cached),
        )
        return float(listed.model.calc_price(usage, listed.provider).total_price)

    return lambda reply: price(
        reply.input_tokens, reply.output_tokens, reply.cached_tokens, reply.cache_write_tokens
    )
