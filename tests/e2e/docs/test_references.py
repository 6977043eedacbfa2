"""The examples and tables of the reference pages hold on the product."""

import json
import os
import re
import subprocess
from dataclasses import replace

import pytest

from harness import binary
from harness.odoo import PROJECT

POLICY = """
[roles.default]
hide = ["res.partner.email"]
read = ["res.*", "crm.lead"]
write = ["res.partner"]
delete = ["res.partner"]
approve = ["*.unlink"]
read_only = ["res.partner.ref"]
filters."res.country" = [["code", "=", "BE"]]
limits = { max_rows = 2 }

[roles.billing]
read = ["res.partner"]
"""
CAUSES = {
    "bad_request": ("res.partner", "search", {"domain": ["|"]}),
    "model_not_allowed": ("sale.order", "search", {"domain": []}),
    "method_not_allowed": ("res.partner", "action_anything", {"ids": [1]}),
    "field_hidden": ("res.partner", "search", {"domain": [["email", "=", "a"]]}),
    "field_read_only": ("res.partner", "write", {"ids": [1], "vals": {"ref": "a"}}),
    "record_not_allowed": ("res.country", "read", {"ids": [1], "fields": ["name"]}),
    "too_many_rows": ("res.partner", "search", {"domain": []}),
    "too_large": ("res.partner", "search", {"domain": [["parent_id." * 40 + "name", "=", "a"]]}),
    "approval_required": ("res.partner", "unlink", {"ids": [1]}),
}


def page(name):
    return (PROJECT / "docs" / name).read_text()


def example(name, containing):
    (found,) = [text for text in re.findall(r"^```\w*\n(.*?)^```", page(name), re.M | re.S) if containing in text]
    return found


def documented_codes():
    rows = re.findall(r"^\| `(\w+)` \| (\d+) \| (\d) \|", page("errors.md"), re.M)
    return {code: (int(status), int(fault)) for code, status, fault in rows}


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


def shell(firewall, script, **variables):
    settings = {f"FIREWALL_{name.upper()}": str(value) for name, value in firewall.flags.items()}
    variables |= {"PATH": f"{binary('odoo-firewall').parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    command = ["bash", "-ec", script.replace("http://127.0.0.1:8070", firewall.url)]
    environment = firewall.env | settings | variables
    done = subprocess.run(command, env=environment, cwd=firewall.directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_errors_page_lists_each_code():
    source = (PROJECT / "rules/src/refusal.rs").read_text()
    assert set(documented_codes()) == set(re.findall(r'Self::\w+ => "(\w+)"', source))


@pytest.mark.since(19)
@pytest.mark.parametrize("code", CAUSES)
def test_a_refusal_has_the_status_and_the_fault_that_the_errors_page_gives(firewall, code):
    model, method, arguments = CAUSES[code]
    json2, xmlrpc = (firewall.client(protocol).call(model, method, **arguments) for protocol in ("json2", "xmlrpc"))
    assert (json2.code, xmlrpc.code, (json2.status, xmlrpc.error_name)) == (code, code, documented_codes()[code])
    assert json2.json().keys() == json.loads(example("errors.md", "field_hidden")).keys()


@pytest.mark.parametrize("unknown", ["unknown = 1", "limits.unknown = 1"])
def test_the_policy_page_explains_each_key_of_a_role(start_firewall, unknown):
    error = start_firewall(f"[roles.default]\n{unknown}", serve=False).run("check", check=False).stderr
    keys = re.findall(r"`\w+`", error.partition("expected one of")[2])
    first_cells = " ".join(re.findall(r"^\| ([^|]+) \|", page("policy.md"), re.M))
    assert len(keys) > 5 and [key for key in keys if key not in first_cells] == []


def test_explain_prints_what_the_hiding_page_shows(firewall):
    command, _, shown = example("hiding.md", "$ odoo-firewall explain").partition("\n")
    assert shown in shell(firewall, command.removeprefix("$ "))


def test_the_call_on_the_clients_page_gives_two_contacts(firewall, odoo):
    answer = shell(firewall, example("clients.md", "curl -u"), KEY=odoo.users["agent"].api_key)
    assert [row.keys() for row in json.loads(answer)["result"]] == [{"id", "name"}] * 2


def test_the_token_commands_on_the_clients_page_make_a_token_and_end_it(firewall, odoo):
    agent = odoo.users["agent"]
    script = example("clients.md", "token create").replace("…", agent.api_key).replace("bills-bot", agent.login)
    *creating, revoking = script.splitlines()
    token, _, listed = shell(firewall, "\n".join(creating)).splitlines()
    client = replace(firewall.client(), user=replace(agent, api_key=token))
    assert client.api("me").value["role"] == "billing"
    shell(firewall, revoking.replace("ID", listed.split()[0]))
    assert client.api("me").code == "unauthenticated"
