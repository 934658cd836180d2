"""The list of commands. It is printed without loading the parser, so that it comes at once."""

from collections.abc import Callable, Mapping

from icubench import api

Command = Callable[..., api.Result]

_SECTIONS: Mapping[str, tuple[Command, ...]] = {
    "Start here": (api.demo, api.check, api.open_track),
    "Records": (api.fetch, api.ingest, api.timeline),
    "RealICU": (
        api.realicu_build,
        api.realicu_sample,
        api.realicu_label,
        api.realicu_amend,
        api.realicu_agree,
        api.realicu_score,
        api.realicu_calibrate,
        api.realicu_probe,
    ),
    "SUP-MIMIC": (
        api.supmimic_features,
        api.supmimic_build,
        api.supmimic_export,
        api.supmimic_sweep,
    ),
    "Either benchmark": (
        api.run,
        api.experiment,
        api.batch_export,
        api.batch_import,
        api.score,
        api.report,
        api.share,
        api.review,
    ),
}


def spelling(command: Command) -> str:
    """In every name but `open_track`, the first of two words is a group of commands."""
    return command.__name__.replace("_", "-" if command is api.open_track else " ")


COMMANDS = {spelling(command): command for section in _SECTIONS.values() for command in section}


def overview() -> str:
    lines = [
        "Usage: icubench COMMAND [--help] [--json]",
        "",
        "Can this language model reason about an ICU patient? For research, not patient care.",
    ]
    for title, commands in _SECTIONS.items():
        lines += ["", title]
        for command in commands:
            summary = (command.__doc__ or "").partition("\n")[0]
            lines.append(f"  {spelling(command):<19}{summary}")
    lines += [
        "",
        "The usual order: ingest, realicu build and label (or supmimic build), run, score, report.",
        "With --json, a command prints one JSON object. Exit codes: 0 finished, 2 a mistake in",
        "the input, 3 stopped (repeat the command to go on).",
    ]
    return "\n".join(lines)
