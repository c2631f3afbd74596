"""The reference pages match the code."""

import subprocess
import sys

import pytest
from harness import CHECKOUT

from sidecar.settings import Settings


def test_generated_pages_are_current():
    command = [sys.executable, "-m", "sidecar.cli.reference", "--check"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", Settings.model_fields)
def test_every_setting_is_documented(name):
    assert f"`AGENTMEM_{name.upper()}`" in (CHECKOUT / "docs" / "configuration.md").read_text(encoding="utf-8")
