"""The manual agrees with the product: its links, policies and commands, and the tests that SECURITY.md cites."""

import re
import shlex
import subprocess
import tomllib
from functools import cache

import pytest

from harness import binary
from harness.odoo import PROJECT

PAGES = {path: path.read_text() for path in sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND_LINE = re.compile(r"^(?:\$ )?(?:\w+=\S+ )*odoo-firewall (.*?)(?: [>|&#].*)?$", re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def blocks(*languages):
    found = ((page, match) for page, text in PAGES.items() for match in BLOCK.finditer(text))
    return [pytest.param(match[2], id=page.name) for page, match in found if match[1] in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def with_stock_names(policy):
    """Examples name custom fields, views and logins that the test database lacks."""
    policy = re.sub(r'"x_\w+\.x_\w+"', '"sale.order.client_order_ref"', policy)
    policy = re.sub(r'"x_\w+_report"', '"sale.report"', policy).replace("columns.partner_zip", "columns.partner_id")
    return re.sub(r"^(logins|viewers|approvers) *= \[.*?\]", r'\1 = ["agent"]', policy, flags=re.MULTILINE)


@cache
def help_of(*command, program="odoo-firewall"):
    return subprocess.run([binary(program), *command, "-h"], capture_output=True, text=True, check=True).stdout


def subcommands(*command):
    listed = help_of(*command).partition("Commands:\n")[2].partition("\n\n")[0]
    return [name for name in re.findall(r"^  (\S+)", listed, re.MULTILINE) if name != "help"]


def all_commands(*command):
    below = [leaf for name in subcommands(*command) for leaf in all_commands(*command, name)]
    return below or [command]


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", PAGES[page])):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_each_page():
    readme = PAGES[PROJECT / "README.md"]
    unlisted = [page.name for page in PAGES if f"({page.relative_to(PROJECT)})" not in readme]
    assert unlisted == ["README.md"]


def test_each_test_that_the_threat_model_cites_exists():
    cited = re.findall(r"\[(\w+)\]\((tests/\S+\.py)\)", PAGES[PROJECT / "SECURITY.md"])
    assert len(cited) > 20
    assert not [name for name, file in cited if f"def test_{name}(" not in (PROJECT / file).read_text()]


def test_each_command_is_in_the_reference_and_explains_each_argument():
    commands = all_commands()
    assert ("audit", "verify") in commands
    assert not [words for words in commands if f"| `{' '.join(words)}" not in PAGES[PROJECT / "docs/commands.md"]]
    helps = {command: help_of(*command) for command in commands} | {"mcp": help_of(program="odoo-firewall-mcp")}
    for command, text in helps.items():
        # A long flag has its description on the next line.
        entries = re.findall(r"^ {2,6}((?:-\w, )?--\S+(?: <\S+>)?|[<\[][A-Z_.]+[>\]])(.*\n(?: {10}.*)?)", text, re.M)
        unexplained = [name for name, rest in entries if not re.sub(r"\[.*?\]", "", rest).strip()]
        assert entries and not unexplained, (command, unexplained)


def test_each_flag_that_the_reference_names_exists():
    helps = [help_of(*command) for command in all_commands()] + [help_of(program="odoo-firewall-mcp")]
    assert set(FLAG.findall(PAGES[PROJECT / "docs/commands.md"])) <= set(FLAG.findall("".join(helps)))


def test_each_command_in_an_example_exists_with_its_flags():
    scripts = [block.values[0].replace("\\\n", " ") for block in blocks("", "sh", "console")]
    lines = [line for script in scripts for line in COMMAND_LINE.findall(script)]
    assert len(lines) > 20
    for line in lines:
        words = shlex.split(line)
        matching = [command for command in all_commands() if tuple(words[: len(command)]) == command]
        assert matching, line
        assert set(FLAG.findall(line)) <= set(FLAG.findall(help_of(*matching[0]))), line


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions_know_the_commands_and_flags(start_firewall, shell):
    script = start_firewall(serve=False).run("completions", shell).stdout
    assert all(word in script for word in ("approvals", "verify", "admin-listen"))


@pytest.mark.parametrize("example", blocks("toml"))
def test_each_policy_example_loads_on_odoo(start_firewall, example):
    """An example of part of a role, or of no role at all, is put into the smallest whole policy."""
    if "roles" not in tomllib.loads(example):
        example = f'[roles.default]\nread = ["*"]\n{example}'
    start_firewall(with_stock_names(example))
