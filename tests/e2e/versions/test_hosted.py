"""An Odoo behind a rate limit, as on Odoo Online."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Fault, request, wait_until
from harness.hosts import TOO_MANY_REQUESTS, RateLimited


@pytest.fixture
def limited(odoo):
    started = RateLimited(odoo.url, per_second=10).start()
    yield started
    started.stop()


def descriptions(requests):
    return Counter(seen.call.model for seen in requests if "searchable" in seen)


@pytest.mark.since(19)
def test_the_first_start_slows_down_and_reads_each_model_once_across_a_crash(start_firewall, limited, odoo):
    firewall = start_firewall(upstream=limited.url, empty_store=True, wait=False)
    wait_until(lambda: " models" in firewall.log, "the crawl has saved its progress", timeout=200)
    saved = set(descriptions(limited.accepted))
    wait_until(lambda: len(descriptions(limited.accepted)) > len(saved) + 5)
    firewall.kill()
    firewall.start()

    described = descriptions(limited.accepted)
    assert len(described) == odoo.call("ir.model", "search_count", [], login="admin")
    assert sum(described.values()) - len(described) < len(saved) / 2
    assert 0 < limited.refused < len(described) / 5
    assert "slow down" in firewall.log


@pytest.mark.odoo14
def test_a_call_that_odoos_host_turns_away_is_rate_limited_and_can_be_sent_again(start_firewall, relay, odoo, protocol):
    firewall, name = start_firewall(upstream=relay.url), f"limited {protocol} {relay.port}"
    client = firewall.client(protocol)
    relay.inject(Fault(name, times=2, forward=False, answer=TOO_MANY_REQUESTS))

    def create():
        return client.call(
            "res.partner.category", "create", headers={"Idempotency-Key": name}, vals_list={"name": name}
        )

    for reply in client.call("res.partner.category", "search", domain=[["name", "=", name]]), create():
        assert (reply.code, reply.headers["Retry-After"]) == ("rate_limited", "1")
    assert create().value
    assert odoo.call("res.partner.category", "search_count", [["name", "=", name]]) == 1
    assert [entry["outcome"] for entry in firewall.audit() if entry["kind"] == "write"] == ["not_sent", "committed"]


def test_one_call_a_second_is_enough_to_start_and_to_log_in(start_firewall, limited):
    limited.per_second = 1
    client = start_firewall(upstream=limited.url).client()

    def count():
        time.sleep(1.1)
        reply = client.call("res.partner", "search_count", domain=[])
        assert reply.code in (None, "rate_limited")
        return reply.result

    wait_until(count)


def test_logins_take_turns_under_a_cap(start_firewall, relay, odoo):
    firewall = start_firewall(upstream=relay.url, upstream_rate=8)
    agent, admin = firewall.client(), firewall.client(login="admin")
    assert all(client.call("res.partner", "search_count", domain=[]).value for client in (agent, admin))
    relay.clear()
    with ThreadPoolExecutor(30) as pool:
        for _ in range(30):
            pool.submit(agent.call, "res.partner", "search_count", domain=[])
        wait_until(lambda: len(relay.calls_by(odoo.users["agent"])) >= 4)
        assert admin.call("res.country", "search_count", domain=[]).value
    models = [seen.call.model for seen in relay.requests if seen.call]
    assert models[models.index("res.country") :].count("res.partner") >= 10


def test_a_cap_keeps_all_calls_under_the_hosts_limit(start_firewall, limited):
    client = start_firewall(upstream=limited.url, upstream_rate=4).client()
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: client.call("res.partner", "search_count", domain=[]), range(16)))
    assert all(reply.value for reply in replies) and limited.refused == 0


@pytest.mark.odoo14
def test_an_idle_firewall_makes_one_call_at_each_check_however_often_it_is_probed(start_firewall, relay):
    firewall = start_firewall(upstream=relay.url, schema_interval=2)

    def checks_until(count):
        """A check sets the schema's age back."""
        ages = [0.0]

        def is_reached():
            assert request(f"{firewall.admin_url}/readyz").status == 200
            metrics = request(f"{firewall.admin_url}/metrics").text
            ages.append(float(metrics.partition("\nodoo_firewall_schema_age_seconds ")[2].split()[0]))
            return sum(later < earlier for earlier, later in zip(ages, ages[1:], strict=False)) >= count

        wait_until(is_reached)

    checks_until(1)
    relay.clear()
    checks_until(5)
    assert len(relay.requests) == 5
