"""Reads a message as the field `id`, unless it tells the plugin to try something through WASI."""

import os
import socket
import time

VERSION = "0.1.0"
DESCRIPTION = "Tries to reach what it has not been granted"
OPTIONS = {}


class Plugin:
    def __init__(self, options):
        pass

    def decode(self, message):
        match message.decode().split():
            case ["sleep"]:
                time.sleep(3600)
            case ["read", path]:
                raise ValueError("it read " + open(path).read())
            case ["write", path]:
                open(path, "w").close()
            case ["connect", port]:
                socket.socket().connect(("127.0.0.1", int(port)))
            case ["environment"]:
                raise ValueError(f"it sees {len(os.environ)} variables")
            case ["print"]:
                for _ in range(20_000):
                    print("noise")
            case [number]:
                yield {"id": number}
