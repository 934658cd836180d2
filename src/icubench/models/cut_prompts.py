"""Noticing a server that cuts a long prompt and answers anyway, as Ollama does."""

_SMALLEST_CONTEXT = 128  # a count below this is a placeholder, not a context size
_MOST_CHARACTERS_A_TOKEN = 8  # no tokenizer packs clinical text so tightly
_TOKENS_OF_SLACK = 5


class CutDetector:
    """Compares the prompt tokens that a server reports with the length of the prompt."""

    def __init__(self) -> None:
        self._characters, self._tokens = 400, 100  # a guess, soon outweighed by the server's counts
        self._most_read = 0

    def was_cut(self, characters: int, reported_tokens: int) -> bool:
        if reported_tokens < _SMALLEST_CONTEXT:
            return False
        density = characters / reported_tokens
        if density > _MOST_CHARACTERS_A_TOKEN:
            return True
        # A milder cut shows as a count that stops at a usual context size, in a prompt that is
        # longer than the server's other counts would suggest. A server that has read more
        # than that has a larger context.
        at_a_limit = (reported_tokens + _TOKENS_OF_SLACK) % 1024 <= 2 * _TOKENS_OF_SLACK
        if at_a_limit and reported_tokens >= self._most_read:
            return density > 1.15 * self._characters / self._tokens
        self._most_read = max(self._most_read, reported_tokens)
        self._characters += characters
        self._tokens += reported_tokens
        return False
