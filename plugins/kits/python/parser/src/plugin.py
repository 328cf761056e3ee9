from penstock import Cells, Filter, Options

VERSION = "0.1.0"
DESCRIPTION = "Gives the domain of an email address"
OPTIONS = {"ignore": "A domain whose rows are left out."}


class Plugin:
    def __init__(self, options: Options) -> None:
        self.ignore = options.get("ignore")

    def parse(self, inputs: Cells) -> str | Filter | None:
        """Gets the fields that `from` names. An exception rejects the message."""
        if inputs[0] is None:
            return None
        _, sign, domain = inputs[0].rpartition("@")
        if not sign:
            raise ValueError("the address has no `@`")
        return Filter.OUT if domain == self.ignore else domain
