"""The suite that is derived from the table passes on the emulation."""

import pytest

from tests.cuda.support import run_tests


def test_table_suite():
    run = run_tests("tests/table", "-nauto", "--maxprocesses=8")
    assert run.returncode == pytest.ExitCode.OK, run.stdout[-20000:] + run.stderr
