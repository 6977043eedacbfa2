"""Two databases that differ only in what a role may not see give that role the same answers.

TWIN_CALLS sets the number of calls in each run, and TWIN_SEED picks other ones.
"""

import os
from collections import Counter
from datetime import UTC, datetime
from itertools import cycle

import pytest

from .generated_calls import READS, WRITES, generate, reads_of
from .generator import Generator
from .planted import POLICY
from .twins import EXCLUDED_LEADS, EXCLUDED_PARTNERS, Twins, vary_excluded_records, vary_hidden_values

pytestmark = pytest.mark.odoo14

CALLS = int(os.environ.get("TWIN_CALLS", "200"))
SEED = int(os.environ.get("TWIN_SEED", "1"))
# Before any test has started an Odoo or logged in.
SINCE = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")
FILTERS = f"""
filters."crm.lead" = [["id", "not in", {EXCLUDED_LEADS}]]
filters."res.partner" = [["id", "not in", {EXCLUDED_PARTNERS}]]
"""


@pytest.fixture(scope="module")
def twins(untouched_pair):
    pair = Twins(untouched_pair, SINCE)
    counts = pair.each(lambda odoo: odoo.call("mail.message", "search_count", [], login="admin"))
    assert counts[0] == counts[1], "the twins must start as fresh copies of one database"
    pair.change(vary_hidden_values)
    return pair


@pytest.fixture(scope="module")
def guard(twins, start_module_firewall):
    """Puts a firewall with the given policy in front of each twin."""
    firewalls = [start_module_firewall(POLICY, odoo=odoo, serve=False) for odoo in twins.odoos]

    def restart(firewall, policy):
        firewall.kill()
        firewall.policy_file.write_text(policy)
        return firewall.start()

    return lambda policy: twins.each(lambda firewall: restart(firewall, policy), firewalls)


def generator(twins):
    schema = twins.describe()
    return Generator(SEED, twins.odoos[0].version, schema, twins.values(schema))


@pytest.fixture(scope="module")
def hidden_values(twins):
    return generator(twins)


def reads(draw, count):
    return generate(draw, reads_of(draw.version), count)


def differences(twins, firewalls, calls, tally):
    """Yields each call that the twins answer differently, and counts the outcomes in `tally`."""
    protocols = ["jsonrpc", "xmlrpc", "api", *(["json2"] if twins.odoos[0].version >= 19 else [])]
    for protocol, (model, method, arguments) in zip(cycle(protocols), calls):
        clients = [firewall.client(protocol) for firewall in firewalls]
        requests = [(client, client.encode(model, method, **arguments)) for client in clients]
        one, other = twins.each(lambda pair: pair[0].send(pair[1]), requests)
        assert "upstream_unavailable" not in (one.code, other.code), f"Odoo failed on {model}.{method} {arguments}"
        tally["refused" if one.code else "failed in Odoo" if one.error else "answered"] += 1
        if tally.total() % 500 == 0:
            print(f"\n{tally.total()} calls so far: {dict(tally)}", flush=True)
        if seen(one) != seen(other):
            yield f"{protocol} {model}.{method} {arguments}\n  {one!r:.600}\n  {other!r:.600}"


def seen(reply):
    headers = [reply.headers[name] for name in ("Firewall-Error", "Firewall-Hidden-Fields", "Firewall-Has-More")]
    return reply.status, headers, reply.result, reply.error_name, reply.error


def assert_alike(twins, firewalls, calls, capsys, answered=0.5):
    tally = Counter()
    found = 0
    with capsys.disabled():
        for difference in differences(twins, firewalls, calls, tally):
            found += 1
            print(f"\ncall {tally.total()}: {difference}", flush=True)
        print(f"\n{tally.total()} calls with seed {SEED}: {dict(tally)}")
    assert not found, f"{found} calls, printed above, tell the twins apart"
    assert tally["answered"] > answered * tally.total()


def test_no_read_tells_hidden_values_apart(twins, guard, hidden_values, capsys):
    assert {"email", "phone", "email_normalized"} <= set(hidden_values.differing["res.partner"])
    assert_alike(twins, guard(POLICY), reads(hidden_values, CALLS), capsys)


@pytest.mark.parametrize("derived", ["res.partner.email_normalized", "res.partner.bank.display_name"])
def test_the_twins_are_told_apart_once_a_guard_is_off(twins, guard, hidden_values, derived):
    firewalls = guard(f'{POLICY}\nreveal = ["{derived}"]')
    calls = generate(hidden_values, READS, 1000, [derived.rpartition(".")[0]])
    assert any(differences(twins, firewalls, calls, Counter()))


def test_no_read_tells_records_outside_a_filter_apart(twins, guard, capsys):
    twins.change(vary_excluded_records)
    try:
        draw = generator(twins)
        assert_alike(twins, guard(POLICY + FILTERS), reads(draw, CALLS), capsys, answered=0.35)
        assert any(differences(twins, guard(POLICY), generate(draw, READS, 1000, ["crm.lead"]), Counter()))
    finally:
        twins.change(vary_excluded_records, alike=True)


def test_no_write_tells_hidden_values_apart(twins, guard, hidden_values, capsys):
    calls = generate(hidden_values, WRITES, CALLS // 10, ["res.partner", "res.partner.bank", "crm.lead"])
    assert_alike(twins, guard(POLICY), calls, capsys, answered=0.2)
    twins.align()
