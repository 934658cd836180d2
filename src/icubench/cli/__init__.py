"""The command line. Each command is the `icubench.api` function of the same name."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from icubench.cli.output import show, show_error
from icubench.cli.overview import overview
from icubench.core.errors import InputError, StoppedError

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
    except InputError as error:
        show_error(str(error), as_json=as_json)
        return MISTAKE
    except StoppedError as error:
        show_error(str(error), as_json=as_json)
        return STOPPED
    except KeyboardInterrupt:
        show_error("Interrupted. Repeat the command to go on.", as_json=as_json)
        return STOPPED
    if result is not None:  # None after --help and --version
        try:
            show(result, as_json=as_json)
            sys.stdout.flush()
        except BrokenPipeError:  # as in `| head`; Python would try again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if result.service:
            with suppress(KeyboardInterrupt):
                result.service.wait()
            result.service.stop()
    return FINISHED
