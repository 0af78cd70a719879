import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import cygrad


@pytest.fixture(autouse=True)
def shared_work(three_threads):
    """Every test here runs on the pool."""


@pytest.fixture
def run_python():
    """Run code in a fresh interpreter with extra environment variables, and return the process."""

    def run(code, **variables):
        preamble = "import cygrad\nfrom cygrad._backends.cpu import backend as cpu\n"
        return subprocess.run(
            [sys.executable, "-c", preamble + textwrap.dedent(code)],
            env={**os.environ, **variables},
            cwd=Path(cygrad.__file__).parents[1],
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run
