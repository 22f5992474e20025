"""Fuzzes the parsers that we wrote: `python -m tests.fuzz -max_total_time=60`. Needs atheris."""

import socket
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["scribblematte_plugin"]):
    from scribblematte_plugin import protocol, work, zmtp
    from scribblematte_plugin.settings import Settings

PICTURE = protocol.Pixels(
    64, 48, 4, "u1", bytes(y + 3 * x for y in range(48) for x in range(64) for _ in "rgba")
)
STORED = (Path(__file__).parent / "stored/work-1.json").read_bytes()


def wire(data):
    ours, theirs = socket.socketpair()
    with ours, theirs, suppress(protocol.ProtocolError, ConnectionError):
        theirs.sendall(zmtp.GREETING + data)
        theirs.shutdown(socket.SHUT_WR)
        dealer = zmtp.Dealer(ours)
        while True:
            dealer.receive(1)


def message(data):
    with suppress(protocol.ProtocolError):
        protocol.unpack(data)


def stored(data):
    """Splices the input into real stored work, or little of it would get past the JSON parser."""
    start = int.from_bytes(data[:2]) % len(STORED)
    with suppress(work.Unreadable):
        work.restored(
            STORED[:start] + data[3:] + STORED[start + sum(data[2:3]) % 16 :], PICTURE, Settings()
        )


def any_parser(data):
    (wire, message, stored)[sum(data[:1]) % 3](data[1:])


if __name__ == "__main__":
    atheris.Setup(sys.argv, any_parser)
    atheris.Fuzz()
