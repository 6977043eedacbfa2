"""Budgets hold each login to its role's limits, and leave the other logins alone."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until


def policy(limits):
    return f'[roles.default]\nread = ["*"]\nwrite = ["res.partner"]\nlimits = {{ {limits} }}\n'


def countries(client, limit, offset=0):
    return client.call("res.country", "search_read", domain=[], fields=["code"], limit=limit, offset=offset)


def create(client, *names, headers=None):
    return client.call("res.partner", "create", vals_list=[{"name": name} for name in names], headers=headers)


@pytest.fixture
def _within_one_hour():
    """Hourly budgets start again on the hour."""
    if (left := 3600 - time.time() % 3600) < 30:
        time.sleep(left)


@pytest.mark.parametrize("protocol", ["json2", "xmlrpc"])
def test_a_call_over_the_rate_is_not_forwarded_and_leaves_its_key_unused(start_firewall, relay, odoo, protocol, name):
    firewall, key = start_firewall(policy("calls_per_minute = 3"), upstream=relay.url), {"Idempotency-Key": name}
    client = firewall.client(protocol)
    assert all(countries(client, 1).value for _ in range(3))

    refusal = create(client, name, headers=key)

    assert (refusal.code, refusal.status) == ("rate_limited", 429 if protocol == "json2" else 200)
    assert 1 <= int(refusal.headers["Retry-After"]) <= 60
    assert not [seen for seen in relay.requests if name in seen]
    assert countries(firewall.client(protocol, "admin"), 1).value
    firewall.stop()
    firewall.start()
    again = create(client, name, headers=key)
    assert (len(again.value), again.headers["Idempotent-Replayed"]) == (1, None)


@pytest.mark.odoo14
@pytest.mark.usefixtures("_within_one_hour")
def test_paging_through_a_list_runs_into_the_row_budget_on_any_protocol_and_over_a_restart(start_firewall):
    firewall = start_firewall(policy("rows_per_hour = 50"))
    pages = [countries(firewall.client(way), 20, 20 * page) for page, way in enumerate(("api", "xmlrpc", "jsonrpc"))]
    assert [page.code for page in pages] == [None, None, "rate_limited"]
    assert "rows_per_hour = 50" in pages[2].error
    firewall.stop()
    firewall.start()
    assert [countries(firewall.client(), limit).code for limit in (11, 10, 1)] == ["rate_limited", None, "rate_limited"]
    assert len(countries(firewall.client(login="admin"), 50).value) == 50


@pytest.mark.usefixtures("_within_one_hour")
def test_the_write_budget_counts_records_and_not_replays(start_firewall, odoo, name):
    client, key = start_firewall(policy("writes_per_hour = 3")).client(), {"Idempotency-Key": name}
    assert create(client, name, name, headers=key).value == create(client, name, name, headers=key).value
    assert [create(client, *names).code for names in ([name] * 2, [name], [name])] == [
        "rate_limited",
        None,
        "rate_limited",
    ]
    assert odoo.call("res.partner", "search_count", [["name", "=", name]]) == 3
    assert countries(client, 1).value


@pytest.mark.usefixtures("_within_one_hour")
def test_records_created_inside_another_count_against_the_write_budget(start_firewall, odoo, name):
    client = start_firewall(policy("writes_per_hour = 3")).client()

    def create_company(contacts):
        return client.execute("res.partner", "create", {"name": name, "child_ids": [[0, 0, {"name": name}]] * contacts})

    assert [create_company(contacts).code for contacts in (3, 2, 0)] == ["too_many_rows", None, "rate_limited"]
    assert odoo.call("res.partner", "search_count", [["name", "=", name]]) == 3


@pytest.mark.usefixtures("_within_one_hour")
@pytest.mark.since(17)
def test_a_write_cannot_read_back_more_rows_than_the_budget_holds(start_firewall, odoo, name):
    client = start_firewall(policy("rows_per_hour = 2")).client()
    ids = odoo.call("res.partner", "create", [{"name": name}] * 3, login="admin")

    def save(chosen):
        return client.execute("res.partner", "web_save", chosen, {"ref": "saved"}, {"name": {}})

    assert save(ids).code == "too_many_rows"
    assert len(save(ids[:2]).value) == 2
    assert odoo.call("res.partner", "search_count", [["name", "=", name], ["ref", "=", "saved"]]) == 2


@pytest.mark.usefixtures("_within_one_hour")
def test_replicas_share_an_hourly_budget(start_firewall, postgres_url):
    first, second = (start_firewall(policy("rows_per_hour = 50"), store=postgres_url) for _ in range(2))
    assert len(countries(first.client(), 50).value) == 50

    def asking_for_no_rows_is_refused():
        return second.client().call("res.country", "search", domain=[["id", "=", 0]]).code == "rate_limited"

    assert wait_until(asking_for_no_rows_is_refused, "the second replica knows", timeout=20)


def test_calls_over_the_concurrency_cap_wait_while_another_login_is_served(start_firewall, relay):
    firewall = start_firewall(policy("concurrent_calls = 2"), upstream=relay.url)
    held = relay.hold_reply("res.country", times=2)

    def forwarded():
        return len([seen for seen in relay.requests if "res.country" in seen])

    with ThreadPoolExecutor(5) as pool:
        try:
            noisy = [pool.submit(countries, firewall.client(), 1) for _ in range(5)]
            wait_until(lambda: forwarded() >= 2)
            assert firewall.client(login="admin").call("res.partner", "search_count", domain=[]).value > 0
            assert forwarded() == 2
        finally:
            held.release.set()
    assert all(call.result().value for call in noisy)
