"""Headers and capture files, for the scripts that write captures. Checksums are left at zero."""

import struct
from collections.abc import Iterable
from pathlib import Path

ETHERNET, RAW_IP = 1, 101
IPV4, IPV6 = 0x0800, 0x86DD
TCP, UDP = 6, 17
SYN, PSH, ACK = 0x02, 0x08, 0x10


def read_pcap(path: Path) -> list[bytes]:
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        size = int.from_bytes(data[at + 8:at + 12], "little")
        frames.append(data[at + 16:at + 16 + size])
        at += 16 + size
    return frames


def timed_pcap(link: int, frames: Iterable[tuple[float, bytes]], order: str = "<",
               magic: int = 0xA1B2C3D4, padding: bytes = b"") -> bytes:
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link)]
    for time, frame in frames:
        stamp = divmod(round((1.7e9 + time) * 1e6), 10**6)
        parts.append(struct.pack(order + "4I", *stamp, len(frame), len(frame)) + padding + frame)
    return b"".join(parts)


def pcap(link: int, frames: Iterable[bytes], start: float = 0) -> bytes:
    return timed_pcap(link, ((start + n * 1e-4, frame) for n, frame in enumerate(frames)))


def ethernet(kind: int, payload: bytes) -> bytes:
    return bytes.fromhex("020000000001 020000000002") + struct.pack(">H", kind) + payload


def ipv4(protocol: int, payload: bytes, hosts: bytes = bytes([203, 0, 113, 1, 203, 0, 113, 2]),
         ident: int = 0, fragment: int = 0) -> bytes:
    header = struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(payload), ident, fragment, 64, protocol, 0)
    return header + hosts + payload


def ipv6(protocol: int, payload: bytes) -> bytes:
    hosts = b"".join(bytes.fromhex("20010db8") + n.to_bytes(12, "big") for n in (1, 2))
    return struct.pack(">IHBB", 6 << 28, len(payload), protocol, 64) + hosts + payload


def udp(port: int, payload: bytes) -> bytes:
    return struct.pack(">4H", 50000, port, 8 + len(payload), 0) + payload


def hosts_from(side: int) -> bytes:
    return bytes([192, 0, 2, 1 + side, 192, 0, 2, 2 - side])


class TcpConversation:
    """The raw IP packets of one connection. Side 0 is the client."""

    def __init__(self, client_port: int = 40000, server_port: int = 5640) -> None:
        self.ports = (client_port, server_port)
        self.seqs = [1000, 5000]
        self.packets: list[bytes] = []
        self.send(0, b"", SYN)
        self.send(1, b"", SYN | ACK)

    def send(self, side: int, data: bytes, flags: int = ACK | PSH) -> None:
        header = struct.pack(">HHIIBBHHH", self.ports[side], self.ports[1 - side], self.seqs[side],
                             self.seqs[1 - side], 0x50, flags, 65535, 0, 0)
        self.packets.append(ipv4(TCP, header + data, hosts_from(side)))
        self.seqs[side] += len(data) + bool(flags & SYN)
