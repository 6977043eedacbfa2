"""A keyed write runs once, whatever becomes of its answer."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from write_samples import (
    OPEN_POLICY,
    entry_named_in,
    field,
    files_holding,
    fresh,
    keyed,
    new_partner,
    one,
    partners_named,
    writes_of,
)

from harness import Fault, Relay

on_14_too = pytest.mark.odoo14


@pytest.fixture(scope="module")
def firewall(start_module_firewall, module_relay):
    return start_module_firewall(OPEN_POLICY, upstream=module_relay.url)


def create(client, name, key):
    return client.call("res.partner", "create", vals_list={"name": name}, headers=key)


@on_14_too
def test_a_repeat_gets_the_first_answer_by_header_or_context(firewall, odoo, protocol):
    client, name, key = firewall.client(protocol), fresh(), fresh("key")

    first = create(client, name, keyed(key))
    again = client.call("res.partner", "create", vals_list={"name": name}, context={"idempotency_key": key})

    assert "Idempotent-Replayed" not in first.headers
    assert (again.value, again.headers["Idempotent-Replayed"]) == (first.value, "true")
    assert partners_named(odoo, name) == [one(first.value)]


@pytest.mark.since(19)
def test_a_repeat_on_another_protocol_gets_that_protocols_shape(firewall):
    name, key = fresh(), keyed()

    assert [create(firewall.client("xmlrpc"), name, key).value] == create(firewall.client("json2"), name, key).value


def test_a_key_belongs_to_one_call_and_one_login(firewall, odoo):
    name, other, key = fresh(), fresh(), keyed()
    create(firewall.client(), name, key)

    reused = create(firewall.client(), other, key)
    by_admin = create(firewall.client(login="admin"), name, key)

    assert (reused.status, reused.code, partners_named(odoo, other)) == (422, "key_reused", [])
    assert reused.error.endswith("That call has finished.")
    assert "Idempotent-Replayed" not in by_admin.headers
    assert len(partners_named(odoo, name)) == 2


def test_a_reused_key_says_in_a_header_what_became_of_its_first_call(firewall, relay):
    client, names, keys = firewall.client(), [fresh() for _ in range(3)], [keyed() for _ in range(3)]
    create(client, names[0], keys[0])
    relay.drop_reply(names[1])
    create(client, names[1], keys[1])
    held = relay.hold_reply(names[2])
    with ThreadPoolExecutor() as pool:
        pool.submit(create, client, names[2], keys[2])
        assert held.answered.wait(30)
        reused = [create(firewall.client("xmlrpc"), fresh(), key) for key in keys]
        held.release.set()

    assert [reply.headers["Firewall-First-Call"] for reply in reused] == ["finished", "unknown", "running"]


@pytest.mark.parametrize(
    ("header", "key"),
    [('"{}"', "{}"), (r'"{} \"a\" \\"', '{} "a" \\'), ('"{}";expires=60', "{}"), ('{}"', '{}"')],
)
def test_the_header_is_read_as_a_structured_string(firewall, header, key):
    client, name = firewall.client(), fresh()
    first = create(client, name, keyed(header.format(name)))

    again = client.call(
        "res.partner", "create", vals_list={"name": name}, context={"idempotency_key": key.format(name)}
    )

    assert (again.value, again.headers["Idempotent-Replayed"]) == (first.value, "true")


@pytest.mark.parametrize("header", ['""', '"open', '"a", "b"', r'"a\n"'])
def test_a_header_that_is_not_one_string_is_refused(firewall, header):
    assert create(firewall.client(), fresh(), keyed(header)).code == "bad_request"


def test_a_repeat_in_flight_is_told_to_wait(firewall, relay, odoo):
    client, name, key = firewall.client(), fresh(), keyed()
    held = relay.hold_reply(name)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(create, client, name, key)
        assert held.answered.wait(30)
        during = create(client, name, key)
        held.release.set()

    assert (during.status, during.code) == (409, "in_progress")
    assert partners_named(odoo, name) == [first.result().value]


def test_a_client_that_lost_its_reply_gets_the_same_id_from_its_retry(firewall, odoo):
    cable = Relay(firewall.url).start()
    client, name, key = firewall.client(), fresh(), keyed()
    cable.drop_reply()
    try:
        with pytest.raises(ConnectionError):
            create(replace(client, url=cable.url), name, key)
    finally:
        cable.stop()

    assert [create(client, name, key).value] == partners_named(odoo, name)


def test_a_repeated_delete_is_replayed_although_the_record_is_gone(firewall, odoo):
    call, key = ("res.partner", "unlink", [new_partner(odoo)]), keyed()

    assert [firewall.client().execute(*call, headers=key).value for _ in range(2)] == [True, True]


@on_14_too
def test_a_call_that_was_rolled_back_or_never_sent_frees_its_key(firewall, relay, odoo):
    client, name, key = firewall.client(), fresh(), keyed()

    assert create(client, False, key).error_name == "odoo.exceptions.ValidationError"
    relay.stop()
    assert create(client, fresh(), key).code == "upstream_unavailable"
    relay.start()

    assert [create(client, name, key).value] == partners_named(odoo, name)


def test_the_error_of_a_method_that_may_commit_midway_keeps_its_key(firewall, relay, odoo):
    call, key = ("sale.order", "action_quotation_send", [2_000_000]), keyed()

    first, again = (firewall.client().execute(*call, headers=key) for _ in range(2))

    assert (again.error_name, again.headers["Idempotent-Replayed"]) == (first.error_name, "true")
    assert sum("action_quotation_send" in seen for seen in relay.requests) == 1


def test_reads_ignore_keys(firewall, odoo):
    client, name, key = firewall.client(), fresh(), keyed()
    count = ("res.partner", "search_count", [["name", "=", name]])

    assert client.execute(*count, headers=key).value == 0
    assert create(client, name, key).value
    assert client.execute(*count, headers=key).value == 1


@pytest.mark.parametrize("context", [{"idempotency_key": "another"}, {"idempotency_key": "x" * 256}])
def test_a_key_that_is_ambiguous_or_too_long_is_refused(firewall, context):
    headers = keyed() if len(context["idempotency_key"]) < 256 else None

    reply = firewall.client().execute("res.partner", "create", {"name": "x"}, context=context, headers=headers)

    assert reply.code == "bad_request"


@on_14_too
@pytest.mark.parametrize("reached_odoo", [True, False])
def test_an_unknown_outcome_is_never_sent_again_until_an_operator_settles_it(firewall, relay, odoo, reached_odoo):
    client, name, key = firewall.client(), fresh(), keyed()
    (relay.drop_reply if reached_odoo else relay.drop_request)(name)

    first, again = create(client, name, key), create(client, name, key)

    assert (first.code, again.code) == ("outcome_unknown", "outcome_unknown")
    assert sum(name in seen for seen in relay.requests) == 1
    assert writes_of(firewall)[-1]["outcome"] == "unknown"
    firewall.run("audit", "settle", entry_named_in(again.error), "committed" if reached_odoo else "failed")
    assert create(client, name, key).code == ("duplicate" if reached_odoo else None)
    assert len(partners_named(odoo, name)) == 1


@pytest.mark.parametrize(
    ("name", "line", "code"),
    [
        ("psycopg2.OperationalError", "result = self._cnx.commit()", "outcome_unknown"),
        ("builtins.RuntimeError", "self.postcommit.run()", "outcome_unknown"),
        ("psycopg2.OperationalError", "self._cnx = pool.borrow(dsn)", "outcome_unknown"),
        ("psycopg2.errors.SerializationFailure", "result = self._cnx.commit()", None),
    ],
)
def test_an_error_around_the_commit_is_not_taken_for_a_rollback(firewall, relay, odoo, name, line, code):
    partner, error = fresh(), {"name": name, "message": "Lost", "debug": f"Traceback:\n    {line}\n"}
    status, body = (500, error) if odoo.version >= 19 else (200, {"jsonrpc": "2.0", "error": {"data": error}})
    relay.inject(Fault(partner, forward=False, answer=(status, "application/json", json.dumps(body).encode())))
    client, key = firewall.client(odoo.json_protocol), keyed()

    assert create(client, partner, key).error
    assert create(client, partner, key).code == code


def test_an_error_that_only_quotes_odoos_source_is_a_rollback(firewall, odoo):
    reply = firewall.client().execute("res.partner", "write", [new_partner(odoo)], {"type": "self.postcommit.run()"})

    assert (reply.error_name, writes_of(firewall)[-1]["outcome"]) == ("builtins.ValueError", "failed")


def test_a_crash_in_the_middle_of_a_write_leaves_it_on_record_as_unknown(start_firewall, relay, odoo):
    firewall, name, key = start_firewall(OPEN_POLICY, upstream=relay.url), fresh(), keyed()
    held = relay.hold_reply(name)
    with ThreadPoolExecutor() as pool:
        pool.submit(create, firewall.client(), name, key)
        assert held.answered.wait(30)
        firewall.kill()
    firewall.start()

    assert create(firewall.client(), name, key).code == "outcome_unknown"
    (entry,) = writes_of(firewall)
    assert (entry["outcome"], entry["writes"][0]["values"]) == ("unknown", {"name": name})
    assert len(partners_named(odoo, name)) == 1


@pytest.mark.since(17)
def test_a_replay_is_the_first_answer_filtered_by_the_policy_of_today(start_firewall, odoo):
    firewall, key = start_firewall(OPEN_POLICY), keyed()
    partner = new_partner(odoo, website="http://example.com")

    def save():
        specification = {"city": {}, "website": {}}
        return firewall.client().execute(
            "res.partner", "web_save", [partner], {"city": "Mons"}, specification, headers=key
        )

    assert save().value == [{"id": partner, "city": "Mons", "website": "http://example.com"}]
    odoo.call("res.partner", "write", [partner], {"city": "Spa"})
    firewall.stop()
    firewall.policy_file.write_text(OPEN_POLICY + 'hide = ["res.partner.website"]')
    firewall.start()

    assert save().value == [{"id": partner, "city": "Mons"}]
    assert field(odoo, "res.partner", partner, "city") == "Spa"


@pytest.mark.since(17)
def test_an_answer_with_a_value_that_another_role_hides_is_read_again_rather_than_stored(start_firewall, odoo):
    policy = OPEN_POLICY + '[roles.other]\nread = ["*"]\nhide = ["res.partner.function"]'
    firewall, secret, key = start_firewall(policy), fresh("hidden"), keyed()
    call = ("res.partner", "web_save", [new_partner(odoo, function=secret)], {"city": "Mons"}, {"function": {}})

    first, again = (firewall.client().execute(*call, headers=key) for _ in range(2))

    assert first.value[0]["function"] == secret
    assert (again.value, again.headers["Idempotent-Replayed"]) == (first.value, "true")
    firewall.stop()
    assert files_holding(firewall, secret) == []
