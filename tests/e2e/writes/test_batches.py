"""Batches, with the server action installed."""

import json

import pytest
from write_samples import (
    OPEN_POLICY,
    field,
    fresh,
    keyed,
    new_partner,
    order_values,
    partners_named,
    ref,
    step,
    writes_of,
)

pytestmark = [pytest.mark.odoo14, pytest.mark.usefixtures("installed_for_module")]
PARTNER = "res.partner"


@pytest.fixture(scope="module")
def firewall(start_module_firewall, module_relay):
    policy = OPEN_POLICY + 'hide = ["res.partner.website"]\nlimits = { max_rows = 5, default_rows = 5 }'
    return start_module_firewall(policy, upstream=module_relay.url)


def batch(firewall, *operations, headers=None, **options):
    return firewall.client().api("batch", {"operations": operations, **options}, headers)


def sale(odoo, name):
    return [
        step(PARTNER, "create", {"name": name}),
        step("sale.order", "create", order_values(odoo, ref(0))),
        step("sale.order", "action_confirm", [ref(1)]),
    ]


def test_a_partner_an_order_and_its_confirmation_commit_whole(firewall, odoo):
    name = fresh()

    partner, order, confirmed = batch(firewall, *sale(odoo, name)).value["results"]

    assert confirmed is True
    (read,) = odoo.call("sale.order", "read", [order], ["partner_id", "state", "create_uid"])
    assert (read["partner_id"], read["state"]) == ([partner, name], "sale")
    assert read["create_uid"][0] == odoo.users["agent"].uid
    (entry,) = firewall.audit("--model", "sale.order", "--record", order)
    changes = {(change["model"], change["action"]): change for change in entry["writes"]}
    assert entry["outcome"] == "committed"
    assert changes["sale.order", "create"]["values"]["partner_id"] == ref(0)
    assert changes["sale.order", "action_confirm"]["ids"] == [order]


def test_nothing_is_left_when_the_last_step_fails(firewall, odoo):
    name, orders = fresh(), odoo.call("sale.order", "search_count", [])

    reply = batch(firewall, *sale(odoo, name), step("sale.order", "unlink", [ref(1)]))

    assert (reply.status, reply.error_name, reply.json()["step"]) == (422, "odoo.exceptions.UserError", 3)
    assert (partners_named(odoo, name), odoo.call("sale.order", "search_count", [])) == ([], orders)
    assert writes_of(firewall)[-1]["outcome"] == "failed"


FAILING = {
    "a database constraint": lambda odoo: step(PARTNER, "write", [new_partner(odoo)], {"name": False}),
    "a required field": lambda odoo: step("crm.tag", "create", {"name": False}),
    "a missing right": lambda odoo: step("res.country", "unlink", [1]),
    "a wrong value": lambda odoo: step(PARTNER, "write", [new_partner(odoo)], {"type": "no such type"}),
}


@pytest.mark.parametrize("cause", FAILING)
def test_a_step_fails_as_it_does_when_sent_alone(firewall, odoo, cause):
    failing, name = FAILING[cause](odoo), fresh()

    alone = firewall.client().api("call", failing)
    together = batch(firewall, step(PARTNER, "create", {"name": name}), failing)

    assert (alone.code, together.json()["step"]) == (None, 1)
    assert (together.status, together.error_name, together.error) == (alone.status, alone.error_name, alone.error)
    assert partners_named(odoo, name) == []


def test_creates_that_run_together_keep_their_results_and_their_blame(firewall, odoo):
    names = [fresh() for _ in range(4)]
    creates = [step(PARTNER, "create", {"name": names[0]}), step(PARTNER, "create", [{"name": n} for n in names[1:3]])]
    child = step(PARTNER, "create", {"name": names[3], "parent_id": ref(0)})

    failed = batch(firewall, *creates, step(PARTNER, "create", {"name": "x", "type": "no such type"}), child)
    first, pair, last = batch(firewall, *creates, child).value["results"]

    assert failed.json()["step"] == 2
    assert [[first], pair[:1], pair[1:], [last]] == [partners_named(odoo, name) for name in names]
    assert field(odoo, PARTNER, last, "parent_id")[0] == first


