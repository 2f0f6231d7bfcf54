"""Two processes on one host, with the default settings, beside the peers' shared memory."""

import re
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from compare import Case, Comparison, Rival, compare
from contenders import (MIB, MILLISECONDS, NO_SHM, ON_SOCKET, UCX_REAL_MEMORY, UCX_SHM, crowd,
                        libfabric_latency, ours, rperf, rperf_client, rperf_server, ucx_latency,
                        ucx_rate)
from counts import idle_cost, per_message, print_counts
from process import BOTH_CPUS, Route, new_port, run, run_pair


def bare(mode: str) -> float:
    return float(run(["floor-shm", mode, MILLISECONDS // 2], BOTH_CPUS))


def on_socket(options: str) -> Rival:
    return Rival([Case("Vahana on its socket",
                       partial(rperf, "bytes_per_second", options, ON_SOCKET))], None)


def ucx_bandwidth(memory: str) -> float:
    return ucx_rate("tag_bw", MIB, 2500, f"{UCX_SHM} {memory}") * MIB


def comparisons() -> list[Comparison]:
    large = "-m stream -b 1M"
    echo = "-m latency -b 64"
    return [
        Comparison("64 B one-way latency", "µs", 1, ours("p50_us", echo), [
            Rival([Case(f"UCX `{test}`", partial(ucx_latency, test, 64, 300000, UCX_SHM))
                   for test in ("tag_lat", "ucp_am_lat")], 0.9),
            Rival([Case("libfabric, shm (mean)", partial(libfabric_latency, "shm", "rdm"))], 1),
            Rival([Case("a bare cache line", partial(bare, "line"))], None)],
            lower_is_better=True),
        Comparison("64 B sends from callbacks", "M/s", 1e6, ours("per_second", "-m stream -b 64"),
                   [Rival([Case("UCX `tag_bw`",
                                partial(ucx_rate, "tag_bw", 64, 2500000, UCX_SHM))], 2)]),
        Comparison("1 MiB sends", "GB/s", 1e9, ours("bytes_per_second", large), [
            Rival([Case("UCX `tag_bw`, real memory", partial(ucx_bandwidth, UCX_REAL_MEMORY))], 1),
            Rival([Case("UCX `tag_bw`, zero page", partial(ucx_bandwidth, ""))], 1),
            Rival([Case("one copy by `process_vm_readv`", partial(bare, "copy"))], None)]),
        *(Comparison(f"1 MiB {op}s", "GB/s", 1e9, ours("bytes_per_second", f"{large} -o {op}"),
                     [on_socket(f"{large} -o {op}")]) for op in ("write", "read")),
        Comparison("Round trips of four pairs on two CPUs", "k/s", 1e3,
                   Case("Vahana", partial(crowd, echo)),
                   [Rival([Case("Vahana on its socket", partial(crowd, echo, NO_SHM))], 1)]),
    ]


def system_calls(options: str) -> Counter[str]:
    """Those of the server and the client together."""
    port = new_port()
    with tempfile.TemporaryDirectory() as directory:
        logs = [Path(directory, side) for side in ("server", "client")]
        server, client = (["strace", "-f", "-c", "-U", "calls", "-o", log] for log in logs)
        run_pair(rperf_server(port), rperf_client(port, f"{options} -t 60000"), port,
                 Route(server_prefix=server, client_prefix=client))
        return Counter({"calls": sum(int(calls) for log in logs
                                     for calls in re.findall(r"(\d+) total", log.read_text()))})


def report(rounds: int) -> None:
    compare(comparisons(), rounds)
    print()
    rows = []
    for mode, title in (("stream", "sent in a stream"), ("latency", "echoed")):
        calls = per_message(lambda n: system_calls(f"-m {mode} -b 64 --count {n}"),
                            10**5, 3 * 10**6)
        rows.append((f"System calls at both ends for 64 B {title}", f"{calls['calls']:.4f}", "0"))
    shm, socket = (per_message(partial(idle_cost, prefix=prefix), 10, 120)["KiB"]
                   for prefix in ((), NO_SHM))
    print_counts(rows + [("KiB that an idle connection takes more than on a socket",
                          f"{shm - socket:.1f}", "≤ 16")])
