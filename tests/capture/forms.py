"""Write a capture again in each form that the reader must see through.

usage: forms.py SAMPLE DIRECTORY
SAMPLE is a pcap of IPv4 on Ethernet. Every file in DIRECTORY then holds the same conversations.
"""

import itertools
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from packets import (ETHERNET, IPV4, IPV6, RAW_IP, TCP, UDP, ethernet, ipv4, ipv6, pcap, read_pcap,
                     timed_pcap, udp)

GRE = 47
Wrap = Callable[[bytes], bytes]
# A form's name, and the bytes of its file.
Form = tuple[str, bytes]


def gre(kind: int, payload: bytes, flags: int = 0) -> bytes:
    return struct.pack(">HH", flags, kind) + bytes(4 * flags.bit_count()) + payload


def labels(count: int) -> bytes:
    return bytes.fromhex("00010040") * (count - 1) + bytes.fromhex("00011140")


def erspan3(frame: bytes, tail: bytes) -> bytes:
    return gre(0x22EB, bytes.fromhex("20000001 00000000 0000") + tail + frame, 0x1000)


# Each tunnel's IP protocol, and what it makes of an Ethernet frame. A mirror keeps its checksum.
TUNNELS: dict[str, tuple[int, Wrap]] = {
    "ip": (4, lambda f: f[14:]),
    "gre": (GRE, lambda f: gre(IPV4, f[14:])),
    "gre-options": (GRE, lambda f: gre(IPV4, f[14:], 0xB000)),
    "gre-ethernet": (GRE, lambda f: gre(0x6558, f, 0x2000)),
    "gre-mpls": (GRE, lambda f: gre(0x8847, labels(1) + f[14:])),
    "erspan1": (GRE, lambda f: gre(0x88BE, f)),
    "erspan2": (GRE, lambda f: gre(0x88BE, b"\x10\0\0\1" + bytes(4) + f + b"fcs.", 0x1000)),
    "erspan3": (GRE, lambda f: erspan3(f, b"\0\0")),
    "erspan3-platform": (GRE, lambda f: erspan3(f, b"\0\1\x0c" + bytes(7))),
    "vxlan": (UDP, lambda f: udp(4789, bytes.fromhex("0800000000000100") + f)),
    "vxlan-linux": (UDP, lambda f: udp(8472, bytes.fromhex("0800000000000100") + f)),
    "vxlan-gpe": (UDP, lambda f: udp(4790, bytes.fromhex("0c00000100000100") + f[14:])),
    "geneve": (UDP, lambda f: udp(6081, bytes.fromhex("0000655800000100") + f)),
    "geneve-options": (UDP, lambda f: udp(6081, bytes.fromhex("0200080000000100 0102800100000000")
                                          + f[14:])),
}


def nflog(order: str, packet: bytes) -> bytes:
    prefix = struct.pack(order + "HH", 7, 10) + b"ab\0\0"
    return (b"\2\0\0\0" + prefix + struct.pack(order + "HH", 4 + len(packet), 9) + packet
            + bytes(-len(packet) % 4))


def erf(kind: int, packet: bytes, extension: bytes = b"", prefix: bytes = b"") -> bytes:
    body = extension + prefix + packet + bytes(-len(prefix + packet) % 8)
    return bytes(8) + struct.pack(">BBHHH", kind | bool(extension) << 7, 4, 16 + len(body), 0,
                                  len(packet)) + body


def infiniband(source: int, target: int, transport: bytes, grh: bytes = b"") -> bytes:
    words = (8 + len(grh) + len(transport)) // 4
    lrh = struct.pack(">BBHHH", 0, 3 if grh else 2, target, words, source)
    return lrh + grh + transport + b"vc"


def ipoib(packet: bytes) -> bytes:
    pad = -len(packet) % 4
    bth = struct.pack(">BBHII", 0x64, pad << 4, 0xFFFF, 0x48, 0)
    return infiniband(1, 2, bth + struct.pack(">IIHH", 0xB1B, 0x49, IPV4, 0) + packet
                      + bytes(pad + 4))


