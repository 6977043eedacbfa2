"""Sends one call over and over with wrk."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Client


@dataclass(frozen=True)
class Outcome:
    answered: int
    failed: int


class Load:
    def __init__(self, client: Client, search: dict[str, Any]) -> None:
        self.call = client.encode("res.partner", "search_read", **search)
        self.sample = client.send(self.call)
        assert len(self.sample.value) == search["limit"]

    def run(self, connections: int, seconds: int) -> Outcome:
        body = self.call.body if isinstance(self.call.body, str) else json.dumps(self.call.body)
        headers = [
            part for header in ({"Content-Type": "application/json"} | self.call.headers).items() for part in header
        ]
        options = [
            "-t1",
            f"-c{connections}",
            f"-d{seconds}",
            "--timeout",
            "60",
            "-s",
            Path(__file__).with_suffix(".lua"),
        ]
        printed = subprocess.check_output(
            ["wrk", *map(str, options), self.call.url, "--", body, str(len(self.sample.body)), *headers], text=True
        )
        return Outcome(*map(int, printed.splitlines()[-1].split()))
