"""Where the checkout and the data sets are."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def data_file(name: str) -> Path:
    """A file of the data sets kept outside the repository. Skips the test when it is absent."""
    path = Path(os.environ.get("AGENTMEM_TEST_DATA", CHECKOUT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is not in AGENTMEM_TEST_DATA")
    return path
