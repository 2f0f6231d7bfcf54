"""Write made-up conversations for rreplay to play, each in the manner of some real protocol.

usage: scenes.py DIRECTORY
"""

import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from packets import RAW_IP, UDP, TcpConversation, hosts_from, ipv4, pcap, timed_pcap, udp

CLIENT, SERVER = 0, 1
MTU = 4096
HEAP = 0x7F12_3456_0000
Scene = tuple[str, bytes]


def noise(size: int, seed: int = 0) -> bytes:
    return random.Random(seed).randbytes(size)


class Roce:
    """A reliable connection without the CM's packets. The client must speak first."""

    def __init__(self) -> None:
        self.psns = [0x111111, 0xFFFFF0]
        self.packets: list[bytes] = []

    def packet(self, side: int, opcode: int, psn: int, body: bytes) -> None:
        pad = -len(body) % 4
        bth = struct.pack(">BBHII", opcode, pad << 4, 0xFFFF, 18 - side, psn % 2**24)
        self.packets.append(ipv4(UDP, udp(4791, bth + body + bytes(pad + 4)), hosts_from(side)))

    def burst(self, side: int, owner: int, opcodes: tuple[int, int, int, int], data: bytes,
              first: bytes, last: bytes) -> None:
        """Send packets with the PSNs of @owner. The opcodes are first, middle, last and only."""
        for at in range(0, len(data) or 1, MTU):
            begins, ends = at == 0, at + MTU >= len(data)
            headers = first * begins + last * (ends and not (begins and side != owner))
            self.packet(side, opcodes[[[1, 2], [0, 3]][begins][ends]], self.psns[owner],
                        headers + data[at:at + MTU])
            self.psns[owner] += 1

    def send(self, side: int, data: bytes, immediate: bytes = b"") -> None:
        self.burst(side, side, (0, 1, 3, 5) if immediate else (0, 1, 2, 4), data, b"", immediate)
        self.packet(1 - side, 17, self.psns[side] - 1, bytes(4))

    def write(self, side: int, key: int, address: int, data: bytes) -> None:
        self.burst(side, side, (6, 7, 8, 10), data, struct.pack(">QII", address, key, len(data)),
                   b"")

    def read(self, side: int, key: int, address: int, data: bytes) -> None:
        self.packet(side, 12, self.psns[side], struct.pack(">QII", address, key, len(data)))
        self.burst(1 - side, side, (13, 14, 15, 16), data, bytes(4), bytes(4))

    def file(self) -> bytes:
        return pcap(RAW_IP, self.packets)


def like_nfs(spoil: str = "", heap: int = HEAP) -> bytes:
    """A key for each request, two under way, split transfers, and replies that quote the chunk."""
    c = Roce()
    for first in range(0, 8, 2):
        chunks = {n: (0x1200 + n, heap + n % 3 * 0x8000) for n in (first, first + 1)}
        for n, (key, address) in chunks.items():
            c.send(CLIENT, struct.pack(">IIIQ", n, key, 9000, address) + noise(30, n))
        for n, (key, address) in reversed(chunks.items()):
            data, kind = noise(9000, n), "write" if n % 2 else "read"
            if n > 5 and kind == spoil:
                data = data[:5000] + b"spoilt" + data[5006:]
            for at in (0, 4500):
                if not (n == 7 and at and spoil == "omission"):
                    getattr(c, kind)(SERVER, key, address + at, data[at:at + 4500])
            c.send(SERVER, struct.pack(">IIIQ", n, key, 9000, address))
    return c.file()


def like_nvme() -> bytes:
    """One key for all memory, at an odd offset, for many buffers; and one lent all along."""
    c = Roce()
    c.send(CLIENT, struct.pack("<QI", HEAP, 0x300))
    for n in range(48):
        address = 0xFFFF_8880_0000_0000 + (n * 7 % 48 << 24)
        c.send(CLIENT, struct.pack("<24xQ3sIB24x", address, b"\0\0\1", 0x200, 0x40))
        (c.read if n % 2 else c.write)(SERVER, 0x200, address, noise(65536, n))
        c.send(SERVER, struct.pack("<QQ", 0, n))
    c.read(SERVER, 0x300, HEAP, noise(65536, 99))
    return c.file()


