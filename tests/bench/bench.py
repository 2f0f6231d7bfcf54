"""One part of ./run bench, which sets the scene. It prints Markdown, and asserts nothing."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import calls
import costs
import counts
import pace
import record
import shm
import sweep
from compare import Case, Comparison, Rival, compare
from contenders import (MIB, UCX_LARGE, UCX_REAL_MEMORY, copy_rate, crowd, floor,
                        libfabric_latency, ours, perftest, rperf, ucx_latency, ucx_rate)


def latency(title: str, case: Case, rivals: list[Rival]) -> Comparison:
    return Comparison(title, "µs", 1, case, rivals, lower_is_better=True)


def bare_socket(field: str, mode: str, size: int) -> list[Case]:
    return [Case(f"bare socket, {congestion}", partial(floor, field, mode, size, congestion))
            for congestion in ("default", "reno")]


def ucx_bandwidth(test: str, count: int) -> list[Rival]:
    def measure(settings: str) -> float:
        return ucx_rate(test, MIB, count, settings) * MIB

    tunings = (("", ""), (", 1 MiB segments, eager", UCX_LARGE))
    return [Rival([Case(f"UCX `{test}`{tuned}, {source}", partial(measure, f"{tuning} {memory}"))
                   for tuned, tuning in tunings], 1)
            for source, memory in (("real memory", UCX_REAL_MEMORY), ("zero page", ""))]


def tcp() -> list[Comparison]:
    tag_bw = Case("UCX `tag_bw`", partial(ucx_rate, "tag_bw", 64, 80000))
    return [
        latency("64 B one-way latency", ours("p50_us", "-m latency -b 64"), [
            Rival(bare_socket("p50_us", "latency", 64), 1.15),
            Rival([Case(f"UCX `{test}`", partial(ucx_latency, test, 64, 30000))
                   for test in ("tag_lat", "ucp_am_lat")], 1),
            Rival([Case(f"libfabric, {kind} (mean)", partial(libfabric_latency, "tcp", kind))
                   for kind in ("msg", "rdm")], 1)]),
        latency("The same beside 1000 idle connections",
                ours("p50_us", "-m latency -b 64 --idle 1000"),
                [Rival([Case("alone", partial(rperf, "p50_us", "-m latency -b 64"))], 1.2)]),
        Comparison("64 B sends from callbacks", "M/s", 1e6, ours("per_second", "-m stream -b 64"),
                   [Rival([tag_bw], 15)]),
        Comparison("64 B sends from a thread", "M/s", 1e6,
                   ours("per_second", "-m stream -b 64 --thread"), [Rival([tag_bw], 3)]),
        *(Comparison(f"1 MiB {op}s", "GB/s", 1e9,
                     ours("bytes_per_second", f"-m stream -b 1M -o {op}"),
                     [Rival(bare_socket("bytes_per_second", "stream", MIB), 0.9),
                      *ucx_bandwidth(test, count)])
          for op, test, count in (("send", "tag_bw", 1200), ("write", "ucp_put_bw", 1200),
                                  ("read", "ucp_get", 300))),
        Comparison("Round trips of four pairs on two CPUs", "k/s", 1e3,
                   Case("Vahana", partial(crowd, "-m latency -b 64")),
                   [Rival([Case("spinning off", partial(crowd, "-m latency -b 64 --spin 0"))],
                          0.9)]),
    ]


def rcat(path: Path) -> list[Comparison]:
    with path.open("wb") as file:
        for _ in range(4096):
            file.write(b"x" * MIB)
    return [Comparison(f"rcat, 4 GiB from a {'pipe' if piped else 'file'}", "GB/s", 1e9,
                       Case("rcat", partial(copy_rate, "rcat", path, piped)),
                       [Rival([Case("OpenBSD nc", partial(copy_rate, "nc", path, piped))], 1)])
            for piped in (False, True)]


def verbs() -> list[Comparison]:
    def rate(size: int, count: int) -> float:
        return perftest("ib_send_bw", 4, size, count) * 1e6

    def bandwidth(count: int) -> float:
        return perftest("ib_send_bw", 3, MIB, count) * MIB

    send_bw = Case("`ib_send_bw -R`", partial(rate, 64, 20000))
    return [
        latency("64 B one-way latency", ours("p50_us", "-m latency -b 64"),
                [Rival([Case("`ib_send_lat -R`", partial(perftest, "ib_send_lat", 4, 64, 5000))],
                       1.15)]),
        Comparison("64 B sends", "k/s", 1e3, ours("per_second", "-m stream -b 64"),
                   [Rival([send_bw], 1.5)]),
        Comparison("The same at perftest's depths, 128 and 512", "k/s", 1e3,
                   ours("per_second", "-m stream -b 64 -d 128 -r 512"), [Rival([send_bw], 1.5)]),
        Comparison("1 MiB sends", "MB/s", 1e6, ours("bytes_per_second", "-m stream -b 1M"),
                   [Rival([Case("`ib_send_bw -R`", partial(bandwidth, 80))], 0.95)]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["shm", "tcp", "calls", "costs", "rcat", "sweep", "pace",
                                         "record", "verbs", "counts"])
    parser.add_argument("rounds", type=int)
    parser.add_argument("plot", type=Path)
    parser.add_argument("--only", default="", help="the comparisons to run, in the part calls")
    args = parser.parse_args()

    if args.part == "shm":
        shm.report(args.rounds)
    elif args.part == "tcp":
        compare(tcp(), args.rounds)
        print()
        counts.report_tcp()
    elif args.part == "calls":
        calls.report(args.rounds, args.only)
    elif args.part == "costs":
        costs.report(args.rounds)
    elif args.part == "rcat":
        with tempfile.TemporaryDirectory() as directory:
            compare(rcat(Path(directory, "input")), args.rounds)
    elif args.part == "sweep":
        sweep.draw(args.rounds, args.plot)
    elif args.part == "pace":
        pace.report(args.rounds)
    elif args.part == "record":
        record.report(args.rounds)
    elif args.part == "verbs":
        compare(verbs(), args.rounds)
    else:
        counts.report_verbs()


if __name__ == "__main__":
    main()
