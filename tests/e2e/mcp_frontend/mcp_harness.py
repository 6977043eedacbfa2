"""The built `odoo-firewall-mcp`, driven by the official Python client from plain test functions."""

import base64
import json
import subprocess
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import httpx2
import jsonschema
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from harness import Firewall, Odoo, binary, free_port, request, wait_until

BINARY = "odoo-firewall-mcp"
ALL_TOOLSETS = ["--toolsets", "universal,read,payables"]
POLICY = """
[roles.default]
packs = ["hr-private"]
hide = ["res.partner.email", "res.partner.phone"]
read = ["*"]
write = ["res.partner", "res.partner.category", "crm.lead", "sale.order*", "account.move*", "purchase.order*"]
delete = ["res.partner", "sale.order.line", "account.move"]
call = ["*.action_confirm", "*.action_cancel", "*.action_post", "*.action_archive", "*.message_post"]
approve = ["res.partner.unlink"]
"""


def unique(prefix: str) -> str:
    return f"{prefix}{uuid.uuid4().hex[:10].upper()}"


def settings(firewall: Firewall) -> dict[str, str]:
    key = firewall.odoo.users["agent"].api_key
    return {"ODOO_URL": firewall.url, "ODOO_DB": firewall.odoo.database, "ODOO_USERNAME": "agent", "ODOO_API_KEY": key}


def authorization(odoo: Odoo, login: str = "agent") -> dict[str, str]:
    key = odoo.users[login].api_key
    basic = base64.b64encode(f"{login}:{key}".encode()).decode()
    return {"Authorization": f"Bearer {key}" if odoo.version >= 19 else f"Basic {basic}"}


class Agent:
    """`agent.list_tools()` and the like are the client's own methods, run to their end."""

    def __init__(self, portal: Any, client: Client) -> None:
        self.portal, self.client = portal, client
        self.schemas = {tool.name: tool.output_schema for tool in self.list_tools().tools}

    def __getattr__(self, name: str) -> Any:
        return lambda *args: self.portal.call(getattr(self.client, name), *args)

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """The structured result, after checking what must hold for every result."""
        result = self.call_tool(tool, arguments)
        output = result.structured_content
        jsonschema.validate(output, self.schemas[tool])
        assert json.loads(result.content[0].text) == output
        assert result.is_error == ("code" in output)
        return output

    def execute(self, model: str, method: str, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.call("execute_method", **operation(model, method, *args, **kwargs))

    def resource(self, uri: str) -> dict[str, Any]:
        return json.loads(self.read_resource(uri).contents[0].text)


def operation(model: str, method: str, /, *args: Any, **kwargs: Any) -> dict[str, str]:
    return {"model": model, "method": method, "args_json": json.dumps(args), "kwargs_json": json.dumps(kwargs)}


@contextmanager
def connect(transport: Any, **options: Any) -> Iterator[Agent]:
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(transport, **options)) as client:
        yield Agent(portal, client)


def stdio(env: dict[str, str], *flags: str, cwd: Path | None = None) -> StdioServerParameters:
    return StdioServerParameters(command=str(binary(BINARY)), args=[*ALL_TOOLSETS, *flags], env=env, cwd=cwd)


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    if url.endswith("/sse"):
        async with sse_client(url, headers=headers) as streams:
            yield streams
    else:
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120) as http,
            streamable_http_client(url, http_client=http) as streams,
        ):
            yield streams


@contextmanager
def listening(transport: str, env: dict[str, str], *flags: str) -> Iterator[str]:
    """Gives the endpoint's URL."""
    with running(transport, env, *flags) as (url, _):
        yield url


@contextmanager
def running(transport: str, env: dict[str, str], *flags: str) -> Iterator[tuple[str, int]]:
    """Gives the endpoint's URL and the process's id."""
    address = f"127.0.0.1:{free_port()}"
    command = [binary(BINARY), "--transport", transport, "--listen", address, *ALL_TOOLSETS, *flags]
    with subprocess.Popen(command, env=env) as process:
        try:
            wait_until(lambda: request(f"http://{address}/healthz").status == 200, "the frontend listens")
            yield f"http://{address}/{'mcp' if transport == 'http' else 'sse'}", process.pid
        finally:
            process.terminate()
    assert process.returncode == 0


class Vendor:
    """A new vendor in Odoo, made directly."""

    def __init__(self, odoo: Odoo) -> None:
        self.odoo, self.name, self.tax_id = odoo, unique("Mill "), unique("US")
        self.id = odoo.call("res.partner", "create", {"name": self.name, "vat": self.tax_id, "is_company": True})
        [company] = odoo.call("res.company", "read", [odoo.ref("base.main_company")], ["currency_id"])
        self.currency = company["currency_id"][1]

    def order(self, *lines: dict[str, Any], confirm: bool = True) -> str:
        """By default ten units at 100, with the usual purchase tax of 15%."""
        [product] = self.odoo.call("product.product", "search_read", [["purchase_ok", "=", True]], ["uom_id"], limit=1)
        taxes = self.odoo.call("account.tax", "search", [["type_tax_use", "=", "purchase"], ["amount", "=", 15]])
        unit, tax = ("product_uom_id", "tax_ids") if self.odoo.version >= 19 else ("product_uom", "taxes_id")
        usual = {"product_id": product["id"], "name": "Boards", "product_qty": 10, "price_unit": 100}
        usual |= {unit: product["uom_id"][0], tax: [[6, 0, taxes[:1]]], "date_planned": "2026-03-01"}
        values = {"partner_id": self.id, "order_line": [[0, 0, usual | line] for line in lines or [{}]]}
        order = self.odoo.call("purchase.order", "create", values)
        if confirm:
            self.odoo.call("purchase.order", "button_confirm", [order])
        return self.odoo.call("purchase.order", "read", [order], ["name"])[0]["name"]

    def invoice(self, **changes: Any) -> dict[str, Any]:
        usual = {"vendor_tax_id": self.tax_id, "reference": "INV_1", "document_date": "2026-03-02"}
        return usual | {"gross_amount": "115.00", "tax_amount": "15.00", "currency": self.currency, **changes}

    def bills(self) -> list[dict[str, Any]]:
        fields = ["name", "state", "amount_total", "amount_tax", "currency_id"]
        domain = [["commercial_partner_id", "=", self.id], ["move_type", "=", "in_invoice"]]
        return self.odoo.call("account.move", "search_read", domain, fields, order="id")

    def totals(self) -> list[tuple[str, float, float]]:
        return [(bill["state"], round(bill["amount_total"], 6), round(bill["amount_tax"], 6)) for bill in self.bills()]
