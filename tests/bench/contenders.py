"""One measurement by each program. Latencies are in microseconds, and rates per second."""

import contextlib
import json
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

from compare import Case
from process import (ADDRESS, BOTH_CPUS, ON_VERBS, Command, Route, new_port, output_of, run,
                     run_pair, serving, started)

MIB = 1 << 20
MILLISECONDS = 2000 if ON_VERBS else 400
# UCX cuts messages into 8 KiB unless it is told otherwise.
UCX_LARGE = "UCX_TCP_TX_SEG_SIZE=1M UCX_TCP_RX_SEG_SIZE=1M UCX_RNDV_THRESH=inf"
# ucx_perftest never writes its buffer, and so sends the kernel's one page of zeros over and over,
# from the first-level cache. This has malloc() fill the buffer, as rperf and the floor do.
UCX_REAL_MEMORY = "UCX_ALLOC_PRIO=heap MALLOC_PERTURB_=1"
UCX_SHM = "UCX_TLS=sm,self"
NO_SHM = ("env", "VAHANA_SHM=0")
ON_SOCKET = Route(server_prefix=NO_SHM, client_prefix=NO_SHM)


def rperf_server(port: int, address: str = ADDRESS) -> Command:
    return ["rperf", "-q", "-S", address, "-p", port, "--once"]


def rperf_client(port: int, options: str, address: str = ADDRESS) -> Command:
    return ["rperf", "-q", "-c", address, "-p", port, "--json", "-t", MILLISECONDS,
            *options.split()]


def rperf_result(options: str, route: Route) -> dict[str, Any]:
    port = new_port()
    output = run_pair(rperf_server(port, route.address), rperf_client(port, options, route.address),
                      port, route)
    return dict(json.loads(output))


def rperf(field: str, options: str, route: Route = Route()) -> float:
    return float(rperf_result(options, route)[field])


def ours(field: str, options: str) -> Case:
    return Case("Vahana", partial(rperf, field, options))


def crowd(options: str, prefix: Command = ()) -> float:
    """The total rate of four pairs of processes that share the two CPUs."""
    ports = [new_port() for _ in range(4)]
    with contextlib.ExitStack() as stack:
        for port in ports:
            stack.enter_context(serving([*prefix, *rperf_server(port)], port, BOTH_CPUS))
        clients = [stack.enter_context(started(rperf_client(port, options), BOTH_CPUS,
                                               subprocess.PIPE)) for port in ports]
        outputs = [output_of(client) for client in clients]
    return sum(float(json.loads(output)["per_second"]) for output in outputs)


def floor(field: str, mode: str, size: int, congestion: str,
          milliseconds: int = MILLISECONDS, route: Route = Route()) -> float:
    port = new_port()
    rest = [mode, size, route.address, port, milliseconds, congestion]
    return float(json.loads(run_pair(["floor", "server", *rest], ["floor", "client", *rest],
                                     port, route))[field])


def ucx(test: str, size: int, count: int, settings: str = "") -> dict[str, Any]:
    port = new_port()
    command = ["env", "UCX_TLS=tcp", "UCX_NET_DEVICES=lo", "UCX_WARN_UNUSED_ENV_VARS=n",
               *settings.split(), "ucx_perftest", "-p", port]
    output = run_pair(command, [*command, ADDRESS, "-t", test, "-s", size, "-n", count,
                                "-w", count // 10, "-f", "-v"], port)
    names, values = output.splitlines()[-2:]
    return dict(zip(names.split(","), values.split(",")))


def ucx_latency(test: str, size: int, count: int, settings: str = "") -> float:
    return float(ucx(test, size, count, settings)["50.0_percentile_lat"])


def ucx_rate(test: str, size: int, count: int, settings: str = "") -> float:
    return float(ucx(test, size, count, settings)["overall_mr"])


def libfabric_latency(provider: str, endpoint: str) -> float:
    """fi_pingpong gives only the mean."""
    port = new_port()
    command = ["fi_pingpong", "-p", provider, "-e", endpoint, "-S", 64, "-I", 30000]
    output = run_pair([*command, "-B", port], [*command, "-P", port, ADDRESS], port)
    return float(output.splitlines()[-1].split()[6])


def perftest(program: str, column: int, size: int, count: int) -> float:
    port = new_port()
    command = [program, "-R", "-F", "-p", port, "-s", size, "-n", count]
    for line in run_pair(command, [*command, ADDRESS], port).splitlines():
        words = line.split()
        if words[:2] == [str(size), str(count)]:
            return float(words[column])
    raise RuntimeError(f"{program} printed no result")


def copy_rate(program: str, path: Path, piped: bool) -> float:
    """Bytes per second from a file, or through a pipe, to /dev/null."""
    port = new_port()
    server, client = {
        "rcat": (f"rcat -q -S {ADDRESS} -p {port}", f"rcat -q -c {ADDRESS} -p {port}"),
        "nc": (f"nc -l {ADDRESS} {port}", f"nc -N {ADDRESS} {port}"),
    }[program]
    with serving(server.split(), port, BOTH_CPUS) as process:
        start = time.monotonic()
        run(["sh", "-c", f'cat "$0" | {client}' if piped else f'{client} <"$0"', path], BOTH_CPUS)
        output_of(process)
        return path.stat().st_size / (time.monotonic() - start)
