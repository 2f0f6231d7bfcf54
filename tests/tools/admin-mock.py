"""Serve admin sockets with reports that the library would never send, or not on demand.

usage: admin-mock.py DIRECTORY SCENE...
Each SCENE is a function below, which is given the number of the request. The first is served at
DIRECTORY/vahana.1, the next at vahana.2, and so on. The layouts are those of src/admin/wire.h.
"""

import itertools
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterable

MAGIC = 0x56484E41
PROCESS, TRANSPORT, TOTALS, END, LAST_TYPE = range(1, 6)
LISTENER, CHILD = 1, 3
VERBS, TCP = 2, 4
SHARED_RQ, SEES_WAITS, WAITING, PENDING, DUE = 1, 2, 4, 8, 16
NASTY = b'\x1b[2J"\\\n\xff\xc3'
MANY_SENT = threading.Event()

Reply = Iterable[bytes]


def answer(err: int = 0, sentence: bytes = b"") -> bytes:
    return struct.pack("=Ii256s", MAGIC, err, sentence)


def item(kind: int, body: bytes) -> bytes:
    return struct.pack("=II", kind, len(body)) + body


LAST = item(LAST_TYPE, b"")


def address(port: int) -> bytes:
    return b"\0" * 10 + b"\xff\xff" + bytes([192, 168, 100, 200]) + struct.pack("!H6x", port)


def totals(*counts: int) -> bytes:
    return item(TOTALS, struct.pack(f"={len(counts)}Q", *counts))


def process(name: bytes = b"mock", now: int = 100, age: int = 10, more: bytes = b"") -> bytes:
    return item(PROCESS, struct.pack("=QQ4I64s", now * 10**9, age * 1000, 1, 1002003, 0, 0, name)
                + more)


def transport(serial: int, role: int = CHILD, state: int = 3, path: int = 3,
              flags: int = SEES_WAITS, providers: int = TCP, device: bytes = b"",
              more: bytes = b"") -> bytes:
    return item(TRANSPORT, struct.pack("=5Q24s24s12I64s", serial, 0, 5000, 1500, 2500, address(564),
                                       address(40000 + serial % 20000), role, state, flags, path,
                                       providers, 7, 1, 50, 2, 60, 3, 8, device) + more)


def end(serial: int, sentence: bytes) -> bytes:
    return item(END, struct.pack("=3Q24s24sIIiI256s", serial, 3000, 4000, address(564),
                                 address(40000), CHILD, 1, 104, 0, sentence))


def plain(_: int) -> Reply:
    counts = totals(*range(1, 26))
    return [answer(), process(b"ganesha.nfsd"), counts,
            transport(1, LISTENER, 1, 0), counts,
            transport(2, flags=SEES_WAITS | WAITING | PENDING | SHARED_RQ | DUE), counts,
            *(end(serial, b"reason %d" % serial) for serial in range(3, 10)), LAST]


def bytewise(number: int) -> Reply:
    return [bytes([byte]) for byte in b"".join(plain(number))]


def verbs(_: int) -> Reply:
    return [answer(), process(), totals(1, 2**64 - 1),
            transport(1, path=1, flags=0, providers=VERBS, device=b"mlx5_0"), totals(1, 1), LAST]


def later(_: int) -> Reply:
    more = b"\xff" * 4096
    return [answer(), process(more=more), item(99, more), totals(*range(1, 40)),
            transport(1, 9, 9, 9, 1 << 20, 1 << 9, more=more), totals(5),
            item(98, b""), totals(6), item(TRANSPORT, struct.pack("=Q", 2)), LAST]


def nasty(_: int) -> Reply:
    return [answer(), process(NASTY * 64), transport(1, device=NASTY * 64), end(2, NASTY * 256),
            LAST]


def crowd(count: int) -> Reply:
    yield answer() + process()
    for serial in range(1, 101):
        yield transport(serial, LISTENER, 1, 0)
    for serial in range(101, 101 + count):
        yield transport(serial, CHILD, serial % 7, serial // 7 % 7) + totals(1, serial)
    yield LAST


def hundred(_: int) -> Reply:
    return crowd(100)


def many(_: int) -> Reply:
    yield from crowd(20000)
    MANY_SENT.set()


def changing(number: int) -> Reply:
    """Connection 2 ends and 4 begins; then two new processes in turn take over the socket."""
    now, age, sent, each = [(100, 10, 1000, {1: 500, 2: 400, 3: 100}),
                            (104, 14, 9000, {1: 540, 3: 4100, 4: 2000}),
                            (108, 2, 20000, {1: 20000}),
                            (112, 6, 60, {1: 60})][number]
    return [answer(), process(now=now, age=age), totals(1, sent),
            *(transport(serial) + totals(1, size) for serial, size in each.items()), LAST]


def hung(number: int) -> Reply:
    """It stops in the middle of its answer, until the whole report of "many" has been taken."""
    whole = b"".join(plain(number))
    yield whole[:10]
    MANY_SENT.wait()
    yield whole[10:]


SCENES: dict[str, Callable[[int], Reply]] = {
    **{scene.__name__: scene
       for scene in (plain, bytewise, verbs, later, nasty, hundred, many, changing, hung)},
    "cut": lambda number: [b"".join(plain(number))[:-8]],
    "mute": lambda _: [],
    "refusing": lambda _: [answer(11, NASTY * 256)],
    "foreign": lambda _: [b"x" * 1000],
    "headless": lambda _: [answer(), LAST],
    "crooked": lambda _: [answer(), process(), item(99, b"odd"), LAST],
    "twins": lambda _: [answer(), process(), transport(1, LISTENER) * 2, LAST],
    "huge": lambda _: [answer(), process(), struct.pack("=II", TRANSPORT, 2**32 - 8)],
}


def reply(reader: socket.socket, parts: Reply) -> None:
    with reader:
        try:
            for part in parts:
                reader.sendall(part)
        except ConnectionError:
            pass


def serve(listener: socket.socket, scene: Callable[[int], Reply]) -> None:
    numbers = itertools.count()
    while True:
        reader = listener.accept()[0]
        request = reader.recv(48)
        if not request:
            reader.close()
            continue
        print("flags", struct.unpack_from("=I", request, 8)[0], file=sys.stderr, flush=True)
        threading.Thread(target=reply, args=(reader, scene(next(numbers)))).start()


def main(directory: str, *scenes: str) -> None:
    os.makedirs(directory, exist_ok=True)
    for number, scene in enumerate(scenes, 1):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(f"{directory}/vahana.{number}")
        listener.listen()
        threading.Thread(target=serve, args=(listener, SCENES[scene])).start()
    print("ready", file=sys.stderr, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
