"""The CPU time of a job on a large input, beside the same job on a tenth of it."""

import resource
import sys
from collections.abc import Callable, Mapping

from bench.bench import Bench
from bench.process import cpu_seconds
from bench.report import Row

ROUNDS = 2
LINEAR = 15
"""Ten times the input may cost this many times as much: larger inputs miss more caches."""

Meter = Callable[[], float]
"""Gives the CPU seconds used so far."""
Job = Callable[[int], object]
"""Does the work at a given size, and checks the answer."""


def processes(*pids: int) -> Meter:
    return lambda: sum(map(cpu_seconds, pids))


def ended_commands() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def milliseconds(meter: Meter, job: Job, size: int) -> float:
    before = meter()
    job(size)
    return (meter() - before) * 1000


def growth(bench: Bench, meter: Meter, job: Job, size: int) -> tuple[float, float]:
    """In milliseconds: the best of a few rounds, after one small run that fills the caches."""
    job(size // 10)
    rounds = [[milliseconds(meter, job, each) for each in (size, size // 10)] for _ in range(bench.count(ROUNDS))]
    large, small = map(min, zip(*rounds, strict=True))
    return large, small


def steepest(what: str, figures: Mapping[str, tuple[float, float]], target: float = LINEAR) -> Row:
    """Of things that behave alike, only the one that grows fastest gets a row. The log has them all."""
    for name, (large, small) in figures.items():
        print(f"      {name}: {large:.2f} ms, {large / small:.1f}x", file=sys.stderr)
    name, (large, small) = max(figures.items(), key=lambda named: named[1][0] / named[1][1])
    return Row(f"{what} ({name})" if len(figures) > 1 else what, "ms", large, "a tenth of that", small, target)


def dearest(what: str, costs: Mapping[str, float], goal: float) -> Row:
    """The same for things with no size to vary."""
    for name, cost in costs.items():
        print(f"      {name}: {cost:.2f} ms", file=sys.stderr)
    name = max(costs, key=costs.__getitem__)
    return Row(f"{what} ({name})", "ms", costs[name], "the goal", goal, 1)
