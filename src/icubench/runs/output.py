"""Writing the jobs' records in the order of the jobs, whatever order they finish in."""

import json
import os
import tempfile
from array import array
from collections.abc import Iterable
from pathlib import Path

from icubench.core.files import private_folder
from icubench.runs.folder import SUMMARY, output_path
from icubench.runs.job import Records
from icubench.runs.log import privately


class Output:
    """Records wait in a nameless file, so memory stays flat and a stopped run leaves none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (see `close`)
        self._places: dict[tuple[str, int], array[int]] = {}
        self.written: dict[str, Path] = {}

    def add(self, job_number: int, repeat: int, records: Records) -> None:
        for name, lines in records.items():
            text = "".join(json.dumps(line, allow_nan=False) + "\n" for line in lines).encode()
            place = (job_number, self._waiting.tell(), len(text))
            self._places.setdefault((name, repeat), array("q")).extend(place)
            self._waiting.write(text)

    def write(self) -> dict[str, int]:
        """Write the files under hidden names, and return how many records each holds."""
        counts: dict[str, int] = {}
        for (file_name, repeat), places in sorted(self._places.items()):
            name = output_path(Path(), file_name, repeat).as_posix()
            path = self._folder / name
            self.written[name] = private_folder(path.parent) / f".{path.name}.part"
            counts[name] = 0
            with open(self.written[name], "wb", opener=privately) as file:
                for at in sorted(range(0, len(places), 3), key=places.__getitem__):
                    self._waiting.seek(places[at + 1])
                    file.write(text := self._waiting.read(places[at + 2]))
                    counts[name] += text.count(b"\n")
                file.flush()
                os.fsync(file.fileno())
        return counts

    def publish(self, names: Iterable[str]) -> None:
        """Give these of the written files their own names."""
        (self._folder / SUMMARY).unlink(missing_ok=True)  # the run is not whole while they change
        for name in names:
            self.written[name].replace(self._folder / name)

    def close(self) -> None:
        for path in self.written.values():
            path.unlink(missing_ok=True)
        self._waiting.close()
