"""execute_method and batch_execute."""

import json

import pytest
from mcp_harness import POLICY, connect, operation, settings, stdio, unique

from harness import Relay

IS_SEVEN = {"field": "id", "operator": "=", "value": 7}


@pytest.fixture(scope="module")
def installed(firewall):
    firewall.run("install")
    yield
    firewall.run("uninstall")


def count(odoo, name):
    return odoo.call("res.partner", "search_count", [["name", "=", name]])


@pytest.mark.odoo14
def test_a_call_gives_odoos_own_result_less_the_hidden_fields(agent, odoo):
    partner = odoo.ref("base.res_partner_2")
    answer = agent.execute("res.partner", "read", [partner], ["name", "email", "country_id"])
    assert answer["result"] == odoo.call("res.partner", "read", [partner], ["name", "country_id"])
    assert (answer["success"], answer["error"], answer["hidden_fields"]) == (True, None, ["email"])


@pytest.mark.parametrize(
    ("limit", "rows"), [({}, 100), ({"limit": 0}, 1000), ({"limit": 5000}, 1000), ({"limit": 3}, 3)]
)
def test_rows_are_limited_and_the_answer_says_that_more_match(agent, limit, rows):
    answer = agent.execute("res.country.state", "search_read", [], fields=["name"], **limit)
    assert (len(answer["result"]), answer["has_more"]) == (rows, True)


def test_a_complete_answer_does_not_claim_that_more_match(agent):
    answer = agent.execute("res.country", "search", [["code", "in", ["BE", "NL"]]], limit=2)
    assert (len(answer["result"]), answer["has_more"]) == (2, False)


