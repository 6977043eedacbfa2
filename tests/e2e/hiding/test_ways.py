"""Each way to a hidden value is open on Odoo itself, and closed through the firewall on every protocol."""

import json
import re
import uuid

import pytest

from .ways import GUESSING, RETURNING, SORTING, WRITING


def each(ways):
    def marks(way):
        return pytest.mark.odoo14, pytest.mark.since(way.since), pytest.mark.until(way.until)

    return pytest.mark.parametrize("way", [pytest.param(way, id=way.name, marks=marks(way)) for way in ways])


def send(server, way, planted, protocol="jsonrpc", **texts):
    """`server` is Odoo or the firewall. `texts` replaces planted values or adds others."""
    values = {"email": planted.email, "phone": planted.phone, "account": planted.account, **planted.ids, **texts}
    text = re.sub(r'"\$(\w+)"', lambda name: json.dumps(values[name[1]]), json.dumps(way.arguments))
    text = re.sub(r"\$(\w+)", lambda name: values[name[1]], text).replace(" asc", texts.get("direction", " asc"))
    return server.client(protocol, way.login).call(way.model, way.method, **json.loads(text))


def assert_outcome(reply, way):
    assert reply.code == way.outcome, reply
    assert (reply.error is None) == (way.outcome is None), reply


WRONG = {"email": "wrong@guess.example", "phone": "+32470000000", "account": "WRONG0000"}


@each(RETURNING)
def test_odoo_itself_returns_the_value(odoo, planted, way):
    assert planted.shown_in(json.dumps(send(odoo, way, planted).value))


@each(RETURNING)
def test_the_firewall_does_not_return_the_value(firewall, planted, way, protocol):
    reply = send(firewall, way, planted, protocol)
    assert not planted.shown_in(reply.text)
    assert_outcome(reply, way)


@each(GUESSING)
def test_odoo_itself_confirms_a_guess(odoo, planted, way):
    assert send(odoo, way, planted).value != send(odoo, way, planted, **WRONG).value


@each(GUESSING)
def test_the_firewall_answers_a_right_and_a_wrong_guess_alike(firewall, planted, way, protocol):
    right, wrong = send(firewall, way, planted, protocol), send(firewall, way, planted, protocol, **WRONG)
    assert (right.result, right.code) == (wrong.result, wrong.code)
    assert_outcome(right, way)


@each(SORTING)
def test_odoo_itself_sorts_by_the_value(odoo, planted, way):
    assert send(odoo, way, planted).value != send(odoo, way, planted, direction=" desc").value


@each(SORTING)
def test_the_firewall_does_not_sort_by_the_value(firewall, planted, way, protocol):
    assert_outcome(send(firewall, way, planted, protocol), way)


@pytest.fixture(scope="module")
def scratch(odoo):
    return odoo.call("res.partner", "create", {"name": "Scratch"})


def stores(server, odoo, way, planted, scratch, protocol="jsonrpc"):
    new = f"{uuid.uuid4().hex}@written.example"
    reply = send(server, way, planted, protocol, new=new, scratch=scratch)
    return reply, odoo.call("res.partner", "search_count", [["email", "=", new]]) > 0


@each(WRITING)
def test_odoo_itself_writes_the_value(odoo, planted, scratch, way):
    reply, stored = stores(odoo, odoo, way, planted, scratch)
    assert stored, reply


@each(WRITING)
def test_the_firewall_does_not_write_the_value(firewall, odoo, planted, scratch, way, protocol):
    reply, stored = stores(firewall, odoo, way, planted, scratch, protocol)
    assert not stored
    assert_outcome(reply, way)


def test_an_error_does_not_quote_the_failing_row(firewall, odoo, planted, protocol):
    def clear_name(client):
        return client.call("res.partner", "write", [planted.ids["partner"]], vals={"name": False})

    assert planted.shown_in(clear_name(odoo.client(odoo.json_protocol)).text)
    reply = clear_name(firewall.client(protocol))
    # Odoo 15 gives only the name of the constraint.
    assert "require a name" in reply.error or "res_partner_check_name" in reply.error
    assert not planted.shown_in(reply.text)


@pytest.mark.odoo14
def test_a_unique_constraint_confirms_no_guess(firewall, planted, protocol):
    for number in planted.account, WRONG["account"]:
        values = {"partner_id": planted.ids["partner"], "acc_number": number}
        assert firewall.client(protocol).call("res.partner.bank", "create", vals_list=values).code == "field_hidden"


@pytest.mark.odoo14
def test_an_access_token_is_neither_read_nor_returned_by_a_listed_method(start_firewall, odoo, planted, protocol):
    order = [planted.ids["order"]]
    token = odoo.call("sale.order", "get_portal_url", order).partition("access_token=")[2]
    assert len(token) > 30
    client = start_firewall('[roles.default]\nread = ["*"]\ncall = ["sale.order.get_portal_url"]').client(protocol)
    read = client.call("sale.order", "read", order, fields=["name", "access_token"])
    assert read.value == odoo.call("sale.order", "read", order, ["name"])
    link = client.call("sale.order", "get_portal_url", order)
    assert link.error is None and token not in link.text
    assert client.call("sale.order", "search", domain=[["access_token", "=", token]]).code == "field_hidden"


@pytest.mark.odoo14
def test_fields_get_does_not_describe_a_hidden_field(firewall, protocol):
    described = firewall.client(protocol).call("res.partner", "fields_get", attributes=["type"]).value
    assert {"name", "vat", "display_name"} <= set(described)
    assert not {"email", "email_normalized", "phone", "phone_sanitized"} & set(described)


@pytest.mark.odoo14
def test_text_search_still_works_on_each_visible_search_field(firewall, planted, protocol):
    client = firewall.client(protocol)
    for text in planted.name, planted.name[::-1]:
        assert client.call("sale.order", "search", domain=[["partner_id", "ilike", text]]).value == [
            planted.ids["order"]
        ]
        assert [planted.ids["partner"], planted.name] in client.call("res.partner", "name_search", name=text).value
