"""What must be safe with no option set: names in a policy, portal users, secrets and long results."""

import json
import re
import uuid
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from harness import Fault, User, calling, request, wait_until


def console_cookie(firewall, user):
    form = urlencode({"login": user.login, "password": user.password})
    reply = request(f"{firewall.admin_url}/login", form, {"Content-Type": "application/x-www-form-urlencoded"})
    return {"Cookie": reply.headers["Set-Cookie"].split(";")[0]} if reply.status == 303 else None


def new_user(odoo, login, group):
    password = f"pass {uuid.uuid4().hex[:10]}"
    values = {"name": login, "login": login, "password": password, odoo.groups_field: [[6, 0, [odoo.ref(group)]]]}
    uid = odoo.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
    return User(login, uid, password, password)


@pytest.mark.odoo14
def test_a_portal_user_gets_no_console_and_a_named_role_only_by_number(start_firewall, odoo):
    squatter, employee, partner = (uuid.uuid4().hex for _ in range(3))
    invited = new_user(odoo, partner, "base.group_portal")
    logins = [squatter, employee, f"{partner} (user {invited.uid})"]
    firewall = start_firewall(
        f'[roles.default]\n[roles.named]\nlogins = {logins}\nread = ["res.country"]\n[console]\napprovers = {logins}'
    )
    for user, has_role, has_console in [
        (new_user(odoo, squatter, "base.group_portal"), False, False),
        (new_user(odoo, employee, "base.group_user"), True, True),
        (invited, True, False),
    ]:
        reply = replace(firewall.client(), user=user, basic=True).execute("res.country", "search_count", [])
        assert reply.value if has_role else "portal user" in reply.error
        assert (console_cookie(firewall, user) is not None) == has_console
    assert f"`{squatter}`, which is a portal user's" in firewall.run("check", check=False).stdout


def naming(key, *names, vouched=()):
    return f'custom_methods = {list(vouched)}\n[roles.default]\nread = ["res.country"]\n{key} = {list(names)}\n'


@pytest.mark.odoo14
@pytest.mark.parametrize("name", ["*.delete", "purchase.order.action_confirm"])
def test_an_approval_of_no_known_method_stops_the_start(start_firewall, name):
    firewall = start_firewall(naming("approve", name), wait=False)
    assert firewall.wait(timeout=120) == 1
    assert f"`{name}` names no method" in firewall.log and "custom_methods" in firewall.log


@pytest.mark.odoo14
def test_known_and_vouched_methods_load_and_a_reload_refuses_any_other(start_firewall):
    # Only Odoo knows of the third.
    known = ["*.unlink", "purchase.order.button_confirm", "crm.lead.action_schedule_meeting", "sale.order.x_release"]
    unknown_calls = 'call = ["purchase.order.action_confirm", "sale.order.action_*", "sale.order.x_release"]'
    firewall = start_firewall(naming("approve", *known, vouched=known[-1:]) + unknown_calls)
    wait_until(lambda: "names no method" in firewall.log, "it warns")
    assert re.findall(r"`(\S+)` names no method", firewall.log) == ["purchase.order.action_confirm"]

    firewall.policy_file.write_text(naming("approve", "sale.order.action_confrim"))
    wait_until(lambda: "Did you mean `action_confirm`?" in firewall.log, "the reload is refused")
    assert "the policy was reloaded" not in firewall.log


@pytest.mark.since(19)
def test_the_search_panel_call_that_hangs_odoo_is_refused(start_firewall, relay):
    client = start_firewall(upstream=relay.url).client(login="admin")
    # Should the call pass, Odoo is spared it.
    relay.answer_html(calling("search_panel_select_range", "enable_counters"), times=10)
    for arguments in ({}, {"hierarchize": True}, {"hierarchize": 1}):
        reply = client.execute(
            "hr.version", "search_panel_select_range", "employee_id", enable_counters=True, **arguments
        )
        assert reply.code == "bad_request" and "`hierarchize` as false" in reply.error
    relay.clear()
    for field, arguments in [("employee_id", {"hierarchize": False}), ("department_id", {})]:
        call = ("hr.version", "search_panel_select_range", field)
        assert client.execute(*call, enable_counters=True, **arguments).value["values"]


