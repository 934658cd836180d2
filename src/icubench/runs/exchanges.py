"""A log of calls. Each line holds a whole reply, and of its request what earlier lines lack.

So no reply depends on another line. Two lines hold each piece of a request before any refers to
it, so no request depends on any one other line either.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from isal import isal_zlib
from pydantic import TypeAdapter, ValidationError

from icubench.core.files import json_bytes
from icubench.core.integrity import raise_format_version
from icubench.models.exchange import Exchange, Json, Reply
from icubench.runs.log import Log
from icubench.runs.pieces import cut, joined, name_of

_EXCHANGE = TypeAdapter(Exchange)
_COPIES = 2
_MOST_COUNTED = 50_000  # pieces. Forgetting them costs room, and keeps memory flat
_LINES_KEPT_UNPACKED = 4096
_GARBLED = (LookupError, TypeError, ValueError, AttributeError, zlib.error)


def as_record(exchange: Exchange) -> Json:
    return {**vars(exchange), "reply": vars(exchange.reply)}


def as_exchange(record: Json | None) -> Exchange | None:
    """None for a record that is missing or garbled. Bodies that are packed are left empty."""
    if record and "bodies" in record:
        record = {**record, "sent": {}, "received": None}
    try:
        return _EXCHANGE.validate_python(record) if record else None
    except ValidationError:
        return None


def paid_replies(log: Log) -> Iterator[Reply]:
    exchanges = filter(None, map(as_exchange, log))
    return (exchange.reply for exchange in exchanges if not exchange.reused)


class ExchangeLog(Log):
    """Packs a record's `sent` and `received` as `bodies`. In format 1 they stand as they are."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._copies: dict[str, int] = {}  # of each piece, among the lines added here
        self._holders: dict[str, list[int]] = {}  # the places of the lines that hold each piece
        self._indexed_to = 0
        self._pieces_at = lru_cache(_LINES_KEPT_UNPACKED)(self._read_pieces)

    def add(self, key: str, record: Json) -> None:
        if not self._copies:
            raise_format_version(self.path.parent)
        elif len(self._copies) > _MOST_COUNTED:
            self._copies.clear()
        copies, rest = self._copies, dict(record)
        names, depth, pieces = cut(json_bytes(rest.pop("sent")))
        held = [name for name in pieces if copies.get(name, 0) < _COPIES]
        parts = [json_bytes(rest.pop("received", None)), *map(pieces.__getitem__, held)]
        packed = _packed(parts, rest)
        bodies = {"sent": " ".join(names), "depth": depth, "holds": " ".join(held)}
        super().add(key, {**rest, "bodies": {**bodies, "packed": packed}})
        for name in held:  # only now, since a full disk may have refused the line
            copies[name] = copies.get(name, 0) + 1

    def unpacked(self, record: Json) -> Json:
        """`record` with its `sent` and `received`, each None if the log has lost it."""
        whole = dict(record)
        if (bodies := whole.pop("bodies", None)) is None:
            return whole
        whole |= {"sent": None, "received": None}
        try:
            whole["received"] = json.loads(_parts(record)[0])
            whole["sent"] = json.loads(joined(bodies["sent"].split(), bodies["depth"], self._piece))
        except _GARBLED:
            pass
        return whole

    def whole(self, key: str) -> Json | None:
        """The record under `key`, unless the log has lost it or its request."""
        record = self.unpacked(self.get(key) or {})
        return record if record.get("sent") else None

    def _piece(self, name: str) -> bytes:
        if self._indexed_to < self.size:
            self._index()
        for place in self._holders[name]:
            if content := self._pieces_at(place).get(name):
                return content
        raise KeyError(name)

    def _index(self) -> None:
        for place, record in self.placed(self._indexed_to):
            for name in record.get("bodies", {}).get("holds", "").split():
                self._holders.setdefault(name, []).append(place)
        self._indexed_to = self.size

    def _read_pieces(self, place: int) -> dict[str, bytes]:
        try:
            return {name_of(part): part for part in _parts(self.at(place) or {})[1:]}
        except _GARBLED:
            return {}


def _packed(parts: list[bytes], record: Json) -> str:
    packer = isal_zlib.compressobj(zdict=_already_in(record))
    return base64.b64encode(packer.compress(b"\n".join(parts)) + packer.flush()).decode()


def _parts(record: Json) -> list[bytes]:
    """What was received, then the pieces that the line holds."""
    unpacker = zlib.decompressobj(zdict=_already_in(record))
    return unpacker.decompress(base64.b64decode(record["bodies"]["packed"])).split(b"\n")


def _already_in(record: Json) -> bytes:
    """The reply's text, which what was received repeats, and so need only point to."""
    return json.dumps(record.get("reply", {}).get("text")).encode()
