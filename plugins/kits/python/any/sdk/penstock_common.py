"""What the exports of every kind share."""

import plugin
from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import about
from wit_world.imports import types

# Each call gets a new object of its export's class, so what lasts is kept in modules.
started: list[plugin.Plugin] = []


class About(exports.About):
    def describe(self) -> about.Info:
        options = [about.OptionInfo(*option) for option in plugin.OPTIONS.items()]
        return about.Info(plugin.VERSION, plugin.DESCRIPTION, options)


def halt(message: str) -> Err[types.Error]:
    return Err(types.Error(types.ErrorKind.HALT, message, ""))


def reason(error: Exception) -> str:
    """A ValueError is taken to be worded for the user, and any other to be a surprise."""
    if isinstance(error, MemoryError):
        raise error
    return str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"


def start(settings: list[types.Setting]) -> None:
    values = {setting.name: setting.value.value for setting in settings}
    try:
        options = {name: text if isinstance(text, str) else text.decode() for name, text in values.items()}
        started[:] = [plugin.Plugin(options)]
    except Exception as error:
        raise halt(reason(error)) from None


def running() -> plugin.Plugin:
    return started[0]
