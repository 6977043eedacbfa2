"""What a web server or a gateway answers in Odoo's place never passes for proof of a write's outcome."""

import json
import uuid

import pytest

from harness import Fault, Relay, calling, request
from harness.nginx import TIMEOUT_PAGES, Nginx

POLICY = """
[roles.default]
read = ["*"]
write = ["sale.order", "sale.order.line"]
call = ["sale.order.action_*", "sale.order.message_post"]
"""
WRITE_PATHS = "/(create|run)$"
JSON = "application/json"


@pytest.fixture(scope="module")
def site(odoo, tmp_path_factory):
    relay = Relay(odoo.url).start()
    nginx = Nginx(relay.url, tmp_path_factory.mktemp("nginx")).start()
    yield nginx, relay
    nginx.stop()
    relay.stop()


@pytest.fixture
def nginx(site):
    yield site[0]
    site[0].start()


@pytest.fixture
def relay(site):
    """Stands between nginx and Odoo."""
    yield site[1]
    site[1].clear()


@pytest.fixture(scope="module", params=[False, True], ids=["not installed", "installed"])
def installed(request, start_module_firewall):
    operator = start_module_firewall(serve=False)
    if request.param:
        operator.run("install")
    yield request.param
    if request.param:
        operator.run("uninstall")


@pytest.fixture(scope="module")
def firewall(start_module_firewall, site, installed):
    return start_module_firewall(POLICY, upstream=site[0].url)


class Order:
    """One keyed `create` of an order with a line."""

    def __init__(self, firewall, with_password=False, **values):
        self.firewall, self.key, odoo = firewall, uuid.uuid4().hex, firewall.odoo
        self.client = firewall.client().with_password() if with_password else firewall.client()
        line = {"product_id": odoo.ref("product.product_product_6")}
        self.values = {"partner_id": 1, "client_order_ref": self.key, "order_line": [[0, 0, line]], **values}

    def send(self):
        return self.client.execute("sale.order", "create", [self.values], headers={"Idempotency-Key": self.key})

    def records(self):
        return self.firewall.odoo.call("sale.order", "search", [["client_order_ref", "=", self.key]])

    def outcomes(self):
        entries = self.firewall.audit("--model", "sale.order")
        outcomes = [entry["outcome"] for entry in entries if entry.get("idempotency_key") == self.key]
        return [outcome for outcome in outcomes if outcome != "replayed"]


def assert_a_retry_leaves_one_record(order, installed):
    assert order.outcomes() == ["unknown"]
    again = order.send()
    assert len(order.records()) == 1
    if installed:
        assert (again.value, order.outcomes()) == (order.records(), ["committed"])
    else:
        assert (again.code, order.outcomes()) == ("outcome_unknown", ["unknown"])


@pytest.mark.since(19)
@pytest.mark.parametrize("status", TIMEOUT_PAGES)
def test_a_timeout_in_nginx_is_unknown_whatever_page_shows_it(firewall, installed, nginx, relay, status):
    order = Order(firewall)
    nginx.start(f"proxy_read_timeout 200ms; {TIMEOUT_PAGES[status]}", WRITE_PATHS)
    held = relay.hold_reply(order.key)

    first = order.send()

    assert first.code == "outcome_unknown" and f"HTTP {status}" in first.error
    assert held.answered.wait(60)
    nginx.start()
    assert_a_retry_leaves_one_record(order, installed)


@pytest.mark.since(19)
@pytest.mark.parametrize(
    ("directives", "code"),
    [
        ("client_max_body_size 1k;", "upstream_unavailable"),
        ("limit_req zone=each_path; limit_req_status 429;", "rate_limited"),
    ],
    ids=["413", "429"],
)
def test_a_write_that_nginx_turns_away_is_not_sent_and_its_key_stays_free(firewall, nginx, directives, code):
    order = Order(firewall, note="x" * 2000)
    nginx.start(directives, WRITE_PATHS)
    for path in ("sale.order/create", "ir.actions.server/run"):
        request(f"{nginx.url}/json/2/{path}", {})

    assert (order.send().code, order.records()) == (code, [])

    nginx.start()
    assert order.send().value == order.records()
    assert order.outcomes() == ["not_sent", "committed"]


