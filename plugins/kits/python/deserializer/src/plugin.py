from collections.abc import Iterator

from penstock import Options, Row

VERSION = "0.1.0"
DESCRIPTION = "Reads messages such as `id=1 desk=rates`"
OPTIONS = {"separator": "The text between pairs. A space by default."}


class Plugin:
    def __init__(self, options: Options) -> None:
        self.separator = options.get("separator", " ")

    def decode(self, message: bytes) -> Iterator[Row]:
        """Yields any number of rows. An exception rejects the message."""
        pairs = [pair.partition("=") for pair in message.decode().split(self.separator)]
        if not all(sign for _, sign, _ in pairs):
            raise ValueError("a pair has no `=`")
        yield {name: value for name, _, value in pairs}
