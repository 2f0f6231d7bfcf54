"""The part named costs: small packets, CRC, and what many connections take."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from functools import partial

from compare import Case, Comparison, Rival, compare, take_samples
from contenders import MIB, floor, rperf
from counts import print_counts
from process import BOTH_CPUS, CLIENT_CPU, Route, new_port, run, serving, started

NEAR, FAR = "192.0.2.1", "192.0.2.2"


@contextlib.contextmanager
def veth(mtu: int) -> Iterator[Route]:
    """A route from a new network namespace to this one, which ./run bench has made."""
    holder = ["unshare", "--net", "sh", "-c", "echo && exec sleep infinity"]
    with started(holder, CLIENT_CPU, subprocess.PIPE) as far:
        if not far.stdout or not far.stdout.readline():
            raise RuntimeError("cannot make a network namespace")
        enter = ["nsenter", f"--net=/proc/{far.pid}/ns/net"]
        run(f"ip link add near type veth peer name far netns {far.pid}".split())
        here: list[str] = []
        for prefix, device, address in ((here, "near", NEAR), (enter, "far", FAR)):
            run([*prefix, *f"ip address add {address}/24 dev {device}".split()])
            run([*prefix, *f"ip link set {device} mtu {mtu} up".split()])
        yield Route(NEAR, client_prefix=enter)


def stream(name: str, op: str, route: Route) -> Case:
    return Case(name, partial(rperf, "bytes_per_second", f"-m stream -b 1M -o {op}", route))


def small_packets(route: Route) -> list[Comparison]:
    """Between hosts the library keeps the system's congestion control, so the socket does too."""
    socket = Case("bare socket, default",
                  partial(floor, "bytes_per_second", "stream", MIB, "default", route=route))
    return [Comparison(f"1 MiB {op}s over veth at MTU 1500", "GB/s", 1e9,
                       stream("Vahana", op, route), [Rival([socket], 0.85)])
            for op in ("send", "write", "read")]


def crc() -> list[Comparison]:
    def rate(way: str, size: int) -> float:
        return float(run(["crc-rate", way, size]))

    def with_crc(value: int) -> Route:
        setting = ["env", f"VAHANA_CRC={value}"]
        return Route(server_prefix=setting, client_prefix=setting)

    return [
        *(Comparison(f"CRC32c of {name}", "GB/s", 1e9,
                     Case("Vahana", partial(rate, "library", size)),
                     [Rival([Case("one stream", partial(rate, "plain", size))], target)])
          for name, size, target in (("64 KiB", 65536, 2.5), ("1440 B", 1440, None))),
        *(Comparison(f"1 MiB {op}s with CRC", "GB/s", 1e9, stream("Vahana", op, with_crc(1)),
                     [Rival([stream("without", op, with_crc(0))], None)])
          for op in ("send", "write", "read")),
    ]


def many(field: str, activity: str, count: int, milliseconds: int, keepalive: int = 0) -> float:
    port = new_port()
    program = ["env", f"VAHANA_KEEPALIVE_MS={keepalive}", "many"]
    rest = [activity, count, port, milliseconds]
    with serving([*program, "server", *rest], port, BOTH_CPUS):
        return float(json.loads(run([*program, "client", *rest], BOTH_CPUS))[field])


def registration() -> list[Comparison]:
    def cost(name: str, activity: str, count: int) -> Case:
        return Case(name, partial(many, "registration_us", activity, count, 200))

    alone = cost("alone", "idle", 1)
    return [Comparison(f"Registering and deregistering beside 1000 {activity} connections", "µs", 1,
                       cost("Vahana", activity, 1000), [Rival([alone], 3)], lower_is_better=True)
            for activity in ("stalled", "echoing")]


def keepalive(period: int, rounds: int) -> tuple[str, str, str]:
    """It is watched for a whole number of periods, since the work comes in bursts."""
    case = Case("Vahana", partial(many, "cpu_percent", "idle", 10000, 10000, period))
    take_samples([case], rounds)
    return (f"% of a CPU for 10,000 idle connections, with a keepalive of {period // 1000} s",
            case.summary(), "< 5" if case.median < 5 else "< 5, missed")


def report(rounds: int) -> None:
    with veth(1500) as route:
        compare([*small_packets(route), *crc(), *registration()], rounds)
    print()
    print_counts([keepalive(period, min(rounds, 3)) for period in (10000, 2000)])