@pytest.mark.parametrize(
    "arguments",
    [
        {"args_json": '[[["id", "=", 7]]]'},
        {"args_json": '[[[["id", "=", 7]]]]'},
        {"args_json": '[["id", "=", 7]]'},
        {"args_json": '["id", "=", 7]'},
        {"args_json": '[["id", ">", 6], ["id", "<", 8]]'},
        {"args_json": '["&", "!", ["id", "=", 8], "|", ["id", "=", 7], ["id", "=", 8]]'},
        {"args_json": json.dumps(['[["id", "=", 7]]'])},
        {"args_json": json.dumps(["[('id','=',7)]"])},
        {"args_json": "[[('id','=',7)]]"},
        {"args_json": json.dumps([{"conditions": [IS_SEVEN]}])},
        {"args_json": [[["id", "=", 7]]], "kwargs_json": {"limit": 5}},
        pytest.param(
            {"args_json": "", "kwargs_json": "{\"domain\": \"[('id','=',7)]\"}", "idempotency_key": "", "preview": ""},
            marks=pytest.mark.since(16),
        ),
    ],
)
def test_each_spelling_of_a_domain_is_read_exactly(agent, arguments):
    assert agent.call("execute_method", model="res.country", method="search", **arguments)["result"] == [7]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"args_json": json.dumps(["[('id','=',uid)]"])}, "domain"),
        ({"args_json": '[[["id", "=", 7], ["name", "x"]]]'}, '["name","x"]'),
        ({"args_json": '[["|", ["id", "=", 7]]]'}, "too few"),
        ({"args_json": json.dumps([{"conditions": [IS_SEVEN], "logic": "or"}])}, "logic"),
        ({"args_json": "[[1, 2"}, "args_json"),
        ({"args_json": "[" * 100_000}, "args_json"),
        ({"kwargs_json": "[1]"}, "kwargs_json"),
        ({"model": "res.partner/../x"}, "model"),
        ({"method": "_search"}, "method"),
        ({"idempotency_key": "a\r\nb"}, "idempotency_key"),
        ({"kwargs": "{}"}, "Did you mean kwargs_json"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_call_is_refused_by_name_and_goes_no_further(firewall, arguments, named):
    relay = Relay(firewall.url).start()
    with connect(stdio(settings(firewall) | {"ODOO_URL": relay.url})) as agent:
        answer = agent.call("execute_method", **{"model": "res.partner", "method": "search", **arguments})
    relay.stop()
    assert (answer["success"], answer["code"], relay.requests) == (False, "invalid_argument", [])
    assert named in answer["error"]


@pytest.mark.odoo14
@pytest.mark.parametrize("method", ["read", "search_read"])
def test_all_fields_of_a_contact_come_without_binaries_and_name_what_is_missing(agent, odoo, method):
    partner = odoo.ref("base.res_partner_2")
    answer = agent.execute("res.partner", method, [partner] if method == "read" else [["id", "=", partner]])
    [record] = answer["result"]
    assert "image_1920" in answer["omitted_fields"] and "email" in answer["hidden_fields"]
    assert record["name"] and not {"image_1920", "image_128", "email"} & set(record)
    assert len(json.dumps(answer)) < 20_000


def test_a_result_over_the_budget_loses_whole_rows_or_values_and_says_so(firewall, odoo):
    with connect(stdio(settings(firewall), "--max-result-bytes", "1000")) as agent:
        rows = agent.execute("res.country", "search_read", [], ["name"])
        picture = agent.execute("res.partner", "read", [odoo.ref("base.res_partner_2")], ["name", "image_1920"])
    kept = len(rows["result"])
    assert rows["result"] == odoo.call("res.country", "search_read", [], ["name"], limit=kept)
    assert rows["has_more"] and f"the last {100 - kept} rows" in rows["cut"]
    assert set(picture["result"][0]) == {"id", "name"} and "image_1920" in picture["cut"]


def test_a_guessed_selection_value_is_answered_with_the_valid_ones(agent):
    searched = agent.execute("account.move", "search", [["move_type", "=", "bill"]])
    assert searched["result"] == [] and "in_invoice" in searched["hints"][0]
    through_a_relation = agent.call("search_read", model="account.move.line", domain=["move_id.move_type", "=", "bill"])
    assert "in_invoice" in through_a_relation["hints"][0]
    assert "in_invoice" in agent.execute("account.move", "create", {"move_type": "bill"})["error"]
    assert "hints" not in agent.execute("account.move", "search", [["move_type", "=", "in_invoice"]])


@pytest.mark.parametrize(
    ("call", "nearest"),
    [
        (("res.partnr", "search", []), "res.partner"),
        (("partner", "search", []), "res.partner"),
        (("res.partner", "search", [["ctiy", "=", "x"]]), "city"),
        (("res.partner", "search", [["country_id.cdoe", "=", "BE"]]), "code"),
        (("res.partner", "search_read", [], ["country"]), "country_id"),
        (("res.partner", "create", {"name": "x", "stret": "y"}), "street"),
    ],
)
def test_an_unknown_name_suggests_the_nearest(agent, call, nearest):
    assert nearest in agent.execute(*call)["error"]


@pytest.mark.parametrize(
    ("call", "code", "advice"),
    [
        (("res.partner", "search", [["email", "ilike", "a"]]), "field_hidden", "without this field"),
        (("res.country", "write", [1], {"name": "x"}), "model_not_allowed", "stop"),
        (("sale.order", "action_lock", [1]), "method_not_allowed", "Stop"),
        (("res.partner", "create", {"name": False}), "odoo_rejected", "Correct the values"),
    ],
)
def test_a_failure_has_a_code_and_a_next_step(agent, call, code, advice):
    answer = agent.execute(*call)
    assert (answer["success"], answer["result"], answer["code"]) == (False, None, code)
    assert answer["error"].startswith(f"[{code}] ") and answer["error"].count(f"[{code}]") == 1
    assert advice in answer["next_step"]


@pytest.mark.odoo14
def test_a_keyed_write_runs_once_and_is_on_record(agent, firewall, odoo):
    name = unique("Once ")
    call = operation("res.partner", "create", {"name": name}) | {"idempotency_key": unique("key")}
    first, second = agent.call("execute_method", **call), agent.call("execute_method", **call)
    assert (second["result"], second["replayed"], count(odoo, name)) == (first["result"], True, 1)
    assert name in json.dumps(firewall.audit())


def test_a_lost_reply_to_a_write_is_never_reported_as_safe_to_repeat(firewall, odoo):
    relay, name = Relay(firewall.url).start(), unique("Lost ")
    relay.drop_reply(when=name)
    call = operation("res.partner", "create", {"name": name}) | {"idempotency_key": unique("key")}
    with connect(stdio(settings(firewall) | {"ODOO_URL": relay.url})) as agent:
        lost, retried = agent.call("execute_method", **call), agent.call("execute_method", **call)
    relay.stop()
    assert (lost["code"], retried["replayed"], count(odoo, name)) == ("outcome_unknown", True, 1)


def test_a_preview_shows_the_values_and_writes_nothing(agent, odoo):
    name = unique("Preview ")
    create = operation("res.partner", "create", {"name": name})
    for answer in (
        agent.call("execute_method", **create, preview=True),
        agent.call("batch_execute", operations=[create], preview="true"),
    ):
        assert answer["success"] and name in json.dumps(answer["preview"])
    assert count(odoo, name) == 0


def test_a_write_that_needs_approval_names_the_next_step_and_runs_once_approved(agent, firewall, odoo):
    name = unique("Doomed ")
    partner = odoo.call("res.partner", "create", {"name": name})
    held = agent.execute("res.partner", "unlink", [partner])
    assert held["code"] == "approval_required" and "retry exactly the same call" in held["next_step"]
    approval = firewall.client().call("res.partner", "unlink", [partner]).headers["Firewall-Approval-Id"]
    assert approval in held["error"]
    firewall.run("approvals", "approve", approval)
    assert (agent.execute("res.partner", "unlink", [partner])["result"], count(odoo, name)) == (True, 0)


def order_steps(name):
    return [
        operation("res.partner", "create", {"name": name}),
        operation("sale.order", "create", {"partner_id": {"$ref": 0}}),
        operation("sale.order", "action_confirm", [{"$ref": 1}]),
    ]


def tally(answer):
    return [answer[key] for key in ("success", "total_operations", "successful_operations", "failed_operations")]


@pytest.mark.odoo14
@pytest.mark.usefixtures("installed")
def test_a_batch_commits_whole_with_references_between_its_steps(agent, odoo):
    answer = agent.call("batch_execute", operations=json.dumps(order_steps(unique("Whole "))))
    assert tally(answer) == [True, 3, 3, 0]
    [order] = odoo.call("sale.order", "read", [answer["results"][1]], ["partner_id", "state"])
    assert (order["partner_id"][0], order["state"]) == (answer["results"][0], "sale")


@pytest.mark.odoo14
@pytest.mark.usefixtures("installed")
def test_a_method_that_is_one_row_of_the_table_works_alone_in_a_batch_and_through_mcp(agent, firewall, odoo):
    call = ("res.partner", "get_external_id", [1])
    expected = odoo.call(*call)
    assert firewall.client().execute(*call).value == expected == {"1": "base.main_partner"}
    assert agent.call("execute_method", **operation(*call))["result"] == expected
    steps = [operation("res.partner", "create", {"name": unique("Row ")}), operation(*call)]
    assert agent.call("batch_execute", operations=steps)["results"][1] == expected


@pytest.mark.odoo14
@pytest.mark.usefixtures("installed")
def test_a_batch_whose_last_step_fails_leaves_nothing(agent, odoo):
    name = unique("Undone ")
    answer = agent.call("batch_execute", operations=[*order_steps(name), operation("res.partner", "create", {})])
    assert (tally(answer), answer["code"], count(odoo, name)) == ([False, 4, 0, 4], "odoo_rejected", 0)


def test_a_batch_that_is_not_atomic_reports_each_step(agent, odoo):
    name = unique("Partly ")
    steps = [
        operation("res.partner", "create", {"name": name}),
        operation("res.partner", "create", {}),
        operation("res.partner", "search_read", ["name", "=", name], ["name", "email"]),
    ]
    answer = agent.call("batch_execute", operations=steps, atomic=False)
    created, failed, found = answer["results"]
    assert (tally(answer), failed, found) == ([False, 3, 2, 1], None, [{"id": created, "name": name}])
    notes = {note["step"]: note for note in answer["notes"]}
    assert (notes[1]["code"], notes[2]["hidden_fields"]) == ("odoo_rejected", ["email"])


def test_a_role_over_its_rate_is_told_to_wait(start_firewall):
    with connect(stdio(settings(start_firewall(POLICY + "limits = { calls_per_minute = 2 }")))) as agent:
        answers = [agent.execute("res.country", "search_count") for _ in range(4)]
    assert answers[0]["success"] and answers[-1]["code"] == "rate_limited"
    assert "Wait" in answers[-1]["next_step"]