# Each link type, and what it makes of an Ethernet frame.
LINKS: dict[str, tuple[int, Wrap]] = {
    "mpls": (ETHERNET, lambda f: ethernet(0x8847, labels(3) + f[14:])),
    "mpls-ethernet": (ETHERNET, lambda f: ethernet(0x8847, labels(2) + f)),
    "mpls-control-word": (ETHERNET, lambda f: ethernet(0x8847, labels(2) + bytes(4) + f)),
    "pppoe": (ETHERNET, lambda f: ethernet(0x8864, struct.pack(">4H", 0x1100, 1, len(f) - 12, 0x21)
                                           + f[14:])),
    "ppp": (9, lambda f: b"\xff\3\0\x21" + f[14:]),
    "nflog-little": (239, lambda f: nflog("<", f[14:])),
    "ipoib": (242, lambda f: b"\x60" + bytes(39) + b"\x08\0\0\0" + f[14:]),
    "erf-ethernet": (197, lambda f: erf(2, f + b"fcs.", prefix=b"\0\0")),
    "erf-ipoib": (197, lambda f: erf(21, ipoib(f[14:]))),
}


def fragment4(packet: bytes, ident: int) -> list[bytes]:
    """Fragment backwards, with the last fragment twice."""
    body = packet[20:]
    parts = [ipv4(packet[9], body[at:at + 104], packet[12:20], ident,
                  at // 8 | (at + 104 < len(body)) << 13) for at in range(0, len(body), 104)]
    return parts[-1:] * (len(parts) > 1) + parts[::-1]


def fragment6(packet: bytes, ident: int) -> list[bytes]:
    return [ipv6(44, struct.pack(">BBHI", 4, 0, at | (at + 200 < len(packet)), ident)
                 + packet[at:at + 200]) for at in range(0, len(packet), 200)]


def network_forms(frames: list[bytes]) -> Iterator[Form]:
    for name, (protocol, wrap) in TUNNELS.items():
        yield name + "-ipv4", pcap(ETHERNET, (ethernet(IPV4, ipv4(protocol, wrap(f)))
                                              for f in frames))
        yield name + "-ipv6", pcap(ETHERNET, (ethernet(IPV6, ipv6(protocol, wrap(f)))
                                              for f in frames))
    for name, (link, wrap) in LINKS.items():
        yield name, pcap(link, map(wrap, frames))
    pieces = [part for n, f in enumerate(frames) for part in fragment4(f[14:], n)]
    yield "fragments-ipv4", pcap(RAW_IP, pieces)
    # A datagram that is never completed leaves a fragment, whose ID the next one has too.
    yield "fragments-stale", pcap(RAW_IP, (
        part for n, f in enumerate(frames)
        for part in (ipv4(f[23], b"stale", f[26:34], n, 1), *fragment4(f[14:], n)[::-1])))
    yield "fragments-twice", pcap(RAW_IP, (part for n, piece in enumerate(pieces)
                                           for part in fragment6(piece + bytes(200), n)))
    yield "nflog-big", timed_pcap(239, ((0, nflog(">", f[14:])) for f in frames), ">")
    yield "every-frame-twice", pcap(ETHERNET, (f for f in frames for _ in range(2)))


def grh_of(frame: bytes) -> bytes:
    gids = b"".join(bytes(10) + b"\xff\xff" + frame[at:at + 4] for at in (26, 30))
    return struct.pack(">IHBB", 6 << 28, len(frame) - 42, 0x1B, 64) + gids


def roce_forms(frames: list[bytes]) -> Iterator[Form]:
    def local(frame: bytes, grh: bytes = b"") -> bytes:
        # The capturing host's own CM packets have no source yet.
        source = 0xFFFF if frame[42] == 0x64 and frame[29] == 2 else frame[29]
        return infiniband(source, frame[33], frame[42:], grh)

    yield "reply-first", pcap(ETHERNET, [frames[1], frames[0], *frames[2:]])
    yield "roce-v1", pcap(ETHERNET, (ethernet(0x8915, grh_of(f) + f[42:]) for f in frames))
    yield "infiniband", pcap(247, map(local, frames))
    yield "erf-infiniband", pcap(197, (erf(21, local(f)) for f in frames))
    yield "erf-bare", b"".join(erf(21, local(f)) for f in frames)
    yield "erf-global", pcap(197, (erf(21, local(f, grh_of(f)), b"\3" + bytes(7)) for f in frames))


def block(order: str, kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    return struct.pack(order + "II", kind, 12 + len(body)) + body + struct.pack(order + "I",
                                                                                12 + len(body))


def section(order: str, frames: list[bytes]) -> bytes:
    """Take turns between two interfaces and two kinds of block, beside an interface of no use."""
    blocks = [block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    for link, snapshot in ((ETHERNET, 0), (147, 100), (RAW_IP, 9000)):
        nanoseconds = struct.pack(order + "HHB3xI", 9, 1, 9, 0)
        blocks.append(block(order, 1, struct.pack(order + "HHI", link, 0, snapshot) + nanoseconds))
    blocks.append(block(order, 6, struct.pack(order + "5I", 1, 0, 0, 3, 3) + b"odd"))
    blocks.append(block(order, 4, bytes(4)))
    for n, frame in enumerate(frames):
        data = frame[14:] if n % 2 else frame
        header = struct.pack(order + "5I", n % 2 * 2, 0, n, len(data), len(data))
        blocks.append(block(order, 6, header + data) if n % 4 else
                      block(order, 3, struct.pack(order + "I", len(data)) + data))
    return b"".join(blocks)


def file_forms(frames: list[bytes]) -> Iterator[Form]:
    half, timed = len(frames) // 2, [(0.0, frame) for frame in frames]
    yield "pcapng-interfaces", section("<", frames[:half]) + section(">", frames[half:])
    yield "pcap-nanoseconds", timed_pcap(ETHERNET, timed, ">", 0xA1B23C4D)
    yield "pcap-modified", timed_pcap(ETHERNET, timed, "<", 0xA1B2CD34, bytes(8))
    yield "pcap-joined", pcap(ETHERNET, frames[:half]) + pcap(ETHERNET, frames[half:])


def with_markers(frames: list[bytes]) -> Iterator[bytes]:
    """Put MPA markers into an iWARP conversation whose frames each begin a segment."""
    extra: dict[bytes, int] = {}
    position: dict[bytes, int] = {}
    for frame in frames:
        start = 34 + (frame[46] >> 4) * 4
        ours, theirs, data, marked = frame[34:36], frame[36:38], frame[start:], b""
        if data.startswith(b"MPA ID"):
            marked, data = data[:16] + bytes([data[16] | 0x80]) + data[17:], b""
        for byte in data:
            if position.setdefault(ours, 0) % 512 == 0:
                marked += (len(marked) - 4 * (marked[:2] == bytes(2))).to_bytes(4, "big")
                position[ours] += 4
            marked += bytes([byte])
            position[ours] += 1
        seq, ack = struct.unpack(">II", frame[38:46])
        numbers = struct.pack(">II", (seq + extra.get(ours, 0)) % 2**32,
                              (ack + extra.get(theirs, 0)) % 2**32)
        extra[ours] = extra.get(ours, 0) + len(marked) - len(frame[start:])
        yield ipv4(TCP, frame[34:38] + numbers + frame[46:start] + marked, frame[26:34])


def main(sample: Path, directory: Path) -> None:
    frames = read_pcap(sample)
    forms = [network_forms(frames), file_forms(frames)]
    if frames[0][23] == UDP:
        forms.append(roce_forms(frames))
    if any(b"MPA ID Req" in frame for frame in frames):
        forms.append(iter([("markers", pcap(RAW_IP, with_markers(frames)))]))
    for name, content in itertools.chain(*forms):
        (directory / name).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
