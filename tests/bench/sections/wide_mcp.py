"""Each MCP tool and transport on a large input, beside a tenth of it"""

import json
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bench.bench import Bench
from bench.growth import dearest, growth, milliseconds, processes, steepest
from bench.mcp_client import Session, over_http, over_sse, over_stdio
from bench.report import Row
from bench.samples import CHARACTERS, INDUSTRY, POLICY, RECORDS, Samples, any_of, text
from harness import Firewall, binary, free_port, request, wait_until

ORDER = 81
ORDER_LINES = 100
LOOKUP_GOAL_MS = 10


def call(session: Session, tool: str, **arguments: Any) -> Any:
    return json.loads(session.call(tool, arguments))["result"]["structuredContent"]


def operation(method: str, *args: Any) -> dict[str, str]:
    return {"model": INDUSTRY, "method": method, "args_json": json.dumps(args)}


def resource(session: Session, uri: str) -> Any:
    return json.loads(json.loads(session.ask("resources/read", {"uri": uri}))["result"]["contents"][0]["text"])


class Tools(Samples):
    """Each makes one call of a given size, and checks the answer."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.contacts, self.tax_id = bench.contacts, f"US{uuid.uuid4().hex[:10].upper()}"
        self.vendor = self.odoo.call("res.partner", "create", {"name": self.tax_id, "vat": self.tax_id})
        self.orders = {lines: self.order(lines) for lines in (ORDER_LINES, ORDER_LINES // 10)}

    def order(self, lines: int) -> str:
        [product] = self.odoo.call("product.product", "search", [["purchase_ok", "=", True]], limit=1)
        line = [0, 0, {"product_id": product, "product_qty": 10, "price_unit": 100}]
        order = self.odoo.call("purchase.order", "create", {"partner_id": self.vendor, "order_line": [line] * lines})
        self.odoo.call("purchase.order", "button_confirm", [order])
        return str(self.odoo.call("purchase.order", "read", [order], ["name"])[0]["name"])

    def many_rows(self, session: Session, count: int) -> None:
        answer = call(session, "execute_method", **operation("read", self.ids[:count], ["name", "write_uid"]))
        assert answer["result"][0]["id"] == self.ids[0] and "cut" in answer or len(answer["result"]) == count

    def long_text(self, session: Session, size: int) -> None:
        assert "cut" in call(session, "execute_method", **operation("read", self.texts[size][:1], ["name"]))

    def write_text(self, session: Session, size: int) -> None:
        written = operation("write", self.texts[size][:1], {"name": text(size)})
        assert call(session, "execute_method", **written)["result"] is True

    def wide_rows(self, session: Session, count: int) -> None:
        answer = call(session, "search_read", model="res.partner", domain=[["id", "in", self.contacts]], limit=count)
        assert len(answer["records"][0]) > 30 and ("cut" in answer or len(answer["records"]) == count)

    def conditions(self, session: Session, count: int) -> None:
        self._search(session, any_of(count, self.ids))

    def python_spelling(self, session: Session, count: int) -> None:
        self._search(session, repr([term if term == "|" else tuple(term) for term in any_of(count, self.ids)]))

    def _search(self, session: Session, domain: Any) -> None:
        answer = call(session, "search_read", model=INDUSTRY, domain=domain, fields=["name"], limit=1, order="id")
        assert answer["records"] == [{"id": self.ids[0], "name": "Métier 0"}], answer

    def batch(self, session: Session, count: int) -> None:
        steps = [operation("write", [record], {"active": True}) for record in self.ids[:count]]
        assert call(session, "batch_execute", operations=steps, atomic=True)["successful_operations"] == count

    def get_purchase_order(self, session: Session, lines: int) -> None:
        assert len(call(session, "get_purchase_order", number=self.orders[lines])["lines"]) == lines

    def list_purchase_orders(self, session: Session, lines: int) -> None:
        listed = call(session, "list_purchase_orders", vendor_id=self.vendor, limit=1, offset=int(lines == ORDER_LINES))
        assert self.orders[lines] in listed["orders"][0].values()

    def post_vendor_invoice(self, session: Session, lines: int) -> None:
        """A tenth of what was ordered, so that the order lasts for all rounds."""
        invoice = {"vendor_tax_id": self.tax_id, "reference": uuid.uuid4().hex, "document_date": "2026-03-02"}
        amounts = {"gross_amount": str(115 * lines), "tax_amount": str(15 * lines), "currency": "USD"}
        answer = call(
            session, "post_vendor_invoice", **invoice, **amounts, purchase_order=self.orders[lines], confirm=True
        )
        assert answer["posted"], answer


TRANSPORTS = ("stdio", "http", "sse")
CASES: list[tuple[str, int, tuple[str, ...], list[Callable[[Tools, Session, int], None]]]] = [
    ("execute_method, {:,} rows", RECORDS, TRANSPORTS, [Tools.many_rows]),
    ("execute_method, {:,} characters", CHARACTERS, TRANSPORTS, [Tools.long_text, Tools.write_text]),
    ("search_read, {} whole contacts", 200, TRANSPORTS, [Tools.wide_rows]),
    ("search_read, {:,} conditions", 2000, ("stdio",), [Tools.conditions, Tools.python_spelling]),
    ("batch_execute, {:,} steps", 1000, ("stdio",), [Tools.batch]),
    (
        "an order of {} lines",
        ORDER_LINES,
        ("stdio",),
        [Tools.list_purchase_orders, Tools.get_purchase_order, Tools.post_vendor_invoice],
    ),
]
# The size of these answers is Odoo's, or capped.
LOOKUPS: dict[str, Callable[[Session], Any]] = {
    "list_models": lambda session: call(session, "list_models")["models"],
    "get_fields": lambda session: call(session, "get_fields", model="account.move")["fields"],
    "search_vendors": lambda session: call(session, "search_vendors", query="US")["vendors"],
    "models": lambda session: resource(session, "odoo://models")["models"],
    "schema": lambda session: resource(session, "odoo://model/res.partner/schema")["fields"],
    "search": lambda session: resource(session, "odoo://search/res.partner?name=Customer")["records"],
    "prompts": lambda session: json.loads(session.ask("prompts/list", {}))["result"]["prompts"],
}


def measure(bench: Bench) -> Iterator[Row]:
    tools = Tools(bench)
    with bench.firewall() as firewall:
        firewall.run("install")
    with bench.firewall(POLICY) as firewall, ExitStack() as stack:
        sessions = {name: stack.enter_context(frontend(firewall, name)) for name in TRANSPORTS}
        meter = processes(firewall.pid, *(session.pid for session in sessions.values()))
        for what, size, ways, kinds in CASES:
            figures = {
                f"{kind.__name__}, {way}": growth(bench, meter, partial(kind, tools, sessions[way]), size)
                for kind in kinds
                for way in ways
            }
            yield steepest(f"MCP {what.format(size)}", figures)

        def look_up(name: str, _: int) -> None:
            assert LOOKUPS[name](sessions["stdio"])

        costs = {name: min(milliseconds(meter, partial(look_up, name), 0) for _ in range(3)) for name in LOOKUPS}
        yield dearest("MCP, the dearest look-up", costs, LOOKUP_GOAL_MS)
        firewall.run("uninstall")


@contextmanager
def frontend(firewall: Firewall, transport: str) -> Iterator[Session]:
    address, key, pipe = f"127.0.0.1:{free_port()}", firewall.odoo.users["admin"].api_key, subprocess.PIPE
    env = {"ODOO_URL": firewall.url, "ODOO_API_KEY": key, "ODOO_MCP_TOOLSETS": "universal,read,payables"}
    command = [str(binary("odoo-firewall-mcp")), "--transport", transport, "--listen", address]
    with subprocess.Popen(command, env=env, cwd=firewall.directory, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            if transport == "stdio":
                yield over_stdio(process)
            else:
                wait_until(lambda: request(f"http://{address}/healthz").status == 200, "the frontend listens")
                connect = over_http if transport == "http" else over_sse
                yield connect(process.pid, address, {"Authorization": f"Bearer {key}"})
        finally:
            process.kill()
