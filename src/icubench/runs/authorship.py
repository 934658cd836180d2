"""Who gave a folder's replies, and when. One folder holds the answers of one model."""

from dataclasses import dataclass

from icubench.models.exchange import Reply

_SHOWN_OF_A_DIGEST = 12


@dataclass
class Authorship:
    """What the replies so far have told. A server need not always tell its weights."""

    model: str = ""
    weights: str = ""
    first_at: str = ""
    last_at: str = ""

    def admits(self, reply: Reply) -> bool:
        told = ((self.model, reply.model), (self.weights, reply.weights))
        return all(ours == theirs for ours, theirs in told if ours and theirs)

    def add(self, reply: Reply) -> None:
        self.model, self.weights = self.model or reply.model, self.weights or reply.weights
        if reply.at:
            self.first_at = min(self.first_at or reply.at, reply.at)
            self.last_at = max(self.last_at, reply.at)


def author_name(told: Reply | Authorship) -> str:
    weights = told.weights[:_SHOWN_OF_A_DIGEST] if told.weights.isalnum() else told.weights
    return told.model if weights in told.model else f"{told.model} ({weights})".strip()
