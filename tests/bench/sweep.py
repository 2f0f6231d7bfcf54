"""Latency and bandwidth against size, drawn by gnuplot."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compare import Case, take_samples
from contenders import MIB, UCX_LARGE, UCX_REAL_MEMORY, floor, rperf, ucx_latency, ucx_rate

SIZES = [64 << shift for shift in range(0, 15, 2)]
MILLISECONDS = 150
UCX_SETTINGS = [UCX_REAL_MEMORY, f"{UCX_REAL_MEMORY} {UCX_LARGE}"]
SERIES = ["Vahana", "bare socket", "UCX"]

PLOT = """
set terminal svg size 900,360 background '#ffffff' font 'sans,13'
set multiplot layout 1,2
set logscale xy
set grid
set key top left
set xlabel 'message size'
set xtics ('64 B' 64, '1 KiB' 1024, '16 KiB' 16384, '1 MiB' 1048576)
set style data linespoints
set ylabel 'one-way latency, median (µs)'
plot for [i=2:4] $figures using 1:i title word(names, i - 1) lw 2
set ylabel 'bandwidth (MB/s)'
plot for [i=5:7] $figures using 1:(column(i) * $1 / 1e6) title word(names, i - 4) lw 2
unset multiplot
"""


def cases_at(size: int) -> list[Case]:
    """Three latencies, then three rates. UCX has two settings for each, and the better counts."""
    count = max(300, min(10000, 256 * MIB // size))
    options = f"-b {size} -t {MILLISECONDS}"
    measures: list[Callable[[], float]] = [
        partial(rperf, "p50_us", f"-m latency {options}"),
        partial(floor, "p50_us", "latency", size, "reno", MILLISECONDS),
        lambda: min(ucx_latency("tag_lat", size, count, s) for s in UCX_SETTINGS),
        partial(rperf, "per_second", f"-m stream {options}"),
        partial(floor, "per_second", "stream", size, "reno", MILLISECONDS),
        lambda: max(ucx_rate("tag_bw", size, count, s) for s in UCX_SETTINGS),
    ]
    return [Case(name, measure) for name, measure in zip(SERIES * 2, measures)]


def draw(rounds: int, path: Path) -> None:
    table = {size: cases_at(size) for size in SIZES}
    take_samples([case for cases in table.values() for case in cases], rounds)
    rows = "".join(f"{size} {' '.join(str(case.median) for case in cases)}\n"
                   for size, cases in table.items())
    names = " ".join(f'"{name}"' for name in SERIES)
    script = f"$figures << END\n{rows}END\nnames = '{names}'\n{PLOT}"
    path.write_text(subprocess.check_output(["gnuplot"], input=script, text=True))
    print(f"The plot is in {path}")