def test_a_failed_load_fails_its_batch(firewall, odoo):
    name = fresh()

    reply = batch(
        firewall, step(PARTNER, "create", {"name": name}), step(PARTNER, "load", ["name", "type"], [["x", "y"]])
    )

    assert (reply.json()["step"], partners_named(odoo, name)) == (1, [])


def test_each_step_has_its_own_context_and_no_other(firewall, odoo):
    archived = new_partner(odoo, active=False)
    count = [["id", "=", archived]]

    results = batch(
        firewall,
        step(PARTNER, "create", {"name": fresh()}, context={"default_city": "Ghent"}),
        step(PARTNER, "create", {"name": fresh()}),
        step(PARTNER, "search_count", count, context={"active_test": False}),
        step(PARTNER, "search_count", count),
    ).value["results"]

    assert [field(odoo, PARTNER, partner, "city") for partner in results[:2]] == ["Ghent", False]
    assert results[2:] == [1, 0]


def test_reads_see_earlier_steps_and_are_filtered(firewall):
    name = fresh()

    answer = batch(
        firewall,
        step(PARTNER, "create", {"name": name}),
        step(PARTNER, "read", [ref(0)], ["name", "website"]),
        step(PARTNER, "search", []),
    ).value

    partner, rows, too_many = answer["results"]
    assert (rows, answer["hidden_fields"][1]) == ([{"id": partner, "name": name}], ["website"])
    assert (too_many, answer["errors"][2]["code"]) == (None, "too_many_rows")


REFUSED = {
    "a hidden field": (step(PARTNER, "write", [ref(0)], {"website": "x"}), "field_hidden"),
    "a later step": (step(PARTNER, "write", [ref(1)], {"city": "x"}), "bad_request"),
    "a record of another model": (step("crm.lead", "unlink", [ref(0)]), "bad_request"),
    "the server action itself": (step("ir.actions.server", "run", [1]), ("method_not_allowed", "model_not_allowed")),
}


@pytest.mark.parametrize("atomic", [True, False])
@pytest.mark.parametrize("cause", REFUSED)
def test_every_step_is_checked_before_any_runs(firewall, relay, cause, atomic):
    (refused, codes), name = REFUSED[cause], fresh()

    reply = batch(firewall, step(PARTNER, "create", {"name": name}), refused, atomic=atomic)

    assert reply.code in codes
    assert reply.json()["step"] == 1
    assert not any(name in seen for seen in relay.requests)


def test_a_method_that_may_commit_runs_alone_but_not_in_an_atomic_batch(firewall, odoo):
    order = odoo.call("sale.order", "create", order_values(odoo, new_partner(odoo)))
    send, name = step("sale.order", "action_quotation_send", [order]), fresh()

    refused = batch(firewall, step(PARTNER, "create", {"name": name}), send)

    assert (refused.code, refused.json()["step"], partners_named(odoo, name)) == ("method_not_allowed", 1, [])
    assert batch(firewall, send).error is None


def test_a_batch_that_is_not_atomic_reports_each_step(firewall, odoo):
    name, key = fresh(), keyed()
    operations = [
        step(PARTNER, "create", {"name": name}),
        step(PARTNER, "create", {"name": False}),
        step(PARTNER, "write", [ref(1)], {"city": "Spa"}),
        step(PARTNER, "write", [ref(0)], {"city": "Mons"}),
    ]

    first, again = (batch(firewall, *operations, atomic=False, headers=key) for _ in range(2))

    (partner,) = partners_named(odoo, name)
    assert first.value["results"] == [partner, None, None, True]
    assert [error is not None for error in first.value["errors"]] == [False, True, True, False]
    assert field(odoo, PARTNER, partner, "city") == "Mons"
    assert (again.value, again.headers["Idempotent-Replayed"]) == (first.value, "true")
    assert batch(firewall, operations[0], atomic=False, headers=key).code == "key_reused"