def odd_announcements() -> bytes:
    """Unlike byte orders, a table under one key, a region from 0, and memory on both sides."""
    c = Roce()
    c.send(CLIENT, struct.pack(">Q", HEAP) + b"?" + struct.pack("<I", 0xA1B2))
    c.send(SERVER, struct.pack("<I4x16Q", 0xC3D4, *(HEAP + (n << 20) for n in range(16))))
    c.send(CLIENT, b"zero" + struct.pack(">QII", 0, 0xE5F6A7, 0x1000))
    c.write(SERVER, 0xA1B2, HEAP + (900 << 20), noise(100))
    c.read(SERVER, 0xE5F6A7, 0x800, noise(100, 1))
    c.send(SERVER, b"done")
    for n in (15, 0, 7):
        c.write(CLIENT, 0xC3D4, HEAP + (n << 20), noise(50, n))
    c.send(CLIENT, b"done")
    return c.file()


def deep_queue(stride: int) -> bytes:
    """Three requests at a time. Without a stride they are for one and the same buffer."""
    c = Roce()
    for n in range(11):
        if n < 9:
            c.send(CLIENT, struct.pack(">QI", HEAP + n * stride, 0x777))
        if n >= 2:
            c.write(SERVER, 0x777, HEAP + (n - 2) * stride, noise(100))
            c.send(SERVER, b"ok")
    return c.file()


def old_flag(flag: int) -> bytes:
    """A word that is announced once, and written after thousands of buffers with its key."""
    c = Roce()
    c.send(CLIENT, struct.pack(">QI", flag, 0x888))
    for n in range(60):
        buffers = [HEAP + (n * 50 + i << 12) for i in range(50)]
        c.send(CLIENT, b"".join(struct.pack(">QI", address, 0x888) for address in buffers))
    c.write(SERVER, 0x888, HEAP, b"data")
    c.write(SERVER, 0x888, flag, b"flag")
    c.send(SERVER, b"done")
    return c.file()


def from_zero(layout: str, address: int) -> bytes:
    """Zeros abound beside this address of 0. Only a replay from another address shows the place."""
    c = Roce()
    fields = (0xA1B2C3D4, 4096, address) if layout[0] == ">" else (address, 0xA1B2C3D4, 0x10000)
    c.send(CLIENT, b"head" + struct.pack(layout, *fields))
    c.write(SERVER, 0xA1B2C3D4, address + 0x800, b"data")
    c.send(SERVER, b"done")
    return c.file()


def announced() -> Roce:
    c = Roce()
    c.send(CLIENT, struct.pack(">QII", HEAP, 0x4242, 4096))
    c.send(SERVER, b"seen")
    return c


def memory_scenes() -> Iterator[Scene]:
    for spoil in ("", "read", "write", "omission"):
        yield "nfs" + "-" * bool(spoil) + spoil, like_nfs(spoil)
    yield "nfs-elsewhere", like_nfs(heap=2 * HEAP)
    yield "nvme", like_nvme()
    yield "odd", odd_announcements()
    yield "flag-above", old_flag(HEAP + (1 << 30))
    yield "flag-below", old_flag(HEAP - (1 << 30))
    for name, layout in (("big", ">IIQ8x"), ("little", "<QII12x")):
        yield "zero-" + name, from_zero(layout, 0)
        yield "high-" + name, from_zero(layout, HEAP)
    yield "deep", deep_queue(0)
    yield "deep-apart", deep_queue(4096)
    accesses: dict[str, list[tuple[str, int, int, bytes]]] = {
        "last-read": [("read", 0x4242, HEAP, b"abcd")],
        "last-write": [("write", 0x4242, HEAP, b"abcd")],
        "long-write": [("write", 0x4242, HEAP, b"abcd" * 1000)],
        "overwritten": [("write", 0x4242, HEAP, data) for data in (b"abcd", b"efgh")],
        "unknown-key": [("write", 0x9999, HEAP, b"abcd")],
        "unknown-address": [("read", 0x4242, HEAP - 1, b"abcd")],
        "changing": [("read", 0x4242, HEAP, data) for data in (b"abcd", b"efgh")],
        "no-access": [],
    }
    for name, steps in accesses.items():
        c = announced()
        for kind, *arguments in steps:
            getattr(c, kind)(SERVER, *arguments)
        yield name, c.file()
        if name == "last-read":
            # The response has the timestamp of another clock.
            yield "late-read", timed_pcap(RAW_IP, zip((0, 0, 0, 0, 0.3, -1e9), c.packets))
        c.send(SERVER, b"done")
        yield name + "-done", c.file()
    c = announced()
    c.packet(SERVER, 20, c.psns[SERVER], struct.pack(">QIQQ", HEAP, 0x4242, 1, 0))
    yield "atomic", c.file()
    for value in (b"\0\0\0\7", b"\0\0\0\6"):
        c = Roce()
        c.send(CLIENT, noise(5000), value)
        c.send(SERVER, b"seen")
        yield f"immediate-{value[3]}", c.file()


