"""Runs `plugin.Plugin.parse` over a batch."""

from penstock import Cells, Filter
from penstock_common import About, reason, running, start
from wit_world import exports
from wit_world.exports import parser
from wit_world.imports import types

__all__ = ["About", "Parser"]


class Parser(exports.Parser):
    def configure(self, request: parser.Request) -> list[str]:
        start(request.options)
        return ["text"] * len(request.inputs)

    def parse(self, inputs: types.Batch) -> parser.Parsed:
        count = inputs.rows()
        columns = [inputs.read_strings(index, 0, count) for index in range(len(inputs.fields()))]
        cells: Cells = [None] * count
        faults: list[types.Fault] = []
        filtered: list[int] = []
        for row in range(count):
            try:
                value = running().parse([column[row] for column in columns])
            except Exception as error:
                faults.append(types.Fault(row, reason(error)))
                continue
            if value is Filter.OUT:
                filtered.append(row)
            elif value is not None:
                cells[row] = str(value)
        return parser.Parsed(types.Column(types.Cells_Strings(cells), b"", faults), filtered)
