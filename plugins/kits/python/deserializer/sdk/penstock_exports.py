"""Runs `plugin.Plugin.decode` over a chunk."""

import base64
import datetime
import decimal
import json
import uuid
from collections.abc import Mapping

from penstock import Delete
from penstock_common import About, reason, running, start
from wit_world import exports
from wit_world.exports import transcoder
from wit_world.imports import messages, types

__all__ = ["About", "Transcoder"]


def plain(value: object) -> object:
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a row cannot hold a {type(value).__name__}")


to_json = json.JSONEncoder(default=plain, check_circular=False, separators=(",", ":")).encode


class Transcoder(exports.Transcoder):
    def configure(self, options: list[types.Setting], hints: list[types.Setting]) -> None:
        start(options)

    def transcode(self, chunk: messages.Chunk) -> list[transcoder.Transcoded]:
        return [self.one(message) for message in chunk.payload_list()]

    def one(self, message: bytes) -> transcoder.Transcoded:
        try:
            rows = list(running().decode(message))
            deletes = sum(isinstance(row, Delete) for row in rows)
            if 0 < deletes < len(rows):
                raise ValueError("the plugin both wrote and deleted for one message")
            return (transcoder.Transcoded_Deletes if deletes else transcoder.Transcoded_Writes)(to_json(rows))
        except Exception as error:
            return transcoder.Transcoded_Rejected(reason(error))
