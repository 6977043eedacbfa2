"""The server action belongs to the Odoo that all tests share, so whoever installs it removes it again."""

from collections.abc import Iterator

import pytest

from harness import Firewall, Relay


@pytest.fixture(scope="module")
def operator(start_module_firewall) -> Firewall:
    return start_module_firewall(serve=False)


@pytest.fixture
def installed(operator) -> Iterator[None]:
    operator.run("install")
    yield
    operator.run("uninstall")


@pytest.fixture(scope="module")
def installed_for_module(operator) -> Iterator[None]:
    operator.run("install")
    yield
    operator.run("uninstall")


@pytest.fixture(scope="module")
def module_relay(odoo):
    relay = Relay(odoo.url).start()
    yield relay
    relay.stop()


@pytest.fixture
def relay(module_relay):
    """One relay serves a module's firewall, and each test finds it clear."""
    module_relay.clear()
    return module_relay
