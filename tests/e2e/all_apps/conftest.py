import os

import pytest

from harness import Odoo
from harness.firewall import store_with_schema

from .business import run_business


@pytest.fixture(scope="package")
def all_apps(odoo):
    """A further Odoo of the same version, with every Community app."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "ODOO_APPS", "all")
        started = Odoo.from_fixture(odoo.version, odoo.port + 100, fresh=True)
    yield started
    started.stop()


@pytest.fixture(scope="package")
def store(all_apps, tmp_path_factory):
    """Making it is the first start on that Odoo."""
    return store_with_schema(all_apps, tmp_path_factory.mktemp("all_apps")) / "firewall.db"


@pytest.fixture(scope="package")
def planted(all_apps):
    return run_business(all_apps)
