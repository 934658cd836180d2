"""A long column of texts that repeat, held as numbers so that arrays can cut and group it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Coded(Sequence[str]):
    texts: Sequence[str]  # sorted and distinct; some may be in no row
    codes: Places  # each row's place in `texts`
    _masks: dict[frozenset[str], Mask] = field(default_factory=dict)  # shared with its parts

    @classmethod
    def of(cls, column: Iterable[str]) -> "Coded":
        if isinstance(column, Coded):
            return column
        rows = list(column)
        texts = sorted(set(rows))
        return cls(texts, _places(rows, texts))

    def rows(self, chosen: Places | Mask | slice) -> "Coded":
        return Coded(self.texts, self.codes[chosen], self._masks)

    def is_in(self, wanted: Collection[str]) -> Mask:
        """For each row. A breakdown asks about one group for every measure, so that is kept."""
        if (group := frozenset(wanted)) not in self._masks:
            self._masks[group] = np.frombuffer(bytes(map(group.__contains__, self.texts)), np.bool_)
        return self._masks[group][self.codes]

    @cached_property
    def distinct(self) -> list[str]:
        """The texts that some row has, sorted."""
        return [self.texts[code] for code in self._used.tolist()]

    @property
    def distinct_count(self) -> int:
        return len(self._used)

    def places_in(self, names: Sequence[str]) -> Places:
        """Each row's place among `names`, which hold all of `distinct`."""
        by_code = np.zeros(len(self.texts), np.intp)
        by_code[self._used] = _places(self.distinct, names)
        return by_code[self.codes]

    @cached_property
    def _used(self) -> Places:
        return np.flatnonzero(np.bincount(self.codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[str]:
        return map(self.texts.__getitem__, self.codes.tolist())

    @overload
    def __getitem__(self, row: int) -> str: ...

    @overload
    def __getitem__(self, row: slice) -> "Coded": ...

    def __getitem__(self, row: int | slice) -> "str | Coded":
        return self.rows(row) if isinstance(row, slice) else self.texts[int(self.codes[row])]


def _places(column: Sequence[str], names: Sequence[str]) -> Places:
    place_of = {name: place for place, name in enumerate(names)}
    return np.fromiter(map(place_of.__getitem__, column), np.intp, len(column))
