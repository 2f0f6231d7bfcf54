"""Running a benchmark's server and client, each on its own CPU."""

import contextlib
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ADDRESS = os.environ.get("VAHANA_TEST_ADDR", "127.0.0.1")
ON_VERBS = os.environ.get("VAHANA_PROVIDER") == "verbs"
PATIENCE = 600

Command = Sequence[object]

_cpus = sorted(os.sched_getaffinity(0))
SERVER_CPU, CLIENT_CPU = str(_cpus[0]), str(_cpus[-1])
BOTH_CPUS = f"{SERVER_CPU},{CLIENT_CPU}"

# Below the ephemeral range, and new each time, since not every peer can reuse a port.
_ports = itertools.count(20000 + os.getpid() % 5000)


@dataclass(frozen=True)
class Route:
    """Where a server listens, and what goes before its command and its client's."""
    address: str = ADDRESS
    server_prefix: Command = ()
    client_prefix: Command = ()


def new_port() -> int:
    return next(_ports)


def listens(port: int) -> bool:
    if ON_VERBS:
        lines = subprocess.check_output(["rdma", "resource", "show", "cm_id"], text=True)
        return any("LISTEN" in line and f":{port} " in line for line in lines.splitlines())
    rows = (line.split() for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


@contextlib.contextmanager
def started(command: Command, cpus: str, output: int) -> Iterator["subprocess.Popen[str]"]:
    """The process and its own children end with the block."""
    process = subprocess.Popen(["taskset", "-c", cpus, *map(str, command)], text=True,
                               stdin=subprocess.DEVNULL, stdout=output, start_new_session=True)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def serving(command: Command, port: int,
            cpus: str = SERVER_CPU) -> Iterator["subprocess.Popen[str]"]:
    with started(command, cpus, subprocess.DEVNULL) as server:
        deadline = time.monotonic() + PATIENCE
        while not listens(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} does not listen on port {port}")
            time.sleep(0.01)
        yield server


def output_of(process: "subprocess.Popen[str]") -> str:
    output, _ = process.communicate(timeout=PATIENCE)
    if process.returncode:
        raise RuntimeError(f"{process.args!r} failed with status {process.returncode}:\n{output}")
    return output


def run(command: Command, cpus: str = CLIENT_CPU) -> str:
    with started(command, cpus, subprocess.PIPE) as client:
        return output_of(client)


def run_pair(server: Command, client: Command, port: int, route: Route = Route()) -> str:
    """The client's output, once both have exited."""
    with serving([*route.server_prefix, *server], port) as process:
        output = run([*route.client_prefix, *client])
        process.wait(PATIENCE)
    return output
