"""A search by name that is spelt out over the visible fields still gets Odoo's own answer."""

import secrets

import pytest


@pytest.mark.odoo14
def test_a_whole_login_wins_over_the_names_that_contain_it(firewall, odoo):
    login = f"u{secrets.token_hex(4)}"
    users = [{"name": "Owner", "login": login}, {"name": f"Like {login}", "login": f"other-{login}"}]
    owner, _ = odoo.call("res.users", "create", users, login="admin", context={"no_reset_password": True})
    found = firewall.client().call("res.users", "name_search", name=login).value
    assert found == odoo.call("res.users", "name_search", login) == [[owner, "Owner"]]


def test_a_negative_search_treats_an_empty_relation_as_odoo_does(firewall, odoo):
    assert odoo.call("discuss.channel.member", "name_search")
    search = ("discuss.channel.member", "name_search", "Mitchell", [], "not ilike")
    assert firewall.client().execute(*search).value == odoo.call(*search)
