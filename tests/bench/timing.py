"""Wall-clock times of calls that take turns, so that a change in the machine's load hits all alike."""

import random
import time
from collections.abc import Callable, Mapping

from harness import Client
from harness.client import Request, decode
from harness.network import request

WARM_UP_ROUNDS = 2


def time_to_last_byte(client: Client, call: Request) -> float:
    """In milliseconds. Reading the answer is left out, but it must be a success."""
    started = time.perf_counter()
    response = request(call.url, call.body, call.headers)
    elapsed = time.perf_counter() - started
    assert decode(client.protocol, response).error is None, response.text
    return elapsed * 1000


def take_turns(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    order = random.Random(0)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name in order.sample(list(contenders), len(contenders)):
            times[name].append(contenders[name]())
    return {name: measured[WARM_UP_ROUNDS:] for name, measured in times.items()}


def p99(times: list[float]) -> float:
    return sorted(times)[len(times) * 99 // 100]
