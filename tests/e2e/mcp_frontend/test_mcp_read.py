"""The read toolset, resources and prompts."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from mcp import MCPError
from mcp_harness import connect, operation, settings, stdio, unique

from harness import Fault, Relay

NARROW = '[roles.default]\nread = ["res.partner", "res.country"]\n'


def test_models_are_listed_and_searched_by_name_or_label(agent):
    everything = {model["model"] for model in agent.call("list_models")["models"]}
    assert {"res.partner", "sale.order"} <= everything and "ir.config_parameter" not in everything
    found = agent.call("list_models", search="SALES ORDER")["models"]
    assert {"model": "sale.order", "name": "Sales Order"} in found and len(found) < 10


@pytest.mark.odoo14
def test_fields_are_described_and_hidden_ones_only_named(agent):
    answer = agent.call("get_fields", model="res.partner")
    fields = answer["fields"]
    assert "email" in answer["hidden"] and "email" not in fields
    assert (fields["country_id"]["label"], fields["country_id"]["relation"]) == ("Country", "res.country")
    assert ["contact", "Contact"] in fields["type"]["selection"] and fields["vat"]["help"]
    assert "res.partner" in agent.call("get_fields", model="res.partnr")["error"]


@pytest.mark.odoo14
def test_a_record_has_its_stored_fields_with_ids_and_iso_times(agent, odoo):
    partner = odoo.ref("base.res_partner_2")
    [direct] = odoo.call("res.partner", "read", [partner], ["country_id", "write_date", "child_ids"])
    answer = agent.call("search_read", model="res.partner", domain=[["id", "=", partner]])
    [record] = answer["records"]
    assert (record["country_id"], record["child_ids"]) == (direct["country_id"][0], direct["child_ids"])
    assert datetime.fromisoformat(record["write_date"]) == datetime.fromisoformat(direct["write_date"] + "+00:00")
    assert not {"image_1920", "email", "contact_address"} & set(record)
    assert {"image_1920", "email"} <= set(answer["omitted_fields"])
    assert (answer["has_more"], answer["inaccessible_fields"]) == (False, [])


@pytest.mark.odoo14
def test_a_time_with_an_offset_filters_on_the_same_instant(agent, odoo):
    partner = odoo.call("res.partner", "create", {"name": unique("Now ")})
    recently = (datetime.now(UTC) - timedelta(hours=1)).astimezone(timezone(timedelta(hours=9)))
    domain = [["id", "=", partner], ["create_date", ">", recently.isoformat(timespec="seconds")]]
    assert agent.call("search_read", model="res.partner", domain=domain, fields=[])["records"] == [{"id": partner}]


@pytest.mark.since(17)
def test_a_time_is_read_alike_deep_in_a_domain_and_far_into_it(firewall, between):
    after = ["create_date", ">", "2020-01-01T09:00:00+09:00"]
    domain = [*[["id", ">", 0]] * 300, after, ["parent_id", "any", [["country_id", "not any", [after]]]]]
    with connect(stdio(settings(firewall) | {"ODOO_URL": between.url})) as agent:
        assert agent.execute("res.partner", "search_count", domain)["success"]
    assert between.requests[-1].body.count(b'"2020-01-01 00:00:00"') == 2


@pytest.mark.since(17)  # Before that, a contact's label is stored, and so holds no email.
def test_what_is_asked_for_and_not_given_is_named(agent):
    asked = ["name", "email", "image_1920", "display_name", "signup_type"]
    answer = agent.call("search_read", model="res.partner", fields=json.dumps(asked), limit="1", order="")
    assert (set(answer["records"][0]), answer["inaccessible_fields"]) == ({"id", "name"}, asked[1:])
    assert "city" in agent.call("search_read", model="res.partner", fields=["ctiy"])["error"]


@pytest.mark.parametrize(("limit", "rows"), [(None, 200), (0, 200), (-1, 200), (201, 200), (200, 200), (7, 7)])
def test_the_limit_is_200_by_default_and_at_most(agent, limit, rows):
    answer = agent.call("search_read", model="res.country", fields=[], limit=limit)
    assert (len(answer["records"]), answer["has_more"], answer["next_offset"]) == (rows, True, rows)


@pytest.mark.parametrize("flags", [[], ["--max-result-bytes", "2000"]])
def test_paging_gives_each_record_once_whatever_cuts_a_page_short(start_firewall, odoo, flags):
    firewall = start_firewall(NARROW + "limits = { default_rows = 50, max_rows = 90 }")
    pages = [{"records": [], "has_more": True, "next_offset": 0}]
    with connect(stdio(settings(firewall), *flags)) as agent:
        while pages[-1]["has_more"]:
            offset = pages[-1]["next_offset"]
            pages.append(agent.call("search_read", model="res.country", fields=["name"], order="id", offset=offset))
    found = [record for page in pages for record in page["records"]]
    assert found == odoo.call("res.country", "search_read", [], ["name"], order="id")


def test_relations_to_unreadable_models_are_left_out_and_a_policy_change_applies_at_once(start_firewall):
    firewall = start_firewall(NARROW)
    with connect(stdio(settings(firewall))) as agent:
        assert [model["model"] for model in agent.call("list_models")["models"]] == ["res.country", "res.partner"]
        [record] = agent.call("search_read", model="res.partner", limit=1)["records"]
        assert {"country_id", "city"} <= set(record) and not {"state_id", "category_id"} & set(record)

        firewall.stop()
        firewall.policy_file.write_text(NARROW + 'hide = ["res.partner.city"]')
        firewall.start()
        answer = agent.call("search_read", model="res.partner", limit=1)
        assert "city" not in answer["records"][0] and "city" in answer["inaccessible_fields"]


def test_a_field_that_odoo_cannot_compute_for_this_user_does_not_fail_the_call(firewall, odoo):
    login = unique("clerk").lower()
    user = {
        "name": login,
        "login": login,
        "password": login,
        odoo.groups_field: [[6, 0, [odoo.ref("base.group_user")]]],
    }
    odoo.call("res.users", "create", user, login="admin", context={"no_reset_password": True})
    fields = ["name", "supplier_invoice_count", "city"]
    with connect(stdio({"ODOO_URL": firewall.url, "ODOO_USERNAME": login, "ODOO_PASSWORD": login})) as clerk:
        assert clerk.execute("res.partner", "search_read", [], fields, limit=3)["code"] == "odoo_access_denied"
        answer = clerk.call("search_read", model="res.partner", fields=fields, limit=3, order="id")
    assert answer["records"] == odoo.call("res.partner", "search_read", [], ["name", "city"], limit=3, order="id")
    assert answer["inaccessible_fields"] == ["supplier_invoice_count"]


def test_a_record_that_odoo_finds_but_will_not_read_is_left_out(firewall, odoo):
    """The relay injects the refusals, since the demo data has no such record."""
    first, refused, *rest = odoo.call("res.country", "search", [], limit=5, order="id")

    def touches_a_refused_thing(seen):
        call = json.loads(seen.body or "{}")
        if call.get("method") == "search_read":
            return call["kwargs"]["fields"] != ["id"]
        return call.get("method") == "read" and (refused in call["args"][0] or "code" in call["args"][1])

    error = json.dumps({"name": "odoo.exceptions.AccessError", "message": "No."}).encode()
    relay = Relay(firewall.url).start()
    relay.inject(Fault(touches_a_refused_thing, times=100, forward=False, answer=(403, "application/json", error)))
    with connect(stdio(settings(firewall) | {"ODOO_URL": relay.url})) as agent:
        fields = ["name", "code", "phone_code"]
        answer = agent.call("search_read", model="res.country", fields=fields, limit=5, order="id")
    relay.stop()
    assert answer["records"] == odoo.call("res.country", "read", [first, *rest], ["name", "phone_code"])
    assert (answer["inaccessible_fields"], answer["next_offset"]) == (["code"], 5)
    assert answer["inaccessible_records"] == 1


def test_resources_give_models_schemas_and_ten_matching_records(agent, odoo):
    assert [str(resource.uri) for resource in agent.list_resources().resources] == ["odoo://models"]
    templates = [template.uri_template for template in agent.list_resource_templates().resource_templates]
    assert templates == ["odoo://model/{model}/schema", "odoo://search/{model}?{query}"]
    assert agent.resource("odoo://models") == agent.call("list_models")
    assert agent.resource("odoo://model/res.partner/schema") == agent.call("get_fields", model="res.partner")
    assert len(agent.resource("odoo://search/res.country")["records"]) == 10

    word = unique("")
    partner = odoo.call("res.partner", "create", {"name": f"John & {word} Ltd", "is_company": True})
    for query in (f"name=john%20%26%20{word}", f"name={word}&is_company=True", f"name%3D{word}", f"id={partner}"):
        assert [record["id"] for record in agent.resource(f"odoo://search/res.partner?{query}")["records"]] == [partner]
    assert agent.resource(f"odoo://search/res.partner?name={word}&is_company=false")["records"] == []


@pytest.mark.parametrize(
    ("uri", "said"),
    [
        ("odoo://nothing", "odoo://models"),
        ("odoo://model/res.partnr/schema", "res.partner"),
        ("odoo://model/%2E%2E%2Fme/schema", "invalid_argument"),
        ("odoo://search/res.partner?nmae=x", "name"),
        ("odoo://search/res.partner?email=x", "field_hidden"),
    ],
)
def test_a_bad_resource_address_says_what_is_wrong(agent, uri, said):
    with pytest.raises(MCPError, match=said):
        agent.read_resource(uri)


def test_prompts_carry_the_users_words(agent):
    prompts = agent.list_prompts().prompts
    assert [prompt.name for prompt in prompts] == ["search-customers", "create-sales-order", "odoo-exploration"]
    for prompt in prompts:
        assert "search_read" in agent.get_prompt(prompt.name).messages[0].content.text
        assert "Namur" in agent.get_prompt(prompt.name, {prompt.arguments[0].name: "Namur"}).messages[0].content.text


@pytest.mark.odoo14
def test_no_tool_or_resource_shows_a_hidden_value_or_the_key(agent, odoo, vendor):
    email, phone = unique("secret").lower() + "@example.com", "+32 81 99 88 77"
    odoo.call("res.partner", "write", [vendor.id], {"email": email, "phone": phone})
    order, own = vendor.order(), [["id", "=", vendor.id]]
    read = operation("res.partner", "read", [vendor.id], ["email", "phone", "email_formatted", "display_name"])
    outputs = [
        agent.call("execute_method", **read),
        agent.call("batch_execute", operations=[read]),
        agent.execute("res.partner", "read", [vendor.id]),
        agent.execute("res.partner", "write", [vendor.id], {"name": False}),
        agent.call("execute_method", **operation("res.partner", "write", [vendor.id], {"city": "x"}), preview=True),
        agent.call("list_models"),
        agent.call("get_fields", model="res.partner"),
        agent.call("search_read", model="res.partner", domain=own),
        agent.call("search_read", model="res.partner", domain=own, fields=["email", "email_normalized", "phone"]),
        agent.call("search_vendors", query=vendor.name),
        agent.call("list_purchase_orders", vendor_id=vendor.id),
        agent.call("get_purchase_order", number=order),
        agent.call("post_vendor_invoice", **vendor.invoice(purchase_order=order, confirm=True)),
        agent.resource(f"odoo://search/res.partner?id={vendor.id}"),
    ]
    assert [index for index, output in enumerate(outputs) if "code" in output] == [3]
    for secret in (email, phone, odoo.users["agent"].api_key):
        assert secret not in json.dumps(outputs)
    assert agent.call("search_vendors", query=email)["vendors"] == []