def test_a_keyed_batch_whose_reply_was_lost_gets_its_true_results(firewall, relay, odoo):
    name, key = fresh(), keyed()
    operations = [*sale(odoo, name), step("sale.order", "read", [ref(1)], ["state"])]
    relay.drop_reply(name)

    assert batch(firewall, *operations, headers=key).code == "outcome_unknown"
    partner, order, confirmed, rows = batch(firewall, *operations, headers=key).value["results"]

    assert ([partner], confirmed, rows) == (partners_named(odoo, name), True, [{"id": order, "state": "sale"}])
    (entry,) = firewall.audit("--model", "sale.order", "--record", order)
    assert entry["outcome"] == "committed"


def test_a_batch_is_the_same_call_with_its_key_in_the_header_or_the_context(firewall):
    name, key = fresh(), fresh("key")
    first = batch(firewall, *[step(PARTNER, "create", {"name": name})] * 2, headers=keyed(key))

    again = batch(firewall, *[step(PARTNER, "create", {"name": name}, context={"idempotency_key": key})] * 2)

    assert (again.value, again.headers["Idempotent-Replayed"]) == (first.value, "true")


def test_no_step_runs_under_the_key_of_another_batch_whose_first_step_failed(firewall, odoo):
    name, key = fresh(), keyed()
    second = step(PARTNER, "create", {"name": fresh()})
    batch(firewall, step(PARTNER, "create", {"name": False}), second, atomic=False, headers=key)

    other = batch(firewall, step(PARTNER, "create", {"name": name}), second, atomic=False, headers=key)

    assert (other.code, partners_named(odoo, name)) == ("key_reused", [])


def test_the_records_of_all_steps_are_held_against_a_filter_at_once(start_firewall, relay, odoo):
    firewall = start_firewall(OPEN_POLICY + 'filters."res.partner" = [["city", "=", "Spa"]]', upstream=relay.url)
    partners = [new_partner(odoo, city=city) for city in ("Spa", "Spa", "Spa", "Huy")]
    writes = [step(PARTNER, "write", [partner], {"zip": "4900"}) for partner in partners]

    assert batch(firewall, *writes[:3]).value["results"] == [True] * 3
    assert relay.calls_by(odoo.users["agent"]).count((PARTNER, "search")) == 1
    refused = batch(firewall, *writes)
    assert (refused.code, refused.json()["step"]) == ("record_not_allowed", 3)


def test_each_step_counts_against_the_rate_of_calls(start_firewall):
    firewall = start_firewall(OPEN_POLICY + "limits = { calls_per_minute = 5 }")

    codes = [batch(firewall, *[step(PARTNER, "search_count", [])] * steps).code for steps in (3, 6, 3, 2, 1)]

    assert codes == [None, "rate_limited", "rate_limited", None, "rate_limited"]


def test_a_batch_of_more_steps_than_the_rate_takes_the_whole_minute(start_firewall):
    firewall = start_firewall(OPEN_POLICY + "limits = { calls_per_minute = 5 }")

    codes = [batch(firewall, *[step(PARTNER, "search_count", [])] * steps).code for steps in (6, 1)]

    assert codes == [None, "rate_limited"]


def test_a_batch_has_a_limit_on_its_steps(firewall):
    assert batch(firewall, *[step(PARTNER, "search_count", [])] * 1001).code == "too_large"


def test_results_past_the_limit_of_a_batch_are_withheld_but_those_of_writes_are_not(firewall, relay):
    read = step("crm.tag", "read", [1], ["name"])
    relay.answer_result(json.dumps([{"id": 1, "name": "x" * 17_000_000}]), "crm.tag", times=2)

    answer = batch(firewall, read, read, step(PARTNER, "create", {"name": fresh()}), atomic=False).value

    assert [error and error["code"] for error in answer["errors"]] == [None, "too_large", None]
