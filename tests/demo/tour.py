"""The same calls, straight to Odoo and through the firewall. Every line shown is a real answer."""

import json
import secrets
import textwrap
from typing import Any

from harness import Client, Firewall, Reply


def give_tour(firewall: Firewall) -> None:
    sides = {"direct": firewall.odoo.client("json2"), "firewall": firewall.client("json2")}
    contact = firewall.odoo.ref("base.res_partner_3")

    heading("1. A hidden email", f"res.partner.read([{contact}], ['name', 'email', 'email_normalized'])")
    for side, client in sides.items():
        show(side, client.call("res.partner", "read", [contact], fields=["name", "email", "email_normalized"]))
    print("   The policy names only `email`. The firewall worked out that `email_normalized` gives it away.")

    heading("2. A filter that would guess it", "res.partner.search_count([['email', '=like', 'g%']])")
    for side, client in sides.items():
        show(side, client.call("res.partner", "search_count", domain=[["email", "=like", "g%"]]))

    heading("3. A write, and its retry", "res.partner.create({'name': ...}), twice with one Idempotency-Key")
    for side, client in sides.items():
        line(side, create_twice(client))

    heading("4. What the audit holds", "odoo-firewall audit list")
    print(textwrap.indent(firewall.run("audit", "list").stdout.rstrip(), "   "))


def create_twice(client: Client) -> str:
    key = secrets.token_hex(4)
    values: dict[str, Any] = {"name": f"New customer {key}"}
    answers = [
        client.call("res.partner", "create", headers={"Idempotency-Key": key}, vals_list=values).value for _ in range(2)
    ]
    count = client.call("res.partner", "search_count", domain=[["name", "=", values["name"]]]).value
    return f"answers {answers[0]} and {answers[1]}; contacts made: {count}"


def heading(title: str, call: str) -> None:
    print(f"\n{title}\n   {call}")


def show(side: str, reply: Reply) -> None:
    line(side, json.dumps(reply.result) if reply.error is None else f"HTTP {reply.status}: {reply.error}")


def line(side: str, text: str) -> None:
    print(textwrap.fill(text, 110, initial_indent=f"     {side:10}", subsequent_indent=" " * 15))
