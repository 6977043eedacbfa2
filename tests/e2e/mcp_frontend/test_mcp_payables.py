"""Vendors, orders, and invoices that are checked and posted once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from mcp.types import ElicitResult
from mcp_harness import POLICY, Vendor, connect, settings, stdio, unique

from harness import calling

CHECKS = ["vendor", "amounts", "currency", "duplicate", "purchase_order"]
POSTED = ("posted", 115, 15)


def post(agent, vendor, **changes):
    return agent.call("post_vendor_invoice", **vendor.invoice(**{"confirm": True, **changes}))


def failed(answer):
    assert [check["name"] for check in answer["checks"]] == CHECKS
    return {check["name"]: check["detail"] for check in answer["checks"] if not check["passed"]}


def open_amount(agent, order):
    return agent.call("get_purchase_order", number=order)["open_amount"]


def test_a_vendor_is_found_once_by_name_or_tax_number(agent, odoo, vendor):
    odoo.call("res.partner", "create", {"name": f"{vendor.name} desk", "parent_id": vendor.id})
    for query in (vendor.name[3:].lower(), vendor.tax_id, f"us {vendor.tax_id[2:6]}.{vendor.tax_id[6:]}"):
        found = agent.call("search_vendors", query=query)["vendors"]
        assert found == [{"id": vendor.id, "name": vendor.name, "tax_id": vendor.tax_id}]
    assert agent.call("search_vendors", query=vendor.name.replace(" ", "_"))["vendors"] == []


def test_ten_vendors_come_at_most(agent, odoo):
    name = unique("Chain ")
    odoo.call("res.partner", "create", [{"name": f"{name} {number}"} for number in range(11)])
    answer = agent.call("search_vendors", query=name)
    assert (len(answer["vendors"]), answer["has_more"]) == (10, True)


@pytest.mark.odoo14
def test_orders_are_listed_by_status_in_pages(agent, vendor):
    first, billed, second, draft = vendor.order(), vendor.order(), vendor.order(), vendor.order(confirm=False)
    assert post(agent, vendor, purchase_order=billed, gross_amount=1150, tax_amount=150)["posted"]

    def listed(status):
        orders, offset = [], 0
        while offset is not None:
            page = agent.call("list_purchase_orders", vendor_id=vendor.id, status=status, limit=1, offset=offset)
            orders, offset = orders + page["orders"], page["next_offset"]
        return [(order["number"], order["open_amount"]) for order in orders]

    assert listed("open") == [(second, "1000.00"), (first, "1000.00")]
    assert (listed("billed"), listed("draft"), listed("cancelled")) == ([(billed, "0.00")], [(draft, "0.00")], [])
    assert (len(listed("confirmed")), len(listed(""))) == (3, 4)
    assert "billed" in agent.call("list_purchase_orders", vendor_id=vendor.id, status="paid")["error"]
    assert agent.call("get_purchase_order", number="P%")["code"] == "not_found"


def test_without_confirm_nothing_is_written(agent, firewall, vendor):
    order, recorded = vendor.order(), firewall.audit()
    answer = agent.call("post_vendor_invoice", **vendor.invoice(purchase_order=order))
    assert (answer["posted"], answer["document_number"], failed(answer)) == (False, None, {})
    assert (vendor.bills(), firewall.audit()) == ([], recorded)
    assert "confirm=true" in answer["next_step"] and "only after the user agrees" in agent.client.instructions


@pytest.mark.odoo14
@pytest.mark.parametrize(("gross", "tax"), [("115.00", "15.00"), (115.01, 15.01), ("119", "19"), ("80.10", "0")])
def test_the_posted_bill_has_exactly_the_given_amounts(agent, vendor, gross, tax):
    answer = post(agent, vendor, gross_amount=gross, tax_amount=tax)
    assert vendor.totals() == [("posted", float(gross), float(tax))]
    assert (answer["posted"], answer["document_number"]) == (True, vendor.bills()[0]["name"])


@pytest.mark.odoo14
def test_a_bill_in_a_foreign_currency_keeps_that_currency(agent, odoo, vendor):
    [pound] = odoo.call("res.currency", "search", [["name", "=", "GBP"], ["active", "in", [True, False]]])
    odoo.call("res.currency", "write", [pound], {"active": True}, login="admin")
    assert post(agent, vendor, currency="gbp", gross_amount="120.37", tax_amount="20.06")["posted"]
    assert (vendor.totals(), vendor.bills()[0]["currency_id"][0]) == ([("posted", 120.37, 20.06)], pound)
    assert list(failed(post(agent, vendor, reference="2", currency="GBP", purchase_order=vendor.order()))) == [
        "currency"
    ]


@pytest.mark.odoo14
def test_an_order_is_billed_in_parts_to_the_cent_and_no_further(agent, vendor):
    order = vendor.order({}, {"product_qty": 1, "price_unit": 10_000})
    parts = [("383.33", "50.00", "10666.67"), ("4600.01", "600.00", "6666.66"), ("7666.66", "1000.00", "0.00")]
    for gross, tax, left in parts:
        assert post(agent, vendor, reference=gross, gross_amount=gross, tax_amount=tax, purchase_order=order)["posted"]
        assert open_amount(agent, order) == left
    assert vendor.totals() == [("posted", float(gross), float(tax)) for gross, tax, _ in parts]
    assert [line["quantity_billed"] for line in agent.call("get_purchase_order", number=order)["lines"]] == [10, 1]
    assert list(failed(post(agent, vendor, purchase_order=order))) == ["purchase_order"]


@pytest.mark.since(17)
def test_discounts_and_fractions_of_a_cent_count_in_what_is_open(agent, vendor):
    order = vendor.order(*[{"product_qty": 3, "price_unit": 0.35, "discount": 10}] * 3)
    net = float(open_amount(agent, order))
    assert net == pytest.approx(2.84, abs=0.011)
    assert post(agent, vendor, purchase_order=order, gross_amount=f"{net + 0.43:.2f}", tax_amount="0.43")["posted"]
    assert (vendor.totals(), open_amount(agent, order)) == ([("posted", round(net + 0.43, 2), 0.43)], "0.00")


@pytest.mark.odoo14
def test_an_order_whose_prices_include_tax_is_billed_exactly(agent, odoo, vendor):
    included = {"price_include_override": "tax_included"} if odoo.version >= 18 else {"price_include": True}
    tax = odoo.call(
        "account.tax", "create", {"name": unique("7% "), "amount": 7, "type_tax_use": "purchase"} | included
    )
    order = vendor.order({"price_unit": 107, "tax_ids" if odoo.version >= 19 else "taxes_id": [[6, 0, [tax]]]})
    assert post(agent, vendor, purchase_order=order, gross_amount="356.66", tax_amount="23.33")["posted"]
    assert (vendor.totals(), open_amount(agent, order)) == ([("posted", 356.66, 23.33)], "666.67")


def test_a_draft_made_in_odoo_is_posted_only_if_it_has_the_invoices_values(agent, odoo, vendor):
    desk = odoo.call("res.partner", "create", {"name": "Accounts", "parent_id": vendor.id})
    line = {"name": "Boards", "price_unit": 80, "tax_ids": [[6, 0, []]]}
    bill = {"move_type": "in_invoice", "partner_id": desk, "ref": "inv_1 ", "invoice_date": "2026-03-02"}
    odoo.call("account.move", "create", bill | {"invoice_line_ids": [[0, 0, line]]})
    assert list(failed(post(agent, vendor, gross_amount="92", tax_amount="12"))) == ["duplicate"]
    assert post(agent, vendor, gross_amount="80", tax_amount="0")["posted"]
    assert vendor.totals() == [("posted", 80, 0)]


def test_a_credit_note_opens_the_order_again(agent, odoo, vendor):
    order = vendor.order()
    post(agent, vendor, purchase_order=order)
    [line] = odoo.call("purchase.order.line", "search", [["order_id.name", "=", order]])
    returned = {"purchase_line_id": line, "name": "Back", "quantity": 0.4, "price_unit": 100}
    note = {"move_type": "in_refund", "partner_id": vendor.id, "invoice_line_ids": [[0, 0, returned]]}
    odoo.call("account.move", "create", note)
    assert open_amount(agent, order) == "940.00"


@pytest.mark.parametrize(
    ("check", "changes", "compared"),
    [
        ("vendor", lambda _: {"vendor_tax_id": "XX_000"}, "XX_000"),
        ("amounts", lambda _: {"tax_amount": "116"}, "116.00"),
        ("amounts", lambda _: {"gross_amount": "-115", "tax_amount": "-15"}, "-115.00"),
        ("amounts", lambda _: {"gross_amount": "115.005"}, "115.005"),
        ("currency", lambda _: {"currency": "ZZZ"}, "ZZZ"),
        ("currency", lambda _: {"currency": "MNT"}, "not an active"),
        ("purchase_order", lambda _: {"purchase_order": "P_NONE"}, "P_NONE"),
        ("purchase_order", lambda vendor: {"purchase_order": vendor.order(confirm=False)}, "not confirmed"),
        ("purchase_order", lambda vendor: {"purchase_order": Vendor(vendor.odoo).order()}, "not with the vendor"),
        ("purchase_order", lambda vendor: {"purchase_order": vendor.order({"price_unit": 9.99})}, "99.90"),
    ],
)
def test_a_failed_check_blocks_even_with_confirm(agent, vendor, check, changes, compared):
    answer = post(agent, vendor, **changes(vendor))
    assert (list(failed(answer)), answer["posted"], vendor.bills()) == ([check], False, [])
    assert compared in failed(answer)[check]


@pytest.mark.parametrize(
    "changes", [{"document_date": "2026-02-30"}, {"document_date": "02/03/2026"}, {"gross_amount": "1,150.00"}]
)
def test_a_date_or_amount_that_could_be_misread_is_refused(agent, vendor, changes):
    answer = post(agent, vendor, **changes)
    assert answer["code"] == "invalid_argument" and next(iter(changes)) in answer["error"]


@pytest.mark.odoo14
def test_the_same_invoice_gives_the_same_document_and_other_values_fail(agent, vendor):
    number = post(agent, vendor)["document_number"]
    assert post(agent, vendor, reference=" inv_1 ", gross_amount=115)["document_number"] == number
    for changes in ({"gross_amount": "116"}, {"tax_amount": "14"}, {"document_date": "2025-03-02"}):
        assert number in failed(post(agent, vendor, **changes))["duplicate"]
    assert vendor.totals() == [POSTED]
    assert post(agent, vendor, reference="INV-1")["document_number"] not in (None, number)


@pytest.mark.parametrize("removal", ["button_cancel", "unlink"])
def test_a_cancelled_or_deleted_bill_can_be_entered_again(agent, odoo, vendor, removal):
    post(agent, vendor)
    bill = [vendor.bills()[0]["id"]]
    odoo.call("account.move", "button_draft", bill)
    odoo.call("account.move", removal, bill)
    # Odoo 15 itself counts a cancelled bill of the same date as a duplicate.
    other_date = {"document_date": "2026-03-03"} if odoo.version == 15 else {}
    assert post(agent, vendor, **other_date)["posted"]
    assert [total for total in vendor.totals() if total[0] != "cancel"] == [POSTED]


def test_a_bill_that_odoo_refuses_to_post_can_be_entered_again(agent, odoo, vendor):
    [usual] = odoo.call("res.partner", "read", [vendor.id], ["property_account_payable_id"])
    copied = odoo.call("account.account", "copy", usual["property_account_payable_id"][:1], {"code": unique("")})
    [account] = copied if isinstance(copied, list) else [copied]
    odoo.call("res.partner", "write", [vendor.id], {"property_account_payable_id": account})

    def set_usable(usable):
        odoo.call(
            "account.account",
            "write",
            [account],
            {"active": usable} if odoo.version >= 19 else {"deprecated": not usable},
        )

    set_usable(False)
    refused = post(agent, vendor)
    assert (refused["code"], refused["posted"], vendor.bills()) == ("odoo_rejected", False, [])
    set_usable(True)
    assert post(agent, vendor, gross_amount="230", tax_amount="30")["posted"]


@pytest.mark.odoo14
@pytest.mark.parametrize("rival", [{}, {"gross_amount": "230.02", "tax_amount": "30.02"}], ids=["same", "other"])
def test_twelve_confirmations_at_once_post_one_bill(firewall, vendor, rival):
    invoice = {"gross_amount": "115.01", "tax_amount": "15.01", "purchase_order": vendor.order()}
    with ExitStack() as stack, ThreadPoolExecutor(12) as pool:
        agents = [stack.enter_context(connect(stdio(settings(firewall)))) for _ in range(12)]
        invoices = [invoice, invoice | rival] * 6
        answers = list(pool.map(lambda agent, values: post(agent, vendor, **values), agents, invoices))
    [bill] = vendor.bills()
    for values, answer in zip(invoices, answers, strict=True):
        if float(values["gross_amount"]) == round(bill["amount_total"], 2):
            assert (answer["document_number"], bill["state"]) == (bill["name"], "posted"), answer
        else:
            assert list(failed(answer)) == ["duplicate"], answer
    assert any(answer["posted"] for answer in answers)


def test_invoices_that_race_for_an_order_cannot_overbill_it(agent, vendor):
    order = vendor.order({"product_qty": 1})
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda name: post(agent, vendor, reference=name, purchase_order=order), "ABC"))
    assert (sum(answer["posted"] for answer in answers), vendor.totals()) == (1, [POSTED])


@pytest.mark.parametrize("step", ["create", "write", "action_post"])
def test_a_crash_at_any_step_is_finished_by_the_same_call(start_firewall, relay, vendor, step):
    firewall = start_firewall(POLICY, upstream=relay.url)
    invoice = {"gross_amount": "119", "tax_amount": "19"}
    held = relay.hold_reply(calling(step))
    with connect(stdio(settings(firewall))) as agent, ThreadPoolExecutor(1) as pool:
        interrupted = pool.submit(post, agent, vendor, **invoice)
        assert held.answered.wait(60)
        firewall.kill()
        held.release.set()
        assert not interrupted.result()["posted"]
        firewall.start()
        assert list(failed(post(agent, vendor, gross_amount="115", tax_amount="15.5"))) == ["duplicate"]
        assert post(agent, vendor, **invoice)["posted"]
    assert vendor.totals() == [("posted", 119, 19)]


def test_a_lost_create_is_settled_by_the_bill_or_else_reported_as_unknown(start_firewall, relay, odoo):
    arrived, lost = Vendor(odoo), Vendor(odoo)
    with connect(stdio(settings(start_firewall(POLICY, upstream=relay.url)))) as agent:
        relay.drop_reply(calling("create"))
        assert post(agent, arrived)["posted"] and arrived.totals() == [POSTED]
        relay.drop_request(calling("create"))
        answers = [post(agent, lost), post(agent, lost), post(agent, lost, gross_amount="116")]
    assert ([answer.get("code") for answer in answers], lost.bills()) == (["outcome_unknown"] * 3, [])


def test_a_posting_that_needs_approval_waits_as_a_draft(start_firewall, vendor):
    firewall = start_firewall(POLICY.replace("res.partner.unlink", "account.move.action_post"))
    with connect(stdio(settings(firewall))) as agent:
        assert (post(agent, vendor)["code"], vendor.totals()) == ("approval_required", [("draft", 115, 15)])
        held = firewall.client().call("account.move", "action_post", [vendor.bills()[0]["id"]])
        firewall.run("approvals", "approve", held.headers["Firewall-Approval-Id"])
        assert post(agent, vendor)["posted"]


@pytest.mark.odoo14
def test_it_works_under_the_built_in_policy(start_firewall, vendor):
    with connect(stdio(settings(start_firewall()))) as agent:
        assert post(agent, vendor, purchase_order=vendor.order(), gross_amount="115.01", tax_amount="15.01")["posted"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_client_that_can_ask_leaves_the_decision_to_the_user(firewall, vendor, mode):
    questions = []
    replies = [("decline", None), ("accept", {"confirm": False}), ("accept", {"confirm": True})]

    async def ask_the_user(_context, question):
        questions.append(question.message)
        action, content = replies[len(questions) - 1]
        return ElicitResult(action=action, content=content)

    with connect(stdio(settings(firewall)), mode=mode, elicitation_callback=ask_the_user) as agent:
        assert not post(agent, vendor, confirm=False)["posted"] and questions == []
        assert ([post(agent, vendor)["posted"] for _ in range(2)], vendor.bills()) == ([False, False], [])
        assert post(agent, vendor)["posted"]
    assert len(questions) == 3 and vendor.name in questions[0] and "115.00" in questions[0]
