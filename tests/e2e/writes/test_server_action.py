"""`install`, `uninstall`, and the receipts that the action keeps."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from write_samples import OPEN_POLICY, field, fresh, keyed, new_partner, one, partners_named, ref, step, writes_of

from harness import Fault

on_14_too = pytest.mark.odoo14
PARTNER = "res.partner"
OWN_NAMES = [["module", "=", "__odoo_firewall__"]]


@pytest.fixture
def firewall(start_firewall, relay):
    return start_firewall(OPEN_POLICY, upstream=relay.url)


def create(firewall, name, key):
    return firewall.client().execute(PARTNER, "create", {"name": name}, headers=key)


def two_creates(firewall, name, **options):
    return firewall.client().api("batch", {"operations": [step(PARTNER, "create", {"name": name})] * 2, **options})


def left_in_odoo(odoo):
    searches = {"ir.model.data": OWN_NAMES, "ir.actions.server": [["name", "ilike", "Odoo Firewall"]]}
    searches["ir.logging"] = [["name", "=", "__odoo_firewall__"]]
    return [odoo.call(model, "search_count", domain, login="admin") for model, domain in searches.items()]


@on_14_too
def test_atomic_batches_work_from_install_until_uninstall_which_leaves_nothing(firewall, odoo):
    name = fresh()
    refused = two_creates(firewall, name)
    assert "odoo-firewall install" in refused.error
    assert partners_named(odoo, name) == []

    for _ in range(2):
        firewall.run("install")
    assert len(two_creates(firewall, name).value["results"]) == 2
    assert create(firewall, fresh(), keyed()).value
    assert left_in_odoo(odoo) == [2, 1, 1]

    firewall.run("uninstall")
    assert create(firewall, name, keyed()).value
    assert two_creates(firewall, name).error == refused.error
    assert (len(partners_named(odoo, name)), left_in_odoo(odoo)) == (3, [0, 0, 0])


def test_without_the_action_one_write_or_a_batch_that_is_not_atomic_still_runs(firewall, odoo):
    name = fresh()
    operations = [step(PARTNER, "create", {"name": name}), step(PARTNER, "read", [ref(0)], ["name"])]

    partner, rows = firewall.client().api("batch", {"operations": operations}).value["results"]

    assert rows == [{"id": partner, "name": name}]
    assert two_creates(firewall, name, atomic=False).value["errors"] == [None, None]


def test_a_batch_with_one_write_runs_just_after_uninstall(firewall, odoo):
    name = fresh()
    body = {"operations": [step(PARTNER, "create", {"name": name}), step(PARTNER, "read", [ref(0)], ["name"])]}
    made = []
    for command in ("install", "uninstall"):
        firewall.run(command)
        made.append(firewall.client().api("batch", body, keyed()).value["results"][0])

    assert sorted(partners_named(odoo, name)) == made


def test_install_says_that_it_needs_an_administrator(start_firewall):
    refused = start_firewall(serve=False, login="agent").run("install", check=False)

    assert refused.returncode != 0
    assert "administrator" in refused.stderr


@on_14_too
def test_each_kind_of_result_is_the_same_sent_directly_through_the_action_or_from_a_receipt(
    firewall, relay, installed, odoo
):
    partner, name = new_partner(odoo), fresh()
    client = firewall.client(odoo.json_protocol, "admin")
    calls = [
        ("create", None, {"vals_list": [{"name": name}, {"name": name}]}),
        ("write", [partner], {"vals": {"city": "Mons"}}),
        ("copy", [partner], {}),
        ("name_create", None, {"name": name}),
        ("load", None, {"fields": ["name"], "data": [[name]]}),
        ("message_post", [partner], {"body": "Hello"}),
        ("action_unarchive", [partner], {}),
    ]
    if odoo.version >= 17:
        calls.append(("web_save", [], {"vals": {"name": name}, "specification": {"name": {}}}))

    def shape(result):
        return re.sub(r"\b\d+\b", "0", json.dumps(result, sort_keys=True))

    for method, ids, named in calls:
        key = keyed()
        direct = client.call(PARTNER, method, ids, **named).value
        through_action = client.call(PARTNER, method, ids, keyed(), **named).value
        relay.drop_reply('odoo_firewall"')
        assert client.call(PARTNER, method, ids, key, **named).code == "outcome_unknown"
        recovered = client.call(PARTNER, method, ids, key, **named)
        assert shape(direct) == shape(through_action) == shape(recovered.value), method
        assert recovered.headers["Idempotent-Replayed"] == "true"
    assert {entry["outcome"] for entry in writes_of(firewall)} == {"committed"}


@on_14_too
def test_a_write_that_never_reached_odoo_runs_on_its_retry(firewall, relay, installed, odoo):
    name, key = fresh(), keyed()
    relay.drop_request(name)

    assert create(firewall, name, key).code == "outcome_unknown"
    assert [create(firewall, name, key).value] == partners_named(odoo, name)
    assert [entry["outcome"] for entry in writes_of(firewall)] == ["not_sent", "committed"]


def test_an_attempt_that_reaches_odoo_after_its_retry_does_not_run(firewall, relay, installed, odoo):
    name, key = fresh(), keyed()
    late = relay.inject(Fault(name, delay_request=3))
    with ThreadPoolExecutor() as pool:
        pool.submit(create, firewall, name, key)
        assert late.arrived.wait(30)
        firewall.kill()
    firewall.start()

    partner = create(firewall, name, key).value

    assert late.answered.wait(30)
    assert partners_named(odoo, name) == [partner]


def test_a_new_install_does_not_vouch_for_a_write_whose_receipt_was_removed(firewall, relay, installed, odoo):
    name, key = fresh(), keyed()
    relay.drop_reply(name)
    assert create(firewall, name, key).code == "outcome_unknown"

    firewall.run("uninstall")
    firewall.run("install")

    assert "audit settle" in create(firewall, name, key).error
    assert len(partners_named(odoo, name)) == 1


def test_a_receipt_is_named_by_uid_and_hash_and_holds_only_ids(firewall, installed, odoo):
    key = fresh("key")

    partner, _ = firewall.client().execute(PARTNER, "name_create", fresh(), headers=keyed(key)).value

    domain = [*OWN_NAMES, ["model", "=", "ir.logging"]]
    (name,) = odoo.call("ir.model.data", "search_read", domain, ["name", "res_id"], login="admin")
    assert re.fullmatch(rf"{odoo.users['agent'].uid}-[0-9a-f]{{64}}", name["name"])
    assert (
        odoo.call("ir.logging", "read", [name["res_id"]], ["message"], login="admin")[0]["message"] == f"[[{partner}]]"
    )


def test_a_receipt_expires_with_its_key(start_firewall, installed, odoo):
    assert create(start_firewall(OPEN_POLICY), fresh(), keyed()).value
    age = "UPDATE ir_model_data SET create_date = now() - interval '32 days' WHERE module = '__odoo_firewall__'"
    odoo.evaluate(f"env.cr.execute({age!r})")

    assert create(start_firewall(OPEN_POLICY), fresh(), keyed()).value

    assert left_in_odoo(odoo) == [2, 1, 1]


def test_the_action_does_not_change_how_a_message_is_sent(firewall, installed, odoo):
    recipient = new_partner(odoo, email="someone@example.com")

    def mail_states(key):
        post = {"body": "Hello", "message_type": "comment", "partner_ids": [recipient]}
        message = one(firewall.client().call(PARTNER, "message_post", [recipient], key, **post).value)
        domain = [["mail_message_id", "=", message]]
        return [mail["state"] for mail in odoo.call("mail.mail", "search_read", domain, ["state"], login="admin")]

    assert mail_states(keyed()) == mail_states(None) != ["outgoing"]


@pytest.mark.parametrize("login", ["agent", "admin"])
def test_no_client_can_run_the_action_through_the_firewall(start_firewall, installed, odoo, login):
    policy = '[roles.default]\nread = ["*"]\nwrite = ["*"]\ncall = ["*.*"]'
    (action,) = odoo.call("ir.actions.server", "search", [["name", "ilike", "Odoo Firewall"]], login="admin")

    reply = start_firewall(policy).client(login=login).execute("ir.actions.server", "run", [action])

    assert reply.code in ("method_not_allowed", "model_not_allowed")


@pytest.mark.odoo14
def test_the_ids_in_a_methods_answer_survive_a_lost_reply(firewall, relay, installed, odoo):
    service = {"name": fresh(), "type": "service", "purchase_method": "purchase"}
    line = {"product_id": odoo.call("product.product", "create", service, login="admin"), "product_qty": 1}
    order = odoo.call("purchase.order", "create", {"partner_id": new_partner(odoo), "order_line": [[0, 0, line]]})
    odoo.call("purchase.order", "button_confirm", [order])
    call, key = ("purchase.order", "action_create_invoice", [order]), keyed()
    relay.drop_reply("action_create_invoice")

    assert firewall.client(login="admin").execute(*call, headers=key).code == "outcome_unknown"
    answer = firewall.client(login="admin").execute(*call, headers=key).value

    assert [answer["res_id"]] == field(odoo, "purchase.order", order, "invoice_ids")
