"""The list of commands. It is printed without loading the parser, so that it comes at once."""

from icubench import api


def overview() -> str:
    commands = [
        f"  {name.replace('_', ' '):<19}{getattr(api, name).__doc__.splitlines()[0]}"
        for name in api.COMMANDS
    ]
    return "\n".join(
        [
            "Usage: icubench COMMAND [--help] [--json]",
            "",
            "Can this language model reason about an ICU patient? For research, not patient care.",
            "",
            *commands,
            "",
            "With --json, a command prints one JSON object. Exit codes: 0 finished, 2 a mistake in",
            "the input, 3 stopped (repeat the command to go on).",
        ]
    )
