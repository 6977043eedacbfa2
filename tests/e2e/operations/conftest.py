from collections.abc import Iterator

import pytest
from operations_harness import Authority

from harness.cluster import Cluster, own_postgres


@pytest.fixture
def authority(tmp_path) -> Authority:
    return Authority(tmp_path / "authority")


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    with own_postgres() as started:
        yield started
