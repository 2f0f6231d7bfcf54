"""What can be counted instead of timed. Each is a difference of two runs, so set-up cancels out."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from contenders import rperf_client, rperf_server
from process import CLIENT_CPU, new_port, output_of, run, run_pair, serving, started

ALLOCATORS = {"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign"}


def per_message(count: Callable[[int], Counter[str]], few: int, many: int) -> dict[str, float]:
    low, high = count(few), count(many)
    return {key: (high[key] - low[key]) / (many - few) for key in high}


def traced_echo(tracer: Callable[[Path], list[str]], options: str) -> list[str]:
    """The lines that a tracer writes about a server that echoes."""
    port = new_port()
    with tempfile.TemporaryDirectory() as directory:
        log = Path(directory, "log")
        run_pair([*tracer(log), *rperf_server(port)],
                 rperf_client(port, f"-m latency -b 64 {options}"), port)
        return log.read_text().splitlines()


def callgrind(options: str) -> Counter[str]:
    """Instructions inside the library, empty polls included, and the whole process's allocations."""
    lines = iter(traced_echo(lambda log: [
        "valgrind", "-q", "--vgdb=no", "--tool=callgrind", "--compress-strings=no",
        "--compress-pos=no", f"--callgrind-out-file={log}"], options))
    totals = Counter({"instructions": 0, "allocations": 0})
    ours, callee = False, ""
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            ours = "libvahana" in value
        elif key == "cfn":
            callee = value
        elif key == "calls":
            totals["allocations"] += int(value.split()[0]) * (callee in ALLOCATORS)
            next(lines)  # the cost of the call, which is the callee's
        elif ours and line[:1].isdigit():
            totals["instructions"] += int(line.split()[1])
    return totals


def system_calls(options: str) -> Counter[str]:
    """Soft-RoCE's doorbell is a write to the device, which a card would not need."""
    lines = traced_echo(lambda log: ["strace", "-f", "-y", "-o", str(log)], options)
    return Counter({"own": sum(bool(re.match(r"\d+ +\w+\(", line)) and "uverbs" not in line
                               for line in lines)})


def doorbells(options: str) -> Counter[str]:
    """One write for each ibv_post_send(). The kernel's own count does not slow the sender."""
    port = new_port()
    with serving(rperf_server(port), port), started(
            rperf_client(port, f"-m stream -b 64 {options}"), CLIENT_CPU, subprocess.PIPE) as client:
        os.waitid(os.P_PID, client.pid, os.WEXITED | os.WNOWAIT)
        writes = proc_field(client.pid, "io", "syscw")
        output_of(client)
    return Counter({"writes": writes})


def proc_field(pid: int, file: str, name: str) -> int:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(text.split(f"\n{name}:")[1].split()[0])


def report_verbs() -> None:
    print("| Count | Vahana | Target |\n|---|---|---|")
    for depth in (16, 4096):
        costs = per_message(lambda n: callgrind(f"-d {depth} -r {depth * 2} --count {n}"),
                            4096, 12288)
        print(f"| Instructions for an echoed message, {depth} in flight | "
              f"{costs['instructions']:.0f} | ≤ 350 |")
        print(f"| Allocations for the same | {costs['allocations']:.3f} | 0 |")
    calls = per_message(lambda n: system_calls(f"-d 16 --count {n}"), 1000, 5000)
    print(f"| System calls of its own for an echoed message, 16 in flight | {calls['own']:.3f} | 0 |")
    burst = per_message(lambda n: doorbells(f"-d 64 -r 512 --count {n}"), 1, 64)
    print(f"| `ibv_post_send` calls for 64 sends from one callback | "
          f"{1 + 63 * burst['writes']:.0f} | ≤ 8 |")
    steady = per_message(lambda n: doorbells(f"-d 64 -r 512 --count {n}"), 640, 12800)
    print(f"| The same, each from the callback of an earlier one | {64 * steady['writes']:.1f} | ≤ 8 |")


def idle_cost(idle: int) -> Counter[str]:
    port = new_port()
    with serving([word for word in rperf_server(port) if word != "--once"], port) as server:
        run(rperf_client(port, f"-m stream -b 64 --idle {idle} --count 1"))
        return Counter({"KiB": proc_field(server.pid, "status", "VmHWM")})


def report_tcp() -> None:
    memory = per_message(idle_cost, 1000, 3000)
    print("| Count | Vahana | Target |\n|---|---|---|")
    print(f"| KiB of memory for an idle accepted connection | {memory['KiB']:.1f} | ≤ 16 |")
