"""The whole job, once over each way in: hidden fields, row limits, safe retries, the audit, and bad input."""

import asyncio
import json
import uuid
import xmlrpc.client
from dataclasses import replace

import mcp
import pytest

from harness import binary, free_port
from harness.client import Request

pytestmark = pytest.mark.odoo14

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["*"]
write = ["res.partner"]
limits = { default_rows = 5, max_rows = 20 }
"""


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture
def client(firewall, protocol):
    return firewall.client(protocol)


@pytest.fixture
def name():
    return f"Customer {uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def contact(odoo):
    (found,) = odoo.call("res.partner", "read", [odoo.ref("base.res_partner_3")], ["name", "email"])
    assert "@" in found["email"]
    return found


def named(odoo, name):
    return odoo.call("res.partner", "search", [["name", "=", name]])


def entries_about(firewall, text):
    return [entry for entry in firewall.audit() if text in json.dumps(entry)]


def assert_refused(reply, code):
    assert reply.code == code, reply
    assert reply.error.startswith(f"[{code}]")
    assert "Traceback" not in reply.text


def test_a_hidden_field_is_left_out_and_named(client, contact):
    reply = client.call("res.partner", "read", [contact["id"]], fields=["name", "email"])
    assert reply.value == [{"id": contact["id"], "name": contact["name"]}]
    assert "email" in reply.headers["Firewall-Hidden-Fields"]


def test_a_read_of_all_fields_holds_no_hidden_value(client, contact):
    reply = client.call("res.partner", "read", [contact["id"]])
    assert reply.value[0]["name"] == contact["name"]
    assert "email" not in reply.value[0]
    assert contact["email"] not in reply.text


@pytest.mark.parametrize("arguments", [{"domain": [["email", "ilike", "a"]]}, {"domain": [], "order": "email"}])
def test_a_hidden_field_is_refused_in_a_filter_or_order(client, arguments):
    assert_refused(client.call("res.partner", "search", limit=3, **arguments), "field_hidden")


def test_a_write_to_a_hidden_field_is_refused_and_on_record(client, firewall, odoo, contact):
    before = len(firewall.audit())
    reply = client.call("res.partner", "write", [contact["id"]], vals={"email": "new@example.com"})
    assert_refused(reply, "field_hidden")
    assert odoo.call("res.partner", "read", [contact["id"]], ["name", "email"]) == [contact]
    recorded = [(entry["login"], entry["method"], entry["code"]) for entry in firewall.audit()[before:]]
    assert recorded == [("agent", "write", "field_hidden")]


@pytest.mark.parametrize("limit", [{}, {"limit": 0}, {"limit": 21}])
def test_a_script_never_silently_gets_a_part(client, limit):
    assert_refused(client.call("res.country", "search_read", domain=[], fields=["code"], **limit), "too_many_rows")


@pytest.mark.parametrize("rows", [0, 6, 20])
def test_a_result_that_fits_the_limit_comes_whole(client, odoo, rows):
    ids = odoo.call("res.country", "search", [])[:rows]
    reply = client.call("res.country", "search", domain=[["id", "in", ids]])
    assert reply.value == ids
    assert reply.headers["Firewall-Has-More"] != "true"


@pytest.mark.parametrize(("limit", "rows"), [({}, 5), ({"limit": 500}, 20)])
def test_a_paging_client_gets_a_page_and_is_told_of_more(client, odoo, limit, rows):
    reply = client.call("res.country", "search", headers={"Firewall-Paging": "on"}, domain=[], **limit)
    assert reply.value == odoo.call("res.country", "search", [], limit=rows)
    assert reply.headers["Firewall-Has-More"] == "true"


@pytest.mark.parametrize("carrier", ["header", "context"])
def test_a_keyed_create_sent_twice_makes_one_record_and_is_in_the_audit(client, firewall, odoo, name, carrier):
    key = uuid.uuid4().hex
    keyed = {"headers": {"Idempotency-Key": key}} if carrier == "header" else {"context": {"idempotency_key": key}}
    first, second = (client.call("res.partner", "create", vals_list=[{"name": name}], **keyed) for _ in range(2))
    assert first.value == second.value == named(odoo, name)
    assert [reply.headers["Idempotent-Replayed"] for reply in (first, second)] == [None, "true"]
    (entry,) = (entry for entry in entries_about(firewall, name) if entry["outcome"] == "committed")
    assert (entry["login"], entry["model"], entry["method"]) == ("agent", "res.partner", "create")
    assert entry["ids"] == first.value


def test_an_mcp_agent_gets_the_same_protection(firewall, odoo, contact, name, tmp_path):
    settings = {"ODOO_URL": firewall.url, "ODOO_DB": odoo.database, "ODOO_USERNAME": "agent"}
    settings["ODOO_PASSWORD"] = odoo.users["agent"].password
    server = mcp.StdioServerParameters(command=str(binary("odoo-firewall-mcp")), env=settings, cwd=tmp_path)
    create = ("res.partner", "create", [{"name": name}], {"context": {"idempotency_key": name[-32:]}})
    calls = [
        ("res.partner", "read", [[contact["id"]]], {"fields": ["name", "email"]}),
        ("res.partner", "search_count", [[["email", "ilike", "a"]]], {}),
        ("res.country", "search", [[]], {}),
        create,
        create,
    ]

    async def converse():
        answers = []
        async with mcp.Client(server) as agent:
            for model, method, args, kwargs in calls:
                call = {"model": model, "method": method}
                call |= {"args_json": json.dumps(args), "kwargs_json": json.dumps(kwargs)}
                answers.append(json.loads((await agent.call_tool("execute_method", call)).content[0].text))
        return answers

    read, guess, page, first, second = asyncio.run(converse())
    assert (read["success"], read["result"]) == (True, [{"id": contact["id"], "name": contact["name"]}])
    assert guess["success"] is False and "field_hidden" in guess["error"]
    assert page["result"] == odoo.call("res.country", "search", [], limit=5)
    assert [first["result"]] == [second["result"]] == named(odoo, name)
    assert [entry["outcome"] for entry in entries_about(firewall, name)].count("committed") == 1


def typed(value):
    """Python holds 1, 1.0 and True equal, and a client's code does not."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    return [typed(item) for item in value] if isinstance(value, list) else (type(value), value)


