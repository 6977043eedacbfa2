"""Records and calls that the tests of writes share."""

import json
import re
import uuid
from pathlib import Path
from typing import Any

from harness import Firewall, Odoo

OPEN_POLICY = """
[roles.default]
read = ["*"]
write = ["*"]
delete = ["*"]
call = ["*.action_*", "*.button_*", "*.message_post"]
"""


def fresh(prefix: str = "writes") -> str:
    """Letters only: Odoo's errors lose whatever looks like a phone number."""
    return f"{prefix}-{uuid.uuid4().hex[:12].translate(str.maketrans('0123456789', 'ghijklmnop'))}"


def keyed(key: str | None = None) -> dict[str, str]:
    return {"Idempotency-Key": key or fresh("key")}


def one(result: Any) -> int:
    """The id that `create` or `copy` gave, on any protocol and version."""
    (record,) = result if isinstance(result, list) else [result]
    return record


def new_partner(odoo: Odoo, **values: Any) -> int:
    return odoo.call("res.partner", "create", {"name": fresh(), "is_company": True, **values})


def partners_named(odoo: Odoo, name: str) -> list[int]:
    return odoo.call("res.partner", "search", [["name", "=", name]])


def field(odoo: Odoo, model: str, record: int, name: str) -> Any:
    return odoo.call(model, "read", [record], [name])[0][name]


def bill_values(vendor: Any, reference: Any, **values: Any) -> dict[str, Any]:
    line = {"name": "Work", "quantity": 1.0, "price_unit": 100.0}
    bill = {"move_type": "in_invoice", "partner_id": vendor, "ref": reference, "invoice_date": "2026-12-01"}
    return {**bill, "invoice_line_ids": [[0, 0, line]], **values}


def new_bill(odoo: Odoo, vendor: int, reference: Any, **values: Any) -> int:
    return odoo.call("account.move", "create", bill_values(vendor, reference, **values))


def order_values(odoo: Odoo, customer: Any, lines: int = 1) -> dict[str, Any]:
    product = odoo.ref("product.product_product_6")
    line = {"product_id": product, "product_uom_qty": 1.0}
    return {"partner_id": customer, "order_line": [[0, 0, {**line, "name": f"Line {at}"}] for at in range(lines)]}


def step(model: str, method: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
    return {"model": model, "method": method, "args": args, "kwargs": kwargs}


def ref(number: int) -> dict[str, int]:
    return {"$ref": number}


def writes_of(firewall: Firewall) -> list[dict[str, Any]]:
    """The audit's entries of writes, without repeats."""
    return [entry for entry in firewall.audit() if entry["kind"] == "write" and entry["outcome"] != "replayed"]


def entry_named_in(message: str) -> int:
    return int(re.findall(r"audit entry (\d+)", message)[0])


def approvals_of(firewall: Firewall) -> dict[str, dict[str, Any]]:
    lines = firewall.run("approvals", "list", "--all", "--json").stdout.splitlines()
    return {approval["id"]: approval for approval in map(json.loads, lines)}


def files_holding(firewall: Firewall, text: str) -> list[str]:
    """Looks in the bytes of the store, its journal and the log."""
    files = [path for path in Path(firewall.directory).rglob("*") if path.is_file()]
    assert any(path.suffix == ".db" for path in files)
    return [path.name for path in files if text.encode() in path.read_bytes()]
