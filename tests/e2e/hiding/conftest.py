import pytest

from .planted import POLICY, plant


@pytest.fixture(scope="package")
def planted(odoo):
    return plant(odoo)


@pytest.fixture(scope="module")
def firewall(start_module_firewall):
    return start_module_firewall(POLICY)