def error(name, **more):
    return {"name": name, "message": "No", "arguments": ["No"], "context": {}, **more}


def in_envelope(**member):
    return {"jsonrpc": "2.0", "id": 1, **member}


@pytest.mark.parametrize(
    ("with_password", "status", "body"),
    [
        pytest.param(False, 500, error("builtins.KeyError"), id="no traceback"),
        pytest.param(False, 422, error("odoo.exceptions.UserError", debug=""), id="an emptied traceback"),
        pytest.param(True, 200, in_envelope(error={"data": error("odoo.exceptions.UserError")}), id="on JSON-RPC"),
        pytest.param(False, 504, error("GatewayTimeout"), id="a gateway's 504"),
        pytest.param(False, 200, {"status": "maintenance"}, id="maintenance"),
        pytest.param(True, 200, {"status": "maintenance"}, id="maintenance on JSON-RPC"),
        pytest.param(False, 200, [], id="no ids"),
    ],
)
def test_an_answer_that_proves_nothing_is_unknown(firewall, installed, relay, with_password, status, body):
    order = Order(firewall, with_password)
    relay.inject(Fault(order.key, answer=(status, JSON, json.dumps(body).encode())))
    assert order.send().code == "outcome_unknown"
    assert_a_retry_leaves_one_record(order, installed)


@pytest.mark.since(19)
@pytest.mark.parametrize("installed", [False], ids=["not installed"], indirect=True)
@pytest.mark.parametrize("method", ["write", "action_confirm", "action_preview_sale_order"])
def test_a_gateways_200_is_no_success_for_a_write_that_odoo_never_got(firewall, relay, odoo, method):
    record, client = odoo.call("sale.order", "search", [], limit=1), firewall.client()
    arguments = [record, {"origin": "Shop"}] if method == "write" else [record]
    assert client.api("me").value
    for body in ({"status": "maintenance"}, {"type": "maintenance"}, {}, [], "ok"):
        answer = (200, JSON, json.dumps(body).encode())
        # Maintenance starts with the write, after the values before it were read.
        first = relay.inject(Fault(calling(method), forward=False, answer=answer))
        relay.inject(Fault(lambda _, first=first: first.times == 0, 100, forward=False, answer=answer))
        assert client.execute("sale.order", method, *arguments).code == "outcome_unknown", body
        relay.clear()


@pytest.mark.parametrize("installed", [False], ids=["not installed"], indirect=True)
def test_an_addons_method_may_give_what_a_gateway_would(firewall, relay, odoo):
    relay.answer_result('{"status": "ok"}', calling("action_sync"))
    assert firewall.client().execute("sale.order", "action_sync", odoo.call("sale.order", "search", [], limit=1)).value


@pytest.mark.parametrize("installed", [True], ids=["installed"], indirect=True)
def test_an_unkeyed_batch_that_timed_out_is_not_repeated_at_once(firewall, relay):
    order = Order(firewall)
    batch = {"operations": [{"model": "sale.order", "method": "create", "args": [order.values]}] * 2}
    relay.answer_html(order.key, status=504, forward=True)
    assert [order.client.api("batch", batch).code for _ in range(2)] == ["outcome_unknown"] * 2
    assert len(order.records()) == 2


@pytest.mark.since(17)
@pytest.mark.parametrize("installed", [False], ids=["not installed"], indirect=True)
def test_a_wrong_argument_of_a_message_is_a_plain_failure(firewall, odoo):
    record = odoo.call("sale.order", "search", [], limit=1)
    reply = firewall.client().execute("sale.order", "message_post", record, body="Hello", partner_ids=3)
    assert (reply.code, reply.error_name) == (None, "builtins.ValueError")


def test_odoos_own_objection_is_a_failure_and_frees_the_key(firewall):
    order = Order(firewall, partner_id=False)
    assert [(reply.code, reply.error is None) for reply in (order.send(), order.send())] == [(None, False)] * 2
    assert order.outcomes() == ["failed"] * 2
