"""The part named record: what the admin socket and rdump cost the server that they watch."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compare import Case, figure, take_samples
from contenders import rperf_client, rperf_server
from process import BOTH_CPUS, CLIENT_CPU, PATIENCE, SERVER_CPU, new_port, run, serving

# Without a third CPU, rdump takes its time from the two that are being measured.
DUMP_CPUS = ",".join(sorted({str(cpu) for cpu in os.sched_getaffinity(0)} -
                            {SERVER_CPU, CLIENT_CPU})) or BOTH_CPUS


@dataclass(frozen=True)
class Setting:
    name: str
    admin: bool = True
    dump: Sequence[str] | None = None


@dataclass(frozen=True)
class Load:
    title: str
    scale: float
    field: str
    options: str


SETTINGS = (Setting("Without", admin=False), Setting("Admin socket on"),
            Setting("Recording", dump=()), Setting("With `-t 32`", dump=("-t", "32")))
LOADS = (Load("64 B one-way latency, µs", 1, "p50_us", "-m latency -b 64"),
         Load("64 B sends, M/s", 1e6, "per_second", "-m stream -b 64"),
         Load("1 MiB sends, GB/s", 1e9, "bytes_per_second", "-m stream -b 1M"))


def share_lost(summary: str) -> float:
    counts = dict(re.findall(r"(recorded|lost) \d+ connections?, (\d+) message", summary))
    lost = int(counts.get("lost", 0))
    return lost / (lost + int(counts["recorded"]))


def start_dump(directory: str, options: Sequence[str]) -> "subprocess.Popen[str]":
    """It ends with the server. It writes to /dev/null, so that no disk is measured."""
    deadline = time.monotonic() + PATIENCE
    while not any(Path(directory).glob("vahana.*[0-9]")) and time.monotonic() < deadline:
        time.sleep(0.01)
    dump = subprocess.Popen(["taskset", "-c", DUMP_CPUS, "rdump", "-D", directory,
                             "-f", os.devnull, *options], text=True, stderr=subprocess.PIPE)
    line = dump.stderr.readline() if dump.stderr else ""
    if "recording process" not in line:
        raise RuntimeError(f"rdump has not begun: {line}")
    return dump


class Run(Case):
    def __init__(self, load: Load, shm: int, setting: Setting) -> None:
        super().__init__(setting.name, self.once)
        self.load, self.setting = load, setting
        self.prefix = ["env", "-u", "VAHANA_ADMIN", f"VAHANA_SHM={shm}"]
        self.losses = Case("lost", float)

    def once(self) -> float:
        port = new_port()
        with tempfile.TemporaryDirectory() as directory:
            admin = [f"VAHANA_ADMIN={directory}"] if self.setting.admin else []
            with serving([*self.prefix, *admin, *rperf_server(port)], port) as server:
                options = self.setting.dump
                dump = None if options is None else start_dump(directory, options)
                output = run([*self.prefix, *rperf_client(port, self.load.options)])
                server.wait(PATIENCE)
            if dump:
                self.losses.samples.append(share_lost(dump.communicate(timeout=PATIENCE)[1]))
        return float(json.loads(output)[self.load.field])

    def cell(self, plain: Case) -> str:
        ratios = Case("ratio", float, [a / b for a, b in zip(self.samples, plain.samples)])
        lost = f", {figure(100 * self.losses.median)}% lost" if self.losses.samples else ""
        return ratios.summary() + lost


def report(rounds: int) -> None:
    rows = {(load, path): [Run(load, shm, setting) for setting in SETTINGS]
            for path, shm in (("shared memory", 1), ("socket", 0)) for load in LOADS}
    take_samples([case for cases in rows.values() for case in cases], rounds)
    print("The last three columns are ratios to the run without an admin socket.\n")
    print(f"| Measure | Path | {' | '.join(setting.name for setting in SETTINGS)} |")
    print("|---" * (2 + len(SETTINGS)) + "|")
    for (load, path), (plain, *others) in rows.items():
        cells = [plain.summary(load.scale), *(other.cell(plain) for other in others)]
        print(f"| {load.title} | {path} | {' | '.join(cells)} |")
