"""The console, in Chromium and over plain HTTP."""

import json
import re
import shutil
import uuid
from functools import partial
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import request

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["*"]
write = ["res.partner"]
call = ["account.move.action_post"]
approve = ["account.move.action_post"]

[roles.auditors]
logins = ["auditor"]
read = ["account.move"]

[console]
viewers = ["auditor"]
approvers = ["admin"]
"""
PAGES = ["/", "/audit", "/audit/1", "/audit/export", "/approvals", "/hidden", "/try", "/policy"]
AUDITOR_PASSWORD = str(uuid.uuid4())
SCRIPT = "<script>alert(1)</script><img src=x>"


class Visitor:
    """Keeps a cookie, and follows no redirect."""

    def __init__(self, firewall):
        self.firewall, self.headers = firewall, {}

    def get(self, path):
        return request(self.firewall.admin_url + path, headers=self.headers)

    def post(self, path, headers=None, **fields):
        headers = {"Content-Type": "application/x-www-form-urlencoded", **self.headers, **(headers or {})}
        return request(self.firewall.admin_url + path, body=urlencode(fields).encode(), headers=headers)

    def text(self, path):
        reply = self.get(path)
        assert reply.status == 200
        return reply.body.decode()

    def sign_in(self, login):
        password = AUDITOR_PASSWORD if login == "auditor" else self.firewall.odoo.users[login].password
        reply = self.post("/login", login=login, password=password)
        self.headers = {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}
        self.token = re.search(r'name="token" value="(\w+)"', self.text("/policy"))[1]
        return self


@pytest.fixture(scope="module", autouse=True)
def auditor(odoo):
    call, quietly = partial(odoo.call, login="admin"), {"no_reset_password": True}
    user = call("res.users", "search", [["login", "=", "auditor"]]) or [
        call("res.users", "create", {"name": "Auditor", "login": "auditor"}, context=quietly)
    ]
    call("res.users", "write", user, {"password": AUDITOR_PASSWORD})


@pytest.fixture(scope="module")
def firewall(start_module_firewall, auditor):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")


@pytest.fixture
def page(browser, firewall):
    page, complaints = browser.new_page(base_url=firewall.admin_url), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("dialog", lambda dialog: complaints.append(dialog.message))
    yield page
    page.close()
    assert complaints == []


def sign_in_by_keyboard(page, firewall, path):
    page.goto(path)
    expect(page.get_by_label("Login")).to_be_focused()
    page.keyboard.type("admin")
    page.keyboard.press("Tab")
    page.keyboard.type(firewall.odoo.users["admin"].password + "\n")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible(timeout=30_000)


def rename(firewall, old, new):
    partner = firewall.odoo.call("res.partner", "create", {"name": old})
    assert firewall.client().call("res.partner", "write", [partner], vals={"name": new}).value
    return partner, firewall.audit("--model", "res.partner", "--record", partner)[0]["id"]


def hold_a_posting(firewall, login="agent"):
    """Gives the bill, and the id of its approval."""
    line = {"name": "Oak planks", "quantity": 5, "price_unit": 250.5, "tax_ids": [[6, 0, []]]}
    vendor = firewall.odoo.call("res.partner", "create", {"name": "Timber & Co"})
    values = {"move_type": "in_invoice", "partner_id": vendor, "invoice_date": "2026-01-15", "ref": str(uuid.uuid4())}
    bill = firewall.odoo.call("account.move", "create", {**values, "invoice_line_ids": [[0, 0, line]]})
    return bill, post(firewall, bill, login).headers["Firewall-Approval-Id"]


def post(firewall, bill, login="agent"):
    return firewall.client(login=login).call("account.move", "action_post", [bill])


def test_an_approver_finds_an_old_value_and_approves_a_bill_on_a_phone(firewall, page):
    partner, _ = rename(firewall, "Old Name Ltd", "New Name Ltd")
    bill, approval = hold_a_posting(firewall)
    sign_in_by_keyboard(page, firewall, "/audit?login=agent")
    page.get_by_label("Model").fill("res.partner")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Old Name Ltd").click()
    expect(page.get_by_role("row", name="Name").get_by_role("cell")).to_have_text(["Old Name Ltd", "New Name Ltd"])
    expect(page.locator("main")).to_contain_text("roles.default")
    page.get_by_role("link", name=f"History of #{partner}").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Contact #{partner}")

    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("link", name="Approvals").click()
    card = page.locator(f'[id="{approval}"]')
    expect(card).to_contain_text(re.compile(r"Post Vendor Bill.*Vendor\s*Timber & Co.*1,252\.50 USD", re.S))
    card.get_by_label("Reason").press_sequentially("Matches the order\n")
    assert post(firewall, bill).code == "approval_required"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Approved by admin (“Matches the order”)")
    assert post(firewall, bill).error is None
    assert firewall.odoo.call("account.move", "read", [bill], ["state"])[0]["state"] == "posted"

    for path in ["/", "/audit", "/approvals", "/hidden", "/try", "/policy"]:
        page.goto(path)
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360, path


def test_markup_from_records_and_clients_shows_as_text(firewall, page):
    partner, entry = rename(firewall, SCRIPT, SCRIPT + " 2")
    assert firewall.client().call(SCRIPT, "search", domain=[]).error
    sign_in_by_keyboard(page, firewall, "/")
    history, search = f"/audit?model=res.partner&record={partner}", "/audit?" + urlencode({"since": f'">{SCRIPT}'})
    for path in [f"/audit/{entry}", history, "/audit", "/audit?outcome=refused"]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text(SCRIPT)
        expect(page.locator("script, main img")).to_have_count(0)
    assert b"<script" not in Visitor(firewall).sign_in("admin").get(search).body


def test_a_character_that_turns_text_round_is_spelt_out(firewall):
    _, entry = rename(firewall, "Account 1", "Account \u202e1234")
    text = Visitor(firewall).sign_in("admin").text(f"/audit/{entry}")
    assert ("\u202e" in text, "Account \\u{202e}1234" in text) == (False, True)


def test_a_long_value_that_many_records_get_is_spelt_out_once(firewall):
    partners = firewall.odoo.call("res.partner", "create", [{"name": "Many", "street": f"Lane {n}"} for n in range(3)])
    street = "Long Road " * 200
    assert firewall.client().call("res.partner", "write", partners, vals={"street": street}).value
    [entry] = firewall.audit("--model", "res.partner", "--record", partners[0])
    viewer = Visitor(firewall).sign_in("admin")
    for text in (viewer.text(f"/audit/{entry['id']}"), firewall.run("audit", "show", entry["id"]).stdout):
        assert (text.count(street), text.count("the values as above")) == (1, 2)
        assert all(f"Lane {n}" in text for n in range(3))
    assert "Long Road" in viewer.text(f"/audit?model=res.partner&record={partners[-1]}")


def test_a_stranger_sees_nothing(firewall):
    rename(firewall, "Secret Ltd", "Secret Inc")
    stranger = Visitor(firewall)
    for login, password in [("admin", "a guess"), ("agent", firewall.odoo.users["agent"].password), ("", "")]:
        reply = stranger.post("/login", login=login, password=password)
        assert reply.status in (401, 403)
        assert "Set-Cookie" not in reply.headers
    signed_out = Visitor(firewall).sign_in("admin")
    signed_out.post("/logout", token=signed_out.token)
    for visitor in (stranger, signed_out):
        for reply in map(visitor.get, PAGES):
            assert (reply.status, reply.headers["Location"].split("?")[0], reply.body) == (303, "/login", b"")


def test_a_login_that_differs_only_in_letter_case_is_a_stranger(firewall):
    call, login = partial(firewall.odoo.call, login="admin"), "AUDITOR"
    values = {"name": "Lookalike", "login": login, "password": AUDITOR_PASSWORD}
    user = call("res.users", "create", values, context={"no_reset_password": True})
    reply = Visitor(firewall).post("/login", login=login, password=AUDITOR_PASSWORD)
    call("res.users", "unlink", [user])
    assert (reply.status, "Set-Cookie" in reply.headers) == (403, False)


def test_a_session_ends_when_odoo_stops_accepting_its_password(firewall):
    call, viewer = partial(firewall.odoo.call, login="admin"), Visitor(firewall).sign_in("auditor")
    user = call("res.users", "search", [["login", "=", "auditor"]])
    call("res.users", "write", user, {"password": str(uuid.uuid4())})
    decision = viewer.post("/approvals/any", token=viewer.token, verdict="approve")
    call("res.users", "write", user, {"password": AUDITOR_PASSWORD})
    assert (decision.status, viewer.get("/audit").status) == (303, 303)


def test_a_viewer_cannot_decide_and_sees_only_what_their_role_may(firewall):
    _, entry = rename(firewall, "Quiet Ltd", "Quieter Ltd")
    bill, approval = hold_a_posting(firewall)
    viewer = Visitor(firewall).sign_in("auditor")
    assert viewer.post(f"/approvals/{approval}", token=viewer.token, verdict="approve").status == 403
    assert viewer.post(f"/audit/{entry}", token=viewer.token, outcome="failed").status == 403
    assert post(firewall, bill).code == "approval_required"
    assert "1,252.50" in viewer.text("/approvals")
    approver = Visitor(firewall).sign_in("admin")
    for path in ["/audit", f"/audit/{entry}", "/audit/export", "/audit/export?format=csv"]:
        assert "Quiet" in approver.text(path)
        assert "Quiet" not in viewer.text(path)


def test_a_decision_needs_the_consoles_own_form_and_another_person(firewall):
    approver = Visitor(firewall).sign_in("admin")
    bill, approval = hold_a_posting(firewall)
    for token, headers in [
        ("", {}),
        (Visitor(firewall).sign_in("admin").token, {}),
        (approver.token, {"Origin": "https://elsewhere.example"}),
        (approver.token, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert approver.post(f"/approvals/{approval}", headers, token=token, verdict="approve").status == 403
    assert post(firewall, bill).code == "approval_required"
    _, own = hold_a_posting(firewall, "admin")
    assert (
        b"nobody approves their own" in approver.post(f"/approvals/{own}", token=approver.token, verdict="approve").body
    )
    approver.post(f"/approvals/{approval}", token=approver.token, verdict="reject", reason="Too dear")
    assert "Too dear" in post(firewall, bill).error


def test_signing_in_takes_an_api_key_sets_a_guarded_cookie_and_stays_on_the_site(firewall):
    key, origin = firewall.odoo.users["admin"].api_key, firewall.admin_url.replace("http:", "https:")
    for wanted, reached in [("/audit?login=x", "/audit?login=x"), ("//elsewhere.example", "/"), ("/\\x.example", "/")]:
        reply = Visitor(firewall).post("/login", {"Origin": origin}, login="admin", password=key, next=wanted)
        assert reply.headers["Location"] == reached
    assert reply.headers["Set-Cookie"].endswith("Max-Age=28800; HttpOnly; SameSite=Lax; Secure")
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_the_hidden_fields_page_explains_a_derived_field(firewall, page):
    sign_in_by_keyboard(page, firewall, "/hidden?field=res.partner.email_normalized")
    rule = page.locator("details.rule").filter(has_text='hide = "res.partner.email"')
    expect(rule.locator("li li code.found").first).to_have_text("res.partner.email_normalized")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        pytest.param(
            '/json/2/res.partner/search_read {"fields": ["name", "email"]}',
            "Hidden fields left out</dt><dd>email",
            marks=pytest.mark.since(19),
        ),
        ('{"model": "res.partner", "method": "search", "args": [[["email", "=", "a"]]]}', "[field_hidden]"),
        ('{"model": "account.move", "method": "action_post", "args": [[1]]}', "Held for approval"),
        ('{"model": "res.partner", "method": "create", "args": [{"name": "Only tried"}]}', "Allowed"),
        ('{"model": ', "[bad_request]"),
    ],
)
def test_trying_a_call_decides_it_and_sends_nothing(firewall, call, expected):
    viewer, before = Visitor(firewall).sign_in("auditor"), firewall.audit("--login", "auditor")
    assert expected in viewer.post("/try", token=viewer.token, role="default", call=call).body.decode()
    assert firewall.audit("--login", "auditor") == before
    assert firewall.odoo.call("res.partner", "search_count", [["name", "=", "Only tried"]]) == 0


def test_an_unknown_outcome_stands_out_and_is_settled(start_firewall, relay):
    firewall = start_firewall(POLICY, upstream=relay.url)
    relay.drop_reply(when="Lost Ltd")
    assert firewall.client().call("res.partner", "create", vals_list=[{"name": "Lost Ltd"}]).code == "outcome_unknown"
    approver = Visitor(firewall).sign_in("admin")
    assert "1 write has an unknown outcome" in approver.text("/")
    [entry] = map(json.loads, approver.text("/audit/export?outcome=unknown").splitlines())
    approver.post(f"/audit/{entry['id']}", token=approver.token, outcome="committed", reason="Seen in Odoo")
    assert firewall.audit("--outcome", "committed")[0]["closed"]["settled_by"] == "admin"
    assert "unknown outcome" not in approver.text("/")

    guesses = [approver.post("/login", login="auditor", password=f"guess {number}").status for number in range(15)]
    assert (guesses[0], guesses[-1]) == (401, 429)


def test_with_nobody_named_the_console_says_how_to_add_someone(start_firewall, odoo):
    visitor = Visitor(start_firewall())
    assert "[console]" in visitor.text("/login")
    assert visitor.post("/login", login="admin", password=odoo.users["admin"].password).status == 403
