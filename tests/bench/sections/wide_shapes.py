"""Calls that are large in one odd direction, previewed so that Odoo's own cost stays out"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench.bench import Bench
from bench.growth import growth, processes, steepest
from bench.report import Row
from bench.samples import INDUSTRY, POLICY
from harness import Client

ORDER = 82
PARTS = 20_000
CONTACT, BILL = "res.partner", "account.move"
RULES = f"""
filters."{INDUSTRY}" = [["active", "=", true]]

[[unique]]
name = "vendor bill"
model = "{BILL}"
key = ["company_id", "partner_id.commercial_partner_id", "ref"]
live = [["move_type", "=", "in_invoice"]]
"""
Shape = Callable[[int], dict[str, Any]]


def call(model: str, method: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
    return {"model": model, "method": method, "args": args, "kwargs": kwargs}


def ids(count: int) -> list[int]:
    return list(range(1, count + 1))


def bills(count: int) -> list[dict[str, Any]]:
    return [{"move_type": "in_invoice", "partner_id": 1, "ref": f"B{number}"} for number in range(count)]


ALLOWED: dict[str, Shape] = {
    "fields": lambda n: call(CONTACT, "read", [1], ["name", "email"] * (n // 2)),
    "order terms": lambda n: call(CONTACT, "search", [], order=", ".join(["name desc"] * n)),
    "groupings": lambda n: call(CONTACT, "formatted_read_group", [], ["city"] * n, ["__count"]),
    "exported paths": lambda n: call(CONTACT, "export_data", [1], ["parent_id/country_id/name"] * n),
    "name searches": lambda n: call(CONTACT, "search", [["display_name", "ilike", f"x{i}"] for i in range(n // 10)]),
    "paths in a domain": lambda n: call(CONTACT, "search", [["parent_id.country_id.code", "=", "BE"]] * n),
    "negations": lambda n: call(CONTACT, "search", ["!"] * n + [["name", "=", "x"]]),
    "links": lambda n: call(CONTACT, "write", [1], {"category_id": [[4, each] for each in ids(n)]}),
    "new lines": lambda n: call(CONTACT, "write", [1], {"child_ids": [[0, 0, {"name": "x"}]] * n}),
    "records with a line": lambda n: call(CONTACT, "create", [{"name": "x", "child_ids": [[0, 0, {"name": "y"}]]}] * n),
    "filtered relations": lambda n: call(CONTACT, "create", [{"name": "x", "industry_id": 1}] * n),
    "loaded rows": lambda n: call(CONTACT, "load", ["name", "city"], [["x", "Namur"]] * n),
    "vendor bills": lambda n: call(BILL, "create", bills(n // 10)),
    "recipients": lambda n: call(CONTACT, "message_post", [1], body="x", partner_ids=ids(n)),
}
REFUSED: dict[str, Shape] = {
    "unknown fields": lambda n: call(CONTACT, "read", [1], [f"nme{i}" for i in range(n)]),
    "unknown values": lambda n: call(CONTACT, "write", [1], {f"nme{i}": 1 for i in range(n)}),
    "context keys": lambda n: call(CONTACT, "create", {}, context={f"default_{i}": 1 for i in range(n)}),
    "arguments": lambda n: call(CONTACT, "search", [], **{f"a{i}": 1 for i in range(n)}),
    "steps of a path": lambda n: call(CONTACT, "search", [["parent_id." * n + "email", "=", "x"]]),
    "letters of a model": lambda n: call("m" * n, "read", [1]),
    "letters of a method": lambda n: call(CONTACT, "m" * n, [1]),
}
CODES = dict.fromkeys(REFUSED, "bad_request") | {
    "context keys": "too_large",
    "steps of a path": "too_large",
    "letters of a model": "model_not_allowed",
    "letters of a method": "method_not_allowed",
}


def preview(client: Client, shape: Shape, code: str | None, size: int) -> None:
    reply = client.api("call", shape(size) | {"preview": True})
    assert reply.code == code if code else "preview" in reply.value, reply


def measure(bench: Bench) -> Iterator[Row]:
    with bench.firewall(POLICY + RULES) as firewall:
        client, meter = firewall.client(login="admin"), processes(firewall.pid)
        for verb, shapes in (("Preview", ALLOWED), ("Refuse", REFUSED)):
            jobs = {name: partial(preview, client, shape, CODES.get(name)) for name, shape in shapes.items()}
            figures = {name: growth(bench, meter, job, PARTS) for name, job in jobs.items()}
            yield steepest(f"{verb} {PARTS:,} parts, the steepest of {len(shapes)} kinds", figures)
