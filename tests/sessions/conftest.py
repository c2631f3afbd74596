"""Two teammates on a server with the real model. A test file that needs another server defines its own."""

import pytest
from support.people import Person


@pytest.fixture
def ada(hybrid):
    return Person(hybrid, "Ada")


@pytest.fixture
def bob(hybrid):
    return Person(hybrid, "Bob")
