"""The command line. Each command is the `icubench.api` function of the same name."""

import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from icubench.cli.overview import overview
from icubench.core.errors import InputError, StoppedError, lack_of_room
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.core.terminal import printable

FINISHED, MISTAKE, STOPPED = 0, 2, 3


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words in ([], ["--help"], ["-h"], ["help"]):
        print(overview())
        return FINISHED

    from icubench.cli.commands import parse

    as_json = "--json" in words
    try:
        result = parse([word for word in words if word != "--json"])()
    except (InputError, StoppedError, OSError, KeyboardInterrupt) as error:
        code, message = _ending(error)
        print(f"icubench: {printable(message)}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": message}))
        return code
    if result is not None:  # None after --help and --version
        if not _show(result, as_json=as_json):
            return STOPPED
        if result.service:
            with suppress(KeyboardInterrupt):
                result.service.wait()
            result.service.stop()
    return FINISHED


def _ending(error: BaseException) -> tuple[int, str]:
    """The exit code and the message. An error that the user cannot cure is raised again."""
    match error:
        case InputError():
            return MISTAKE, str(error)
        case StoppedError():
            return STOPPED, str(error)
        case KeyboardInterrupt():
            return STOPPED, "Interrupted. Repeat the command to go on."
        case OSError(filename=str() as path):
            return MISTAKE, f"{path}: {error.strerror}. Check the path and its permissions."
    raise error


def _show(result: Result, *, as_json: bool) -> bool:
    """Print the result. False if the output goes to a file that has no room for it."""
    text = _as_json(result) if as_json else str(result)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot carry every character
        sys.stdout.reconfigure(errors="replace")
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries at exit
        if message := lack_of_room(error):
            print(f"icubench: Cannot print the result. {message}", file=sys.stderr)
            return False
        if not isinstance(error, BrokenPipeError):  # as in `| head`
            raise
    return True


def _as_json(result: Result) -> str:
    data = dict(result.data)
    if result.notes_in_json:
        data["notes"] = list(result.notes)
    else:
        for remark in result.notes:
            note(printable(remark))
    return json.dumps(data, default=str, allow_nan=False)
