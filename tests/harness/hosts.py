"""Relays that stand for what lies round a real Odoo: a rate limit, another version, other names in its answers."""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from harness.network import request
from harness.relay import Fault, Relay, Seen

TOO_MANY_REQUESTS = (429, "text/html", b"<html><body><h1>429 Too Many Requests</h1></body></html>")


class RateLimited(Relay):
    """Answers as Odoo Online does above `per_second` calls in any one second."""

    def __init__(self, upstream: str, per_second: int) -> None:
        super().__init__(upstream)
        self.per_second = per_second
        self.accepted: list[Seen] = []
        self.refused = 0
        self._recent: deque[float] = deque()

    def fault_for(self, seen: Seen) -> Fault:
        with self._lock:
            now = time.monotonic()
            while self._recent and self._recent[0] <= now - 1:
                self._recent.popleft()
            if len(self._recent) >= self.per_second:
                self.refused += 1
                return Fault(forward=False, answer=TOO_MANY_REQUESTS)
            self._recent.append(now)
            self.accepted.append(seen)
        return super().fault_for(seen)


class Rewriting(Relay):
    """Passes the result of each call through `rewrite`, which a test may replace at any time."""

    def __init__(self, upstream: str) -> None:
        super().__init__(upstream)
        self.rewrite: Callable[[Seen, Any], Any] = lambda _, result: result

    def fault_for(self, seen: Seen) -> Fault:
        fault = super().fault_for(seen)
        if not fault.forward:
            return fault
        response = request(
            self.upstream + seen.path, seen.body or None, {name.title(): value for name, value in seen.headers.items()}
        )
        body = response.body
        if response.status == 200:
            answer = response.json()
            if seen.path.startswith("/json/2/") or "jsonrpc" not in answer:
                answer = self.rewrite(seen, answer)
            elif "result" in answer:
                answer["result"] = self.rewrite(seen, answer["result"])
            body = json.dumps(answer).encode()
        return Fault(forward=False, answer=(response.status, "application/json", body))

    def claim_version(self, major: int | str, minor: int) -> None:
        def rewrite(_: Seen, result: Any) -> Any:
            if isinstance(result, dict) and "server_version_info" in result:
                return result | {"server_version": f"{major}.{minor}", "server_version_info": [major, minor, 0]}
            return result

        self.rewrite = rewrite
