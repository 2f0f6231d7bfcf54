"""What can be counted instead of timed. Each is a difference of two runs, so set-up cancels out."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from contenders import rperf_client, rperf_server
from process import CLIENT_CPU, Command, new_port, output_of, run, run_pair, serving, started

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
    """The library's instructions and empty polls, and the whole process's allocations."""
    lines = iter(traced_echo(lambda log: [
        "valgrind", "-q", "--vgdb=no", "--tool=callgrind", "--compress-strings=no",
        "--compress-pos=no", f"--callgrind-out-file={log}"], options))
    totals = Counter({"instructions": 0, "allocations": 0, "empty polls": 0})
    ours, callee = False, ""
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            ours = "libvahana" in value
        elif key == "cfn":
            callee = value
        elif key == "calls":
            calls = int(value.split()[0])
            totals["allocations"] += calls * (callee in ALLOCATORS)
            totals["empty polls"] += calls * (callee == "spin_on")
            next(lines)  # the cost of the call, which is the callee's
        elif ours and line[:1].isdigit():
            totals["instructions"] += int(line.split()[1])
    return totals


def empty_poll_cost() -> float:
    asleep, spinning = (callgrind(f"--count 2 --spin {us}") for us in (0, 1000000))
    return ((spinning["instructions"] - asleep["instructions"]) /
            (spinning["empty polls"] - asleep["empty polls"]))


def system_calls(options: str) -> Counter[str]:
    """Soft-RoCE's doorbell is a write to the device, which a card would not need."""
    lines = traced_echo(lambda log: ["strace", "-f", "-y", "-o", str(log)], options)
    return Counter({"own": sum(bool(re.match(r"\d+ +\w+\(", line)) and "uverbs" not in line
                               for line in lines)})


def doorbells(options: str) -> Counter[str]:
    """One write for each ibv_post_send(). The kernel's own count does not slow the sender."""
    port = new_port()
    command = rperf_client(port, f"-m stream -b 64 {options}")
    with serving(rperf_server(port), port), started(command, CLIENT_CPU, subprocess.PIPE) as client:
        os.waitid(os.P_PID, client.pid, os.WEXITED | os.WNOWAIT)
        writes = proc_field(client.pid, "io", "syscw")
        output_of(client)
    return Counter({"writes": writes})


def proc_field(pid: int, file: str, name: str) -> int:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(text.split(f"\n{name}:")[1].split()[0])


def print_counts(rows: list[tuple[str, str, str]]) -> None:
    print("| Count | Vahana | Target |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def report_verbs() -> None:
    rows = []
    empty = empty_poll_cost()
    for depth in (16, 4096):
        cost = per_message(lambda n: callgrind(f"-d {depth} --count {n}"), 4096, 12288)
        rows += [(f"Instructions for an echoed message, {depth} in flight",
                  f"{cost['instructions'] - empty * cost['empty polls']:.0f}", "≤ 350"),
                 ("Allocations for the same", f"{cost['allocations']:.3f}", "0")]
    calls = per_message(lambda n: system_calls(f"-d 16 --count {n}"), 1000, 5000)
    burst, steady = (per_message(lambda n: doorbells(f"-d 64 -r 512 --count {n}"), *counts)
                     for counts in ((1, 64), (640, 12800)))
    print_counts(rows + [
        ("System calls of its own for the same, 16 in flight", f"{calls['own']:.3f}", "0"),
        ("`ibv_post_send` calls for 64 sends from one callback",
         f"{1 + 63 * burst['writes']:.0f}", "≤ 8"),
        ("The same, each from the callback of an earlier one",
         f"{64 * steady['writes']:.1f}", "≤ 8")])


def idle_cost(idle: int, prefix: Command = ()) -> Counter[str]:
    """The server's peak of resident memory, shared pages included."""
    port = new_port()
    command = [*prefix, *(word for word in rperf_server(port) if word != "--once")]
    with serving(command, port) as server:
        run(rperf_client(port, f"-m stream -b 64 --idle {idle} --count 1"))
        return Counter({"KiB": proc_field(server.pid, "status", "VmHWM")})


def report_tcp() -> None:
    memory = per_message(idle_cost, 1000, 3000)
    print_counts([("KiB for an idle accepted connection", f"{memory['KiB']:.1f}", "≤ 16")])