def ninep(kind: int, tag: int, body: bytes) -> bytes:
    return struct.pack("<IBH", 7 + len(body), kind, tag) + body


def talk(messages: list[tuple[int, bytes]], port: int = 40000) -> TcpConversation:
    c = TcpConversation(port)
    for side, data in messages:
        c.send(side, data)
    return c


def session(replies: list[bytes], flushed: list[bytes]) -> bytes:
    """A Tgetattr, a Tclunk and a Tremove at once, and then a Tread that is flushed."""
    version = struct.pack("<IH", 8192, 8) + b"9P2000.L"
    requests = [ninep(24, 1, bytes(12)), ninep(120, 2, bytes(4)), ninep(122, 3, bytes(4))]
    messages = [(CLIENT, ninep(100, 0xFFFF, version)), (SERVER, ninep(101, 0xFFFF, version))]
    messages += [(CLIENT, m) for m in requests] + [(SERVER, m) for m in replies]
    messages += [(CLIENT, ninep(116, 1, bytes(16))), (CLIENT, ninep(108, 2, b"\1\0"))]
    messages += [(SERVER, m) for m in (*flushed, ninep(109, 2, b""))]
    messages += [(CLIENT, ninep(120, 1, bytes(4))), (SERVER, ninep(121, 1, b""))]
    return pcap(RAW_IP, talk(messages).packets)


def ninep_scenes() -> Iterator[Scene]:
    def getattr_at(time: int) -> bytes:
        return ninep(25, 1, bytes(73) + struct.pack("<QQ", time, time) + bytes(64))

    def error(tag: int, number: int) -> bytes:
        return ninep(7, tag, struct.pack("<I", number))

    clunked, read = ninep(121, 2, b""), [ninep(117, 1, b"\1\0\0\0x")]
    yield "9p", session([getattr_at(1), clunked, error(3, 2)], [])
    yield "9p-later", session([getattr_at(2), clunked, error(3, 2)], [])
    yield "9p-shuffled", session([error(3, 2), clunked, getattr_at(2)], read)
    yield "9p-failing", session([error(1, 13), error(2, 13), error(3, 13)], [])
    yield "9p-stray", session([getattr_at(1), ninep(121, 9, b""), clunked, error(3, 2)], [])


def other_scenes() -> Iterator[Scene]:
    def lines(name: bytes, count: int) -> list[tuple[int, bytes]]:
        return [(n % 2, b"%s %d" % (name, n)) for n in range(count)]

    streams = [talk(lines(b"stream%d" % n, 2 * n), 40000 + n) for n in (1, 2, 3)]
    yield "three", pcap(RAW_IP, (packet for stream in streams for packet in stream.packets))
    packets = talk(lines(b"line", 8)).packets
    yield "whole", pcap(RAW_IP, packets)
    yield "holed", pcap(RAW_IP, packets[:6] + packets[7:])
    yield "refused", pcap(RAW_IP, [packets[0], packets[1][:33] + b"\x14" + packets[1][34:]])
    packets = talk([(CLIENT, b"message")] * 4).packets
    yield "step-back", timed_pcap(RAW_IP, zip((0, 0, 0, -3600, -3599.5, -3599), packets))
    packets = talk([(CLIENT, b"ask"), (SERVER, b"wild")] + [(CLIENT, b"message")] * 2).packets
    yield "wild-time", timed_pcap(RAW_IP, zip((0, 0, 0, 3e7, 0.5, 1), packets))


if __name__ == "__main__":
    for scene, content in (*memory_scenes(), *ninep_scenes(), *other_scenes()):
        (Path(sys.argv[1]) / scene).write_bytes(content)
