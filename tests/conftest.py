"""The fixtures of the end-to-end tests. docs/testing.md describes them."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from harness import PROTOCOLS, Firewall, Odoo, Relay
from harness.firewall import TemplateStore
from harness.odoo import empty_postgres_database

VERSION = int(os.environ.get("ODOO_VERSION", "19"))
PORT = int(os.environ.get("ODOO_PORT", f"80{VERSION}"))
USERS_OWN_ODOO = "TEST_ODOO_URL" in os.environ

StartFirewall = Callable[..., Firewall]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--reset-odoo", action="store_true", help="start from a fresh copy of the demo database")


def pytest_report_header() -> str:
    return f"Odoo {VERSION} at {os.environ.get('TEST_ODOO_URL', f'port {PORT}')}"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)
    if USERS_OWN_ODOO:
        # Nobody resets such a pair in between, so whatever needs untouched data goes first.
        items.sort(
            key=lambda item: ("untouched_pair" not in item.fixturenames, "untouched_twin" not in item.fixturenames)
        )


def applies(item: pytest.Function) -> bool:
    protocol = item.callspec.params.get("protocol") if hasattr(item, "callspec") else None
    return (
        all(mark.args[0] <= VERSION for mark in item.iter_markers("since"))
        and all(mark.args[0] >= VERSION for mark in item.iter_markers("until"))
        and (VERSION >= 19 or protocol != "json2")
        and (VERSION > 14 or item.get_closest_marker("odoo14") is not None)
        and not (USERS_OWN_ODOO and item.get_closest_marker("controls_odoo"))
    )


@pytest.fixture(params=PROTOCOLS)
def protocol(request: pytest.FixtureRequest) -> str:
    return str(request.param)


def prepared(odoo: Odoo) -> Odoo:
    agent = odoo.users["agent"].uid
    if odoo.version < 19 and not odoo.call("res.users", "read", [agent], ["email"])[0]["email"]:
        # A user without an address cannot post a message, nor do anything that posts one.
        odoo.call("res.users", "write", [agent], {"email": "agent@example.com"}, login="admin")
        # Tests guess passwords from the address that the firewall itself logs in from.
        odoo.call("ir.config_parameter", "set_param", "base.login_cooldown_after", "0", login="admin")
    return odoo


@pytest.fixture(scope="session")
def odoo(pytestconfig: pytest.Config) -> Odoo:
    if USERS_OWN_ODOO:
        return prepared(Odoo.from_environment(VERSION))
    return prepared(Odoo.from_fixture(VERSION, PORT, fresh=pytestconfig.getoption("reset_odoo")))


@pytest.fixture(scope="module")
def fresh_odoo() -> Iterator[Callable[[], Odoo]]:
    """Each call starts one more Odoo on untouched demo data, until the module ends. Only the fixture can."""
    started: list[Odoo] = []

    def start() -> Odoo:
        started.append(Odoo.from_fixture(VERSION, PORT + 1000 * (len(started) + 1), fresh=True))
        return prepared(started[-1])

    yield start
    for each in started:
        each.stop()


@pytest.fixture(scope="module")
def twin(fresh_odoo: Callable[[], Odoo]) -> Odoo:
    """A second Odoo, to which a test may add fields and modules. One that the user names keeps them."""
    return prepared(Odoo.from_environment(VERSION, twin=True)) if USERS_OWN_ODOO else fresh_odoo()


@pytest.fixture(scope="module")
def untouched_twin(twin: Odoo) -> Odoo:
    """The second Odoo, before any test has added fields or modules to it."""
    return twin


@pytest.fixture(scope="module")
def untouched_pair(odoo: Odoo, fresh_odoo: Callable[[], Odoo]) -> tuple[Odoo, Odoo]:
    """Two Odoos with equal data."""
    if USERS_OWN_ODOO:
        return odoo, prepared(Odoo.from_environment(VERSION, twin=True))
    with pytest.MonkeyPatch.context() as patch:
        # Some fields list the members of a Python set.
        patch.setenv("PYTHONHASHSEED", "0")
        return fresh_odoo(), fresh_odoo()


@pytest.fixture
def relay(odoo: Odoo) -> Iterator[Relay]:
    """Give `upstream=relay.url` to a firewall."""
    started = Relay(odoo.url).start()
    yield started
    started.stop()


@pytest.fixture
def postgres_url() -> str:
    return empty_postgres_database()


@pytest.fixture(scope="session")
def template_store(odoo: Odoo, tmp_path_factory: pytest.TempPathFactory) -> TemplateStore:
    return TemplateStore(odoo, lambda: tmp_path_factory.mktemp("template"))


def firewalls(
    odoo: Odoo, template_store: TemplateStore, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[StartFirewall]:
    """`start(policy=None, **flags)`, with the options of `Firewall` and these:

    `odoo` is another Odoo to stand in front of, `empty_store` makes it read the schema itself,
    `serve=False` only prepares it for commands, and `wait=False` returns before it is ready.
    """
    usual_odoo = odoo
    started: list[Firewall] = []

    def start(
        policy: str | None = None,
        *,
        odoo: Odoo = usual_odoo,
        empty_store: bool = False,
        serve: bool = True,
        wait: bool = True,
        **options: Any,
    ) -> Firewall:
        directory = tmp_path_factory.mktemp("firewall")
        uses_template = odoo is usual_odoo and not empty_store and "store" not in options
        if uses_template:
            template_store.copy_to(directory / "store")
        firewall = Firewall(odoo, directory, policy, **options)
        started.append(firewall)
        if serve:
            firewall.start(wait)
            if uses_template and not {"login", "upstream"} & set(options):
                template_store.forget_if_outdated(firewall)
        return firewall

    yield start
    for firewall in started:
        firewall.kill()
    for firewall in started:
        if firewall.process is not None:
            print(f"{firewall.log_file}:\n{firewall.log[-3000:]}")
            assert "panicked at" not in firewall.log


start_firewall = pytest.fixture(firewalls, name="start_firewall")
start_module_firewall = pytest.fixture(firewalls, name="start_module_firewall", scope="module")
