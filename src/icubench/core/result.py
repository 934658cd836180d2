"""What a command returns: the same thing to Python, to `--json` and to a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import pandas

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Rows of plain values. None stands for a figure that is undefined."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame([list(row) for row in self.rows], columns=list(self.columns))


class Service(Protocol):
    """A server that goes on in the background after its command has returned."""

    def wait(self) -> None: ...

    def stop(self) -> None: ...


@dataclass(frozen=True)
class Result:
    """`data` is what `--json` prints; a terminal shows `text` and `tables`. Both get `notes`."""

    data: Mapping[str, Any]
    text: str = ""
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    tables_shown: bool = True  # False where they are too many for a terminal
    service: Service | None = None
