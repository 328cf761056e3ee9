"""Reads MessagePack: a map, an array of maps, or several of either end to end."""

import io
from collections.abc import Iterator

import umsgpack
from penstock import Options, Row

VERSION = "1.0.0"
DESCRIPTION = "Reads MessagePack"
OPTIONS: dict[str, str] = {}


class Plugin:
    def __init__(self, options: Options) -> None:
        pass

    def decode(self, message: bytes) -> Iterator[Row]:
        stream = io.BytesIO(message)
        while stream.tell() < len(message):
            try:
                value = umsgpack.load(stream)
            except umsgpack.UnpackException as error:
                raise ValueError(f"not valid MessagePack at byte {stream.tell()}: {type(error).__name__}") from None
            for row in value if isinstance(value, list) else [value]:
                if not isinstance(row, dict):
                    raise ValueError(f"a row must be a map, and this is of type {type(row).__name__}")
                yield row
