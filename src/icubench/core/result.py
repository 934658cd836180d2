"""What a command returns: the same thing to Python, to `--json` and to a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from icubench.core.terminal import Cell as Cell
from icubench.core.terminal import printable, table_text

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Table:
    """Rows of plain values. None stands for a figure that is undefined."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame([list(row) for row in self.rows], columns=list(self.columns))

    def __str__(self) -> str:
        return f"{printable(self.title)}\n{table_text(self.columns, self.rows)}"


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
    service: Service | None = None
    # These two are private, for the command line.
    tables_shown: bool = field(default=True, repr=False)  # False where they would flood a terminal
    notes_in_json: bool = field(default=True, repr=False)  # False in someone else's format

    def __str__(self) -> str:
        tables = map(str, self.tables if self.tables_shown else ())
        return "\n".join([*tables, *map(printable, filter(None, (self.text, *self.notes)))])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook shows what a terminal would, warnings included."""
        printer.text(str(self))
