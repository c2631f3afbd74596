from collections.abc import Iterator
from contextlib import closing

import pytest
from support.postgres import Postgres


@pytest.fixture(scope="module")
def postgres() -> Iterator[Postgres]:
    """A server of the module's own, which its tests may restart or give roles to."""
    with closing(Postgres()) as running:
        yield running
