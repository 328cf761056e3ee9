"""What a plugin imports."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from wit_world.imports import log as host_log

Options = Mapping[str, str]
"""Strings and the text of files as they are, and anything else as JSON."""

Row = Mapping[str, object]
"""What JSON can hold, and also bytes, Decimal, UUID, date, time and datetime."""

Cells = list[str | None]
"""Values as text: bytes in base64, and lists as JSON."""


@dataclass(frozen=True)
class Column:
    """A column of a store."""

    name: str
    type: str


class Filter(Enum):
    """A parser returns `Filter.OUT` to leave the row out of the store."""

    OUT = 0


class Delete(dict[str, object]):
    """A row that deletes by its key. A message's rows must all delete, or none."""


def log(message: str) -> None:
    """Writes to Penstock's log."""
    host_log.write(host_log.Level.INFO, message)
