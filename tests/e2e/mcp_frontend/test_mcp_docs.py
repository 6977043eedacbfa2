"""The examples in docs/cookbook.md and docs/mcp.md."""

import json
import re

import pytest
from mcp_harness import connect, settings, stdio

from harness.odoo import PROJECT

COOKBOOK = (PROJECT / "docs/cookbook.md").read_text()
SECTIONS = {text.partition("\n")[0]: text for text in COOKBOOK.split("\n## ")[1:]}
EXAMPLE = re.compile(r"^# ([^\n]+)\n(\w+) (.+?)\n→ ([^\n]+)$", re.MULTILINE | re.DOTALL)
VARIABLE = re.compile(r'(?<!")\$\w+')


def policy_in(page):
    return re.search(r"```toml\n(.+?)```", page, re.DOTALL)[1]


def matches(shown, actual, variables):
    """A variable takes the first value that it meets, and must have that value from then on."""
    if isinstance(shown, dict):
        same = isinstance(actual, dict) and shown.keys() <= actual.keys()
        return same and all(matches(value, actual[key], variables) for key, value in shown.items())
    if isinstance(shown, list) and isinstance(actual, list):
        if shown[-1:] == ["..."]:
            shown, actual = shown[:-1], actual[: len(shown) - 1]
        return len(shown) == len(actual) and all(map(matches, shown, actual, [variables] * len(shown)))
    if isinstance(shown, str) and shown.startswith("$"):
        return bool(actual) and variables.setdefault(shown, actual) == actual
    if isinstance(shown, str) and isinstance(actual, str):
        return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), actual, re.DOTALL) is not None
    return type(shown) is type(actual) and shown == actual


@pytest.fixture(scope="module")
def reader(untouched_twin, start_module_firewall):
    firewall = start_module_firewall(policy_in(COOKBOOK), odoo=untouched_twin)
    firewall.run("install")
    with connect(stdio(settings(firewall))) as connected:
        yield connected


def test_the_cookbook_has_at_least_40_examples_and_each_is_run():
    assert len(EXAMPLE.findall(COOKBOOK)) == COOKBOOK.count("\n→") >= 40


def marks_of(section):
    first_versions = {"formatted_read_group": 19, "web_read": 17, "US12345672": 17}
    return [pytest.mark.since(version) for text, version in first_versions.items() if text in SECTIONS[section]]


@pytest.mark.parametrize("section", [pytest.param(section, marks=marks_of(section)) for section in SECTIONS])
def test_the_cookbook_gets_the_answers_that_it_shows(reader, section):
    variables = {}
    for title, tool, arguments, shown in EXAMPLE.findall(SECTIONS[section]):
        arguments = json.loads(VARIABLE.sub(lambda name: json.dumps(variables[name[0]]), arguments))
        shown = json.loads(VARIABLE.sub(r'"\g<0>"', shown).replace(", ...]", ', "..."]'))
        answer = reader.call(tool, **arguments)
        assert matches(shown, answer, variables), f"{title}: {json.dumps(answer)[:1000]}"


def test_the_documented_role_can_post_an_invoice(start_firewall, vendor):
    firewall = start_firewall(policy_in((PROJECT / "docs/mcp.md").read_text()))
    invoice = vendor.invoice(purchase_order=vendor.order(), gross_amount="119", tax_amount="19", confirm=True)
    with connect(stdio(settings(firewall))) as agent:
        answer = agent.call("post_vendor_invoice", **invoice)
    assert vendor.totals() == [("posted", 119, 19)], answer
