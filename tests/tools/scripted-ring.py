"""A stand-in for a recorded process, whose ring holds exactly the events that it is told to.

usage: scripted-ring.py DIRECTORY STEP...

It serves one recording on an admin socket in DIRECTORY, and then exits as if it had been killed.
A STEP is TYPE or TYPE:WORD,WORD... A TYPE is that of an event, or "ring" for the ring's header. A
WORD is a flag, or NAME=VALUE for a member; those of "data" and "hello" are in hex. The process is
the server, 192.0.2.1:5640, and its Nth event has the time N seconds and 1.5 microseconds.
"""

import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

TYPES = "unfinished begin finish hole send write read add swap response future".split()
FLAGS = {"peer": 1, "immediate": 2, "more": 4, "unreadable": 8, "client": 16, "midway": 32}
EVENT = struct.Struct("=IIQQHHIIIQQQQ")
MAGIC = 0x56484e41
PAGE = os.sysconf("SC_PAGESIZE")
CAPACITY = 1 << 20


class Step:
    def __init__(self, text: str) -> None:
        self.type, _, rest = text.partition(":")
        self.words = dict(word.partition("=")[::2] for word in rest.split(",") if word)

    def number(self, name: str, default: int = 0) -> int:
        return int(self.words[name], 0) if name in self.words else default

    def hex(self, name: str) -> bytes:
        return bytes.fromhex(self.words.get(name, ""))


def address(host: int, port: int) -> bytes:
    return bytes(10) + bytes([255, 255, 192, 0, 2, host]) + struct.pack("!H6x", port)


def payload(step: Step) -> bytes:
    if step.type == "begin":
        ends = [address(1, 5640), address(2, step.number("port", 40000))]
        hello = step.hex("hello")
        sizes = struct.pack("=IHH", 56, 0, step.number("hello_size", len(hello)))
        return b"".join(ends[::-1] if "client" in step.words else ends) + sizes + hello
    if step.type in ("hole", "finish"):
        return struct.pack("=4Q", *map(step.number, ("own", "peers", "own_bytes", "peers_bytes")))
    return step.hex("data")


def event(step: Step, second: int) -> bytes:
    data = payload(step)
    padded = data + bytes(-len(data) % 8)
    return EVENT.pack(
        TYPES.index(step.type), step.number("size", EVENT.size + len(padded)),
        step.number("serial", 1), second * 10**9 + 1500, step.number("offset", EVENT.size),
        sum(FLAGS.get(word, 0) for word in step.words), step.number("length", len(data)),
        step.number("stored", len(data)),
        *map(step.number, ("key", "address", "operand", "swap", "number"))) + padded


def make_ring(steps: list[Step]) -> int:
    ring = next((step for step in steps if step.type == "ring"), Step("ring"))
    events = b"".join(event(step, i + 1) for i, step in enumerate(steps) if step is not ring)
    told = sum(step.number("own") + step.number("peers") for step in steps)
    header = struct.pack("=IIQQ", ring.number("start", PAGE), ring.number("capacity", CAPACITY),
                         ring.number("head", len(events)), told + ring.number("untold"))
    fd = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
    os.write(fd, header.ljust(PAGE, b"\0") + events.ljust(CAPACITY, b"\0"))
    if "unsealed" not in ring.words:
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    return fd


def main() -> None:
    ring = make_ring([Step(text) for text in sys.argv[2:]])
    unready = Path(sys.argv[1], "unready")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(unready))
        listener.listen()
        unready.rename(unready.with_name(f"vahana.{os.getpid()}"))
        with listener.accept()[0] as reader:
            reader.recv(4096)
            socket.send_fds(reader, [struct.pack("=Ii256x", MAGIC, 0)], [ring])


if __name__ == "__main__":
    main()
