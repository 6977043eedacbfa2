"""A search by name that is spelt out over the visible fields still gets Odoo's own answer."""

import secrets
from dataclasses import replace

import pytest

WORD = f"q{secrets.token_hex(4)}"


@pytest.mark.odoo14
def test_a_whole_login_wins_over_the_names_that_contain_it(firewall, odoo):
    login = f"u{secrets.token_hex(4)}"
    users = [{"name": "Owner", "login": login}, {"name": f"Like {login}", "login": f"other-{login}"}]
    owner, _ = odoo.call("res.users", "create", users, login="admin", context={"no_reset_password": True})
    found = firewall.client().call("res.users", "name_search", name=login).value
    assert found == odoo.call("res.users", "name_search", login) == [[owner, "Owner"]]


@pytest.mark.since(17)
def test_a_negative_search_treats_an_empty_relation_as_odoo_does(firewall, odoo):
    assert odoo.call("discuss.channel.member", "name_search")
    search = ("discuss.channel.member", "name_search", "Mitchell", [], "not ilike")
    assert firewall.client().execute(*search).value == odoo.call(*search)


@pytest.fixture(scope="module")
def no_emails(start_module_firewall, odoo):
    contacts = [
        {"name": "Not found"},
        {"name": "A by reference", "ref": WORD},
        {"name": "B by tax number", "vat": WORD.upper()},
        {"name": "C by a longer tax number", "vat": f"X{WORD}"},
        {"name": f"Z {WORD}", "is_company": True, "child_ids": [[0, 0, {"name": "Clerk"}]]},
    ]
    for contact in odoo.call("res.partner", "create", contacts):
        odoo.call("crm.lead", "create", {"name": WORD, "partner_id": contact})
    return start_module_firewall('[roles.default]\nread = ["*"]\nhide = ["res.partner.email"]').client("jsonrpc")


@pytest.mark.odoo14
@pytest.mark.parametrize(
    ("operator", "text"),
    [
        *((operator, WORD) for operator in ("ilike", "like", "=", "=ilike", "not ilike", "!=")),
        ("ilike", f"{WORD[:3]}-{WORD[3:]}"),
        ("=like", f"%{WORD}"),
    ],
)
def test_a_search_by_name_that_needs_no_email_gets_exactly_odoos_answer(no_emails, odoo, operator, text):
    ours = [["id", "in", odoo.call("res.partner", "search", [], order="id desc", limit=20)]]
    calls = [("res.partner", "name_search", text, ours, operator, limit) for limit in (1, 20)]
    for call in [*calls, ("crm.lead", "search", [["name", "=", WORD], ["partner_id", operator, text]])]:
        direct = odoo.call(*call)
        assert no_emails.execute(*call).value == direct, call
        # Only Odoo 14 looks for a tax number without its punctuation.
        assert direct or "-" in text and odoo.version > 14


@pytest.mark.odoo14
@pytest.mark.parametrize("limit", [3, 100])
@pytest.mark.parametrize(
    ("model", "text"),
    [
        *(("res.partner", text) for text in ("Gemini", "Wood Corner", "Azure Interior, B", "an ", "")),
        *(("account.move", text) for text in ("INV", "0001", "Azure", "/", "")),
    ],
)
def test_a_search_of_the_demo_data_by_name_gets_exactly_odoos_answer(no_emails, odoo, model, text, limit):
    call = (model, "name_search", text, [["id", "<", 45]], "ilike", limit)
    assert no_emails.execute(*call).value == odoo.call(*call)


@pytest.mark.since(16)
@pytest.mark.until(16)
def test_an_analytic_account_is_not_found_by_a_part_of_its_customers_email(no_emails, odoo, planted):
    plan = odoo.evaluate("env['account.analytic.plan'].sudo().search([], limit=1).id")
    name, admin = f"Account {WORD}", replace(no_emails, user=odoo.users["admin"])
    values = {"name": name, "plan_id": plan, "partner_id": planted.ids["partner"]}
    account = odoo.evaluate(f"env['account.analytic.account'].sudo().create({values}).id")
    by_email, by_name = (("account.analytic.account", "name_search", text) for text in (planted.email[:14], name))

    assert [found for found, _ in odoo.call(*by_email, login="admin")] == [account]
    assert admin.execute(*by_email).value == []
    assert admin.execute(*by_name).value == odoo.call(*by_name, login="admin") != []
