"""The part named pace: the library's own cost, on a model card that does next to nothing."""

from functools import partial

from compare import Case, Comparison, Rival, compare
from process import BOTH_CPUS, run

# A run takes a fraction of a second, and the cost of sharing a cache line changes from one second
# to the next. So each round that is asked for stands for several.
RUNS_PER_ROUND = 3


def nanoseconds(contender: str, work: str) -> float:
    return float(run(["pace", contender, *work.split()], BOTH_CPUS))


def echo(title: str, work: str, target: float, *others: Rival) -> Comparison:
    raw = Case("raw verbs", partial(nanoseconds, "raw", work))
    return Comparison(title, "ns", 1, Case("Vahana", partial(nanoseconds, "vahana", work)),
                      [Rival([raw], target), *others], lower_is_better=True)


def report(rounds: int) -> None:
    chained = Case("raw verbs, in chains", partial(nanoseconds, "chained", "relay 1 own"))
    compare([
        echo("An echo from callbacks", "relay 1 own", 1.5, Rival([chained], None)),
        echo("From a thread, with another polling", "post 1 own", 1.5),
        echo("The same from 16 threads", "post 16 own", 1.5),
        echo("From a thread, with `use_srq`", "post 1 shared", 1.5),
        echo("The same from 16 threads", "post 16 shared", 1.5),
        echo("With `msk_wait_send()`", "wait 1 own", 5),
    ], RUNS_PER_ROUND * rounds)
