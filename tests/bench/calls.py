"""Calls beside the bare operations that carry them, on the socket and on shared memory."""

from functools import partial

from compare import Case, Comparison, Rival, compare
from contenders import ON_SOCKET, UCX_SHM, rperf_result, ucx_rate
from process import Route

# Both sides of each comparison have this many in flight.
SMALL_DEPTH = 50
LARGE_DEPTH = 8


def on_path(path: str, name: str, field: str, options: str) -> Case:
    """A connection falls back to its socket in silence, so each run's path is checked."""
    def measure() -> float:
        result = rperf_result(options, ON_SOCKET if path == "socket" else Route())
        if result["path"] != path:
            raise RuntimeError(f"rperf {options} ran on {result['path']}, and not on {path}")
        return float(result[field])

    return Case(name, measure)


def latency(path: str) -> list[Comparison]:
    def case(name: str, options: str) -> Case:
        return on_path(path, name, "p50_us", f"-m latency -b 64 {options}")

    echo = case("bare echo", "-o echo")
    return [Comparison(f"{path}: round trip of a 64 B call", "µs", 1, case("call", "-o call"),
                       [Rival([echo], 1.1 if path == "socket" else 1.3)], lower_is_better=True),
            Comparison(f"{path}: the same with `msk_call()`", "µs", 1,
                       case("blocking call", "-o call --thread"), [Rival([echo], None)],
                       lower_is_better=True)]


def ucx_messages(path: str) -> float:
    """A call is two messages, and is held to UCX's rate of single ones all the same."""
    count, settings = (80000, "") if path == "socket" else (2500000, UCX_SHM)
    return ucx_rate("ucp_am_bw", 64, count, settings)


def rate(path: str) -> list[Comparison]:
    def case(name: str, op: str) -> Case:
        return on_path(path, name, "per_second", f"-m stream -b 64 -d {SMALL_DEPTH} -o {op}")

    return [Comparison(f"{path}: 64 B calls, {SMALL_DEPTH} in flight", "M/s", 1e6,
                       case("calls", "call"),
                       [Rival([case("bare echoes", "echo")], 0.7),
                        Rival([Case("UCX `ucp_am_bw`", partial(ucx_messages, path))], 1),
                        Rival([case("bare sends, one way", "send")], None)])]


def bandwidth(path: str) -> list[Comparison]:
    def case(name: str, options: str) -> Case:
        return on_path(path, name, "bytes_per_second",
                       f"-m stream -b 1M -d {LARGE_DEPTH} {options}")

    read = case("bare reads", "-o read")
    return [Comparison(f"{path}: 1 MiB requests, {memory} memory", "GB/s", 1e9,
                       case("calls", f"-o call-request {option}"), [Rival([read], target)])
            for memory, option, target in (("registered", "--register", 0.9),
                                           ("ordinary", "", 0.6))]


def report(rounds: int, only: str) -> None:
    """`only` is a path, a measure, or both with a hyphen between them; or empty for all."""
    measures = {"latency": latency, "rate": rate, "bandwidth": bandwidth}
    chosen = [comparison for path in ("socket", "shm") for name, make in measures.items()
              if only in ("", path, name, f"{path}-{name}") for comparison in make(path)]
    if not chosen:
        raise SystemExit(f"bench: calls has no comparison '{only}'; try ./run bench --help")
    compare(chosen, rounds)
