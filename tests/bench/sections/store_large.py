"""Searches, commands and console pages on ten million audit entries, on SQLite and PostgreSQL"""

import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing

from bench.bench import POLICY, Bench
from bench.growth import dearest, milliseconds
from bench.report import Row
from bench.sections.store import SEARCH_GOAL_MS, example
from bench.viewer import CONSOLE, Viewer
from harness.cluster import own_postgres

ORDER = 90
REAL_ENTRIES, COPIES = 10_000, 1000
STRIDE = 100_000
"""Between the ids of two copies. The gap leaves a server room to append."""
PAGES = {
    "/": "Audit chain",
    "/audit": "Older",
    "/audit?login=agent-3": "Older",
    "/audit?model=res.partner&record=1": "through the firewall",
    "/audit?login=sync&model=res.partner&outcome=refused": "No entry matches",
    "/audit/1": "On record",
    "/approvals": "Nothing is waiting",
}
COMMANDS = {"list": "committed", "list --login sync --model sale.order": "No entries", "show 1": "Entry 1:"}


def measure(bench: Bench) -> Iterator[Row]:
    yield from on_engine(bench, "SQLite", str(bench.scratch() / "large.db"))
    with own_postgres() as postgres:
        yield from on_engine(bench, "PostgreSQL", postgres.url)


def on_engine(bench: Bench, engine: str, store: str) -> Iterator[Row]:
    example("fill", store, REAL_ENTRIES)
    multiply(store, bench.count(COPIES))
    what = f"{engine}, {REAL_ENTRIES * bench.count(COPIES):,} entries, the slowest"
    yield dearest(f"{what} search", example("search", store), SEARCH_GOAL_MS)
    with bench.firewall(POLICY + CONSOLE, store=store) as firewall:
        viewer = Viewer(firewall)

        def audit(words: str, showing: str) -> None:
            assert showing in firewall.run("audit", *words.split()).stdout

        yield dearest(f"{what} `audit` command", timed(audit, COMMANDS), SEARCH_GOAL_MS)
        yield dearest(f"{what} console page", timed(viewer.page, PAGES), SEARCH_GOAL_MS)


def timed(job: Callable[[str, str], object], cases: dict[str, str]) -> dict[str, float]:
    def best(case: str) -> float:
        return min(milliseconds(time.perf_counter, lambda _: job(case, cases[case]), 0) for _ in range(3))

    return {case: best(case) for case in cases}


def multiply(store: str, copies: int) -> None:
    """Only the first and the last copy have bodies, which no search reads. The chain does not survive this."""
    if store.startswith("postgres"):
        listing, tidying = "SELECT indexdef FROM pg_indexes WHERE indexname", ["VACUUM ANALYZE"]
    else:
        listing, tidying = "SELECT sql FROM sqlite_master WHERE name", []
    indexes = [each for table in ("audit", "mentions") for each in run(store, f"{listing} LIKE '{table}_by_%'")]
    run(store, *(f"DROP INDEX {index.split()[2]}" for index in indexes))
    statements = []
    for copy in range(1, copies):
        shift, body = copy * STRIDE, "body" if copy == copies - 1 else "'{}'"
        statements += [
            f"INSERT INTO audit SELECT seq + {shift}, at + {shift}, login, outcome, closed_by, {body}, '' "
            f"FROM audit WHERE seq < {STRIDE} AND outcome <> ''",
            f"INSERT INTO mentions SELECT link + {shift}, model, record, entry + {shift}, login, outcome "
            f"FROM mentions WHERE link < {STRIDE}",
        ]
    run(store, *statements, *indexes, *tidying)


def run(store: str, *statements: str) -> list[str]:
    """Gives the first column of what they select."""
    if store.startswith("postgres"):
        script = ";\n".join(["SET synchronous_commit = off", "SET enable_seqscan = off", *statements])
        return subprocess.check_output(
            ["psql", "-qAtX", "-vON_ERROR_STOP=1", store], input=script, text=True
        ).splitlines()
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        return [row[0] for statement in statements for row in connection.execute(statement)]
