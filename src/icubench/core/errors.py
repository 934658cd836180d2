"""The two ways a command ends early without a bug being at fault."""


class InputError(Exception):
    """A user's mistake. The message names the file or option, the cause and the cure."""


class StoppedError(Exception):
    """Work stopped (budget, quota, server gone, disk full); repeating the command resumes it."""


def missing_extra(extra: str, needed_for: str) -> InputError:
    """The error for a feature whose optional dependency is not installed."""
    return InputError(
        f"{needed_for} needs the '{extra}' extra. "
        f'In the icubench checkout, run: pip install ".[{extra}]"'
    )


def as_flag(argument: str) -> str:
    """How a message names an argument: `top_k` is `--top-k`."""
    return "--" + argument.replace("_", "-")
