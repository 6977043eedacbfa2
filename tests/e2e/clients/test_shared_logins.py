"""With Odoo's website module, a visitor can sign up under a login that someone else has."""

from dataclasses import replace

from harness import User

POLICY = '[roles.default]\n[roles.trusted]\nlogins = ["agent"]\nread = ["res.country"]'


def test_a_second_user_with_the_same_login_does_not_get_its_role(start_firewall, twin, request):
    twin.install("website")
    values = {"name": "Visitor", "login": "visitor", "password": "visitor"}
    values |= {
        twin.groups_field: [[6, 0, [twin.ref("base.group_portal")]]],
        "website_id": twin.ref("website.default_website"),
    }
    uid = twin.call("res.users", "create", values, login="admin", context={"no_reset_password": True})
    twin.call("res.users", "write", [uid], {"login": "agent"}, login="admin")
    request.addfinalizer(lambda: twin.call("res.users", "unlink", [uid], login="admin"))

    owner = start_firewall(POLICY, odoo=twin).client("jsonrpc")
    visitor = replace(owner, user=User("agent", uid, "visitor", "visitor"))
    assert owner.call("res.country", "search_count", domain=[]).value
    assert "no role" in visitor.call("res.country", "search_count", domain=[]).error
