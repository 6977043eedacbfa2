"""The official clients run every tool, resource and prompt, on each transport and on both lifecycles of MCP."""

import json
import subprocess
from pathlib import Path

import pytest
from mcp.types import ElicitResult
from mcp_harness import BINARY, authorization, connect, listening, operation, over_http, settings, stdio

from harness import binary


def python_tour(server, url, headers, mode, calls, resources):
    questions = []

    async def agree(_context, question):
        questions.append(question)
        return ElicitResult(action="accept", content={"confirm": True})

    transport = stdio(server["env"]) if server else over_http(url, headers)
    with connect(transport, mode=mode, elicitation_callback=agree) as agent:
        return {
            "tools": list(agent.schemas),
            "calls": [agent.call(name, **given) for name, given in calls],
            "resources": [agent.resource(uri) for uri in resources],
            "prompts": [agent.get_prompt(each.name).messages[0].content.text for each in agent.list_prompts().prompts],
            "questions": len(questions),
        }


def typescript_tour(**plan):
    script = Path(__file__).with_name("tour.mjs")
    return json.loads(subprocess.check_output(["node", script], input=json.dumps(plan), text=True))


@pytest.fixture(scope="module")
def urls(firewall):
    env = {"ODOO_URL": firewall.url}
    with listening("http", env) as http, listening("sse", env) as sse:
        yield {"http": http, "sse": sse}


@pytest.mark.parametrize("tour", [python_tour, typescript_tour])
@pytest.mark.parametrize(
    ("transport", "mode"),
    [("stdio", "legacy"), ("stdio", "auto"), ("http", "legacy"), ("http", "auto"), ("sse", "legacy")],
)
def test_a_client_runs_everything(firewall, odoo, vendor, urls, tour, transport, mode):
    order, own = vendor.order(), [["id", "=", vendor.id]]
    calls = [
        ("execute_method", operation("res.partner", "search", own)),
        ("batch_execute", {"operations": [operation("res.partner", "search_count", own)]}),
        ("list_models", {"search": "purchase.order.line"}),
        ("get_fields", {"model": "res.partner", "search": "vat"}),
        ("search_read", {"model": "res.partner", "domain": json.dumps(own), "fields": ["vat"]}),
        ("search_vendors", {"query": vendor.tax_id}),
        ("list_purchase_orders", {"vendor_id": vendor.id}),
        ("get_purchase_order", {"number": order}),
        ("post_vendor_invoice", vendor.invoice(purchase_order=order, confirm=True)),
        ("search_read", {"model": "res.partner", "order": "email"}),
    ]
    resources = ["odoo://models", "odoo://model/res.partner/schema", f"odoo://search/res.partner?vat={vendor.tax_id}"]
    server = stdio(settings(firewall)).model_dump(include={"command", "args", "env"}) if transport == "stdio" else None
    seen = tour(
        server=server, url=urls.get(transport), headers=authorization(odoo), mode=mode, calls=calls, resources=resources
    )

    assert set(seen["tools"]) == {name for name, _ in calls}
    found, counted, models, fields, read, vendors, orders, shown, posted, refused = seen["calls"]
    assert (found["result"], counted["results"]) == ([vendor.id], [1])
    assert (models["models"][0]["model"], fields["fields"]["vat"]["type"]) == ("purchase.order.line", "char")
    assert (read["records"], vendors["vendors"][0]["id"]) == ([{"id": vendor.id, "vat": vendor.tax_id}], vendor.id)
    assert (orders["orders"][0]["number"], shown["open_amount"]) == (order, "1000.00")
    assert (posted["document_number"], seen["questions"]) == (vendor.bills()[0]["name"], 1)
    assert refused["code"] == "field_hidden"
    models, schema, search = seen["resources"]
    assert len(models["models"]) > 50 and "email" in schema["hidden"] and search["records"][0]["id"] == vendor.id
    assert len(set(seen["prompts"])) == 3


def schemas_in(schema):
    yield schema
    for inner in [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]:
        yield from schemas_in(inner)


def test_schemas_suit_clients_that_know_no_unions(agent):
    for tool in agent.list_tools().tools:
        assert all("type" in schema for schema in schemas_in(tool.input_schema))
        for schema in [*schemas_in(tool.input_schema), *schemas_in(tool.output_schema)]:
            assert isinstance(schema.get("type", ""), str) and not {"anyOf", "oneOf", "allOf", "$ref"} & set(schema)
            assert schema.get("type") != "array" or "items" in schema


def test_only_the_tools_that_cannot_write_say_that_they_only_read(agent):
    writers = {tool.name for tool in agent.list_tools().tools if not tool.annotations.read_only_hint}
    assert writers == {"execute_method", "batch_execute", "post_vendor_invoice"}


def test_the_default_tool_list_is_within_8_kb_and_needs_no_firewall():
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": client},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    sent = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    env = {"ODOO_URL": "http://firewall.invalid", "ODOO_API_KEY": "unused"}
    listing = subprocess.check_output([binary(BINARY)], input=sent.encode(), env=env).splitlines()[1]
    names = [tool["name"] for tool in json.loads(listing)["result"]["tools"]]
    assert names == ["execute_method", "batch_execute", "list_models", "get_fields", "search_read"]
    assert len(listing) <= 8000
