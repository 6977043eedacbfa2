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


@pytest.fixture(scope="session")
def bookkeeper(odoo):
    """Odoo 14 posts a message on a bill that comes from an order, which a user without an address cannot do."""
    if odoo.version == 14:
        odoo.call("res.users", "write", [odoo.users["agent"].uid], {"email": "agent@example.com"}, login="admin")


@pytest.fixture
def vendor(odoo, bookkeeper):
    return Vendor(odoo)
