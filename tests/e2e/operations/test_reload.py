"""Changes of the policy and of Odoo's schema, while the firewall serves."""

import signal

import pytest
from operations_harness import HIDING_POLICY, POLICY, Load, metrics, read, readiness

from harness import wait_until

MISSPELT_LOGIN = POLICY + '[roles.narrow]\nlogins = ["agnet"]\n'


def changes(firewall):
    return [entry for entry in firewall.audit() if entry["kind"] == "policy"]


def reload(firewall, policy, expecting="the policy was reloaded"):
    before = firewall.log.count(expecting)
    firewall.policy_file.write_text(policy)
    wait_until(lambda: firewall.log.count(expecting) > before, expecting, timeout=120)


@pytest.mark.odoo14
def test_reloading_under_load_drops_no_call_and_hides_the_field_from_the_next_answer(start_firewall):
    firewall = start_firewall(POLICY)
    policies = [HIDING_POLICY, POLICY, HIDING_POLICY]
    with Load(lambda: read(firewall)) as load:
        for policy in policies:
            load.wait_for(None)
            reload(firewall, policy)
            assert ("function" in read(firewall).value[0]) == (policy == POLICY)
    assert all(reply.value for reply in load.replies)
    wait_until(lambda: [entry["details"]["text"] for entry in changes(firewall)[-4:]] == [POLICY, *policies])


def test_a_bad_policy_keeps_the_old_one_and_says_why(start_firewall):
    firewall = start_firewall(HIDING_POLICY)
    for policy, cause in [
        ("", "has no role"),
        (POLICY + "hide = [", "line 4"),
        (POLICY + 'hide = ["res.partner.funtcion"]', "Did you mean"),
        (MISSPELT_LOGIN, "Did you mean `agent`?"),
    ]:
        reload(firewall, policy, expecting="the old one stays")
        assert cause in firewall.log.splitlines()[-1]
        assert "function" not in read(firewall).value[0]
    assert metrics(firewall)["policy_applied"] == 0
    wait_until(lambda: [entry["outcome"] for entry in changes(firewall)].count("failed") == 4)

    reload(firewall, "\ufeff" + (POLICY + '[console]\nviewers = [" admin"]\n').replace("\n", "\r\n"))
    assert "function" in read(firewall).value[0]
    assert metrics(firewall)["policy_applied"] == 1


@pytest.mark.odoo14
def test_a_misspelt_login_stops_the_start_when_there_is_a_default_role(start_firewall):
    firewall = start_firewall(MISSPELT_LOGIN, wait=False)
    assert firewall.wait(timeout=120) == 1
    assert "`agnet`, which Odoo does not have. Did you mean `agent`?" in firewall.log


@pytest.mark.odoo14
@pytest.mark.parametrize("naming", ['[roles.narrow]\nlogins = ["Agent"]', '[console]\napprovers = ["AGENT"]'])
def test_a_login_in_another_letter_case_than_odoos_stops_the_start(start_firewall, naming):
    firewall = start_firewall(naming + '\n[roles.other]\nlogins = ["admin"]', wait=False)
    assert firewall.wait(timeout=120) == 1
    assert "Letter case counts in Odoo. Did you mean `agent`?" in firewall.log


def test_check_finds_a_misspelt_login_without_a_store(start_firewall):
    firewall = start_firewall(MISSPELT_LOGIN, serve=False)
    del firewall.flags["store"]
    finished = firewall.run("check", check=False)
    assert (finished.returncode, "Did you mean `agent`?" in finished.stderr) == (1, True)


def test_a_login_that_is_like_no_other_may_be_named_before_it_exists(start_firewall):
    firewall = start_firewall(POLICY + '[roles.billing]\nlogins = ["bills-bot"]\n[console]\nviewers = ["auditor"]')
    assert read(firewall).code is None
    assert "`bills-bot`, which Odoo does not have" in firewall.log


def test_without_a_default_role_such_a_login_is_a_warning_and_the_real_one_is_refused(start_firewall):
    firewall = start_firewall('[roles.narrow]\nlogins = ["agnet"]\nread = ["*"]')
    assert read(firewall).code is not None
    assert "Did you mean `agent`?" in firewall.log


def test_sighup_reloads_and_a_policy_can_hide_more_while_odoo_is_down(start_firewall, relay):
    firewall = start_firewall(POLICY, upstream=relay.url)
    firewall.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "the policy was reloaded" in firewall.log)
    relay.stop()
    reload(firewall, HIDING_POLICY)
    reload(firewall, HIDING_POLICY + '[roles.narrow]\nlogins = ["admin"]', expecting="waits for Odoo")
    relay.start()
    assert "function" not in read(firewall).value[0]
    wait_until(lambda: firewall.client(login="admin").api("me").value["role"] == "narrow")


def test_a_policy_with_no_default_role_never_waits_for_odoo(start_firewall, relay):
    named = '[roles.narrow]\nlogins = ["agent"]\nread = ["*"]\n'
    firewall = start_firewall(named, upstream=relay.url)
    relay.stop()
    reload(firewall, named + 'hide = ["res.partner.function"]')
    relay.start()
    assert "function" not in read(firewall).value[0]


def test_the_schema_follows_odoo_and_a_policy_that_no_longer_fits_refuses_all(start_firewall, twin):
    def as_admin(model, method, *args):
        return twin.call(model, method, *args, login="admin")

    values = {"name": "x_secret", "ttype": "char", "model_id": twin.ref("base.model_res_partner")}
    field = as_admin("ir.model.fields", "create", values)
    firewall = start_firewall(POLICY + 'hide = ["res.partner.x_secret"]', odoo=twin, schema_interval=2)

    as_admin("ir.model.fields", "write", [field], {"name": "x_renamed"})
    wait_until(lambda: "all calls are refused" in firewall.log, timeout=120)
    assert "x_secret" in firewall.log
    assert (read(firewall).code, readiness(firewall).status) == ("upstream_unavailable", 503)

    reload(firewall, POLICY + 'hide = ["res.partner.x_renamed"]')
    reply = firewall.client().call("res.partner", "search_read", fields=["name", "x_renamed"], limit=1)
    assert reply.headers["Firewall-Hidden-Fields"] == "x_renamed"

    twin.install("base_address_extended" if twin.version >= 16 else "base_address_city")
    wait_until(lambda: "res.city" in firewall.client().api("models").text, timeout=180)
    assert firewall.client().call("res.city", "search_count", domain=[]).value == 0
