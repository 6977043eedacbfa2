"""The built-in policy refuses a second live vendor bill, by any way of writing one."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count

import pytest
from write_samples import (
    bill_values,
    entry_named_in,
    field,
    fresh,
    keyed,
    new_bill,
    new_partner,
    one,
    ref,
    step,
)

from harness import Fault, Odoo, calling

on_14_too = pytest.mark.odoo14
MOVE = "account.move"
# Odoo 14 has a check of its own, which only bills of different dates get past.
DATES = (date(2026, 1, 1) + timedelta(days) for days in count())


@pytest.fixture(scope="module")
def firewall(start_module_firewall, module_relay):
    return start_module_firewall(upstream=module_relay.url)


@dataclass
class Case:
    """A vendor with one live bill, which was made in Odoo directly."""

    odoo: Odoo
    name: str
    vendor: int
    reference: str
    first: int

    def other(self, reference=None, vendor=None, **values):
        values = self.values(partner_id=vendor or self.vendor, ref=reference or fresh(), **values)
        return self.odoo.call(MOVE, "create", values)

    def cancelled(self):
        bill = self.other()
        self.odoo.call(MOVE, "button_cancel", [bill])
        self.odoo.call(MOVE, "write", [bill], {"ref": self.reference})
        return bill

    def values(self, **values):
        bill = {"move_type": "in_invoice", "partner_id": self.vendor, "ref": self.reference}
        return {**bill, "invoice_date": str(next(DATES)), **values}

    def external_id(self, model, record):
        name = fresh().replace("-", "_")
        values = {"module": "__import__", "name": name, "model": model, "res_id": record}
        self.odoo.call("ir.model.data", "create", values, login="admin")
        return name

    def live(self):
        domain = [["partner_id", "child_of", self.vendor], ["move_type", "=", "in_invoice"], ["state", "!=", "cancel"]]
        bills = self.odoo.call(MOVE, "search_read", domain, ["ref"])
        return [bill["id"] for bill in bills if (bill["ref"] or "").strip().lower() == self.reference.lower()]


def new_case(odoo, reference=None):
    name, reference = fresh("vendor"), reference or fresh("Été_5%")
    vendor = new_partner(odoo, name=name)
    return Case(odoo, name, vendor, reference, new_bill(odoo, vendor, reference))


@pytest.fixture(scope="module")
def case(odoo):
    return new_case(odoo)


def load(case, partner_column, partner, move_type="in_invoice"):
    return step(MOVE, "load", ["move_type", partner_column, "ref"], [[move_type, partner, case.reference]])


def contact(case):
    return new_partner(case.odoo, parent_id=case.vendor, is_company=False)


def nested_in_two_parts(case, bill):
    commands = [[1, bill, {"ref": case.reference}], [1, bill, {"move_type": "in_invoice"}]]
    return step("res.partner", "write", [case.vendor], {"invoice_ids": commands})


DUPLICATES = {
    "create": lambda c: step(MOVE, "create", c.values()),
    "case and spaces": lambda c: step(MOVE, "create", c.values(ref=f"  {c.reference.upper()} ")),
    "a contact of the vendor": lambda c: step(MOVE, "create", c.values(partner_id=contact(c))),
    "one of a list": lambda c: step(MOVE, "create", [c.values(ref=fresh()), c.values()]),
    "defaults": lambda c: step(MOVE, "create", {}, context={f"default_{k}": v for k, v in c.values().items()}),
    "write of the reference": lambda c: step(MOVE, "write", [c.other()], {"ref": c.reference}),
    "write of the vendor": lambda c: step(
        MOVE, "write", [c.other(c.reference, new_partner(c.odoo))], {"partner_id": c.vendor}
    ),
    "write of the type": lambda c: step(
        MOVE, "write", [c.other(c.reference, move_type="in_refund")], {"move_type": "in_invoice"}
    ),
    "copy": lambda c: step(MOVE, "copy", [c.first], {"ref": c.reference}),
    "load by id": lambda c: load(c, "partner_id/.id", str(c.vendor)),
    "load by name and label": lambda c: load(c, "partner_id", c.name, "Vendor Bill"),
    "load by external id": lambda c: load(c, "partner_id/id", c.external_id("res.partner", c.vendor)),
    "load over a bill": lambda c: step(MOVE, "load", [".id", "ref"], [[str(c.other()), c.reference]]),
    "nested create": lambda c: step(
        "res.partner", "write", [c.vendor], {"invoice_ids": [[0, 0, {"move_type": "in_invoice", "ref": c.reference}]]}
    ),
    "nested write": lambda c: step(
        "res.partner", "write", [c.vendor], {"invoice_ids": [[1, c.other(), {"ref": c.reference}]]}
    ),
    "nested link": lambda c: step(
        "res.partner", "write", [c.vendor], {"invoice_ids": [[4, c.other(c.reference, new_partner(c.odoo))]]}
    ),
    "a nested command that only seems to delete the first": lambda c: step(
        MOVE, "create", c.values(**{"reversal_move_id" + "s" * (c.odoo.version >= 18): [[3, c.first]]})
    ),
    "nested writes that make the key together": lambda c: nested_in_two_parts(c, c.other(move_type="in_refund")),
    "load with a label": lambda c: step(
        MOVE,
        "load",
        ["display_name", "move_type", "partner_id/.id", "ref"],
        [["x", "in_invoice", str(c.vendor), c.reference]],
    ),
    "button_draft": lambda c: step(MOVE, "button_draft", [c.cancelled()]),
}

NO_DUPLICATES = {
    "another reference": lambda c: step(MOVE, "create", c.values(ref=c.reference + "0")),
    "a reference that matches only as a pattern": lambda c: step(MOVE, "create", c.values(ref=c.reference[:-1] + "_")),
    "another vendor": lambda c: step(MOVE, "create", c.values(partner_id=new_partner(c.odoo))),
    "a credit note": lambda c: step(MOVE, "create", c.values(move_type="in_refund")),
    "empty references": lambda c: step(MOVE, "create", [c.values(ref=empty) for empty in (False, "", " ", " ")]),
    "the same key written again": lambda c: step(
        MOVE, "write", [c.first], {"ref": c.reference, "partner_id": c.vendor}
    ),
    "a copy, which has no reference": lambda c: step(MOVE, "copy", [c.first]),
    "the same file loaded again": lambda c: step(
        MOVE, "load", ["id", "partner_id/.id", "ref"], [[c.external_id(MOVE, c.first), str(c.vendor), c.reference]]
    ),
}


@on_14_too
@pytest.mark.parametrize("way", DUPLICATES)
def test_a_second_bill_is_refused_and_the_first_is_named(firewall, case, way):
    reply = firewall.client().api("call", DUPLICATES[way](case))

    assert (reply.status, reply.code) == (409, "duplicate")
    assert f"id {case.first})" in reply.error
    assert case.live() == [case.first]


@on_14_too
@pytest.mark.parametrize("way", NO_DUPLICATES)
def test_other_bills_pass(firewall, case, way):
    result = firewall.client().api("call", NO_DUPLICATES[way](case)).value["result"]

    assert result["ids"] if isinstance(result, dict) else result


@on_14_too
@pytest.mark.until(15)
def test_a_reference_written_through_a_line_is_checked(firewall, odoo, case):
    (line, *_) = odoo.call("account.move.line", "search", [["move_id", "=", new_bill(odoo, case.vendor, fresh())]])

    assert firewall.client().execute("account.move.line", "write", [line], {"ref": case.reference}).code == "duplicate"


def test_another_company_may_have_the_same_bill(firewall, odoo, case):
    admin = firewall.client(login="admin")
    here = odoo.call(MOVE, "read", [case.first], ["company_id"])[0]["company_id"][0]
    company = odoo.call("res.company", "create", {"name": fresh()}, login="admin")
    journal = {"name": "Bills", "code": "BILL", "type": "purchase", "company_id": company}
    journal = odoo.call("account.journal", "create", journal, login="admin")
    values, context = case.values(journal_id=journal), {"allowed_company_ids": [here, company]}
    try:
        assert admin.execute(MOVE, "create", values, context=context).value
        assert (
            admin.execute(MOVE, "create", case.values(), context={"allowed_company_ids": [company]}).code == "duplicate"
        )
    finally:
        if odoo.version >= 16:
            odoo.call("res.company", "write", [company], {"active": False}, login="admin")


def test_one_call_cannot_make_the_same_bill_twice(firewall, case):
    values = case.values(ref=fresh())

    assert firewall.client().execute(MOVE, "create", [values, values]).code == "duplicate"


def test_duplicates_that_exist_already_can_be_edited_and_posted(firewall, odoo):
    case = new_case(odoo)
    second, client = new_bill(odoo, case.vendor, case.reference), firewall.client()

    assert client.execute(MOVE, "write", [second], {"narration": "x", "ref": case.reference.upper()}).value is True
    assert client.execute(MOVE, "action_post", [second]).error is None


def test_a_cancelled_bill_can_be_entered_again_but_not_revived_as_well(firewall, odoo):
    case, client = new_case(odoo), firewall.client()

    assert client.execute(MOVE, "button_cancel", [case.first]).error is None
    second = client.execute(MOVE, "create", case.values()).value

    assert client.execute(MOVE, "button_draft", [case.first]).code == "duplicate"
    assert case.live() == [second]


@on_14_too
def test_of_twelve_concurrent_bills_one_is_made(firewall, odoo):
    values = bill_values(new_partner(odoo), fresh())

    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: firewall.client().execute(MOVE, "create", values), range(12)))

    (made,) = odoo.call(MOVE, "search", [["ref", "=", values["ref"]]])
    assert [reply.result for reply in replies if reply.error is None] == [made]
    assert {reply.code for reply in replies} == {None, "duplicate"}


def test_racing_repeats_of_a_keyed_bill_are_not_duplicates(firewall, odoo):
    values, key = bill_values(new_partner(odoo), fresh()), keyed()

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: firewall.client().execute(MOVE, "create", values, headers=key), range(4)))

    assert {reply.code for reply in replies} <= {None, "in_progress"}
    assert len({reply.result for reply in replies if reply.error is None}) == 1


def test_a_bill_whose_outcome_is_unknown_holds_its_key_until_it_is_settled(firewall, relay, odoo):
    client, values = firewall.client(), bill_values(new_partner(odoo), fresh())
    relay.drop_request(calling("create"))
    lost = client.execute(MOVE, "create", values)
    assert lost.code == "outcome_unknown"

    with ThreadPoolExecutor() as pool:
        second = pool.submit(client.execute, MOVE, "create", values)
        with pytest.raises(TimeoutError):
            second.result(timeout=1.5)
        firewall.run("audit", "settle", entry_named_in(lost.error), "failed")

    assert one(second.result().value)


def test_a_crash_before_a_bill_is_on_record_does_not_block_its_retry(start_firewall, relay, odoo):
    firewall, values = start_firewall(upstream=relay.url), bill_values(new_partner(odoo), fresh())
    search = relay.hold_reply(values["ref"])
    with ThreadPoolExecutor() as pool:
        pool.submit(firewall.client().execute, MOVE, "create", values)
        assert search.answered.wait(30)
        firewall.kill()
    firewall.start()

    assert firewall.client().execute(MOVE, "create", values).value


def test_a_replica_killed_before_a_bill_is_on_record_does_not_block_the_others(
    start_firewall, relay, odoo, postgres_url
):
    dying, other = (start_firewall(upstream=relay.url, store=postgres_url) for _ in range(2))
    values = bill_values(new_partner(odoo), fresh())
    search = relay.hold_reply(values["ref"])
    with ThreadPoolExecutor() as pool:
        pool.submit(dying.client().execute, MOVE, "create", values)
        assert search.answered.wait(30)
        dying.kill()

    assert other.client().execute(MOVE, "create", values).value


HALVES = {
    "directly": lambda c, bill: (MOVE, "write", [bill], {"ref": c.reference}),
    "by external id": lambda c, bill: (MOVE, "load", ["id", "ref"], [[c.external_id(MOVE, bill), c.reference]]),
}


@on_14_too
@pytest.mark.parametrize("way", HALVES)
def test_two_writes_to_one_bill_cannot_make_a_key_together(firewall, relay, odoo, way):
    case, client = new_case(odoo), firewall.client()
    bill = case.other(vendor=new_partner(odoo))
    second_half = HALVES[way](case, bill)
    first_half = relay.inject(Fault(calling("write", holding='"partner_id"'), delay_request=2))

    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.execute, MOVE, "write", [bill], {"partner_id": case.vendor})
        assert first_half.arrived.wait(30)
        second = client.execute(*second_half)

    assert (first.result().value, second.code, case.live()) == (True, "duplicate", [case.first])


@on_14_too
def test_the_bill_of_a_purchase_order_is_checked_where_it_takes_the_orders_reference(firewall, odoo):
    case, admin = new_case(odoo), firewall.client(login="admin")
    service = {"name": fresh(), "type": "service", "purchase_method": "purchase"}
    line = {"product_id": odoo.call("product.product", "create", service, login="admin"), "product_qty": 1}

    def bill_orders(reference, count):
        values = {"partner_id": case.vendor, "partner_ref": reference, "order_line": [[0, 0, line]]}
        orders = odoo.call("purchase.order", "create", [values] * count)
        odoo.call("purchase.order", "button_confirm", orders)
        code = admin.execute("purchase.order", "action_create_invoice", orders).code
        return code, len(field(odoo, "purchase.order", orders[0], "invoice_ids"))

    assert bill_orders(case.reference, 1) == (("duplicate", 0) if odoo.version <= 18 else (None, 1))
    assert bill_orders(fresh(), 2) == (None, 1)
    assert case.live() == [case.first]


@on_14_too
@pytest.mark.parametrize("bills", [1, 12])
def test_the_reads_around_bills_do_not_grow_with_their_number(firewall, relay, installed, odoo, bills):
    vendors = odoo.call("res.partner", "create", [{"name": fresh()} for _ in range(bills)])
    client = firewall.client()

    def reads_for(operations):
        relay.clear()
        results = client.api("batch", {"operations": operations}).value["results"]
        return results, sorted(
            model for model, method in relay.calls_by(client.user) if method in ("search_read", "default_get")
        )

    assert client.execute(MOVE, "search_count", []).value
    made, creating = reads_for([step(MOVE, "create", bill_values(vendor, fresh())) for vendor in vendors])
    _, renaming = reads_for([step(MOVE, "write", [bill], {"ref": fresh()}) for bill in made])
    _, posting = reads_for([step(MOVE, "action_post", [bill]) for bill in made])

    assert (creating, renaming, posting) == ([MOVE, "res.partner", "res.users"], [MOVE, MOVE, "res.partner"], [MOVE])


def test_a_batch_is_checked_as_a_whole(firewall, installed, odoo):
    case, client = new_case(odoo), firewall.client()
    new_contact = step("res.partner", "create", {"name": fresh(), "parent_id": case.vendor})
    new_vendor = step("res.partner", "create", {"name": fresh()})
    bill = step(MOVE, "create", case.values(partner_id=ref(0)))

    for operations, failing in [([new_contact, bill], 1), ([new_vendor, bill, bill], 2)]:
        reply = client.api("batch", {"operations": operations})
        assert (reply.code, reply.json()["step"]) == ("duplicate", failing)

    replace = [step(MOVE, "button_cancel", [case.first]), step(MOVE, "create", case.values())]
    assert [client.api("batch", {"operations": replace}).value["results"][1]] == case.live()


def test_a_policy_can_have_rules_of_its_own(start_firewall):
    rule = '[[unique]]\nname = "customer"\nmodel = "res.partner"\nkey = ["ref"]\n'
    client = start_firewall(rule + '[roles.default]\nread = ["*"]\nwrite = ["res.partner"]').client()
    values = {"name": fresh(), "ref": fresh()}

    first = client.execute("res.partner", "create", values).value

    assert f"id {first})" in client.execute("res.partner", "create", values).error
