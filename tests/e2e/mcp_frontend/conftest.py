import pytest
from mcp_harness import POLICY, Vendor, connect, settings, stdio


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)


@pytest.fixture(scope="module")
def agent(firewall):
    with connect(stdio(settings(firewall))) as connected:
        yield connected


@pytest.fixture
def vendor(odoo):
    return Vendor(odoo)
