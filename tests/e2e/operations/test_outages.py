"""Replicas that die, and an Odoo or a PostgreSQL that restarts."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from operations_harness import POLICY, Load, count_named, create, fresh_name, read, readiness, until_final

from harness import wait_until


def on_postgres(start_firewall, url, replicas, **flags):
    start_firewall(serve=False).run("store", "move", "--to", url)
    return [start_firewall(POLICY, store=url, **flags) for _ in range(replicas)]


def test_two_replicas_make_each_record_once_through_a_race_and_a_kill(start_firewall, postgres_url, relay, odoo):
    doomed, survivor = on_postgres(start_firewall, postgres_url, 2, upstream=relay.url)
    raced, cut = fresh_name(), fresh_name()
    with ThreadPoolExecutor(8) as pool:
        racers = [doomed, survivor] * 4
        replies = pool.map(lambda replica: until_final(lambda: create(replica, raced), {"in_progress"}), racers)
        assert len({reply.value for reply in replies}) == 1

        held = relay.hold_reply(cut)
        writing = pool.submit(create, doomed, cut)
        assert held.answered.wait(60)
        doomed.kill()
        assert isinstance(writing.exception(), ConnectionError)
    assert until_final(lambda: create(survivor, cut), {"in_progress"}).code == "outcome_unknown"

    assert (count_named(odoo, raced), count_named(odoo, cut)) == (1, 1)
    outcomes = [entry["outcome"] for entry in survivor.audit() if entry["kind"] == "write"]
    assert [outcome for outcome in outcomes if outcome != "replayed"] == ["committed", "unknown"]
    survivor.run("audit", "verify")


@pytest.mark.controls_odoo
def test_a_restart_of_odoo_under_load_gives_clear_errors_and_then_recovery(start_firewall, odoo):
    firewall = start_firewall(POLICY)
    with Load(lambda: read(firewall)) as load:
        load.wait_for(None)
        odoo.stop()
        try:
            load.wait_for("upstream_unavailable")
            wait_until(lambda: "waiting for Odoo" in readiness(firewall).text)
        finally:
            odoo.start()
        load.wait_for(None)
    assert all(reply.code == "upstream_unavailable" or reply.value for reply in load.replies)
    wait_until(lambda: readiness(firewall).status == 200)


def test_a_restart_of_postgres_under_load_gives_clear_errors_and_loses_no_write(start_firewall, cluster, odoo):
    (firewall,) = on_postgres(start_firewall, cluster.url, 1)
    prefix = fresh_name()
    with Load(lambda: create(firewall, f"{prefix}-{fresh_name()}")) as load:
        load.wait_for(None)
        cluster.stop()
        load.wait_for("audit_unavailable")
        assert "store" in readiness(firewall).text
        assert read(firewall).value
        cluster.start()
        load.wait_for(None)
    assert {reply.code for reply in load.replies} == {None, "audit_unavailable"}

    wait_until(lambda: firewall.audit("--outcome", "pending") == [])
    recorded = [entry["ids"][0] for entry in firewall.audit("--outcome", "committed")]
    assert sorted(recorded) == sorted(odoo.call("res.partner", "search", [["name", "like", prefix]]))
    firewall.run("audit", "verify")
    assert readiness(firewall).status == 200
