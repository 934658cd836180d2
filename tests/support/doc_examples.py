"""Reading the examples out of a Markdown page.

A line above a block says what else to do with it:

    <!-- file: NAME -->        save it as that file
    <!-- not run: REASON -->   only parse its icubench commands
"""

import re
import shlex
from dataclasses import dataclass

_BLOCK = re.compile(
    r"^(?: *<!-- (?P<note>file|not run): (?P<detail>[^\n]+?) -->\n+)?"
    r"(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file: str | None
    is_run: bool

    @property
    def commands(self):
        lines = self.text.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks(page):
    return [
        Block(
            language=found["language"],
            text=re.sub(f"(?m)^{found['indent']}", "", found["text"]),
            file=found["detail"] if found["note"] == "file" else None,
            is_run=found["note"] is None and found["language"] in ("sh", "python"),
        )
        for found in _BLOCK.finditer(page.read_text(encoding="utf-8"))
    ]


def prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))
