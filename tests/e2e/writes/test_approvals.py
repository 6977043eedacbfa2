"""A held call runs once a person has approved exactly that change."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from write_samples import (
    OPEN_POLICY,
    approvals_of,
    field,
    fresh,
    keyed,
    new_bill,
    new_partner,
    order_values,
    partners_named,
    ref,
    step,
    writes_of,
)

POLICY = OPEN_POLICY + 'approve = ["account.move.action_post", "sale.order.line.write", "*.unlink"]'


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


def held(reply) -> str:
    assert reply.code == "approval_required", reply
    assert reply.headers["Firewall-Approval-Id"] in reply.error
    return reply.headers["Firewall-Approval-Id"]


def approve(firewall, approval):
    return firewall.run("approvals", "approve", approval, "--operator", "Treasurer")


def new_line(odoo):
    order = odoo.call("sale.order", "create", order_values(odoo, new_partner(odoo)))
    return order, field(odoo, "sale.order", order, "order_line")[0]


@pytest.mark.odoo14
def test_a_held_call_shows_its_change_and_runs_once_approved(firewall, odoo):
    vendor, client = fresh("Vendor"), firewall.client("xmlrpc")
    bill = new_bill(odoo, new_partner(odoo, name=vendor), fresh())
    post = ("account.move", "action_post", [bill])

    approval = held(client.execute(*post))
    assert (held(client.execute(*post)), field(odoo, "account.move", bill, "state")) == (approval, "draft")
    listed = firewall.run("approvals", "list").stdout
    assert all(fact in listed for fact in (approval, "agent", "action_post", vendor, "amount_total"))
    approve(firewall, approval)

    assert client.execute(*post).error is None
    assert field(odoo, "account.move", bill, "state") == "posted"
    assert writes_of(firewall)[-1]["approval"] == approval
    assert [approvals_of(firewall)[approval][part] for part in ("state", "decided_by")] == ["used", "Treasurer"]


def test_an_approval_survives_a_restart_and_takes_one_for_one_point_zero(start_firewall, odoo):
    firewall, (_, line) = start_firewall(POLICY), new_line(odoo)
    odoo.call("sale.order.line", "write", [line], {"product_uom_qty": 7})

    def write(protocol, quantity):
        return firewall.client(protocol).call("sale.order.line", "write", [line], vals={"product_uom_qty": quantity})

    approval = held(write(odoo.json_protocol, 1.0))
    assert "product_uom_qty: 7.0 -> 1.0" in approve(firewall, approval).stdout
    firewall.kill()
    firewall.start()

    assert write("xmlrpc", 1).value is True
    odoo.call("sale.order.line", "write", [line], {"product_uom_qty": 7})
    assert held(write("xmlrpc", 1)) != approval


def test_an_approval_covers_only_that_caller_and_that_call(firewall, odoo):
    _, line = new_line(odoo)

    def write(login, quantity):
        return firewall.client(login=login).execute("sale.order.line", "write", [line], {"product_uom_qty": quantity})

    approval = held(write("agent", 2))
    approve(firewall, approval)

    assert approval not in (held(write("admin", 2)), held(write("agent", 3)))
    with ThreadPoolExecutor(6) as pool:
        codes = [reply.code for reply in pool.map(lambda _: write("agent", 2), range(6))]
    assert (codes.count(None), codes.count("approval_required")) == (1, 5)


@pytest.mark.parametrize(("method", "values"), [("action_post", ()), ("write", ({"state": "posted"},))])
def test_an_approval_lapses_when_the_values_shown_have_changed(firewall, odoo, method, values):
    bill = new_bill(odoo, new_partner(odoo), fresh())
    post = ("account.move", method, [bill], *values)
    approval = held(firewall.client().execute(*post))
    approve(firewall, approval)

    line = [0, 0, {"name": "More", "price_unit": 9000}]
    odoo.call("account.move", "write", [bill], {"invoice_line_ids": [line]})

    assert held(firewall.client().execute(*post)) != approval
    assert approvals_of(firewall)[approval]["state"] == "lapsed"


def test_an_approval_expires(start_firewall, odoo):
    firewall = start_firewall(POLICY, approval_timeout=3)
    delete = ("res.partner", "unlink", [new_partner(odoo)])
    approval = held(firewall.client().execute(*delete))
    approve(firewall, approval)

    time.sleep(3)

    assert held(firewall.client().execute(*delete)) != approval


def test_a_rejected_call_is_told_why(firewall, odoo):
    delete = ("res.partner", "unlink", [new_partner(odoo)])
    approval = held(firewall.client().execute(*delete))

    firewall.run("approvals", "reject", approval, "--reason", "We still need them")

    assert "We still need them" in firewall.client().execute(*delete).error
    assert firewall.run("approvals", "approve", approval, check=False).returncode != 0


def test_a_repeat_of_an_approved_call_needs_no_second_approval(firewall, odoo):
    delete, key = ("res.partner", "unlink", [new_partner(odoo)]), keyed()
    approve(firewall, held(firewall.client().execute(*delete, headers=key)))

    assert [firewall.client().execute(*delete, headers=key).value for _ in range(2)] == [True, True]


OTHER_WAYS = {
    "writing the state": lambda bill, order, line: step("account.move", "write", [bill], {"state": "posted"}),
    "a sibling method": lambda bill, order, line: step(
        "account.move", "action_validate_moves_with_confirmation", [bill]
    ),
    "a load": lambda bill, order, line: step("account.move", "load", [".id", "state"], [[str(bill), "Posted"]]),
    "a nested write": lambda bill, order, line: step(
        "sale.order", "write", [order], {"order_line": [[1, line, {"name": "x"}]]}
    ),
    "a nested delete": lambda bill, order, line: step("sale.order", "write", [order], {"order_line": [[2, line]]}),
    "dropping the lines": lambda bill, order, line: step("sale.order", "write", [order], {"order_line": [[6, 0, []]]}),
}


def test_the_other_ways_to_the_same_effect_are_held_too(firewall, odoo):
    records = (new_bill(odoo, new_partner(odoo), fresh()), *new_line(odoo))

    codes = {way: firewall.client().api("call", call(*records)).code for way, call in OTHER_WAYS.items()}

    assert codes == dict.fromkeys(OTHER_WAYS, "approval_required")


@pytest.mark.parametrize("atomic", [True, False])
def test_a_batch_is_held_whole_and_runs_once(firewall, installed, odoo, atomic):
    name = fresh()
    create = step("res.partner", "create", {"name": name})
    body = {"operations": [create, create, step("res.partner", "unlink", [ref(1)])], "atomic": atomic}

    approval = held(firewall.client().api("batch", body))
    assert partners_named(odoo, name) == []
    approve(firewall, approval)

    kept, _, deleted = firewall.client().api("batch", body).value["results"]
    assert (partners_named(odoo, name), deleted) == ([kept], True)
    assert held(firewall.client().api("batch", body)) != approval


def test_a_lone_step_of_a_batch_that_is_not_atomic_is_held_like_any_other(firewall, odoo):
    body = {"operations": [step("res.partner", "unlink", [new_partner(odoo)])], "atomic": False}

    approve(firewall, held(firewall.client().api("batch", body)))

    assert firewall.client().api("batch", body).value["results"] == [True]