@pytest.mark.parametrize("path", ["xmlrpc/2", "xmlrpc"])
def test_pythons_xmlrpc_client_gets_odoos_values_and_types_with_only_the_url_changed(firewall, odoo, path):
    partner = ["name", "color", "active", "comment", "parent_id", "child_ids", "create_date", "partner_latitude"]
    calls = [
        ("res.partner", "search_read", [[]], {"fields": [*partner, "image_128"], "limit": 20, "order": "id"}),
        ("sale.order", "search_read", [[]], {"fields": ["amount_total", "date_order", "state"], "limit": 10}),
        ("account.move", "search_read", [[]], {"fields": ["date", "amount_residual"], "limit": 10}),
        ("res.country", "search_read", [[["code", "in", ["AX", "CI", "ST"]]]], {"fields": ["name", "phone_code"]}),
        ("res.partner", "name_search", ["Gemini"], {"limit": 5}),
        ("sale.order", "read_group", [[], ["amount_total"], ["state"]], {}),
        ("res.partner", "fields_get", [["name", "type"]], {"attributes": ["type", "string", "selection"]}),
        ("res.country", "search_count", [[]], {}),
    ]

    def script(url):
        password = odoo.users["agent"].password
        common, models = (xmlrpc.client.ServerProxy(f"{url}/{path}/{service}") for service in ("common", "object"))
        with common, models:
            uid = common.authenticate(odoo.database, "agent", password, {})
            return [common.version(), uid, *(models.execute_kw(odoo.database, uid, password, *call) for call in calls)]

    direct = script(odoo.url)
    assert all(direct)
    assert typed(script(firewall.url)) == typed(direct)


@pytest.mark.parametrize(
    "spoil",
    [lambda body: body[: len(body) * 9 // 10], lambda body: body + "}<", lambda body: "hello"],
    ids=["cut short", "text after the end", "no markup at all"],
)
def test_a_malformed_body_is_refused_and_nothing_is_written(client, odoo, name, spoil):
    call = client.encode("res.partner", "create", vals_list={"name": name})
    body = call.body if isinstance(call.body, str) else json.dumps(call.body)
    assert_refused(client.send(Request(call.url, spoil(body), call.headers)), "bad_request")
    assert named(odoo, name) == []
    assert client.call("res.country", "search_count", domain=[]).value > 200


def test_an_unknown_model_is_refused_by_name(client):
    reply = client.call("res.partnr", "search", domain=[])
    assert_refused(reply, "model_not_allowed")
    assert "res.partnr" in reply.error


def test_a_wrong_key_is_refused_and_repeated_nowhere(start_firewall, protocol):
    # A firewall of its own, since failed logins slow down later ones.
    firewall = start_firewall(POLICY)
    client, wrong_key = firewall.client(protocol), uuid.uuid4().hex
    reply = replace(client, user=replace(client.user, api_key=wrong_key)).call("res.country", "search_count", domain=[])
    assert reply.code == "unauthenticated" and reply.error
    assert wrong_key not in reply.text + firewall.log + json.dumps(firewall.audit())


def test_odoo_going_down_is_a_clear_error_and_calls_resume_when_it_is_back(start_firewall, relay, protocol):
    client = start_firewall(POLICY, upstream=relay.url).client(protocol)
    countries = client.call("res.country", "search_count", domain=[]).value
    relay.stop()
    assert_refused(client.call("res.country", "search_count", domain=[]), "upstream_unavailable")
    relay.start()
    assert client.call("res.country", "search_count", domain=[]).value == countries


def test_a_command_names_the_odoo_that_it_cannot_reach(start_firewall):
    nowhere = f"127.0.0.1:{free_port()}"
    finished = start_firewall(upstream=f"http://{nowhere}", empty_store=True, serve=False).run("check", check=False)
    assert finished.returncode != 0
    assert nowhere in finished.stderr


@pytest.mark.parametrize(
    ("line", "column", "nearest"),
    [('hdie = ["res.partner.email"]', 1, "hide"), ('hide = ["res.partner.emial"]', 9, "res.partner.email")],
)
def test_a_typo_in_the_policy_stops_the_start_with_its_place_and_the_nearest_name(
    start_firewall, line, column, nearest
):
    firewall = start_firewall(f'[roles.default]\nread = ["*"]\n{line}\n', wait=False)
    assert firewall.wait(timeout=120) != 0
    assert f"line 3, column {column}" in firewall.log
    assert nearest in firewall.log
