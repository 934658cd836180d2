"""The options of `icubench review`. One that the chosen work has no use for is refused."""

from dataclasses import dataclass, fields
from typing import ClassVar

from icubench.core.errors import InputError, as_flag


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """A default stands for a flag that was not given."""

    TEAM: ClassVar = ("reviewers", "renew", "trial")
    MATCHING: ClassVar = ("matcher", "threshold")
    SCORING: ClassVar = ("labels", "protocol", *MATCHING)

    windows: str | None = None
    reviewers: tuple[str, ...] = ()
    renew: tuple[str, ...] = ()
    per_window: int | None = None
    prefill: str | None = None
    calibrate: bool = False
    grades: bool = False
    size: int | None = None
    trial: bool = False
    labels: str | None = None
    protocol: str | None = None
    matcher: str | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.size is not None and self.size < 1:
            raise InputError(f"--size is {self.size}. Give a number above 0.")

    def allow_only(self, work: str, *used: str) -> None:
        for flag in fields(self):
            if flag.name not in used and getattr(self, flag.name) != flag.default:
                raise InputError(f"{as_flag(flag.name)} has no use for {work}. Leave it out.")
