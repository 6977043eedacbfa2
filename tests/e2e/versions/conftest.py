import pytest

from harness.hosts import Rewriting


@pytest.fixture
def rewriting(odoo):
    started = Rewriting(odoo.url).start()
    yield started
    started.stop()