@pytest.mark.odoo14
def test_a_watched_role_gets_a_methods_result_without_the_access_token(start_firewall, odoo):
    client = start_firewall("[roles.default]\nwatch = true").client()
    for model, method in [
        ("account.move", "get_portal_url"),
        ("account.move", "preview_invoice"),
        ("sale.order", "get_portal_url"),
    ]:
        record = odoo.call(model, "search", [], limit=1)
        whole = str(odoo.call(model, method, record))
        token = odoo.call(model, "read", record, ["access_token"])[0]["access_token"]
        watched = str(client.execute(model, method, record).value)
        assert token in whole and token not in watched and "/my/" in watched


def test_a_write_whose_old_values_cannot_be_read_says_so(start_firewall, relay, odoo):
    policy = '[roles.default]\nread = ["*"]\nwrite = ["res.partner"]\n[console]\nviewers = ["admin"]'
    firewall = start_firewall(policy, upstream=relay.url)
    record = odoo.call("res.partner", "create", {"name": "Ada", "city": "Ghent"})
    assert firewall.client().execute("res.partner", "write", [record], {"city": "Namur"}).value
    fault = {"name": "odoo.exceptions.AccessError", "message": "No"}
    status, body = (403, fault) if odoo.version >= 19 else (200, {"jsonrpc": "2.0", "error": {"data": fault}})

    def is_lookup(seen):
        return "city" in seen and "Liege" not in seen

    relay.inject(
        Fault(is_lookup, times=10, forward=False, answer=(status, "application/json", json.dumps(body).encode()))
    )
    assert firewall.client().execute("res.partner", "write", [record], {"city": "Liege"}).value

    known, unknown = firewall.audit("--model", "res.partner")
    assert known["writes"][0]["values"] == {"city": "Namur"}
    assert unknown["writes"][0]["values"] == {"city": "Liege", "$before_unknown": [record]}
    page = request(f"{firewall.admin_url}/audit/{unknown['id']}", headers=console_cookie(firewall, odoo.users["admin"]))
    for shown in (page.text, firewall.run("audit", "show", unknown["id"]).stdout):
        assert f"The old values of #{record} could not be read" in shown and "before_unknown" not in shown


@pytest.fixture(scope="module")
def limited(start_module_firewall):
    return start_module_firewall(
        """
        [roles.default]
        read = ["res.country"]
        over_limit = "truncate"
        limits = { default_rows = 20, max_rows = 50 }
        [roles.hourly]
        logins = ["admin"]
        read = ["res.country"]
        limits = { rows_per_hour = 100 }
        """
    )


def test_a_read_that_can_never_fit_the_hour_is_told_to_page(limited):
    client = limited.client(login="admin")
    reply = client.execute("res.country", "search_read", [], ["code"])
    assert reply.code == "too_many_rows" and "never fit" in reply.error and "Retry-After" not in reply.headers
    assert len(client.execute("res.country", "search_read", [], ["code"], limit=100).value) == 100


@pytest.mark.parametrize("method", ["search", "search_read"])
def test_a_paging_loop_gets_every_row_or_an_error(limited, odoo, protocol, method):
    client, fields = limited.client(protocol), {"fields": ["id"]} if method == "search_read" else {}

    def page(**window):
        return client.call("res.country", method, domain=[], order="id", **fields, **window)

    rows = []
    while len(found := page(limit=50, offset=len(rows)).value) == 50:
        rows += found
    assert len(rows + found) == odoo.call("res.country", "search_count", [])
    # A loop would take a page that is shorter than its limit for the last one.
    assert page(limit=100).code == "too_many_rows"
    unlimited = page()
    if protocol in ("json2", "api"):
        assert (len(unlimited.value), unlimited.headers["Firewall-Has-More"]) == (20, "true")
    else:
        assert unlimited.code == "too_many_rows"
