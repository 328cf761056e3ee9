from penstock import Cells, Column, Options

VERSION = "0.1.0"
DESCRIPTION = "Writes CSV files"
OPTIONS = {"separator": "The text between fields. A comma by default."}
EXTENSION = "csv"


class Plugin:
    def __init__(self, options: Options) -> None:
        self.separator = options.get("separator", ",")

    def encode(self, columns: list[Column], rows: list[Cells], first: bool) -> bytes:
        """Gives the bytes of some rows. `first` is set at the start of a file."""
        header = self.line([column.name for column in columns]) if first else ""
        return (header + "".join(map(self.line, rows))).encode()

    def line(self, cells: Cells) -> str:
        return self.separator.join("" if cell is None else '"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
