import pytest
from mcp_harness import POLICY, Vendor, connect, settings, stdio

from harness import Relay


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def agent(firewall):
    with connect(stdio(settings(firewall))) as connected:
        yield connected


@pytest.fixture
def between(firewall):
    """A relay for the frontend's calls to the firewall."""
    relay = Relay(firewall.url).start()
    yield relay
    relay.stop()


@pytest.fixture
def vendor(odoo):
    return Vendor(odoo)
